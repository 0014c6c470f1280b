"""The longest causal chain of a handshake's packets. See docs/method/decoding.md.

Every packet gets a depth: the round trips that had to pass before it could be sent, or for the
server's packets, before it could arrive. The count is the depth of the client's Finished.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median_low

from pqtls.analysis.capture.tcp.connections import TcpPacket, cut_sizes
from pqtls.analysis.capture.tcp.repeats import overtaken
from pqtls.analysis.capture.tcp.rtt import TIMESTAMP_TICK_NS
from pqtls.analysis.capture.tcp.slow_start import after_flight, released_by


@dataclass(slots=True)
class _Sender:
    cost: int  # What an answer of this end adds: a round trip is counted when it comes back.
    window: int
    prompt_ns: int  # An answer takes less than this; a probe timer takes a round trip more.
    stall_ns: int  # A longer gap between two segments is neither transmission nor pacing.
    full_bytes: int | None  # The size of a full segment, if one was seen.
    depth: int = 0
    lost: bool = False
    front: int | None = None  # The packet that reaches furthest into the stream.
    flight: list[int] = field(default_factory=list)  # The packets of its present turn.
    data: list[int] = field(default_factory=list)  # All that the peer may have waited for.


def count_round_trips(
    packets: Sequence[TcpPacket], server_bytes: int, max_segment_bytes: int, initial_window: int
) -> int | None:
    """The count for the packets from the SYN through the client's Finished, or None."""
    if packets[1].time_ns - packets[0].time_ns < TIMESTAMP_TICK_NS:
        return None  # The test of the samples below, made early for the unshaped lab's sake.
    # Offloads join segments, and the window counts them apart.
    if any(p.timestamp is None or p.end - p.start > max_segment_bytes for p in packets):
        return None
    packets = _as_sent(packets)
    seen, samples_ns = _last_seen(packets)
    if not samples_ns or min(samples_ns) < TIMESTAMP_TICK_NS:
        return None
    least_ns, usual_ns, spacing_ns = min(samples_ns), median_low(samples_ns), _spacing_ns(packets)
    full = dict(sorted(cut_sizes(packets)))  # Each side's largest.
    client = _Sender(
        cost=0,
        window=initial_window,
        prompt_ns=least_ns,
        stall_ns=least_ns // 4,
        full_bytes=full.get(True),
    )
    server = _Sender(
        cost=1,
        window=initial_window,
        prompt_ns=2 * usual_ns + spacing_ns,
        stall_ns=least_ns // 4 + 2 * spacing_ns,
        full_bytes=full.get(False),
    )

    depths = [0] * len(packets)
    for index, packet in enumerate(packets):
        own, peer = (client, server) if packet.from_client else (server, client)
        if packet.end == packet.start:
            if not packet.opening:
                depths[index] = own.cost + _depth_of_last(peer.data, seen[index], depths)
            elif client.data and not (packet.from_client or packet.retransmission):
                # With Fast Open the handshake began in the SYN, so TCP's round trip is part of it.
                client.depth = max(client.depth, 1)
            continue
        if not packet.from_client and (not packet.new_bytes or packet.start >= server_bytes):
            # The client did not wait for this. Of its own copies, any may be the one that arrived.
            depths[index] = own.depth
            continue
        answers = own.front is None or packet.acked != packets[own.front].acked
        if answers and packet.new_bytes:
            own.depth = max(own.depth, own.cost + _depth_of_last(peer.data, seen[index], depths))
            own.window, own.flight = after_flight(own.window, len(own.flight)), []
        if _waited_for_ack(packets, index, seen, own, spacing_ns):
            own.depth = max(own.depth, own.cost + depths[seen[index]])
        if packet.held:
            own.depth = max(own.depth, own.cost + depths[packet.held.ack])
        if packet.new_bytes:
            own.flight.append(index)
            # This holds whether or not it was still computing when the acknowledgement came.
            acked = bisect_right(own.flight, seen[seen[index]])
            opener, own.window = released_by(len(own.flight), acked, own.window)
            if opener is not None:
                own.depth = max(own.depth, depths[own.flight[opener]] + 1)
        depths[index] = own.depth
        own.data.append(index)
        if packet.retransmission or packet.in_order < packet.end:
            own.lost = True
        if own.front is None or packet.end > packets[own.front].end:
            own.front = index
    return depths[-1]


