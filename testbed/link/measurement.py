"""Measuring one direction of a link: which packets to send, and what their times then say.

The link's states work side by side, so a slow link takes no longer. First each probed state gets
single packets, for delay and jitter. Then some get a train, for the rate, some a packet of the full
MTU, and the rest a trickle. Every packet counts towards the loss, so none may overflow the queue.

A busy host only ever adds delay, so the estimates lean on the quicker packets and on medians.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from pqtls.analysis.model.link import LINK_STATES, Direction, Measured
from pqtls.testbed.link.outages import memory_ms, sequels
from pqtls.testbed.link.probe import SMALLEST_BYTES, Planned, Recording, by_state

# The states are all made alike, and probing every one would take four times as long.
PROBED_STATES = 128
TRAIN_STATES = range(24)
MTU_STATES = range(24, 48)
TRICKLE_STATES = range(48, PROBED_STATES)
PING_GAP_MS = 0.5
TRAIN_GAP_MS = 8.0
TRAIN_PACKETS = 64
TRICKLE_GAP_MS = 8.0
PHASE_MS = 400.0
# Where outages last a time, a stream takes the trickle's place. It needs more states and more time.
STREAM_STATES = range(TRICKLE_STATES.start, LINK_STATES)
STREAM_MS = 800.0
STREAM_PACKET_MS = TRICKLE_GAP_MS / len(TRICKLE_STATES)  # It is no harder on the host.


def sending_ms(way: Direction, size_bytes: int) -> float:
    return size_bytes * 8 / way.rate_kbit if way.rate_kbit else 0.0


def bare_plan(way: Direction) -> list[Planned]:
    """For a path with nothing on it."""
    pings = [Planned(state * PING_GAP_MS, state, purpose="delay") for state in range(32)]
    return [*pings, Planned(32 * PING_GAP_MS, 0, way.mtu_bytes, "mtu")]


def plan(way: Direction, stretch: float = 1) -> list[Planned]:
    # Packets this far apart do not hold each other up.
    apart_ms = 2 * way.jitter_ms + 1.25 * sending_ms(way, SMALLEST_BYTES)
    round_ms = max(PROBED_STATES * PING_GAP_MS, apart_ms)
    rounds = max(1, int(PHASE_MS / round_ms)) if way.jitter_ms or way.loss_percent else 1
    packets = [
        Planned(turn * round_ms + state * PING_GAP_MS, state, purpose="delay")
        for turn in range(rounds)
        for state in range(PROBED_STATES)
    ]
    start_ms = (rounds - 1) * round_ms + PROBED_STATES * PING_GAP_MS + apart_ms
    packets += [
        Planned(start_ms + i * PING_GAP_MS, state, way.mtu_bytes, "mtu")
        for i, state in enumerate(MTU_STATES)
    ]
    packets += _trains(way, start_ms)
    packets += (_stream if way.burst_ms else _trickle)(way, start_ms, apart_ms)
    return [replace(packet, at_ms=packet.at_ms * stretch) for packet in packets]


def _trains(way: Direction, start_ms: float) -> list[Planned]:
    if way.rate_kbit is None:
        return []
    train_bytes = way.rate_kbit * PHASE_MS / 8
    count = min(TRAIN_PACKETS, way.queue_packets + 1, max(4, int(train_bytes / SMALLEST_BYTES)))
    size_bytes = max(SMALLEST_BYTES, min(way.mtu_bytes, 1500, int(train_bytes / count)))
    return [
        Planned(start_ms + i * TRAIN_GAP_MS, state, size_bytes, "rate")
        for i, state in enumerate(TRAIN_STATES)
        for _ in range(count)
    ]


def _trickle(way: Direction, start_ms: float, apart_ms: float) -> list[Planned]:
    if not way.loss_percent:
        return []
    gap_ms = max(TRICKLE_GAP_MS, 1.25 * sending_ms(way, SMALLEST_BYTES))
    if way.rate_kbit and way.queue_packets < PHASE_MS / gap_ms:
        gap_ms = max(gap_ms, apart_ms)  # Jitter bunches packets up.
    return [
        Planned(start_ms + (turn + i / len(TRICKLE_STATES)) * gap_ms, state)
        for turn in range(max(2, int(PHASE_MS / gap_ms)))
        for i, state in enumerate(TRICKLE_STATES)
    ]


def _stream(way: Direction, start_ms: float, apart_ms: float) -> list[Planned]:
    """Gaps as long as the link's memory say the most about an outage's length."""
    gap_ms = max(TRICKLE_GAP_MS, apart_ms, min(memory_ms(way), STREAM_MS / 2))
    states = STREAM_STATES[: round(gap_ms / STREAM_PACKET_MS)]
    return [
        Planned(start_ms + turn * gap_ms + i * STREAM_PACKET_MS, state, purpose="outage")
        for turn in range(max(2, int(STREAM_MS / gap_ms)))
        for i, state in enumerate(states)
    ]


def linger_ms(way: Direction, packets: list[Planned]) -> float:
    """How long after the last packet is sent the link may still hold one."""
    idle_ms = [0.0] * LINK_STATES
    for packet in sorted(packets, key=lambda packet: packet.at_ms):
        start_ms = max(idle_ms[packet.state], packet.at_ms)
        idle_ms[packet.state] = start_ms + sending_ms(way, packet.size_bytes)
    return max(idle_ms) - max(packet.at_ms for packet in packets) + way.delay_ms + way.jitter_ms


def measure(way: Direction, recording: Recording) -> Measured:
    # One outage can take a whole train, which would only blur the share.
    counted = [p for p in recording.packets if not (way.burst_ms and p.planned.purpose == "rate")]
    lost = sum(packet.received_ns is None for packet in counted)
    after_loss, recoveries = count_recoveries(recording)
    delays = delays_ms(way, recording)
    largest = max((p.planned.size_bytes for p in recording.packets if p.received_ns), default=0)
    return Measured(
        packets=len(counted),
        lost=lost,
        loss_percent=100 * lost / len(counted),
        burst_packets=after_loss / recoveries if recoveries and not way.burst_ms else None,
        burst_ms=sequels(recording).burst_ms(way) if way.burst_ms else None,
        # Half of a uniform spread lies between any two quantiles that are a half apart.
        jitter_ms=quantile(delays, 0.55) - quantile(delays, 0.05) if delays else None,
        rate_kbit=rate_kbit(way, recording),
        mtu_bytes=recording.route_mtu_bytes if largest == recording.route_mtu_bytes else None,
    )


def quantile(values: Sequence[float], share: float) -> float:
    return sorted(values)[round(share * (len(values) - 1))]


def delays_ms(way: Direction, recording: Recording) -> list[float]:
    """One-way delays, plus the offset between the clocks, less the time of sending."""
    return [
        (packet.received_ns - packet.sent_ns) / 1e6 - sending_ms(way, packet.planned.size_bytes)
        for packet in recording.packets
        if packet.planned.purpose == "delay" and packet.received_ns is not None
    ]


def count_recoveries(recording: Recording) -> tuple[int, int]:
    """How many packets followed a lost one on their state, and how many of those arrived."""
    arrived = [
        second.received_ns is not None
        for packets in by_state(recording.packets)
        for first, second in pairwise(packets)
        if first.received_ns is None
    ]
    return len(arrived), sum(arrived)


def rate_kbit(way: Direction, recording: Recording) -> float | None:
    if not (spans := ms_per_bit(way, recording)):
        return None
    # In a short train, jitter stretches up to half of the gaps.
    typical = quantile(spans, 0.25 if way.jitter_ms and way.queue_packets < 16 else 0.5)
    # Packets with one stamp came less than the clock's nanosecond apart.
    return 1 / max(typical, 1e-6 / (8 * way.mtu_bytes))


def ms_per_bit(way: Direction, recording: Recording) -> list[float]:
    """From spans within trains. A lost packet leaves a gap only if an outage took it."""
    spans: list[float] = []
    for train in by_state(p for p in recording.packets if p.planned.purpose == "rate"):
        times_ns = [packet.received_ns for packet in train if way.burst_ms or packet.received_ns]
        # A late timer blurs a short span. But jitter lets the limiter idle, mostly early in a
        # train, and a long span would nearly always hold such a pause.
        step = max(1, len(times_ns) // (8 if way.jitter_ms else 2))
        late_ns = times_ns[max(0, len(times_ns) // 2 - 1) :] if way.jitter_ms else times_ns
        bits = step * train[0].planned.size_bytes * 8
        ends_ns = zip(late_ns, late_ns[step:], strict=False)
        spans += [(b - a) / 1e6 / bits for a, b in ends_ns if a and b]
    return spans
