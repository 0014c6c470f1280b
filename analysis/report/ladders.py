"""Each cell's two packet ladders, as rungs of text."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from operator import attrgetter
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
_kind = attrgetter("from_client", "retransmission", "messages", "data_bytes")


class Rung(NamedTuple):
    time: str
    kind: str  # `client` or `server` for packets; for a wait, its part of "why".
    wait: bool
    again: bool
    text: str


@cache
def _wrapped(text: str) -> str:
    return "\n".join(textwrap.wrap(text, LINE_CHARACTERS))


def _arrow(arrow: Arrow, least_ms: float, quic: bool) -> Rung:
    carries = ", ".join(arrow.messages) or "data"
    text = _wrapped(f"Sent again: {carries}" if arrow.retransmission else carries)
    if arrow.data_bytes:
        # A datagram's headers and padding are not in that size.
        packet, of_data = ("datagram", " of data") if quic else ("segment", "")
        text += f"\n{counted(arrow.packets, packet)}, {size(arrow.data_bytes)}{of_data}"
        if arrow.end_ms - arrow.start_ms > least_ms:
            text += f", until {ms(arrow.end_ms)}"
    elif arrow.packets > 1:
        text += f" × {arrow.packets}"
    end = "client" if arrow.from_client else "server"
    return Rung(ms(arrow.start_ms), end, False, arrow.retransmission, text)


def _wait(wait: Wait, quic: bool) -> Rung:
    start = "0 to " * (quic and not wait.start_ms)
    text = f"{start}{ms(wait.end_ms - wait.start_ms)}: {wait.cause.words}"
    if len(text) > LINE_CHARACTERS:
        text = _wrapped(text)
    return Rung("", wait.cause.part, True, False, text)


def _joined(arrows: Sequence[Arrow], least_ms: float) -> list[Arrow]:
    """A burst of like datagrams with no data is one arrow. nginx sends a Retry for each Initial."""
    joined: list[Arrow] = []
    for arrow in arrows:
        last = joined[-1] if joined else None
        if (
            last
            and _kind(last) == _kind(arrow)
            and not arrow.data_bytes
            and arrow.start_ms - last.end_ms <= least_ms
        ):
            joined[-1] = last._replace(end_ms=arrow.end_ms, packets=last.packets + arrow.packets)
        else:
            joined.append(arrow)
    return joined


def rungs(ladder: Ladder, quic: bool = False) -> list[Rung]:
    """In order of time, a wait just above the packets that ended it. Not to scale."""
    least_ms = MIN_WAIT * (ladder.total_ms or 0)
    # Over QUIC no packet marks time 0, so the first wait does, however short it is.
    waits = [
        wait
        for wait in ladder.waits
        if wait.end_ms - wait.start_ms >= least_ms or (quic and not wait.start_ms)
    ]
    events = [(0 if quic and not w.start_ms else w.end_ms, _wait(w, quic)) for w in waits]
    arrows = _joined(ladder.arrows, least_ms) if quic else ladder.arrows
    events += [(arrow.start_ms, _arrow(arrow, least_ms, quic)) for arrow in arrows]
    return [rung for _, rung in sorted(events, key=lambda event: event[0])]


def drawn_ladders(shards: Sequence[Run]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """By cell id: the median handshake, then the slowest."""
    for run in shards:
        if (run.folder / HANDSHAKES).exists():  # A run may be passed on without its large files.
            over_quic = {note.cell_id for note in run.manifest.cells if note.over_quic}
            for cell_id, both in ladders(run.folder).items():
                quic = cell_id in over_quic
                yield cell_id, [_drawn(which, both[which], quic) for which in sorted(both)]


def _drawn(which: str, ladder: Ladder, quic: bool) -> dict[str, Any]:
    total_ms = ladder.total_ms
    time = "did not finish" if total_ms is None else f"{ms(total_ms)} {UNTIL[ladder.until]}"
    title = f"The {which} handshake: {time} (attempt {ladder.attempt})"
    return {"which": which, "title": title, "why": ladder.why, "rungs": rungs(ladder, quic)}
