"""What was sent again, where the sequence numbers alone mislead. See docs/method/decoding.md.

A lost segment with nothing behind it leaves no hole, so the receiver sees only its repeat, in its
proper place. A segment that was overtaken on its way fills a hole, and is no repeat.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from pqtls.analysis.capture.packets import SEQUENCE_MASK
from pqtls.analysis.capture.tcp.connections import MAX_MISSING_IDS, Connection, TcpPacket
from pqtls.analysis.capture.tcp.rtt import TIMESTAMP_TICK_NS, measure_rtt

# The soonest timer is the tail loss probe: two round trips and 2 ms (RFC 8985, 7.2, and Linux).
TIMER_ROUND_TRIPS, TIMER_NS = 1.5, 2_000_000


def hidden_repeats(connection: Connection) -> Iterator[TcpPacket]:
    """The server's packets that seem new, but repeat a lost one."""
    packets, missing = connection.packets, connection.missing
    full_bytes = max([p.end - p.start for p in packets if not p.from_client])
    previous = herald = None
    furthest = rtt_ns = syn_ns = 0
    asked: list[TcpPacket] = []  # The client's data that may still be owed an acknowledgement.
    for index, packet in enumerate(packets):
        if packet.from_client:
            if packet.end > packet.start:
                asked.append(packet)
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
                if missing[index] > in_hole + _acks_owed(asked, previous, rtt_ns):
                    yield packet
        furthest, previous = max(furthest, packet.end * (packet.end > packet.start)), packet


def _sent_later(packet: TcpPacket, other: TcpPacket) -> bool:
    if packet.timestamp is None or other.timestamp is None:
        return False
    return 0 < packet.timestamp - other.timestamp & SEQUENCE_MASK < 1 << 31


def _acks_owed(asked: list[TcpPacket], previous: TcpPacket, rtt_ns: int) -> int:
    """How many of the missing packets may have been bare acknowledgements.

    It drops from `asked` what is owed none, and counts no further than a count can matter.
    """
    unheard_ns = previous.time_ns - rtt_ns
    owed: list[TcpPacket] = []
    while asked and len(owed) < MAX_MISSING_IDS:
        packet = asked.pop()
        if packet.end > previous.acked or (packet.retransmission and packet.time_ns > unheard_ns):
            owed.append(packet)
    asked += reversed(owed)
    return len(owed)


def overtaken(packets: Sequence[TcpPacket]) -> set[int]:
    """The server's packets that fill a hole, but had left before the packet that opened it."""
    found: set[int] = set()
    if not any(packet.retransmission for packet in packets):
        return found
    rtt_ns = measure_rtt(packets).time_ns
    fronts: list[TcpPacket] = []  # Each reaches further than any before it.
    for index, packet in enumerate(packets):
        if packet.from_client or not packet.new_bytes:
            continue
        if not fronts or packet.end > fronts[-1].end:
            fronts.append(packet)
        elif packet.retransmission:
            opener = fronts[bisect_right(fronts, packet.end - 1, key=lambda front: front.end)]
            if _left_first(packet, opener, rtt_ns):
                found.add(index)
    return found


def _left_first(packet: TcpPacket, opener: TcpPacket, rtt_ns: float) -> bool:
    if packet.timestamp != opener.timestamp:
        return _sent_later(opener, packet)
    # A repair comes a round trip after the hole, as the sender has to hear of it first.
    unheard = packet.echo is not None and packet.echo == opener.echo
    soon = packet.time_ns - opener.time_ns < rtt_ns / 2
    return rtt_ns > 2 * TIMESTAMP_TICK_NS and (soon or unheard)
