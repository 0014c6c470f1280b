"""`pqtls compare`, for two capacity runs."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pqtls.analysis.compare.capacity import ESTIMATE, RateChange, compare_capacity
from pqtls.analysis.compare.conditions import Condition, rate_findings
from pqtls.analysis.compare.runs import Verdict
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.capacity.answers import figure_of, with_interval
from pqtls.analysis.store.capacity_results import read_capacity_manifest
from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.tables.statistics.percentiles import Estimate
from pqtls.analysis.tables.statistics.rounding import UNKNOWN
from pqtls.testbed.cli.views.bench.compare import signed
from pqtls.testbed.cli.views.cells import Row
from pqtls.testbed.cli.views.changes import print_changes, say_reasons
from pqtls.testbed.cli.views.conditions import show_findings
from pqtls.testbed.cli.views.figures import warn_of_doubts
from pqtls.testbed.console import say, warn

_FIGURES = (
    *(">old\na second", "+>new\na second", "+>change\n%"),
    *(">host\n%", "+>left\n%", "+>95 %\ninterval"),
)
_FACTORS = {
    **{f"{name}_percent": name for name in ("change", "host", "left")},
    **{f"left_percent_{end}": f"left_{end}" for end in ("low", "high")},
}


def compare_capacities(
    old: Path, new: Path, percent: float, as_csv: bool, asked: Sequence[Condition]
) -> bool:
    """Returns whether nothing has regressed, newly failed, or met a condition that was asked."""
    comparison = compare_capacity(old, new, percent)
    cells = comparison.cells
    if as_csv:
        sys.stdout.write(to_csv(pd.DataFrame([_record(cell) for cell in cells])))
    else:
        print_changes(cells, ["Cell"], _FIGURES, _line)
    counts = Counter(cell.verdict for cell in cells)
    tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
    say(f"Handshakes a second, with a threshold of {percent:g} %: {tally}.")
    if any(cell.metric == ESTIMATE for cell in cells):
        say(
            "~ marks a cell that is compared by the server's CPU time, as a rate was a lower bound."
        )
    say_reasons(
        (cell.cell_id, cell.new["reason"])
        for cell in cells
        if cell.new and cell.verdict in (Verdict.NOW_FAILS, Verdict.NOW_UNSUPPORTED)
    )
    longer = "Give both runs a longer --budget"
    warn_of_doubts(
        counts,
        lambda count: counted(count, "cell"),
        f"had too few turns to tell. {longer}, and let them finish.",
        f"{longer}, a quieter host or, for a lower bound, more cores for the generator.",
    )
    for text in comparison.warnings:
        warn(text)
    manifest = read_capacity_manifest(new)
    unfinished = None if manifest and manifest.finished else new
    return show_findings(rate_findings(comparison, asked), asked, unfinished) and comparison.passed


def _rate_text(row: Row, metric: str) -> str:
    if metric == ESTIMATE:
        return with_interval(Estimate(row[metric]), "~")[0]
    bound = row[metric] > 0 and row["limited_by"] != "server"
    known = {name: value for name, value in row.items() if pd.notna(value)}
    return with_interval(figure_of(known, metric), "≥ " * bound)[0]


def _line(cell: RateChange) -> list[str]:
    rates = (_rate_text(row, cell.metric) if row else UNKNOWN for row in (cell.old, cell.new))
    bounded = not pd.isna(cell.left_low)
    return [
        *(cell.cell_id, *rates, *map(signed, (cell.change, cell.host, cell.left))),
        f"{signed(cell.left_low)} to {signed(cell.left_high)}" if bounded else UNKNOWN,
    ]


def _record(cell: RateChange) -> dict[str, object]:
    either = cell.new or cell.old or {}
    record: dict[str, object] = {name: either[name] for name in ("cell_id", *AXES)}
    record |= {"verdict": str(cell.verdict), "reason": either["reason"], "metric": cell.metric}
    for name, row in (("old", cell.old), ("new", cell.new)):
        record[f"{name}_per_s"] = row and row[cell.metric]
        record[f"{name}_limited_by"] = row and row["limited_by"]
    return record | {c: round(100 * (getattr(cell, name) - 1), 4) for c, name in _FACTORS.items()}
