"""Flights, and the congestion window that they have to fit."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from pqtls.analysis.capture import Packet
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.walk import Walk
from pqtls.analysis.why.wire import OVERHEAD_NS


def window_trips(segments: int, window: int) -> int:
    """The waits for acknowledgements that a flight needs when the window doubles each time."""
    return max((segments - 1) // window + 1, 1).bit_length() - 1


def with_windows(turns: Sequence[int], window: int) -> Iterator[tuple[int, int]]:
    """Each of one end's flights, and the window that it meets: the earlier ones have widened it."""
    for segments in turns:
        yield segments, window
        window = max(window, segments + min(segments, window))  # As in capture/round_trips.py.


def flights(packets: Sequence[Packet], from_client: bool, end: float) -> list[int]:
    """The segments in each of one end's turns, as far as `end` in its stream."""
    turns: dict[int, int] = {}
    turn = furthest = 0
    for packet in packets:
        if packet.new_bytes and packet.start < end and packet.from_client == from_client:
            if packet.start >= furthest:
                turn, furthest = packet.acked, packet.end
            turns[turn] = turns.get(turn, 0) + 1
    return list(turns.values())


def initial_window(walk: Walk, known: Known) -> int | None:
    """If it is not known: the server's segments before it first stalls for a round trip."""
    if known.link:
        return known.link.initial_window
    packets = list(
        takewhile(lambda p: not p.from_client or p.start < walk.client_bytes, walk.packets)
    )
    if any(packet.retransmission for packet in packets):
        return None
    wire = walk.wire
    data = [packet for packet in packets if packet.new_bytes and not packet.from_client]
    count = 0
    for before, packet in pairwise(data):
        count = count + 1 if packet.acked == before.acked else 0
        idle_ns = packet.time_ns - before.time_ns - packet.ip_bytes * wire.down_ns_per_byte
        if count and idle_ns > wire.rtt_ns / 2 + OVERHEAD_NS:
            for_ack = walk.was_ready(before, packet) and not walk.is_timer(idle_ns)
            return count if for_ack else None
    return None
