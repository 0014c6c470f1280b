"""Measuring outages in time, in which packets that are close together share their fate.

The link's states are independent, and each forgets within a few `memory_ms` whether it was out. So
packets that are far apart are independent trials of the loss. And a state has no other memory, so
each packet that follows a lost one is an independent trial of how soon an outage ends.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from pqtls.analysis.model.link import Direction
from pqtls.testbed.link.probe import Packet, Recording, by_state

FORGOTTEN = 5  # After this many `memory_ms`, the correlation is below 1 %.
FEWEST_CASES = 5  # Of outages that ended and of those that went on, for an estimate of the length.
HOST_MS = 1.0  # How far the host may move two packets together or apart.


def memory_ms(way: Direction) -> float:
    """The time in which the correlation between two packets' fates falls by a factor of e."""
    return (way.burst_ms or 0) * (1 - way.loss_percent / 100)


def _blur_ms(way: Direction) -> float:
    """How far the gap at which two packets meet the outages can be from that of their sending."""
    return 2 * way.jitter_ms + HOST_MS


def independent_packets(way: Direction, recording: Recording) -> list[Packet]:
    apart_ns = (FORGOTTEN * memory_ms(way) + _blur_ms(way)) * 1e6
    chosen: list[Packet] = []
    for first, *others in by_state(recording.packets):
        chosen.append(first)
        for packet in others:
            if packet.sent_ns - chosen[-1].sent_ns >= apart_ns:
                chosen.append(packet)
    return chosen


@dataclass(frozen=True)
class Sequels:
    """The packets of the probe's steady streams that followed a lost one."""

    gaps_ms: list[float]
    arrived: int

    def chances(self, way: Direction) -> tuple[float, float]:
        """The least and the most that `way` makes their mean chance of arriving."""

        def chance(shift_ms: float) -> float:
            spans = (max(0, gap_ms + shift_ms) / memory_ms(way) for gap_ms in self.gaps_ms)
            return (1 - way.loss_percent / 100) * fmean(-math.expm1(-span) for span in spans)

        return chance(-_blur_ms(way)), chance(_blur_ms(way))

    def burst_ms(self, way: Direction) -> float | None:
        """The mean length that gives as many arrivals, at the loss and the jitter of `way`."""
        count, kept = len(self.gaps_ms), 1 - way.loss_percent / 100
        # Only the losses well beyond those that chance alone gives say anything of the length.
        beyond = count * kept - self.arrived - 3 * math.sqrt(count * kept * (1 - kept))
        if min(self.arrived, beyond) < FEWEST_CASES:
            return None
        gap_ms, seen = fmean(self.gaps_ms), 1 - self.arrived / count / kept
        low_ms, high_ms = gap_ms / 1e3, gap_ms * 1e6
        while high_ms > 1.0001 * low_ms:
            middle_ms = math.sqrt(low_ms * high_ms)
            if _correlation(gap_ms, way.jitter_ms, middle_ms) < seen:
                low_ms = middle_ms
            else:
                high_ms = middle_ms
        return low_ms / kept


def _correlation(gap_ms: float, jitter_ms: float, memory_ms: float) -> float:
    """The mean of exp(-gap / memory), where each of the two packets has its uniform jitter."""
    spread = 2 * jitter_ms / memory_ms
    each = -math.expm1(-spread) / spread if spread else 1.0
    return each**2 * math.exp(-max(0, gap_ms - 2 * jitter_ms) / memory_ms)


def sequels(recording: Recording) -> Sequels:
    pairs = [
        ((second.sent_ns - first.sent_ns) / 1e6, second.received_ns is not None)
        for stream in by_state(p for p in recording.packets if p.planned.purpose == "outage")
        for first, second in pairwise(stream)
        if first.received_ns is None
    ]
    return Sequels([gap_ms for gap_ms, _ in pairs], sum(arrived for _, arrived in pairs))
