"""A column of single attempts or calls, for the distribution of each row."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pqtls.analysis.capture import ip_bytes
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.paper.quantities import SETTINGS, Row, is_good
from pqtls.analysis.store import bench_results
from pqtls.analysis.store.bench_results import NAMES, Bench
from pqtls.analysis.store.csv_text import is_numeric
from pqtls.analysis.store.run_folder import HANDSHAKES
from pqtls.analysis.store.samples import Sample, counted_times, counting, numbers, texts
from pqtls.analysis.tables.latency.attempts import COLUMNS
from pqtls.analysis.tables.latency.summary import PHASES, TIMES
from pqtls.analysis.tables.results import Run, read_handshakes

SHARE = "share"  # In place of a column: the share of a sample up to each value.
_NO_FIGURES = (*SETTINGS, "warmup", "gave_up", "client_port", "server_port", "emulated")
OF_ATTEMPTS = (
    *(name for name in COLUMNS if is_numeric(name) and name not in _NO_FIGURES),
    *("total_bytes", SHARE),
)
OF_CALLS = (*(name for name in bench_results.SAMPLE_COLUMNS if name not in NAMES), SHARE)
_NONE = np.empty(0)

# For each row, a value for each attempt that counts, in their order. One that timed out before a
# time is infinite, and one that has no value is NaN.
Reader = Callable[[Sequence[Row], str], list[Sample]]


def _of_run(run: Run, column: str) -> dict[str, Sample]:
    if not (run.folder / HANDSHAKES).exists():
        raise PqtlsError(
            f"{run.folder} has no {HANDSHAKES}, which a distribution needs. Restore that file, or "
            "name a column of summary.csv, such as connect_ms_p50."
        )
    parts = ("client_bytes", "server_bytes") if column == "total_bytes" else (column,)
    table = counting(read_handshakes(run, ("cell_id", "warmup", "failure", *parts)))
    values, failure = np.sum([numbers(table, part) for part in parts], 0), texts(table, "failure")
    if column in (*TIMES, *PHASES):
        values = counted_times(values, failure)
    elif column not in (*ip_bytes.COLUMNS, "attempt", "round", "block", "start_s"):
        values = np.where(failure == "", values, np.nan)
    return {str(cell): values[at] for cell, at in table.groupby("cell_id").indices.items()}


def attempts(runs: Mapping[str, Run], rows: Sequence[Row], column: str) -> list[Sample]:
    """Without warm-ups and disturbed attempts. `runs` is by label."""
    found = {name: _of_run(runs[name], column) for name in dict.fromkeys(r["run"] for r in rows)}
    return [found[r["run"]].get(r["cell_id"], _NONE) if is_good(r) else _NONE for r in rows]


def calls(benches: Mapping[str, Bench], rows: Sequence[Row], column: str) -> list[Sample]:
    found = {}
    for run in dict.fromkeys(row["run"] for row in rows):
        table = benches[run].samples().fillna({"message_bytes": 0})
        for name, own in table.groupby(list(NAMES))[column]:
            found[run, name] = own.to_numpy(float)
    names = ((row["run"], tuple(row[name] or 0 for name in NAMES)) for row in rows)
    return [found.get(name, _NONE) for name in names]
