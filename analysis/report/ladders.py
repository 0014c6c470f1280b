"""Each cell's two packet ladders, as rungs of text."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.times import UNTIL
from pqtls.analysis.report.wording import ms, size
from pqtls.analysis.store.run_folder import HANDSHAKES
from pqtls.analysis.tables.results import Run
from pqtls.analysis.why import Arrow, Ladder, Wait, ladders

LINE_CHARACTERS = 48
# A wait below this share of the handshake gets no rung.
MIN_WAIT = 0.005


class Rung(NamedTuple):
    time: str
    kind: str  # `client` or `server` for packets; for a wait, its part of "why".
    wait: bool
    again: bool
    text: str


@cache
def _wrapped(text: str) -> str:
    return "\n".join(textwrap.wrap(text, LINE_CHARACTERS))


def _arrow(arrow: Arrow, least_ms: float) -> Rung:
    carries = ", ".join(arrow.messages) or "data"
    text = _wrapped(f"Sent again: {carries}" if arrow.retransmission else carries)
    if arrow.data_bytes:
        text += f"\n{counted(arrow.packets, 'segment')}, {size(arrow.data_bytes)}"
        if arrow.end_ms - arrow.start_ms > least_ms:
            text += f", until {ms(arrow.end_ms)}"
    elif arrow.packets > 1:
        text += f" × {arrow.packets}"
    end = "client" if arrow.from_client else "server"
    return Rung(ms(arrow.start_ms), end, False, arrow.retransmission, text)


def _wait(wait: Wait) -> Rung:
    text = f"{ms(wait.end_ms - wait.start_ms)}: {wait.cause.words}"
    if len(text) > LINE_CHARACTERS:
        text = _wrapped(text)
    return Rung("", wait.cause.part, True, False, text)


def rungs(ladder: Ladder) -> list[Rung]:
    """In order of time, a wait just above the packets that ended it. Not to scale."""
    least_ms = MIN_WAIT * (ladder.total_ms or 0)
    waits = [wait for wait in ladder.waits if wait.end_ms - wait.start_ms >= least_ms]
    events = [(wait.end_ms, _wait(wait)) for wait in waits]
    events += [(arrow.start_ms, _arrow(arrow, least_ms)) for arrow in ladder.arrows]
    return [rung for _, rung in sorted(events, key=lambda event: event[0])]


def drawn_ladders(shards: Sequence[Run]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """By cell id: the median handshake, then the slowest."""
    for run in shards:
        if (run.folder / HANDSHAKES).exists():  # A run may be passed on without its large files.
            for cell_id, both in ladders(run.folder).items():
                yield cell_id, [_drawn(which, ladder) for which, ladder in sorted(both.items())]


def _drawn(which: str, ladder: Ladder) -> dict[str, Any]:
    total_ms = ladder.total_ms
    time = "did not finish" if total_ms is None else f"{ms(total_ms)} {UNTIL[ladder.until]}"
    title = f"The {which} handshake: {time} (attempt {ladder.attempt})"
    return {"which": which, "title": title, "why": ladder.why, "rungs": rungs(ladder)}
