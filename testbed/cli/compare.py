"""`pqtls compare`."""

import math
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pqtls.analysis.compare.change import Change, attempts_needed
from pqtls.analysis.compare.compared_run import Measured
from pqtls.analysis.compare.conditions import OF_OUTCOMES, Condition, cell_findings
from pqtls.analysis.compare.runs import (
    CellChange,
    Comparison,
    Threshold,
    Verdict,
    compare_runs,
    too_short,
)
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.bench_results import read_bench_manifest
from pqtls.analysis.store.capacity_results import read_capacity_manifest
from pqtls.analysis.store.csv_text import guarded, to_csv
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import BENCH, CAPACITY
from pqtls.analysis.tables.results import run_folder_of, stands_alone
from pqtls.analysis.tables.statistics.rounding import UNKNOWN, at_place, last_place, rounded
from pqtls.analysis.tables.warnings import n_for_interval
from pqtls.testbed.cli.views.bench.compare import compare_benches
from pqtls.testbed.cli.views.capacity_compare import compare_capacities
from pqtls.testbed.cli.views.changes import print_changes, say_reasons
from pqtls.testbed.cli.views.conditions import show_findings
from pqtls.testbed.cli.views.figures import warn_of_doubts
from pqtls.testbed.console import say, warn
from pqtls.testbed.scenario.values.text import at, choose, split_list

# Programs may read the CSV's columns by their place, so a later axis goes to the end.
_FIRST_COLUMNS = ("cell_id", "kem", "sig", "link", "mode", "chain", "cipher", "response_bytes")
_FIGURES = (
    *(">old\nms", "+>new\nms", "+>change\n%", ">change\nbytes"),
    *(">host\nms", "+>left\nms", "+>95 % interval\nms"),
)


class _Other(NamedTuple):
    """An experiment that a run's folder may hold beside latency, or in its place."""

    noun: str
    plural: str
    read: Callable[[Path], object]
    compare: Callable[[Path, Path, float, bool, Sequence[Condition]], bool]


_OTHERS = {
    BENCH: _Other("bench", "benches", read_bench_manifest, compare_benches),
    CAPACITY: _Other("capacity run", "capacity runs", read_capacity_manifest, compare_capacities),
}


def compare(
    old: Path,
    new: Path,
    percent: float,
    ms: float,
    as_csv: bool,
    metric: str | None = None,
    fail_on: Sequence[str] = (),
) -> bool:
    """Returns whether nothing has regressed, newly failed, or met a condition of `fail_on`."""
    threshold, asked = Threshold(percent, ms), _conditions(fail_on)
    old, new = run_folder_of(old), run_folder_of(new)
    in_both = [name for name, other in _OTHERS.items() if other.read(old) and other.read(new)]
    if alone := stands_alone(old) or stands_alone(new):
        first = _OTHERS[in_both.pop(0) if in_both else alone]
        if metric:
            raise PqtlsError(
                f"--metric names a time of a run, and a {first.noun} has none. Leave it out."
            )
        if others := [each for each in asked if each not in OF_OUTCOMES]:
            raise PqtlsError(
                f"--fail-on {others[0]} is about the cells of a run, and a {first.noun} has none. "
                f"For {first.plural}, it takes {' and '.join(OF_OUTCOMES)}."
            )
        passed = first.compare(old, new, percent, as_csv, asked)
    else:
        passed = _compare_cells(old, new, threshold, as_csv, metric, asked)
    of_outcomes = [each for each in asked if each in OF_OUTCOMES]
    for other in map(_OTHERS.__getitem__, in_both):
        if as_csv:
            warn(f"Both folders also hold a {other.noun}. Leave --csv out to compare those too.")
        else:
            passed &= other.compare(old, new, percent, as_csv, of_outcomes)
    return passed


def _compare_cells(
    old: Path,
    new: Path,
    threshold: Threshold,
    as_csv: bool,
    metric: str | None,
    asked: Sequence[Condition],
) -> bool:
    comparison = compare_runs(old, new, threshold, metric)
    metrics = list(dict.fromkeys(cell.either.metric for cell in comparison.cells))
    if as_csv:
        sys.stdout.write(to_csv(pd.DataFrame([_record(cell) for cell in comparison.cells])))
    else:
        _print(comparison, name_metrics=len(metrics) > 1)
    counts = Counter(cell.verdict for cell in comparison.cells)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    limits = f"{threshold.percent:g} % and {threshold.ms:g} ms"
    say(f"Median {' or '.join(metrics)}, with thresholds of {limits}: {tally}.")
    if not as_csv and comparison.compared:
        say('"host" is the part that the host explains. The verdict is on what is "left".')
    _say_what_the_host_did(comparison)
    warn_of_doubts(
        counts,
        lambda count: f"{count} of {comparison.compared} cells",
        f"have too few attempts to tell. Run both with -n {_n_needed(comparison)} or more.",
        "Run more attempts, or on a quieter host.",
    )
    for text in comparison.warnings:
        warn(text)
    unfinished = None if read_manifest(new).finished else new
    passed = show_findings(cell_findings(comparison, asked), asked, unfinished)
    return passed and comparison.passed


