"""A handshake's critical path, with each wait blamed on its cause, and the words for it."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from pqtls.analysis.capture.tcp.connections import TcpPacket
from pqtls.analysis.capture.tcp.decoder import TcpTrace
from pqtls.analysis.capture.tcp.rtt import TIMESTAMP_TICK_NS
from pqtls.analysis.capture.tcp.slow_start import DEFAULT_INITIAL_WINDOW, window_trips, with_windows
from pqtls.analysis.capture.trace import BURST_NS, OVERHEAD_NS
from pqtls.analysis.model.link import Link
from pqtls.analysis.why.cpu_time import SERVER_WORK, within_records
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import LETTERS, Cause, CriticalPath, Span
from pqtls.analysis.why.tcp.steps import client_step, server_step
from pqtls.analysis.why.tcp.walk import Walk
from pqtls.analysis.why.tcp.words import later_words, words

_REPEATS = (Cause.LOST_BY_CLIENT, Cause.LOST_BY_SERVER)
_TELLING = {Cause.CLIENT_WINDOW, Cause.SERVER_WINDOW, Cause.NAGLE}
_TELLING |= {c for c in Cause if c.part == "loss"}


def critical_path(
    trace: TcpTrace, packets: Sequence[TcpPacket], round_trips: int | None, known: Known
) -> CriticalPath:
    """`packets` are the trace's, as far as they count."""
    walk, reached = Walk(trace, packets, known), trace.milestones
    wire, finished, last = walk.wire, reached.client_finished, reached.ending(known.until)
    turns = _turns(packets, reached.connected, reached.retry, reached.server_finished)
    if finished is None or last is None or not (turns and trace.end_of(False, "Finished")):
        return CriticalPath(wire.rtt_ns, wire.down_ns_per_byte, walk.overtaken, {})

    first_byte = reached.first_byte if known.until == "last_byte_ms" else last
    _walk_back(walk, last, turns, known, max(first_byte or 0, finished))
    # With jitter, the server's time comes from its timestamps.
    error_ms = TIMESTAMP_TICK_NS / 1e6 if wire.jitter_ns else 0
    spans = within_records(_apart_from_loss(walk, known), known, error_ms)[::-1]
    if trace.client_signature_scheme is not None:
        spans = [(Cause.CLIENT_SIGN if c is Cause.CLIENT_FINISH else c, ns) for c, ns in spans]
    repeats = any(packet.retransmission for packet in packets)
    causes, why = _causes(spans), ""
    # Most handshakes have nothing to tell, and counting their flights would be wasted.
    unusual = repeats or len(turns) > 2 or packets[0].new_bytes
    if unusual or (round_trips or 0) > 1 or not _TELLING.isdisjoint(causes):
        seen_window = _seen_window(walk, known.link)
        client = _flights(packets, True, walk.client_bytes)
        server = _flights(packets, False, walk.server_bytes)
        if walk.resent or Cause.LOST_SYN in causes:
            window = seen_window or DEFAULT_INITIAL_WINDOW
            spans = _blame_losses(spans, walk, client, server, window)
            causes = _causes(spans)
        why = words(trace, client, server, seen_window, round_trips, causes, walk)
    if known.until != "connect_ms":
        why = "; ".join(filter(None, [why, *later_words(trace, walk, causes)]))
    marks = dict.fromkeys(walk.acks, LETTERS["ACK"])
    return CriticalPath(wire.rtt_ns, wire.down_ns_per_byte, walk.overtaken, marks, spans, why)


def window_of(trace: TcpTrace, known: Known) -> int:
    """The initial window that the words go by, and that `round_trips` must be counted with."""
    packets = trace.packets[: (trace.milestones.client_finished or 0) + 1]
    return _seen_window(Walk(trace, packets, known), known.link) or DEFAULT_INITIAL_WINDOW


def _seen_window(walk: Walk, link: Link | None) -> int | None:
    """If it is not known: the server's segments before it first stalls for a round trip."""
    if link:
        return link.initcwnd
    packets = list(
        takewhile(lambda p: not p.from_client or p.start < walk.client_bytes, walk.packets)
    )
    if any(p.retransmission and index not in walk.overtaken for index, p in enumerate(packets)):
        return None
    wire = walk.wire
    data = [packet for packet in packets if packet.new_bytes and not packet.from_client]
    if walk.overtaken:
        data.sort(key=lambda packet: packet.start)
    count = 0
    for before, packet in pairwise(data):
        count = count + 1 if packet.acked == before.acked else 0
        if packet.held:
            return None
        if packet.retransmission:
            continue  # It was overtaken, so the link made it late.
        idle_ns = packet.time_ns - before.time_ns - packet.ip_bytes * wire.down_ns_per_byte
        if count and idle_ns > wire.rtt_ns / 2 + OVERHEAD_NS:
            for_ack = walk.was_ready(before, packet) and not walk.is_timer(idle_ns)
            return count if for_ack else None
    return None


def _flights(packets: Sequence[TcpPacket], from_client: bool, end: float) -> list[int]:
    """The segments in each of one end's turns, as far as `end` in its stream."""
    turns: dict[int, int] = {}
    turn = furthest = 0
    for packet in packets:
        if packet.new_bytes and packet.start < end and packet.from_client == from_client:
            if packet.start >= furthest:
                turn, furthest = packet.acked, packet.end
            turns[turn] = turns.get(turn, 0) + 1
    return list(turns.values())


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


def _turns(packets: Sequence[TcpPacket], *answers: int | None) -> dict[int, int]:
    """For each packet that opens a turn of the client's, the server's packet that it answers."""
    turns = {}
    for answered in answers:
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
    with_response = _trips(_flights(walk.packets, False, walk.response_end), window)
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


def _apart_from_loss(walk: Walk, known: Known) -> list[Span]:
    """A lost segment with nothing behind it makes one gap of the server's work and its timer."""
    computing_ms, waiting_ms = known.server_cpu_ms, known.server_wait_ms or 0
    if computing_ms is None:
        computing_ms, waiting_ms = known.usual_server_ms, 0
    if computing_ms is None or not (known.link and known.link.lossy):
        return walk.spans
    spans = list(walk.spans)
    took_ns = sum([span_ns for cause, span_ns in spans if cause in SERVER_WORK])
    computing_ns = round(computing_ms * 1e6)
    over_ns = took_ns - computing_ns - round(waiting_ms * 1e6)
    if over_ns > computing_ns and walk.is_timer(over_ns):  # The capture proves no repeat here.
        while over_ns > 0 and walk.is_timer(over_ns):
            span_ns, at = max((ns, at) for at, (c, ns) in enumerate(spans) if c in SERVER_WORK)
            lost_ns = min(span_ns, over_ns)
            spans[at : at + 1] = (Cause.TIMER, lost_ns), (spans[at][0], span_ns - lost_ns)
            over_ns -= lost_ns
    elif walk.hiding and took_ns < computing_ns:
        at, work = walk.hiding[-1]  # The earliest, as the handshake is most of the server's work.
        lost, span_ns = spans[at]
        worked_ns = min(computing_ns - took_ns, span_ns)
        spans[at : at + 1] = (lost, span_ns - worked_ns), (work, worked_ns)
    return spans
