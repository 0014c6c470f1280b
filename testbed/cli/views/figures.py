"""What the terminal's views share: sizes, times, tables, and a comparison's warnings."""

from collections import Counter
from collections.abc import Callable, Sequence

import pandas as pd
from rich.text import Text

from pqtls.analysis.compare.runs import Verdict
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.columns import Columns
from pqtls.analysis.report.times import rough
from pqtls.testbed.console import print_table, warn

TIMES = (
    ("TCP connection", "tcp_ms"),
    ("TLS handshake", "handshake_ms"),
    ("Connect (SYN to Finished)", "connect_ms"),
    ("First byte", "first_byte_ms"),
)
BAR_WIDTH = 24


def count_text(value: float | None) -> str:
    return "–" if value is None or pd.isna(value) else f"{value:,.0f}"


def share_text(value: float | None) -> str:
    return "–" if value is None or pd.isna(value) else f"{rough(100 * value)}%"


def bold(*cells: str) -> list[Text]:
    return [Text(cell, style="bold") for cell in cells]


def bar(size: float, largest: float, end: str) -> Text:
    eighths = max(1, round(size / largest * BAR_WIDTH * 8))
    blocks = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
    return Text(blocks, style="cyan" if end == "client" else "magenta")


def print_columns(columns: Columns, cells: Sequence[Cell]) -> None:
    print_table(list(columns), [[text(cell) or "–" for text in columns.values()] for cell in cells])


def warn_of_doubts(
    counts: Counter[Verdict], some: Callable[[int], str], too_few: str, remedy: str
) -> None:
    """After a comparison. `some` names a number of its cells or rows, and starts each warning."""
    if count := counts[Verdict.TOO_FEW]:
        warn(f"{some(count)} {too_few}")
    if count := counts[Verdict.UNCERTAIN]:
        moved = "moved past the threshold, but no more than chance or the host could"
        warn(f"{some(count)} {moved}. {remedy}")
