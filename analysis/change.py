"""The change in a median between two samples, with an interval that holds over many cells."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import bdtr

from pqtls.analysis.stats import CONFIDENCE, Sample


@dataclass(frozen=True)
class Change:
    """Of a median. Infinity stands for a time-out, and for a bound that the samples cannot give."""

    old: float
    new: float
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.new - self.old


def _allowed_miss(cells: int) -> float:
    """Bonferroni's correction: the 5 % is shared among two bounds of two medians in each cell."""
    return (1 - CONFIDENCE) / (4 * max(cells, 1))


def attempts_needed(cells: int) -> int:
    """With fewer, even the fastest and the slowest attempt are too likely to miss the median."""
    return math.ceil(-math.log2(_allowed_miss(cells)))


@cache
def _outer_rank(n: int, cells: int) -> int:
    """From 1; or 0, if there is none. The number of values below the true median is binomial."""
    return int(np.searchsorted(bdtr(np.arange(n + 1), n, 0.5), _allowed_miss(cells), "right"))


def _median(ordered: Sample, cells: int) -> tuple[float, float, float]:
    n = len(ordered)
    median = (float(ordered[(n - 1) // 2]) + float(ordered[n // 2])) / 2
    if rank := _outer_rank(n, cells):
        return float(ordered[rank - 1]), median, float(ordered[n - rank])
    return -math.inf, median, math.inf


def change_in_median(old: Sample, new: Sample, cells: int) -> Change:
    """Of sorted samples, whatever their distributions.

    Adding the two medians' errors in quadrature would be tighter, but misses too often under
    loss, where a sample's median can jump by a second.
    """
    old_low, before, old_high = _median(old, cells)
    new_low, after, new_high = _median(new, cells)
    low = -math.inf if math.isinf(old_high) else new_low - old_high
    high = math.inf if math.isinf(new_high) else new_high - old_low
    return Change(before, after, low, high)
