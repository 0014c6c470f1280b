"""`pqtls compare`."""

import math
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
from rich.text import Text

from pqtls.analysis.change import Change, attempts_needed
from pqtls.analysis.compare import CellChange, Comparison, Threshold, Verdict, compare_runs
from pqtls.analysis.csv_text import guarded, to_csv
from pqtls.testbed.console import print_table, say, warn

# With more cells than this, the table leaves out those with nothing to say.
MAX_ROWS = 60
_QUIET = (Verdict.UNCHANGED, Verdict.NEVER_OK)
_STYLES = {Verdict.REGRESSION: "red", Verdict.NOW_FAILS: "red", Verdict.IMPROVEMENT: "green"}
_HEADINGS = (
    *("Cell", ">old\nms", ">new\nms", ">change\nms", ">change\n%"),
    *(">95 % interval\nms", ">change\nbytes", "Verdict"),
)


def compare(old: Path, new: Path, percent: float, ms: float, as_csv: bool) -> bool:
    """Returns whether no cell has regressed or newly failed."""
    comparison = compare_runs(old, new, Threshold(percent, ms))
    if as_csv:
        sys.stdout.write(to_csv(pd.DataFrame([_record(cell) for cell in comparison.cells])))
    else:
        _print(comparison)
    counts = Counter(cell.verdict for cell in comparison.cells)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    say(f"Median connect_ms, with thresholds of {percent:g} % and {ms:g} ms: {tally}.")
    if counts[Verdict.TOO_FEW]:
        warn(
            f"{counts[Verdict.TOO_FEW]} of {comparison.compared} cells have too few attempts to "
            f"tell. Run both with -n {attempts_needed(comparison.compared)} or more."
        )
    if counts[Verdict.UNCERTAIN]:
        warn(
            f"{counts[Verdict.UNCERTAIN]} of {comparison.compared} cells moved past the threshold, "
            "but no more than chance could. Run more attempts, or on a quieter host."
        )
    for text in comparison.warnings:
        warn(text)
    return comparison.passed


def _print(comparison: Comparison) -> None:
    cells = comparison.cells
    shown = [cell for cell in cells if len(cells) <= MAX_ROWS or cell.verdict not in _QUIET]
    if shown:
        print_table(_HEADINGS, [_row(cell) for cell in shown])
    if len(shown) < len(cells):
        say(f"{len(cells) - len(shown)} cells with no change are left out; --csv has them all.")
    for cell in cells:
        if cell.new and cell.verdict in (Verdict.NOW_FAILS, Verdict.NOW_UNSUPPORTED):
            say(f"{cell.new.axes['cell_id']}: {cell.new.reason}")


def _row(cell: CellChange) -> list[str | Text]:
    either = cell.new or cell.old
    assert either
    figures = ["–"] * 6
    if (time := cell.connect_ms) and cell.tls_bytes:
        known = math.isfinite(time.low) or math.isfinite(time.high)
        figures = [
            *(f"{ms:,.3f}" if math.isfinite(ms) else "timed out" for ms in (time.old, time.new)),
            _signed(time.value, 3),
            _signed(_percent(time), 1),
            f"{time.low:+,.3f} to {time.high:+,.3f}" if known else "–",
            f"{cell.tls_bytes.value:+,.0f}",
        ]
    return [either.axes["cell_id"], *figures, Text(cell.verdict, _STYLES.get(cell.verdict, ""))]


def _signed(value: float, decimals: int) -> str:
    return f"{value:+,.{decimals}f}" if math.isfinite(value) else "–"


def _percent(change: Change) -> float:
    return 100 * change.value / change.old if change.old else math.nan


def _record(cell: CellChange) -> dict[str, object]:
    either = cell.new or cell.old
    assert either
    old_link = guarded(cell.old.axes["link"]) if cell.old else ""
    record: dict[str, object] = {**either.axes, "verdict": str(cell.verdict)}
    record |= {"reason": either.reason, "old_link": old_link}
    for name, run in (("old", cell.old), ("new", cell.new)):
        record[f"{name}_n"] = len(run.connect_ms) if run else None
    for unit, change in (("ms", cell.connect_ms), ("bytes", cell.tls_bytes)):
        names = ("old_{}", "new_{}", "change_{}", "change_{}_low", "change_{}_high")
        values = (change.old, change.new, change.value, change.low, change.high) if change else ()
        record |= dict.fromkeys(name.format(unit) for name in names)
        record |= {n.format(unit): _finite(v) for n, v in zip(names, values, strict=False)}
    record["change_percent"] = _finite(_percent(cell.connect_ms)) if cell.connect_ms else None
    return record


def _finite(value: float) -> float | None:
    return round(value, 4) if math.isfinite(value) else None
