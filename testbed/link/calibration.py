"""Calibration: measures a link, and judges whether it is the one that was asked for."""

import math
import time
from collections.abc import Callable, Iterator

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import (
    LINK_STATES,
    UNSHAPED,
    Calibration,
    Direction,
    Link,
    Measured,
    TcpSettings,
)
from pqtls.testbed.engine.process import Shell
from pqtls.testbed.link import probe
from pqtls.testbed.link.interfaces import TCP_IP_HEADER_BYTES
from pqtls.testbed.link.loss import loss_chain
from pqtls.testbed.link.measurement import (
    bare_plan,
    count_recoveries,
    delays_ms,
    linger_ms,
    measure,
    ms_per_bit,
    plan,
    quantile,
    sending_ms,
)
from pqtls.testbed.link.outages import independent_packets, sequels
from pqtls.testbed.link.probe import Recording

# Each attempt is kinder to a busy host: how far it stretches its plan, and how many seconds it
# waits for packets that are held up.
ATTEMPTS = ((1, 0.03), (2, 0.3), (4, 1.0), (6, 2.0))
# For the packets that are still on a real path when the last has been sent.
REAL_PATH_S = 0.05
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


def calibrate(
    client: Shell, server: Shell, link: Link, reshape: Callable[[int | None], None], *, real: bool
) -> Calibration:
    """`reshape(None)` clears the path of shaping; `reshape(n)` restores it with a seed for `n`.

    On a `real` path, the link is judged by what it adds to the path's own round trip.
    """
    # TCP's settings come from the routes, and are read where loss cannot disturb them.
    reshape(None)
    start = time.monotonic()
    client_tcp, server_tcp = probe.read_tcp_settings(client, server)
    # That took more than a round trip.
    flight_s = max(REAL_PATH_S, (time.monotonic() - start) / 2) if real else 0.0
    if faults := list(tcp_faults(link, client_tcp, server_tcp)):
        raise _not_as_asked(link, faults, "")
    bare_plans = bare_plan(link.up), bare_plan(link.down)
    if real:  # A client's firewall lets the server's packets in only as answers.
        openers = [probe.Planned(state / 20, state) for state in range(LINK_STATES)]
        probe.play(client, server, openers, [], 0)
    up, down = probe.play(client, server, *bare_plans, 0.005 + flight_s)
    bare_rtt_ms = round_trip_ms(UNSHAPED, up, down) or 0.0
    quick_ms = round_trip_ms(UNSHAPED, up, down, 0.05) or 0.0
    path_ms = quick_ms if real and link.shaped else 0.0
    spare_ms = bare_rtt_ms - path_ms

    for attempt, (stretch, grace_s) in enumerate(ATTEMPTS, 1):
        reshape(attempt)
        if link.shaped:
            plans = plan(link.up, stretch), plan(link.down, stretch)
            held_s = max(map(linger_ms, (link.up, link.down), plans)) / 1000
            up, down = probe.play(client, server, *plans, held_s + grace_s + flight_s)
        elif attempt > 1:
            up, down = probe.play(client, server, *bare_plans, grace_s + flight_s)
        up = up.sooner(path_ms)
        got_up, got_down = measure(link.up, up), measure(link.down, down)
        faults = list(rtt_faults(link, up, down, spare_ms))
        notes: list[str] = []
        for name, way, recording, got in (
            ("up", link.up, up, got_up),
            ("down", link.down, down, got_down),
        ):
            faults += [f"{name} {fault}" for fault in direction_faults(way, recording, got)]
            notes += rate_notes(name, way, got)
        faults = faults or list(blur_faults(link, up, down, spare_ms))
        rtt_ms = round_trip_ms(link, up, down)
        if rtt_ms is not None and not faults:
            return Calibration(
                asked=link,
                backend=None,
                seeded=None,
                asked_rtt_ms=link.rtt_ms,
                rtt_ms=round(rtt_ms + path_ms, 3),
                bare_rtt_ms=round(bare_rtt_ms, 3),
                up=got_up,
                down=got_down,
                client_tcp=client_tcp,
                server_tcp=server_tcp,
                attempts=attempt,
                notes=(*rtt_notes(link, up, down, rtt_ms), *notes),
            )
    advice = (
        f" That was the last of {len(ATTEMPTS)} tries. Stop other work on the host, or ask for a "
        "link that is easier on it, such as one with a lower rate."
    )
    if real:
        advice += " The real path must itself lose nothing, and be faster than the link."
    raise _not_as_asked(link, faults, advice)


def _not_as_asked(link: Link, faults: list[str], advice: str) -> PqtlsError:
    return PqtlsError(f"The link is not {link.name} as asked: {'; '.join(faults)}.{advice}")


def round_trip_ms(link: Link, up: Recording, down: Recording, share: float = 0.5) -> float | None:
    """The round trip, from the given quantile of each direction's delays."""
    total_ms = 0.0
    for way, recording in ((link.up, up), (link.down, down)):
        if not (delays := delays_ms(way, recording)):
            return None
        total_ms += quantile(delays, share) + (1 - 2 * share) * way.jitter_ms
    return total_ms


def rtt_faults(link: Link, up: Recording, down: Recording, bare_rtt_ms: float) -> Iterator[str]:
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


