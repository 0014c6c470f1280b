"""The path's round-trip time, as the first packets of a connection show it."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from pqtls.analysis.capture.tcp.connections import TcpPacket

TIMESTAMP_TICK_NS = 1_000_000  # Linux's. On a shorter round trip an echo proves no order.
# No SYN or SYN-ACK is repeated sooner: 1 s (RFC 6298, 2.1), less what a coarse timer may be early.
OPENING_TIMER_NS = 900_000_000
RTT_SHARE = 1 / 8  # By how much of itself a round trip may vary.


class Rtt(NamedTuple):
    time_ns: float  # Without transmission. It is 0 if nothing was answered.
    local_acks: bool  # A NAT or a proxy near the client acknowledges in the server's name.


def measure_rtt(
    packets: Sequence[TcpPacket], up: float = 0, down: float = 0, direct: bool = False
) -> Rtt:
    """The SYN's round trip, or that of the first data if it is shorter: a SYN may be lost.

    `up` and `down` are the link's nanoseconds a byte. On a `direct` path only the server answers.
    """

    def between_ns(sent: TcpPacket, answer: TcpPacket) -> float:
        return answer.time_ns - sent.time_ns - sent.ip_bytes * up - answer.ip_bytes * down

    syns: dict[int | None, TcpPacket] = {}
    syn_ns = ack_ns = reply_ns = inf
    data = None
    for packet in packets:
        if packet.from_client:
            if packet.opening:
                syns.setdefault(packet.timestamp, packet)
                syns[None] = packet
            elif data is None and packet.new_bytes:
                data = packet
        elif packet.opening:
            # Without an echo it answers the latest SYN, unless it repeats an earlier answer.
            if syns and (packet.echo is not None or not packet.retransmission):
                syn_ns = min(syn_ns, between_ns(syns.get(packet.echo) or syns[None], packet))
        elif data and packet.acked:
            if ack_ns == inf:
                ack_ns = between_ns(data, packet)
            if direct or packet.new_bytes:
                reply_ns = between_ns(data, packet)
                break
    if not direct:
        openings = [packet for packet in packets if packet.opening]
        if any(packet.retransmission for packet in openings):
            if packets[0].timestamp is None and all_answered(openings):
                syn_ns = between_ns(packets[0], next(p for p in openings if not p.from_client))
        # A SYN can be slow for causes of its own, so the server's data must bear it out.
        elif syn_ns < OPENING_TIMER_NS:
            far_ns = min(syn_ns, reply_ns)
            if far_ns > max(2 * ack_ns, ack_ns + TIMESTAMP_TICK_NS):
                return Rtt(far_ns, True)
    least_ns = min(syn_ns, ack_ns)
    return Rtt(least_ns if least_ns < inf else 0, False)


def all_answered(packets: Sequence[TcpPacket]) -> bool:
    """Whether the SYN was repeated, and a SYN-ACK came for every copy."""
    syns = sum([packet.opening and packet.from_client for packet in packets])
    return 1 < syns <= sum([packet.opening and not packet.from_client for packet in packets])
