"""The whole paragraph: the latency run, the capacity run and the bench of one folder."""

from pqtls.analysis.report.method.bench import bench_sentences
from pqtls.analysis.report.method.capacity import capacity_sentences
from pqtls.analysis.report.method.latency import latency_sentences
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.store.capacity_results import read_capacity
from pqtls.analysis.tables.results import Run


def method_paragraph(run: Run) -> str:
    """Plain text on one line. What the capacity run shares with the latency run is said once."""
    sentences = list(latency_sentences(run)) if run.manifest.scenario.cells else []
    if capacity := read_capacity(run.folder):
        sentences += capacity_sentences(capacity, said=set(sentences))
    if bench := read_bench(run.folder):
        sentences += bench_sentences(bench, run.manifest)
    return " ".join(sentences)