def blur_faults(link: Link, up: Recording, down: Recording, bare_rtt_ms: float) -> Iterator[str]:
    """The shaping is right, but the host is so busy that most packets do not get it."""
    rtt_ms = round_trip_ms(link, up, down) or 0.0
    margin_ms = BLURRED_MS + BLURRED * link.rtt_ms + _chance_ms(link, up, down) + 2 * bare_rtt_ms
    if link.shaped and rtt_ms > link.rtt_ms + margin_ms:
        yield f"round trip: asked {link.rtt_ms:g} ms, measured {rtt_ms:.2f} ms"
    for name, way, recording in (("up", link.up, up), ("down", link.down, down)):
        if way.rate_kbit and (got_kbit := measure(way, recording).rate_kbit):
            asked_ms = sending_ms(way, min(way.mtu_bytes, 1500))
            off_ms = asked_ms * abs(way.rate_kbit / got_kbit - 1)
            if off_ms > max(BLURRED_RATE * asked_ms, 2 * PACKET_MARGIN_MS):
                yield f"{name} rate: asked {way.rate_kbit:g} kbit/s, measured {got_kbit:.0f} kbit/s"


def rtt_notes(link: Link, up: Recording, down: Recording, rtt_ms: float) -> Iterator[str]:
    exact_ms = max(EXACT_MS, EXACT * link.rtt_ms) + _chance_ms(link, up, down)
    if link.shaped and rtt_ms > link.rtt_ms + exact_ms:
        yield (
            f"The round trip measured {rtt_ms:.2f} ms and not {link.rtt_ms:g}, so times may be "
            "too long. Stop other work on the host."
        )


def direction_faults(way: Direction, recording: Recording, got: Measured) -> Iterator[str]:
    # Too much jitter is judged with the round trip: here it would look like a busy host.
    least_ms = (1 - JITTER_MARGIN) * way.jitter_ms - _jitter_error_ms(way, recording)
    if got.jitter_ms is not None and got.jitter_ms < least_ms:
        yield f"jitter: asked {way.jitter_ms:g} ms, measured {got.jitter_ms:.2f} ms"

    yield from (_outage_faults if way.burst_ms else _loss_faults)(way, recording, got)

    if way.rate_kbit and got.rate_kbit and not _rate_holds(way, recording):
        yield f"rate: asked {way.rate_kbit:g} kbit/s, measured {got.rate_kbit:.4g} kbit/s"

    full_size = sum(packet.planned.purpose == "mtu" for packet in recording.packets)
    if recording.route_mtu_bytes != way.mtu_bytes:
        yield f"MTU: asked {way.mtu_bytes} bytes, measured {recording.route_mtu_bytes}"
    elif got.mtu_bytes is None and surprising(1, way.loss_percent / 100, full_size):
        yield f"MTU: asked {way.mtu_bytes} bytes, but no packet of that size came through"


def _loss_faults(way: Direction, recording: Recording, got: Measured) -> Iterator[str]:
    chain = loss_chain(way)
    # Packets of one burst are lost together, so they count as fewer independent trials.
    memory = max(0.0, chain.after_lost - chain.after_kept)
    trials = got.packets * (1 - memory) / (1 + memory)
    after_loss, recoveries = count_recoveries(recording)
    if surprising(got.lost / got.packets, chain.first, trials):
        yield (
            f"loss: asked {way.loss_percent:g} %, measured {got.loss_percent:.2f} % "
            f"of {got.packets} packets"
        )
    elif after_loss and surprising(recoveries / after_loss, 1 - chain.after_lost, after_loss):
        asked = f"{way.burst_packets:g} packets" if way.burst_packets else "none"
        yield f"bursts: asked {asked}, measured {after_loss / max(1, recoveries):.1f} packets"


def _outage_faults(way: Direction, recording: Recording, got: Measured) -> Iterator[str]:
    trials = independent_packets(way, recording)
    share = sum(packet.received_ns is None for packet in trials) / len(trials)
    if surprising(share, way.loss_percent / 100, len(trials)):
        yield (
            f"loss: asked {way.loss_percent:g} %, measured {100 * share:.2f} % "
            f"of {len(trials)} packets"
        )
    elif count := len((after := sequels(recording)).gaps_ms):
        (least, most), seen = after.chances(way), after.arrived / count
        if surprising(seen, min(max(seen, least), most), count):
            found = "far longer ones" if seen < least else "far shorter ones"
            found = f"{got.burst_ms:.3g} ms" if got.burst_ms else found
            yield f"outages: asked {way.burst_ms:g} ms, measured {found}"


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


def _jitter_error_ms(way: Direction, recording: Recording) -> float:
    """How far chance moves a quantile of uniform jitter, or the distance between two."""
    return STANDARD_ERRORS * way.jitter_ms / math.sqrt(max(1, len(delays_ms(way, recording))))


def _chance_ms(link: Link, up: Recording, down: Recording) -> float:
    return math.hypot(_jitter_error_ms(link.up, up), _jitter_error_ms(link.down, down))


def _rate_holds(way: Direction, recording: Recording) -> bool:
    """A stall stretches some spans and squeezes others. A wrong rate moves nearly all one way."""
    size_bytes = min(way.mtu_bytes, 1500)
    asked_ms = sending_ms(way, size_bytes)
    margin_ms = max(RATE_MARGIN * asked_ms, PACKET_MARGIN_MS)
    packet_ms = [span * size_bytes * 8 for span in ms_per_bit(way, recording)]
    return quantile(packet_ms, 0.1) - margin_ms <= asked_ms <= quantile(packet_ms, 0.8) + margin_ms