def _conditions(texts: Sequence[str]) -> list[Condition]:
    with at("--fail-on"):
        words = [word for text in texts for word in split_list(text)]
        names = {choose("condition", word, [*Condition]) for word in words}
    return [each for each in Condition if each in names]


def _say_what_the_host_did(comparison: Comparison) -> None:
    shares = [
        (_percent(cell.time), 100 * cell.host_ms / cell.time.old)
        for cell in comparison.cells
        if cell.time and cell.time.old and math.isfinite(cell.host_ms)
    ]
    if shares:
        change, host = map(statistics.median, zip(*shares, strict=True))
        ends = zip(("client", "server"), comparison.yardsticks, strict=True)
        moved = [f"{100 * (x - 1):+z.0f} % at the {end}" for end, x in ends if math.isfinite(x)]
        say(
            f"A typical cell changed by {change:+z.0f} %. The host alone would have changed it by "
            f"{host:+z.0f} %. The yardstick's time changed by {' and '.join(moved)}."
        )


def _n_needed(comparison: Comparison) -> int:
    def for_run(cells: Iterable[Measured | None]) -> int:
        moments_s = [pd.Series(cell.times.at_s) for cell in cells if cell and too_short(cell)]
        return min((n_for_interval(len(s), s.max() - s.min()) for s in moments_s), default=0)

    few = [cell for cell in comparison.cells if cell.verdict == Verdict.TOO_FEW]
    old, new = for_run(cell.old for cell in few), for_run(cell.new for cell in few)
    return max(attempts_needed(comparison.compared), old, new)


def _print(comparison: Comparison, name_metrics: bool) -> None:
    def line(cell: CellChange) -> list[str]:
        return [cell.either.axes["cell_id"], *[cell.either.metric] * name_metrics, *_figures(cell)]

    print_changes(comparison.cells, ["Cell"], [*["Time"] * name_metrics, *_FIGURES], line)
    say_reasons(
        (cell.new.axes["cell_id"], cell.new.reason)
        for cell in comparison.cells
        if cell.new and cell.verdict in (Verdict.NOW_FAILS, Verdict.NOW_UNSUPPORTED)
    )


def _figures(cell: CellChange) -> list[str]:
    if not (cell.old and cell.new and cell.time and cell.tls_bytes):
        return [UNKNOWN] * len(_FIGURES)
    medians = (run.times.median for run in (cell.old, cell.new))
    left = cell.left or cell.time
    value, low, high = rounded(left.value, left.low, left.high)
    if low == high == UNKNOWN and math.isfinite(left.old):  # No finer than the time itself.
        value = at_place(
            left.value if math.isfinite(left.value) else None, last_place(left.old, [])
        )
    decimals = len(value.partition(".")[2])
    return [
        *("timed out" if m.value is None else rounded(m.value, m.low, m.high)[0] for m in medians),
        _signed(_percent(cell.time), 0),
        f"{cell.tls_bytes.value:+z,.0f}",
        _signed(cell.host_ms, decimals),
        _with_sign(value),
        UNKNOWN if low == high == UNKNOWN else f"{_with_sign(low)} to {_with_sign(high)}",
    ]


def _signed(value: float, decimals: int) -> str:
    return f"{value:+z,.{decimals}f}" if math.isfinite(value) else UNKNOWN


def _with_sign(text: str) -> str:
    return f"+{text}" if text[0].isdigit() else text


def _percent(change: Change) -> float:
    return 100 * change.value / change.old if change.old else math.nan


def _record(cell: CellChange) -> dict[str, object]:
    old_link = guarded(cell.old.axes["link"]) if cell.old else ""
    axes = cell.either.axes
    record: dict[str, object] = {name: axes[name] for name in _FIRST_COLUMNS}
    record["verdict"] = str(cell.verdict)
    record |= {"reason": cell.either.reason, "old_link": old_link}
    for name, run in (("old", cell.old), ("new", cell.new)):
        record[f"{name}_n"] = len(run.times.values) if run else None
    unknown = Change(math.nan, math.nan, math.nan, math.nan)
    time, left = cell.time or unknown, cell.left or unknown
    figures: dict[str, float] = {}
    for unit, change in (("ms", time), ("bytes", cell.tls_bytes or unknown)):
        figures |= {f"old_{unit}": change.old, f"new_{unit}": change.new}
        figures |= _with_bounds(f"change_{unit}", change)
    figures |= {"change_percent": _percent(time), "host_ms": cell.host_ms}
    figures |= _with_bounds("left_ms", left)
    record |= {name: round(x, 4) if math.isfinite(x) else None for name, x in figures.items()}
    return record | {"metric": cell.either.metric, **axes}


def _with_bounds(name: str, change: Change) -> dict[str, float]:
    return {name: change.value, f"{name}_low": change.low, f"{name}_high": change.high}
