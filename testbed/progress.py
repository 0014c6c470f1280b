"""The run's progress and time left: a bar on a terminal, an occasional line elsewhere."""

import time
from typing import Self

from rich.cells import cell_len
from rich.console import RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from pqtls.analysis.model.plural import counted
from pqtls.testbed.console import messages, say
from pqtls.testbed.console.folding import fold

LINE_EVERY_S = 30
BAR_WIDTH, LEAST_BAR_WIDTH = 24, 8


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def _line(activity: str, share: float, text: str) -> RenderableType:
    """The words matter more than the bar, which gives way to them."""
    bar_width = min(BAR_WIDTH, messages.room - cell_len(f"{activity}  {text}"))
    if bar_width < LEAST_BAR_WIDTH:
        return Text("\n").join(fold(Text(f"{activity}: {text.strip()}"), messages.room))
    line = Table.grid(padding=(0, 1))
    line.add_row(Text(activity), ProgressBar(1, share, width=bar_width), Text(text))
    return line


class Progress:
    """Work is counted in estimated seconds, and the time left is corrected by the pace so far.

    It is drawn only when told: a refresh thread would take CPU time from the handshakes.
    """

    def __init__(self, total: float, done: float, waiting_s: float = 0.0) -> None:
        """`waiting_s` is no work, and comes at the end."""
        self._total = total
        self._waiting_s = waiting_s
        self._done_before = done
        self._start = self._last_line = time.monotonic()
        self._live = Live(console=messages, auto_refresh=False, transient=True)

    def __enter__(self) -> Self:
        if messages.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if messages.is_terminal:
            self._live.stop()

    def show(self, done: float, handshakes: int) -> None:
        now = time.monotonic()
        done = min(done, self._total)
        # The 5 s keep the first, noisy moments from deciding the pace.
        slowness = (now - self._start + 5) / (max(0.0, done - self._done_before) + 5)
        text = (
            f"{done / self._total:4.0%} · {handshakes:,} handshakes · "
            f"about {duration((self._total - done) * slowness + self._waiting_s)} left"
        )
        self.draw("Measuring", done / self._total, text)

    def show_waiting(self, done: float, stragglers: int) -> None:
        what = counted(stragglers, "slow attempt") if stragglers else "the last connections"
        self.draw("Measuring", min(1.0, done / self._total), f"waiting for {what} to end")

    def draw(self, activity: str, share: float, text: str) -> None:
        now = time.monotonic()
        if messages.is_terminal:
            self._live.update(_line(activity, share, text), refresh=True)
        elif now - self._last_line >= LINE_EVERY_S:
            self._last_line = now
            say(f"{activity}: {text.strip()}")
