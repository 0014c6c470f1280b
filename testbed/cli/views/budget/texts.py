"""How a budget writes intervals, shares, sizes and the names of choices."""

import math
from collections.abc import Sequence

from pqtls.analysis.budget.table import Row
from pqtls.analysis.tables.bench.precision import significant
from pqtls.testbed.cli.views.cells import pair_of


def interval_text(seconds: float, *, rounded_up: bool = False) -> str:
    """As --every takes it."""
    if rounded_up:
        step = 1 if seconds <= 120 else 60 if seconds <= 10 * 3600 else 3600
        seconds = math.ceil(seconds / step) * step
    if seconds % 60:
        return f"{seconds:.10g}s"
    days, minutes = divmod(int(seconds) // 60, 24 * 60)
    parts = zip((days, *divmod(minutes, 60)), ("d", "h", "min"), strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count)


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    return f"{100 * share:.0f}" if share in (0, 1) else f"{100 * share:.{1 + (share < 0.001)}f}"


def size_text(size_bytes: float) -> str:
    unit, factor = unit_for(size_bytes)
    return f"{significant(size_bytes / factor)} {unit}"


def unit_for(size_bytes: float) -> tuple[str, int]:
    return (
        ("GB", 10**9) if size_bytes >= 1e9 else ("MB", 10**6) if size_bytes >= 1e6 else ("kB", 1000)
    )


def name_of(row: Row, common: Sequence[str]) -> str:
    own = [label for label in row["labels"] if label not in common]
    return pair_of(row) + f" ({', '.join(own)})" * bool(own)
