"""The record of a calibration, and the verdict: is this the link that was asked for?"""

import math
from collections.abc import Iterator

from pqtls.analysis.model.link import Direction, Link, Measured, TcpSettings
from pqtls.testbed.link.estimates import count_recoveries, delays_ms, measure, ms_per_bit, quantile
from pqtls.testbed.link.interfaces import TCP_IP_HEADER_BYTES
from pqtls.testbed.link.loss import loss_chain
from pqtls.testbed.link.plan import sending_ms
from pqtls.testbed.link.probe import Trace

TCP_TIMESTAMP_BYTES = 12
DELAY_MARGIN_MS = 1.0
DELAY_MARGIN = 0.02
# Within the margins above but outside these, a round trip gets a note.
EXACT_MS = 0.7
EXACT = 0.01
# Past these, what the host has made of the link is another link, whatever the cause.
BLURRED_MS = 3.0
BLURRED = 0.1
BLURRED_RATE = 0.25
JITTER_MARGIN = 0.1
RATE_MARGIN = 0.05
# What a host may need for one packet. A rate above that cannot be held, and gets a note.
PACKET_MARGIN_MS = 0.05
STANDARD_ERRORS = 4.5
# By Chernoff's bound, chance gives a count this surprising less than once in 10,000 tries.
MAX_SURPRISE = math.log(20_000)


def round_trip_ms(link: Link, up: Trace, down: Trace, share: float = 0.5) -> float | None:
    """The round trip, from the given quantile of each direction's delays."""
    total_ms = 0.0
    for way, trace in ((link.up, up), (link.down, down)):
        if not (delays := delays_ms(way, trace)):
            return None
        total_ms += quantile(delays, share) + (1 - 2 * share) * way.jitter_ms
    return total_ms


def rtt_faults(link: Link, up: Trace, down: Trace, bare_rtt_ms: float) -> Iterator[str]:
    """A busy host delays many packets, but not nearly all, and it makes none early."""
    median_ms, quick_ms = round_trip_ms(link, up, down), round_trip_ms(link, up, down, 0.05)
    if median_ms is None or quick_ms is None:
        yield f"round trip: asked {link.rtt_ms:g} ms, but no packet came through"
        return
    margin_ms = DELAY_MARGIN_MS + DELAY_MARGIN * link.rtt_ms + _chance_ms(link, up, down)
    too_slow = link.shaped and min(quick_ms, median_ms) > link.rtt_ms + margin_ms + 2 * bare_rtt_ms
    if too_slow or median_ms < link.rtt_ms - margin_ms:
        yield f"round trip: asked {link.rtt_ms:g} ms, measured {median_ms:.2f} ms"
    elif quick_ms < link.rtt_ms - margin_ms:
        asked_ms = link.up.jitter_ms + link.down.jitter_ms
        got_ms = asked_ms + (link.rtt_ms - quick_ms) / 0.9
        yield f"jitter: asked {asked_ms:g} ms for both ways together, measured {got_ms:.2f} ms"


def blur_faults(link: Link, up: Trace, down: Trace, bare_rtt_ms: float) -> Iterator[str]:
    """The shaping is right, but the host is so busy that most packets do not get it."""
    rtt_ms = round_trip_ms(link, up, down) or 0.0
    margin_ms = BLURRED_MS + BLURRED * link.rtt_ms + _chance_ms(link, up, down) + 2 * bare_rtt_ms
    if link.shaped and rtt_ms > link.rtt_ms + margin_ms:
        yield f"round trip: asked {link.rtt_ms:g} ms, measured {rtt_ms:.2f} ms"
    for name, way, trace in (("up", link.up, up), ("down", link.down, down)):
        if way.rate_kbit and (got_kbit := measure(way, trace).rate_kbit):
            asked_ms = sending_ms(way, min(way.mtu_bytes, 1500))
            off_ms = asked_ms * abs(way.rate_kbit / got_kbit - 1)
            if off_ms > max(BLURRED_RATE * asked_ms, 2 * PACKET_MARGIN_MS):
                yield f"{name} rate: asked {way.rate_kbit:g} kbit/s, measured {got_kbit:.0f} kbit/s"


def rtt_notes(link: Link, up: Trace, down: Trace, rtt_ms: float) -> Iterator[str]:
    exact_ms = max(EXACT_MS, EXACT * link.rtt_ms) + _chance_ms(link, up, down)
    if link.shaped and rtt_ms > link.rtt_ms + exact_ms:
        yield (
            f"The round trip measured {rtt_ms:.2f} ms and not {link.rtt_ms:g}, so times may be "
            "too long. Stop other work on the host."
        )


