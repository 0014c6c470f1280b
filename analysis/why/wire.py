"""How long the link takes over a handshake's packets: as it is known, or as the capture shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from pqtls.analysis.capture import Packet
from pqtls.analysis.capture.round_trips import TIMESTAMP_TICK_NS
from pqtls.analysis.capture.tcp import PSH, SYN
from pqtls.analysis.why.known import KnownLink

# What the kernels and a link emulator may add to a round trip on a quiet host. More than this,
# over what was asked of the link, is unexplained.
OVERHEAD_NS = 1_500_000


@dataclass(slots=True)
class Wire:
    rtt_ns: int  # Without transmission.
    longest_rtt_ns: float  # The most that the link can account for.
    jitter_ns: int
    up_ns_per_byte: float
    down_ns_per_byte: float


def measure_wire(packets: Sequence[Packet], link: KnownLink | None) -> Wire:
    if link:
        up, down = (8e6 / kbit if kbit else 0.0 for kbit in (link.up_kbit, link.down_kbit))
        jitter_ns = round(link.jitter_ms * 1e6)
        longest_ns: float = round((link.rtt_ms + link.path_ms) * 1e6) + jitter_ns + OVERHEAD_NS
    else:
        up = down = _spacing_ns_per_byte(packets)
        jitter_ns, longest_ns = 0, math.inf
    rtt_ns = _shortest_answer_ns(packets, up, down)
    if link and (jitter_ns or rtt_ns > longest_ns or rtt_ns < link.rtt_ms * 1e6):
        # Jitter, a loss or a busy host has spoilt the sample.
        rtt_ns = (link.rtt_ms + link.path_ms) * 1e6
    return Wire(max(int(rtt_ns), 0), longest_ns, jitter_ns, up, down)


def _shortest_answer_ns(packets: Sequence[Packet], up: float, down: float) -> float:
    """The SYN's round trip, or that of the first data if it is shorter: a SYN may be lost."""
    shortest_ns = math.inf
    syns: dict[int | None, Packet] = {}
    data = None
    for packet in packets:
        sent = None
        if packet.from_client:
            if packet.flags & SYN:
                syns[packet.timestamp] = syns[None] = packet
            elif data is None and packet.new_bytes:
                data = packet
        elif packet.flags & SYN:
            sent = syns.get(packet.echo) or syns.get(None)
        elif data and packet.acked:
            sent = data
        if sent:
            sending_ns = sent.ip_bytes * up + packet.ip_bytes * down
            shortest_ns = min(shortest_ns, packet.time_ns - sent.time_ns - sending_ns)
            if sent is data:
                break
    return shortest_ns if shortest_ns < math.inf else 0


def _spacing_ns_per_byte(packets: Sequence[Packet]) -> float:
    """From the server's segments that were cut from one write and sent at one time."""
    data = [packet for packet in packets if packet.new_bytes and not packet.from_client]
    spacings = [
        (second.time_ns - first.time_ns) / second.ip_bytes
        for first, second in pairwise(data)
        if not first.flags & PSH and first.end == second.start and first.echo == second.echo
    ]
    return max(median_low(spacings), 0.0) if spacings else 0.0


def stamped_ns(earlier: Packet, later: Packet) -> int | None:
    """The time between two of the server's packets by its own clock, to within a tick."""
    if earlier.timestamp is None or later.timestamp is None:
        return None
    return (later.timestamp - earlier.timestamp & 0xFFFFFFFF) * TIMESTAMP_TICK_NS
