"""`pqtls compare`, for two benches."""

import math
import statistics
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pqtls.analysis.compare.benches import RowChange, compare_rows
from pqtls.analysis.compare.conditions import Condition, row_findings
from pqtls.analysis.compare.runs import Verdict
from pqtls.analysis.store.bench_results import NAMES, read_bench_manifest
from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.tables.bench.precision import figure_text
from pqtls.analysis.tables.statistics.intervals import MIN_SPAN_S
from pqtls.analysis.tables.statistics.rounding import UNKNOWN
from pqtls.testbed.cli.views.changes import print_changes, say_reasons
from pqtls.testbed.cli.views.conditions import show_findings
from pqtls.testbed.cli.views.figures import warn_of_doubts
from pqtls.testbed.console import say, warn

_FIGURES = (
    *(">old\nµs", "+>new\nµs", "+>change\n%"),
    *(">host\n%", "+>left\n%", "+>95 %\ninterval"),
)
_FACTORS = {
    **{f"{name}_percent": name for name in ("change", "yardstick", "host", "left")},
    **{f"left_percent_{end}": f"left_{end}" for end in ("low", "high")},
}


def compare_benches(
    old: Path, new: Path, percent: float, as_csv: bool, asked: Sequence[Condition]
) -> bool:
    """Returns whether nothing has regressed, newly failed, or met a condition that was asked."""
    comparison = compare_rows(old, new, percent)
    rows = comparison.rows
    if as_csv:
        sys.stdout.write(to_csv(pd.DataFrame([_record(row) for row in rows])))
    else:
        _print(rows)
    counts = Counter(row.verdict for row in rows)
    tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
    say(f"Median times, with a threshold of {percent:g} %: {tally}.")
    if known := [(r.change, r.host, r.yardstick) for r in rows if not math.isnan(r.left)]:
        change, host, yardstick = map(signed, map(statistics.median, zip(*known, strict=True)))
        say(
            f"A typical row changed by {change} %. The host alone would have changed it by "
            f"{host} %. The yardstick's time changed by {yardstick} %."
        )
    warn_of_doubts(
        counts,
        "{:,} rows".format,
        f"have too few turns to tell: it takes {MIN_SPAN_S:g} s of rounds. Name their algorithms "
        "in both, with a longer --budget.",
        "Give both benches a longer --budget, or a quieter host.",
    )
    for text in comparison.warnings:
        warn(text)
    manifest = read_bench_manifest(new)
    unfinished = None if manifest and manifest.finished else new
    return show_findings(row_findings(comparison, asked), asked, unfinished) and comparison.passed


def _print(rows: Sequence[RowChange]) -> None:
    of_host = len({row.name[0] for row in rows}) > 1
    names = [*["Host"] * of_host, "Name", "Implementation", "Operation"]
    print_changes(rows, names, _FIGURES, lambda row: [*[row.name[0]] * of_host, *_line(row)])
    failing = (row for row in rows if row.verdict == Verdict.NOW_FAILS)
    say_reasons((row.name[2], row.new["reason"]) for row in failing if row.new)


def signed(factor: float) -> str:
    """In whole percents: no interval here is narrow enough for more."""
    return UNKNOWN if math.isnan(factor) else f"{100 * (factor - 1):+z,.0f}"


def _line(row: RowChange) -> list[str]:
    _, kind, algorithm, implementation, operation, size = row.name
    bounded = not math.isnan(row.left_low)
    return [
        *(algorithm, implementation or kind, f"{operation}, {size:,.0f} B" if size else operation),
        *(figure_text(each["median_us"], each) if each else UNKNOWN for each in (row.old, row.new)),
        *map(signed, (row.change, row.host, row.left)),
        f"{signed(row.left_low)} to {signed(row.left_high)}" if bounded else UNKNOWN,
    ]


def _record(row: RowChange) -> dict[str, object]:
    record: dict[str, object] = {n: value or None for n, value in zip(NAMES, row.name, strict=True)}
    record |= {"verdict": str(row.verdict), "reason": (row.new or row.old or {})["reason"]}
    for name, own in (("old", row.old), ("new", row.new)):
        record |= {f"{name}_n": own and own["n"], f"{name}_us": own and own["median_us"]}
    return record | {c: round(100 * (getattr(row, name) - 1), 4) for c, name in _FACTORS.items()}