def direction_faults(way: Direction, trace: Trace, got: Measured) -> Iterator[str]:
    # Too much jitter is judged with the round trip: here it would look like a busy host.
    least_ms = (1 - JITTER_MARGIN) * way.jitter_ms - _jitter_error_ms(way, trace)
    if got.jitter_ms is not None and got.jitter_ms < least_ms:
        yield f"jitter: asked {way.jitter_ms:g} ms, measured {got.jitter_ms:.2f} ms"

    chain = loss_chain(way)
    # Packets of one burst are lost together, so they count as fewer independent trials.
    memory = max(0.0, chain.after_lost - chain.after_kept)
    trials = got.packets * (1 - memory) / (1 + memory)
    after_loss, recoveries = count_recoveries(trace)
    if surprising(got.lost / got.packets, chain.first, trials):
        yield (
            f"loss: asked {way.loss_percent:g} %, measured {got.loss_percent:.2f} % "
            f"of {got.packets} packets"
        )
    elif after_loss and surprising(recoveries / after_loss, 1 - chain.after_lost, after_loss):
        asked = f"{way.burst_packets:g} packets" if way.burst_packets else "none"
        yield f"bursts: asked {asked}, measured {after_loss / max(1, recoveries):.1f} packets"

    if way.rate_kbit and got.rate_kbit and not _rate_holds(way, trace):
        yield f"rate: asked {way.rate_kbit:g} kbit/s, measured {got.rate_kbit:.4g} kbit/s"

    full_size = sum(packet.planned.purpose == "mtu" for packet in trace.packets)
    if trace.route_mtu_bytes != way.mtu_bytes:
        yield f"MTU: asked {way.mtu_bytes} bytes, measured {trace.route_mtu_bytes}"
    elif got.mtu_bytes is None and surprising(1, chain.first, full_size):
        yield f"MTU: asked {way.mtu_bytes} bytes, but no packet of that size came through"


def tcp_faults(link: Link, client: TcpSettings, server: TcpSettings) -> Iterator[str]:
    for end, way, got in (("client", link.up, client), ("server", link.down, server)):
        if got.congestion != link.congestion:
            yield f"{end}'s congestion control: asked {link.congestion}, got {got.congestion}"
        if got.initcwnd != link.initcwnd:
            yield f"{end}'s initial window: asked {link.initcwnd}, got {got.initcwnd}"
        mss_bytes = way.mtu_bytes - TCP_IP_HEADER_BYTES
        if got.mss_bytes not in (mss_bytes, mss_bytes - TCP_TIMESTAMP_BYTES):
            yield f"{end}'s segments: asked an MTU of {way.mtu_bytes}, got {got.mss_bytes} bytes"
    # The client's own first flight is bound by the SYN-ACK's window, which TCP never scales.
    flight_bytes = link.initcwnd * server.mss_bytes
    if server.peer_window_bytes is not None and server.peer_window_bytes < flight_bytes:
        yield (
            f"initial window: asked {link.initcwnd} segments ({flight_bytes} bytes), but the "
            f"client's kernel opens a receive window of only {server.peer_window_bytes} bytes; "
            "ask for a smaller one, or use a newer kernel"
        )


def rate_notes(name: str, way: Direction, got: Measured) -> Iterator[str]:
    if way.rate_kbit and got.rate_kbit is None:
        yield f"Too few packets came through to measure the {name} rate."
    elif way.rate_kbit and got.rate_kbit and abs(got.rate_kbit / way.rate_kbit - 1) > RATE_MARGIN:
        yield (
            f"The {name} rate of {way.rate_kbit:.0f} kbit/s measured {got.rate_kbit:.0f} kbit/s: "
            "the host is too slow or too busy to time it exactly."
        )


def surprising(share: float, chance: float, trials: float) -> bool:
    """Whether a share of `trials` is too far from its chance, by their relative entropy."""
    entropy = 0.0
    for seen, expected in ((share, chance), (1 - share, 1 - chance)):
        if seen > 0:
            entropy += seen * math.log(seen / expected) if expected > 0 else math.inf
    return trials * entropy > MAX_SURPRISE


def _jitter_error_ms(way: Direction, trace: Trace) -> float:
    """How far chance moves a quantile of uniform jitter, or the distance between two."""
    return STANDARD_ERRORS * way.jitter_ms / math.sqrt(max(1, len(delays_ms(way, trace))))


def _chance_ms(link: Link, up: Trace, down: Trace) -> float:
    return math.hypot(_jitter_error_ms(link.up, up), _jitter_error_ms(link.down, down))


def _rate_holds(way: Direction, trace: Trace) -> bool:
    """A stall stretches some spans and squeezes others. A wrong rate moves nearly all one way."""
    size_bytes = min(way.mtu_bytes, 1500)
    asked_ms = sending_ms(way, size_bytes)
    margin_ms = max(RATE_MARGIN * asked_ms, PACKET_MARGIN_MS)
    packet_ms = [span * size_bytes * 8 for span in ms_per_bit(way, trace)]
    return quantile(packet_ms, 0.1) - margin_ms <= asked_ms <= quantile(packet_ms, 0.8) + margin_ms
