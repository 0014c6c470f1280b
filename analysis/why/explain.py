"""One handshake's account: its critical path, its words and its arrows."""

from collections.abc import Sequence
from dataclasses import dataclass

from pqtls.analysis.capture import Handshake, Packet
from pqtls.analysis.capture.round_trips import DEFAULT_INITIAL_WINDOW, count_round_trips
from pqtls.analysis.capture.tcp import SYN
from pqtls.analysis.why.arrows import arrows
from pqtls.analysis.why.client_steps import client_step
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import CAUSES, PARTS, Cause, Json, Ladder
from pqtls.analysis.why.server_steps import server_step
from pqtls.analysis.why.walk import BURST_NS, Span, Walk
from pqtls.analysis.why.windows import flights, initial_window, window_trips, with_windows
from pqtls.analysis.why.wire import measure_wire
from pqtls.analysis.why.words import words

MAX_WAITS = 48
_PLACES = {int(cause): PARTS.index(part) for cause, (part, _) in CAUSES.items()}
_CLIENT_WORK = (Cause.CLIENT_HELLO, Cause.CLIENT_FINISH)
_NOTHING = Known()


@dataclass(frozen=True, slots=True)
class Account:
    """A ladder in its stored form, which costs far less to make than the objects do."""

    rtt_us: int | None
    why: str
    arrows: list[Json]
    waits: list[int]

    def parts_ms(self) -> list[float]:
        """In the order of `PARTS`."""
        parts_us = [0] * len(PARTS)
        for cause, span_us in zip(self.waits[::2], self.waits[1::2], strict=True):
            parts_us[_PLACES[cause]] += span_us
        return [part_us / 1e3 for part_us in parts_us]

    def to_json(self, attempt: int | None) -> Json:
        return [attempt, self.rtt_us, self.why, self.arrows, self.waits]


def ladder_of(handshake: Handshake, known: Known = _NOTHING) -> Ladder:
    """Needs nothing but the handshake. Without its secrets, there are arrows alone."""
    server_bytes = handshake.end_of(False, "Finished")
    finished = handshake.whole_at(True, handshake.end_of(True, "Finished"))
    round_trips = None
    if finished is not None and server_bytes is not None:
        packets = handshake.packets[: finished + 1]
        wire = measure_wire(packets, known.link)
        window = initial_window(Walk(packets, wire), known) or DEFAULT_INITIAL_WINDOW
        round_trips = count_round_trips(packets, server_bytes, handshake.max_segment_bytes, window)
    return Ladder.from_json(explain(handshake, round_trips, known).to_json(None))


def explain(handshake: Handshake, round_trips: int | None, known: Known) -> Account:
    """`round_trips` is the handshake's column of that name, which the words must agree with."""
    client_bytes, server_bytes = (handshake.end_of(end, "Finished") for end in (True, False))
    finished = handshake.whole_at(True, client_bytes)
    packets = handshake.packets if finished is None else handshake.packets[: finished + 1]
    wire = measure_wire(packets, known.link)
    rtt_us = wire.rtt_ns // 1000 or None
    turns = None if finished is None else _turns(handshake, packets, server_bytes)
    if not (turns and client_bytes and server_bytes):
        return Account(rtt_us, "", arrows(packets, handshake, wire, ()), [])

    walk, index = Walk(packets, wire), len(packets) - 1
    while index:
        if packets[index].from_client:
            index = client_step(walk, index, turns)
        else:
            index = server_step(walk, index, known)
    spans = walk.spans[::-1]
    if known.client_cpu_ms is not None:
        spans = _within_cpu_time(spans, round(known.client_cpu_ms * 1e6))
    if handshake.client_signature_scheme is not None:
        spans = [(Cause.CLIENT_SIGN if c is Cause.CLIENT_FINISH else c, ns) for c, ns in spans]
    seen_window = initial_window(walk, known)
    window = seen_window or DEFAULT_INITIAL_WINDOW
    client, server = flights(packets, True, client_bytes), flights(packets, False, server_bytes)
    if any(packet.retransmission for packet in packets):
        spans = _blame_loss(spans, Cause.CLIENT_WINDOW, client, window)
        spans = _blame_loss(spans, Cause.SERVER_WINDOW, server, window)
    causes = {cause for cause, span_ns in spans if span_ns > BURST_NS}
    why = words(handshake, client, server, seen_window, round_trips, causes)
    waits = _waits(spans, packets[-1].time_ns - packets[0].time_ns)
    return Account(rtt_us, why, arrows(packets, handshake, wire, walk.acks), waits)


def _turns(
    handshake: Handshake, packets: Sequence[Packet], server_bytes: int | None
) -> dict[int, int] | None:
    """For each packet that opens a turn of the client's, the server's packet that it answers."""
    syn_ack = next((i for i, p in enumerate(packets) if p.flags & SYN and not p.from_client), None)
    retry = handshake.whole_at(False, handshake.end_of(False, "HelloRetryRequest"))
    turns = {}
    for answered in (syn_ack, retry, handshake.whole_at(False, server_bytes)):
        if answered is not None:
            for index in range(answered + 1, len(packets)):
                if packets[index].new_bytes and packets[index].from_client:
                    turns[index] = answered
                    break
    return turns


def _within_cpu_time(spans: list[Span], cpu_ns: int) -> list[Span]:
    """A client that took longer than its own CPU time was waiting for a CPU."""
    took_ns = sum([span_ns for cause, span_ns in spans if cause in _CLIENT_WORK])
    if took_ns <= cpu_ns:
        return spans
    bounded = []
    for cause, span_ns in spans:
        if cause in _CLIENT_WORK:
            worked_ns = span_ns * cpu_ns // took_ns
            bounded += [(Cause.UNEXPLAINED, span_ns - worked_ns), (cause, worked_ns)]
        else:
            bounded.append((cause, span_ns))
    return bounded


def _blame_loss(spans: list[Span], wait: Cause, turns: Sequence[int], window: int) -> list[Span]:
    """Waits for the window, beyond those that the flights need anyway, are the loss's doing."""
    needed = sum(window_trips(*each) for each in with_windows(turns, window))
    blamed = []
    for cause, span_ns in spans:
        needed -= cause is wait
        blamed.append((Cause.SHRUNK_WINDOW if cause is wait and needed < 0 else cause, span_ns))
    return blamed


def _waits(spans: list[Span], total_ns: int) -> list[int]:
    """Neighbours of one cause are joined. In a long path, so are those of one stretch."""
    if len(spans) > MAX_WAITS and len(joined := _joined(spans)) > MAX_WAITS:
        size = len(joined) * len({cause for cause, _ in joined}) // MAX_WAITS + 1
        stretches = (joined[at : at + size] for at in range(0, len(joined), size))
        spans = [span for stretch in stretches for span in _by_cause(stretch)]
    waits: list[int] = []
    now_ns = now_us = 0
    for cause, span_ns in _joined(spans):
        # A capture whose clock was set back has negative gaps, which no step can spend.
        now_ns = min(now_ns + span_ns, total_ns)
        if (span_us := (now_ns + 500) // 1000 - now_us) > 0:
            waits += (int(cause), span_us)
            now_us += span_us
    return waits


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for cause, span_ns in spans:
        if joined and joined[-1][0] is cause:
            span_ns += joined.pop()[1]
        joined.append((cause, span_ns))
    return joined


def _by_cause(spans: list[Span]) -> list[Span]:
    totals: dict[Cause, int] = {}
    for cause, span_ns in spans:
        totals[cause] = totals.get(cause, 0) + span_ns
    return list(totals.items())
