"""Percentiles with order-statistic intervals, and checks of a sample's shape.

A timed-out attempt is in a sample as infinity: slower than every finished one, by an unknown
amount. Whatever falls on one is None.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from pqtls.analysis.store.samples import Sample

CONFIDENCE = 0.95
# Below this, chance makes too many shapes for a warning to mean anything.
MIN_FOR_SHAPE = 30
# A difference smaller than this share of the median changes no conclusion.
MATERIAL = 0.1


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    low: float | None = None
    high: float | None = None


def binomial_cdf(n: int, chance: float) -> Sample:
    """For each count from 0 to n. Loading SciPy for this would add a tenth to a short run."""
    counts = np.arange(1, n + 1)
    steps = np.log((n + 1 - counts) / counts * chance / (1 - chance))
    at_most: Sample = np.exp(n * math.log1p(-chance) + np.r_[0, steps.cumsum()]).cumsum()
    return at_most


@cache
def interval_ranks(n: int, percent: int) -> tuple[int, int]:
    """Ranks from 1. One outside 1..n means that the sample is too small for that bound.

    The number of values below the true percentile is binomial, whatever the distribution; each
    bound is the tightest that misses with at most half the allowed chance.
    """
    at_most = binomial_cdf(n, percent / 100)
    tail = (1 - CONFIDENCE) / 2
    return int(np.searchsorted(at_most, tail, "right")), int(np.searchsorted(at_most, 1 - tail)) + 1


def percentile(ordered: Sample, percent: int) -> Estimate:
    """Of a sorted sample, interpolated between neighbours as NumPy and R do by default."""
    n = len(ordered)
    # Past the median, at least one value must be expected beyond it: 20 for p95, 100 for p99.
    if n == 0 or (percent > 50 and n * (100 - percent) < 100):
        return Estimate()

    def at(rank: int) -> float | None:
        value = float(ordered[rank - 1]) if 1 <= rank <= n else math.inf
        return value if math.isfinite(value) else None

    whole, part = divmod((n - 1) * percent, 100)
    below, above = at(whole + 1), at(whole + 1 + bool(part))
    value = None if below is None or above is None else below + (above - below) * part / 100
    low, high = interval_ranks(n, percent)
    return Estimate(value, at(low), at(high))


def drift(sample: Sample, material: float = MATERIAL) -> tuple[float, float] | None:
    """The medians of the earlier and the later half, if they differ surely and materially."""
    if len(sample) < MIN_FOR_SHAPE:
        return None
    early, late = (percentile(np.sort(half), 50) for half in np.array_split(sample, 2))
    if not (early.value and early.low and early.high and late.value and late.low and late.high):
        return None
    apart = early.high < late.low or late.high < early.low
    far = abs(early.value - late.value) > material * min(early.value, late.value)
    return (early.value, late.value) if apart and far else None


def two_humps(ordered: Sample, material: float = MATERIAL) -> tuple[float, float] | None:
    """The middles of two groups of at least 15 % each, with a clear valley between them.

    The valley must be wider than the two groups together (each from its 10th to its 90th
    percentile). No flat, bell-shaped or long-tailed distribution has such a split.
    """
    n = len(ordered)
    if n < MIN_FOR_SHAPE:
        return None
    for split in sorted({n * percent // 100 for percent in range(15, 86, 5)}):
        a_low, a_middle, a_high, b_low, b_middle, b_high = (
            float(group[round((len(group) - 1) * share)])
            for group in (ordered[:split], ordered[split:])
            for share in (0.1, 0.5, 0.9)
        )
        valley = b_low - a_high
        if valley > (a_high - a_low) + (b_high - b_low) and valley > material * a_middle:
            return a_middle, b_middle
    return None
