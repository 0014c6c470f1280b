"""The change in a median between two samples, with an interval that holds over many cells."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.intervals import MIN_STRETCHES, TimedSample
from pqtls.analysis.tables.statistics.percentiles import CONFIDENCE, binomial_cdf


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

    def widened(self, by: float) -> "Change":
        return Change(self.old, self.new, self.low - by, self.high + by)


class Median(NamedTuple):
    low: float
    value: float
    high: float


def _allowed_miss(cells: int) -> float:
    """Bonferroni's correction: the 5 % is shared among two bounds of two medians in each cell."""
    return (1 - CONFIDENCE) / (4 * max(cells, 1))


def attempts_needed(cells: int) -> int:
    """With fewer, even the fastest and the slowest attempt are too likely to miss the median."""
    return math.ceil(-math.log2(_allowed_miss(cells)))


@cache
def _outer_rank(n: int, cells: int) -> int:
    """From 1; or 0, if there is none. The number of values below the true median is binomial."""
    return int(np.searchsorted(binomial_cdf(n, 0.5), _allowed_miss(cells), "right"))


def independent_median(ordered: Sample, cells: int) -> Median:
    """Of a sorted sample of independent values, whatever their distribution."""
    n = len(ordered)
    median = (float(ordered[(n - 1) // 2]) + float(ordered[n // 2])) / 2
    if rank := _outer_rank(n, cells):
        return Median(float(ordered[rank - 1]), median, float(ordered[n - rank]))
    return Median(-math.inf, median, math.inf)


def drifting_median(sample: TimedSample, cells: int, computing: float | None) -> Median:
    """With the drift that its stretches show, if it has enough of them.

    Every cell meets the same drift, so its bounds need no correction for the number of cells.
    """
    low, median, high = independent_median(sample.ordered, cells)
    if sample.stretches < MIN_STRETCHES or math.isinf(median):
        return Median(low, median, high)
    below, above = sample.drift(computing)
    return Median(min(low, median - below), median, max(high, median + above))


def change_between(old: Median, new: Median) -> Change:
    """Whatever the distributions. Under loss, a sample's median can jump by a second."""
    low = -math.inf if math.isinf(old.high) else new.low - old.high
    high = math.inf if math.isinf(new.high) else new.high - old.low
    return Change(old.value, new.value, low, high)


def change_without_loss(old: Median, new: Median) -> Change:
    """Tighter: the errors of two medians that cannot jump add in quadrature."""
    if not math.isfinite(change := new.value - old.value):
        return change_between(old, new)
    low = change - math.hypot(new.value - new.low, old.high - old.value)
    high = change + math.hypot(new.high - new.value, old.value - old.low)
    return Change(old.value, new.value, low, high)


def change_in_median(old: Sample, new: Sample, cells: int) -> Change:
    """Of sorted samples of independent values."""
    return change_between(independent_median(old, cells), independent_median(new, cells))
