"""A packet ladder in the terminal."""

from collections.abc import Sequence

from rich.text import Text

from pqtls.analysis.tables.statistics.rounding import rounded
from pqtls.analysis.why import Arrow, Ladder, Wait
from pqtls.testbed.console import print_table

WIDTH = 30
# A shorter wait is a part of the totals, and not worth a line.
LEAST_WAIT_SHARE = 0.005


def ms_text(value: float) -> str:
    """Three digits: one connection gives no interval, and its parts are partly inferred."""
    return rounded(value, None, None)[0] if value >= 0.1 else f"{value:.3f}"


def show_ladder(ladder: Ladder, unnamed: str) -> None:
    """`unnamed` labels data in which no handshake message is known."""
    least_ms = (ladder.total_ms or 0) * LEAST_WAIT_SHARE
    waits = [wait for wait in ladder.waits if wait.end_ms - wait.start_ms >= least_ms]
    steps: list[Arrow | Wait] = [*ladder.arrows, *waits]
    steps.sort(key=lambda step: step.start_ms)
    rows = [_wait(step) if isinstance(step, Wait) else _arrow(step, unnamed) for step in steps]
    print_table((">ms", "Client" + "Server".rjust(WIDTH - 4), ""), rows)


def _arrow(arrow: Arrow, unnamed: str) -> Sequence[str | Text]:
    size = f" {arrow.data_bytes:,} bytes in {arrow.packets} " if arrow.data_bytes else ""
    shaft = size.center(WIDTH - 1, "┄" if arrow.retransmission else "─")
    line = f"│{shaft}▶│" if arrow.from_client else f"│◀{shaft}│"
    colour = "red" if arrow.retransmission else "cyan" if arrow.from_client else "magenta"
    label = (", ".join(arrow.messages) or unnamed) + " (sent again)" * arrow.retransmission
    return ms_text(arrow.start_ms), Text(line, style=colour), label


def _wait(wait: Wait) -> Sequence[str | Text]:
    span = f"{ms_text(wait.end_ms - wait.start_ms)} ms"
    return "", Text(f"│{span:^{WIDTH}}│", style="dim"), Text(wait.cause.words, style="dim")
