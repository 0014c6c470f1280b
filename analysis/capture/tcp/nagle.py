"""Segments that Nagle's algorithm held back. See docs/method/why.md.

A sender without TCP_NODELAY sends no short segment while another is unacknowledged (RFC 9293,
3.7.4, in Linux's milder form). So the second one leaves just as the first is acknowledged.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pqtls.analysis.capture.tcp.connections import TcpPacket, cut_sizes
from pqtls.analysis.capture.tcp.rtt import RTT_SHARE, measure_rtt
from pqtls.analysis.capture.tcp.slow_start import DEFAULT_INITIAL_WINDOW
from pqtls.analysis.capture.trace import Hold

# Ends compute for a few milliseconds, so a shorter wait often ends at an ACK by chance.
LEAST_WAIT_NS = 5_000_000
PROMPT_NS = 300_000  # How soon a kernel acts on an acknowledgement.
LEAST_MSS = 536  # RFC 9293, 3.7.1
MOST_OPTION_BYTES = 40


@dataclass(slots=True)
class _Burst:
    """What one end has sent of its present flight without waiting."""

    first: TcpPacket
    last: TcpPacket
    segments: int = 1
    short_end: int | None = None  # Of its latest short segment.
    # The peer's first packets that acknowledge any of it, and that short segment.
    first_ack: int | None = None
    short_ack: int | None = None


def mark_held(packets: Sequence[TcpPacket], max_segment_bytes: int) -> None:
    """Sets `held` on each such segment."""
    rtt_ns = measure_rtt(packets).time_ns
    cut = dict(sorted(cut_sizes([p for p in packets if p.new_bytes and not p.opening])))
    for from_client in (True, False):
        full_bytes = cut.get(from_client, max(max_segment_bytes, LEAST_MSS) - MOST_OPTION_BYTES)
        if not _has_no_delay(packets, from_client, full_bytes, rtt_ns):
            _mark_side(packets, from_client, full_bytes, rtt_ns)


def _is_short(packet: TcpPacket, full_bytes: int) -> bool:
    return packet.push and not packet.opening and packet.end - packet.start < full_bytes


def _has_no_delay(
    packets: Sequence[TcpPacket], from_client: bool, full_bytes: int, rtt_ns: float
) -> bool:
    """Whether this end ever has two short segments under way, which shows TCP_NODELAY."""
    short, acked, second_end = None, 0, None
    for packet in packets:
        if packet.from_client != from_client:
            acked = packet.acked
            continue
        # Closing sends what was held. That segment has the FIN, so the next one starts a byte on.
        if packet.start == second_end:
            return True
        if packet.new_bytes and not packet.retransmission and _is_short(packet, full_bytes):
            if short:
                gap_ns = packet.time_ns - short.time_ns
                unanswered = acked < short.end and gap_ns < LEAST_WAIT_NS
                if unanswered or (not from_client and gap_ns < rtt_ns / 2):
                    second_end = packet.end
            short = packet
    return False


def _mark_side(
    packets: Sequence[TcpPacket], from_client: bool, full_bytes: int, rtt_ns: float
) -> None:
    burst, sent, heard_ns = None, 0, 0
    for index, packet in enumerate(packets):
        if packet.from_client != from_client:
            heard_ns = packet.time_ns if packet.new_bytes else heard_ns
            if burst and burst.first_ack is None and packet.acked > burst.first.start:
                burst.first_ack = index
            if burst and burst.short_ack is None and packet.acked >= (burst.short_end or 1 << 32):
                burst.short_ack = index
            continue
        if packet.retransmission or (packet.new_bytes and packet.start > sent):
            return  # After a loss the window may be of any size.
        sent = packet.end if packet.new_bytes else sent
        if packet.opening or not packet.new_bytes:
            continue
        short = _is_short(packet, full_bytes)
        if burst is None or packet.acked != burst.last.acked:
            # A client's early ChangeCipherSpec holds back its answer to the rest of the flight.
            if burst and from_client and short and packet.time_ns - heard_ns >= LEAST_WAIT_NS:
                packet.held = _hold(packets, packet, burst, rtt_ns)
            burst = _Burst(packet, packet)
        elif packet.time_ns - burst.last.time_ns >= max(LEAST_WAIT_NS, rtt_ns / 2):
            packet.held = _hold(packets, packet, burst, rtt_ns) if short else None
            burst = _Burst(packet, packet)
        else:
            burst.last, burst.segments = packet, burst.segments + 1
        if short:
            burst.short_end, burst.short_ack = packet.end, None


def _hold(
    packets: Sequence[TcpPacket], packet: TcpPacket, burst: _Burst, rtt_ns: float
) -> Hold | None:
    """Whether a short segment that follows a pause left when the one before it was acknowledged."""
    if burst.short_ack is None or burst.first_ack is None:
        return None
    if burst.segments >= DEFAULT_INITIAL_WINDOW:
        return None  # The window explains it.
    ack, first_ack = packets[burst.short_ack], packets[burst.first_ack]
    since_ns = packet.time_ns - ack.time_ns
    if packet.from_client:
        prompt = since_ns <= PROMPT_NS
        window_was_open = ack.time_ns - first_ack.time_ns > PROMPT_NS
    else:
        # The server is seen a round trip late, and its echo shows what it had heard.
        prompt = abs(since_ns - rtt_ns) <= RTT_SHARE * rtt_ns + PROMPT_NS
        prompt &= packet.echo is None or packet.echo == ack.timestamp or _later(packet, ack)
        window_was_open = _later(packet, first_ack)
    if not prompt or ack.time_ns < burst.last.time_ns - (0 if packet.from_client else rtt_ns):
        return None
    # A full window would have let it go at the first acknowledgement. None is a single segment.
    certain = window_was_open or burst.segments == 1
    return Hold(burst.short_ack, None if certain else burst.segments)


def _later(packet: TcpPacket, ack: TcpPacket) -> bool:
    """Whether it echoes a later timestamp than the acknowledgement has."""
    if packet.echo is None or ack.timestamp is None:
        return False
    return 0 < (packet.echo - ack.timestamp) % 2**32 < 2**31
