"""A model of how long lost packets hold attempts up, for the schedule and the estimate.

No result depends on it.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import Direction, Link
from pqtls.testbed.stacks.turns import Company, Pace, company_of

# The packets of each direction whose loss only a timer mends: the SYN, the end of each flight, the
# FIN. A timer starts at a second, or three round trips, and doubles (RFC 6298).
TIMED_PACKETS = 4
FIRST_TIMER_S, FIRST_TIMER_TRIPS = 1.0, 3
# A lossy link is left so seldom that waiting for its stragglers takes this share of its time,
WAITING_SHARE = 0.25
# or else this long in all.
FREE_WAITING_S = 5.0
_STARTS = 16  # The moments that stand for all starts.


def _lost_again(way: Direction, after_s: float) -> float:
    """The chance that a lost packet's repeat is lost too."""
    if way.burst_packets:
        return 1 - 1 / way.burst_packets
    loss = way.loss_percent / 100
    same_outage = math.exp(-1e3 * after_s / way.burst_ms) if way.burst_ms else 0.0
    return loss + (1 - loss) * same_outage


def share_later(link: Link, delay_s: float) -> float:
    """Of the attempts, about how many timers delay by more than this."""
    timer_s = max(FIRST_TIMER_S, FIRST_TIMER_TRIPS * link.rtt_ms / 1e3)
    repeats = max(0.0, math.log2(delay_s / timer_s + 1) - 0.5)
    between_s = max(timer_s, delay_s / max(1.0, repeats))
    count = sum(
        TIMED_PACKETS * way.loss_percent / 100 * _lost_again(way, between_s) ** repeats
        for way in link.ways.values()
    )
    return -math.expm1(-count)


def mean_delay_s(link: Link, timeout_s: float) -> float:
    """By timers that run out a second time, or later."""
    ends_s = [min(timeout_s, FIRST_TIMER_S * 2**power) for power in range(18)]
    steps = pairwise(ends_s)
    return sum((end - start) * share_later(link, (start + end) / 2) for start, end in steps)


@dataclass(frozen=True)
class Visits:
    """How the cells of one company share a run with the others."""

    count: int
    wait_s: float  # For the stragglers, at the end of each.


def _wait_s(attempts: Mapping[tuple[Link, float], float], span_s: float) -> float:
    """The median wait for the last of these, whose starts are spread evenly over `span_s`."""

    def still_running(wait_s: float) -> float:
        ages_s = [wait_s + span_s * (index + 0.5) / _STARTS for index in range(_STARTS)]
        return sum(
            count / _STARTS * share_later(link, age_s)
            for (link, timeout_s), count in attempts.items()
            for age_s in ages_s
            if age_s < timeout_s
        )

    low_s, high_s = 0.0, max(timeout_s for _, timeout_s in attempts)
    while high_s - low_s > max(0.1, low_s / 20):
        middle_s = (low_s + high_s) / 2
        low_s, high_s = (
            (middle_s, high_s) if still_running(middle_s) > math.log(2) else (low_s, middle_s)
        )
    return high_s


def _visits(
    cells: Sequence[Cell], paces: Mapping[str, Pace], n: Mapping[str, float], *, alone: bool
) -> Visits:
    """`alone`: no other cells take turns with these, so only the end of the run waits."""
    attempts: dict[tuple[Link, float], float] = defaultdict(float)
    span_s = rounds = 0.0
    for cell in cells:
        pace, waves = paces[cell.id], n[cell.id] / paces[cell.id].lanes
        attempts[cell.link, round(pace.timeout_s) or pace.timeout_s] += n[cell.id]
        span_s += (n[cell.id] * pace.gap_ms + waves * pace.wave_ms) / 1e3
        rounds = max(rounds, waves)
    best = Visits(1, _wait_s(attempts, span_s))
    while not alone and best.count < rounds:
        count = 2 * best.count
        wait_s = _wait_s({key: each / count for key, each in attempts.items()}, span_s / count)
        if count * wait_s > max(FREE_WAITING_S, WAITING_SHARE * span_s):
            break
        best = Visits(count, wait_s)
    return best


def plan_visits(
    cells: Sequence[Cell], paces: Mapping[str, Pace], n: Mapping[str, float]
) -> dict[Company, Visits]:
    """For each company of cells that leave stragglers behind. `n` has each cell's attempts."""
    members = defaultdict(list)
    for cell in cells:
        members[company_of(cell.link, paces[cell.id])].append(cell)
    alone = len(members) == 1
    return {key: _visits(own, paces, n, alone=alone) for key, own in members.items() if key}
