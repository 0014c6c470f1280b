"""The steps of a calibration."""

import time
from collections.abc import Callable

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import LINK_STATES, UNSHAPED, Calibration, Link
from pqtls.testbed.engine.process import Shell
from pqtls.testbed.link import calibration, plan, probe
from pqtls.testbed.link.estimates import measure

# Each attempt is kinder to a busy host: how far it stretches its plan, and how many seconds it
# waits for packets that are held up.
ATTEMPTS = ((1, 0.03), (2, 0.3), (4, 1.0), (6, 2.0))
# For the packets that are still on a real path when the last has been sent.
REAL_PATH_S = 0.05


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
    if faults := list(calibration.tcp_faults(link, client_tcp, server_tcp)):
        raise _not_as_asked(link, faults, "")
    bare_plans = plan.bare_plan(link.up), plan.bare_plan(link.down)
    if real:  # A client's firewall lets the server's packets in only as answers.
        probe.play(client, server, [probe.Planned(0, state) for state in range(LINK_STATES)], [], 0)
    up, down = probe.play(client, server, *bare_plans, 0.005 + flight_s)
    bare_rtt_ms = calibration.round_trip_ms(UNSHAPED, up, down) or 0.0
    quick_ms = calibration.round_trip_ms(UNSHAPED, up, down, 0.05) or 0.0
    path_ms = quick_ms if real and link.shaped else 0.0
    spare_ms = bare_rtt_ms - path_ms

    for attempt, (stretch, grace_s) in enumerate(ATTEMPTS, 1):
        reshape(attempt)
        if link.shaped:
            plans = plan.plan(link.up, stretch), plan.plan(link.down, stretch)
            linger_ms = max(map(plan.linger_ms, (link.up, link.down), plans))
            up, down = probe.play(client, server, *plans, linger_ms / 1000 + grace_s + flight_s)
        elif attempt > 1:
            up, down = probe.play(client, server, *bare_plans, grace_s + flight_s)
        up = up.sooner(path_ms)
        got_up, got_down = measure(link.up, up), measure(link.down, down)
        faults = list(calibration.rtt_faults(link, up, down, spare_ms))
        notes: list[str] = []
        for name, way, trace, got in (
            ("up", link.up, up, got_up),
            ("down", link.down, down, got_down),
        ):
            found = calibration.direction_faults(way, trace, got)
            faults += [f"{name} {fault}" for fault in found]
            notes += calibration.rate_notes(name, way, got)
        faults = faults or list(calibration.blur_faults(link, up, down, spare_ms))
        rtt_ms = calibration.round_trip_ms(link, up, down)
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
                notes=(*calibration.rtt_notes(link, up, down, rtt_ms), *notes),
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
