"""Repeats of a lost segment that had nothing behind it, so that it left no hole.

The receiver sees only the repeat, in its proper place. See docs/method/decoding.md.
"""

from collections.abc import Iterator, Sequence

from pqtls.analysis.capture.packets import SEQUENCE_MASK
from pqtls.analysis.capture.tcp.connections import Connection, TcpPacket

# The soonest timer is the tail loss probe: two round trips and 2 ms (RFC 8985, 7.2, and Linux).
TIMER_ROUND_TRIPS, TIMER_NS = 1.5, 2_000_000


def hidden_repeats(connection: Connection) -> Iterator[TcpPacket]:
    """The server's packets that seem new, but repeat a lost one."""
    packets, missing = connection.packets, connection.missing
    full_bytes = max([p.end - p.start for p in packets if not p.from_client])
    previous = herald = None
    furthest = rtt_ns = syn_ns = 0
    for index, packet in enumerate(packets):
        if packet.from_client:
            syn_ns = syn_ns if previous else packet.time_ns
            continue
        if previous is None:
            rtt_ns = packet.time_ns - syn_ns
        elif packet.start == packet.end:
            # An empty segment's sequence number says how much was sent. A FIN takes one itself.
            if packet.start > max(furthest + 1, herald.start if herald else 0):
                herald = packet
        elif packet.start >= furthest:
            if herald and packet.start < herald.start and _sent_later(packet, herald):
                yield packet
            elif (
                index in missing
                and packet.time_ns - previous.time_ns > TIMER_ROUND_TRIPS * rtt_ns + TIMER_NS
                and previous.in_order == furthest  # Else it may be a repair that was lost.
                and full_bytes <= connection.max_segment_bytes  # Offloads skip ids.
            ):
                in_hole = -(-(packet.start - furthest) // full_bytes)
                if missing[index] > in_hole + _acks_owed(packets[:index], previous, rtt_ns):
                    yield packet
        furthest, previous = max(furthest, packet.end * (packet.end > packet.start)), packet


def _sent_later(packet: TcpPacket, herald: TcpPacket) -> bool:
    """Else it was only overtaken."""
    if packet.timestamp is None or herald.timestamp is None:
        return False
    return 0 < packet.timestamp - herald.timestamp & SEQUENCE_MASK < 1 << 31


def _acks_owed(before: Sequence[TcpPacket], previous: TcpPacket, rtt_ns: int) -> int:
    """How many of the missing packets may have been bare acknowledgements."""
    unheard_ns = previous.time_ns - rtt_ns
    return sum(
        packet.end > previous.acked or (packet.retransmission and packet.time_ns > unheard_ns)
        for packet in before
        if packet.from_client and packet.end > packet.start
    )
