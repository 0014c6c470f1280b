"""The whole paragraph: the latency run, the capacity run and the bench of one folder."""

import re
import textwrap

from pqtls.analysis.report.method.bench import bench_sentences
from pqtls.analysis.report.method.capacity import capacity_sentences
from pqtls.analysis.report.method.latency import latency_sentences, latency_setup
from pqtls.analysis.report.method.phrases import tool
from pqtls.analysis.report.paper.markup import latex_text, markdown_text
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.store.capacity_results import read_capacity
from pqtls.analysis.tables.results import Run


def method_paragraph(run: Run) -> str:
    """Plain text on one line. What the capacity run shares with the latency run is said once."""
    sentences = list(latency_sentences(run)) if run.manifest.scenario.cells else []
    if capacity := read_capacity(run.folder):
        sentences += capacity_sentences(capacity, said=latency_setup(run))
    if bench := read_bench(run.folder):
        # A bench records no version of pqtls, and run.json has that of the folder's first run.
        sentences += bench_sentences(bench, "" if sentences else tool(run.manifest))
    return " ".join(sentences)


def method_text(paragraph: str, kind: str) -> str:
    """As a file whose name ends in `kind`: `.tex`, `.md` or `.txt`."""
    if kind != ".tex":
        return f"{markdown_text(paragraph) if kind == '.md' else paragraph}\n"
    tied = re.sub(r"(?<=\d) (?=\\%|ms\b|W\b)", "~", latex_text(paragraph))
    return textwrap.fill(tied, 100, break_long_words=False, break_on_hyphens=False) + "\n"