def _as_sent(packets: Sequence[TcpPacket]) -> Sequence[TcpPacket]:
    """A segment that was overtaken is no repair, and the hole that it left was no loss."""
    if not (late := overtaken(packets)):
        return packets
    lost = any(
        packet.retransmission and packet.new_bytes and index not in late
        for index, packet in enumerate(packets)
    )
    return [
        replace(
            packet,
            retransmission=packet.retransmission and index not in late,
            in_order=packet.in_order if lost else max(packet.in_order, packet.end),
        )
        for index, packet in enumerate(packets)
    ]


def _waited_for_ack(
    packets: Sequence[TcpPacket], index: int, seen: Sequence[int], own: _Sender, spacing_ns: int
) -> bool:
    """Whether the segment was ready, and left because the peer's latest packet came."""
    if own.front is None:
        return False
    packet, front = packets[index], packets[own.front]
    if not packet.retransmission and seen[index] <= seen[own.front]:
        return False
    gap_ns = packet.time_ns - packets[own.data[-1]].time_ns
    queued_on_link = not packet.from_client and gap_ns < 2 * spacing_ns
    if packet.time_ns - packets[seen[index]].time_ns > own.prompt_ns and not queued_on_link:
        return False
    if packet.retransmission:
        return True
    # A short segment empties the sender's buffer, so what follows it may have been computed since.
    ready = packet.start > front.end or front.end - front.start == own.full_bytes
    return ready and (own.lost or gap_ns > own.stall_ns)


def _last_seen(packets: Sequence[TcpPacket]) -> tuple[list[int], list[int]]:
    """For each packet, the peer's latest that had reached its sender; and round-trip samples."""
    seen: list[int] = []
    samples_ns: list[int] = []
    first_sent_ns: dict[int | None, int] = {}
    last_with: dict[int | None, int] = {}
    ends: list[int] = []
    carriers: list[int] = []
    by_client = by_server = 0
    for index, packet in enumerate(packets):
        if packet.from_client:
            if packet.timestamp not in last_with:
                first_sent_ns[packet.timestamp] = packet.time_ns
            last_with[packet.timestamp] = index
            if packet.new_bytes and not packet.retransmission:
                ends.append(packet.end)
                carriers.append(index)
            seen.append(by_client)
            continue
        if packet.echo in first_sent_ns:
            samples_ns.append(packet.time_ns - first_sent_ns.pop(packet.echo))
        by_server = max(by_server, last_with.get(packet.echo, 0))
        # The echo stands still behind a hole or a delayed acknowledgement (RFC 7323, 4.3).
        if ends and (reach := max(packet.acked, packet.sacked)):
            by_server = max(by_server, carriers[min(bisect_left(ends, reach), len(ends) - 1)])
        seen.append(by_server)
        by_client = index
    return seen, samples_ns


def _depth_of_last(indexes: Sequence[int], limit: int, depths: Sequence[int]) -> int:
    count = bisect_right(indexes, limit)
    return depths[indexes[count - 1]] if count else 0


def _spacing_ns(packets: Sequence[TcpPacket]) -> int:
    """The time that one of the server's segments takes on the link, from those sent together."""
    data = [packet for packet in packets if packet.new_bytes and not packet.from_client]
    gaps_ns = [
        second.time_ns - first.time_ns
        for first, second in pairwise(data)
        if first.timestamp == second.timestamp
    ]
    return median_low(gaps_ns) if gaps_ns else 0
