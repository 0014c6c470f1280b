"""What a trace says of one direction. A busy host only ever adds delay, so these lean on the
quicker packets and on medians."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from pqtls.analysis.model.link import Direction, Measured
from pqtls.testbed.link.plan import sending_ms
from pqtls.testbed.link.probe import Flown, Trace


def measure(way: Direction, trace: Trace) -> Measured:
    lost = sum(packet.received_ns is None for packet in trace.packets)
    after_loss, recoveries = count_recoveries(trace)
    delays = delays_ms(way, trace)
    largest = max((p.planned.size_bytes for p in trace.packets if p.received_ns), default=0)
    return Measured(
        packets=len(trace.packets),
        lost=lost,
        loss_percent=100 * lost / len(trace.packets),
        burst_packets=after_loss / recoveries if recoveries else None,
        # Half of a uniform spread lies between any two quantiles that are a half apart.
        jitter_ms=quantile(delays, 0.55) - quantile(delays, 0.05) if delays else None,
        rate_kbit=rate_kbit(way, trace),
        mtu_bytes=trace.route_mtu_bytes if largest == trace.route_mtu_bytes else None,
    )


def quantile(values: Sequence[float], share: float) -> float:
    return sorted(values)[round(share * (len(values) - 1))]


def delays_ms(way: Direction, trace: Trace) -> list[float]:
    """One-way delays, plus the offset between the clocks, less the time of sending."""
    return [
        (packet.received_ns - packet.sent_ns) / 1e6 - sending_ms(way, packet.planned.size_bytes)
        for packet in trace.packets
        if packet.planned.purpose == "delay" and packet.received_ns is not None
    ]


def count_recoveries(trace: Trace) -> tuple[int, int]:
    """How many packets followed a lost one on their state, and how many of those arrived."""
    arrived = [
        second.received_ns is not None
        for packets in _by_state(trace.packets)
        for first, second in pairwise(packets)
        if first.received_ns is None
    ]
    return len(arrived), sum(arrived)


def rate_kbit(way: Direction, trace: Trace) -> float | None:
    if not (spans := ms_per_bit(way, trace)):
        return None
    # In a short train, jitter stretches up to half of the gaps.
    typical = quantile(spans, 0.25 if way.jitter_ms and way.queue_packets < 16 else 0.5)
    # Packets with one stamp came less than the clock's nanosecond apart.
    return 1 / max(typical, 1e-6 / (8 * way.mtu_bytes))


def ms_per_bit(way: Direction, trace: Trace) -> list[float]:
    """From spans within trains. A lost packet takes none of the rate, and so leaves no gap."""
    spans: list[float] = []
    for train in _by_state(p for p in trace.packets if p.planned.purpose == "rate"):
        times_ns = [packet.received_ns for packet in train if packet.received_ns is not None]
        # A late timer blurs a short span. But jitter lets the limiter idle, mostly early in a
        # train, and a long span would nearly always hold such a pause.
        step = max(1, len(times_ns) // (8 if way.jitter_ms else 2))
        late_ns = times_ns[max(0, len(times_ns) // 2 - 1) :] if way.jitter_ms else times_ns
        bits = step * train[0].planned.size_bytes * 8
        spans += [(b - a) / 1e6 / bits for a, b in zip(late_ns, late_ns[step:], strict=False)]
    return spans


def _by_state(packets: Iterable[Flown]) -> Iterable[list[Flown]]:
    states = defaultdict(list)
    for packet in packets:
        states[packet.planned.state].append(packet)
    return states.values()
