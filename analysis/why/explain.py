"""One handshake's account: its critical path, its words and its arrows."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from pqtls.analysis.capture import Handshake, Packet
from pqtls.analysis.capture.round_trips import DEFAULT_INITIAL_WINDOW, count_round_trips
from pqtls.analysis.capture.tcp import SYN
from pqtls.analysis.why.arrows import arrows
from pqtls.analysis.why.client_steps import client_step
from pqtls.analysis.why.ends import with_the_ends_records
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import CAUSES, PARTS, Cause, Json, Ladder
from pqtls.analysis.why.server_steps import server_step
from pqtls.analysis.why.walk import BURST_NS, Span, Walk
from pqtls.analysis.why.windows import flights, initial_window, window_trips, with_windows
from pqtls.analysis.why.wire import measure_wire
from pqtls.analysis.why.words import later_words, words

MAX_WAITS = 48
_PLACES = {int(cause): PARTS.index(part) for cause, (part, _) in CAUSES.items()}
_CPU_WAIT = PARTS.index("cpu_wait")
_REPEATS = (Cause.LOST_BY_CLIENT, Cause.LOST_BY_SERVER)
_TELLING = {Cause.CLIENT_WINDOW, Cause.SERVER_WINDOW} | {c for c in Cause if c.part == "loss"}
_is_repeat = attrgetter("retransmission")
_NOTHING = Known()


@dataclass(frozen=True, slots=True)
class Account:
    """A ladder in its stored form, which costs far less to make than the objects do."""

    rtt_us: int | None
    why: str
    arrows: list[Json]
    waits: list[int]
    known: Known
    connect_us: int | None

    def parts_ms(self) -> list[float | None]:
        """In the order of `PARTS`. The wait for a CPU is unknown unless an end measured its own."""
        parts_us = [0] * len(PARTS)
        for cause, span_us in zip(self.waits[::2], self.waits[1::2], strict=True):
            parts_us[_PLACES[cause]] += span_us
        parts_ms: list[float | None] = [part_us / 1e3 for part_us in parts_us]
        if not self.known.has_waits:
            parts_ms[_CPU_WAIT] = None
        return parts_ms

    def to_json(self, attempt: int | None) -> Json:
        later = [] if self.known.until == "connect_ms" else [self.known.until, self.connect_us]
        return [attempt, self.rtt_us, self.why, self.arrows, self.waits, *later]


def ladder_of(handshake: Handshake, known: Known = _NOTHING) -> Ladder:
    """Needs nothing but the handshake. Without its secrets, there are arrows alone."""
    server_bytes, finished = handshake.end_of(False, "Finished"), handshake.moment("connect_ms")
    round_trips = None
    if finished is not None and server_bytes is not None:
        packets, window = handshake.packets[: finished + 1], window_of(handshake, known)
        round_trips = count_round_trips(packets, server_bytes, handshake.max_segment_bytes, window)
    return Ladder.from_json(explain(handshake, round_trips, known).to_json(None))


def window_of(handshake: Handshake, known: Known = _NOTHING) -> int:
    """The initial window that the words go by, and that `round_trips` must be counted with."""
    packets = handshake.packets[: (handshake.moment("connect_ms") or 0) + 1]
    walk = Walk(handshake, packets, measure_wire(packets, known.link))
    return initial_window(walk, known) or DEFAULT_INITIAL_WINDOW


def explain(handshake: Handshake, round_trips: int | None, known: Known) -> Account:
    """`round_trips` is the handshake's column of that name, which the words must agree with."""
    packets, finished = handshake.packets, handshake.moment("connect_ms")
    last = finished if known.until == "connect_ms" else handshake.moment(known.until)
    connect_us = None
    if finished is not None:
        connect_us = (packets[finished].time_ns - packets[0].time_ns + 500) // 1000
        if last is not None:  # The answer to early data may come before the Finished leaves.
            packets = packets[: max(finished, last) + 1]
    wire = measure_wire(packets, known.link)
    rtt_us = wire.rtt_ns // 1000 or None
    server_bytes = handshake.end_of(False, "Finished")
    turns = _turns(handshake, packets, server_bytes)
    if finished is None or last is None or not (turns and server_bytes):
        return Account(rtt_us, "", arrows(packets, handshake, wire, ()), [], known, connect_us)

    walk = Walk(handshake, packets, wire)
    first_byte = handshake.moment("first_byte_ms") if known.until == "last_byte_ms" else last
    _walk_back(walk, last, turns, known, max(first_byte or 0, finished))
    spans = with_the_ends_records(walk, known)[::-1]
    if handshake.client_signature_scheme is not None:
        spans = [(Cause.CLIENT_SIGN if c is Cause.CLIENT_FINISH else c, ns) for c, ns in spans]
    repeats = any(map(_is_repeat, packets))
    causes, why = _causes(spans), ""
    # Most handshakes have nothing to tell, and counting their flights would be wasted.
    if repeats or (round_trips or 0) > 1 or len(turns) > 2 or not _TELLING.isdisjoint(causes):
        seen_window = initial_window(walk, known)
        client = flights(packets, True, walk.client_bytes)
        server = flights(packets, False, server_bytes)
        if repeats:
            spans = _blame_losses(
                spans, walk, client, server, seen_window or DEFAULT_INITIAL_WINDOW
            )
            causes = _causes(spans)
        why = words(handshake, client, server, seen_window, round_trips, causes)
    if known.until != "connect_ms":
        why = "; ".join(filter(None, [why, *later_words(handshake, walk, causes)]))
    waits = _waits(spans, packets[last].time_ns - packets[0].time_ns)
    drawn = arrows(packets, handshake, wire, walk.acks)
    return Account(rtt_us, why, drawn, waits, known, connect_us)


def _walk_back(walk: Walk, index: int, turns: dict[int, int], known: Known, counted: int) -> None:
    """`counted` is the last packet that the column `retransmissions` takes in."""
    packets, spans = walk.packets, walk.spans
    while index:
        in_body, count = index > counted, len(spans)
        if packets[index].from_client:
            index = client_step(walk, index, turns)
        else:
            index = server_step(walk, index, known)
        if in_body and len(spans) > count and spans[count][0] in _REPEATS:
            spans[count] = Cause.LOST_IN_BODY, spans[count][1]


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


def _causes(spans: list[Span]) -> list[Cause]:
    return [cause for cause, span_ns in spans if span_ns > BURST_NS]


def _blame_losses(
    spans: list[Span], walk: Walk, client: Sequence[int], server: Sequence[int], window: int
) -> list[Span]:
    needed = _trips(server, window)
    with_response = _trips(flights(walk.packets, False, walk.response_end), window)
    spans = _blame_loss(spans, Cause.CLIENT_WINDOW, _trips(client, window))
    spans = _blame_loss(spans, Cause.SERVER_WINDOW, needed)
    return _blame_loss(spans, Cause.RESPONSE_WINDOW, with_response - needed)


def _trips(turns: Sequence[int], window: int) -> int:
    return sum(window_trips(*each) for each in with_windows(turns, window))


def _blame_loss(spans: list[Span], wait: Cause, needed: int) -> list[Span]:
    """Waits for the window, beyond those that the flights need anyway, are the loss's doing."""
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
