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


def attempts_needed(cells: int) -> int:
    """With fewer, even the fastest and the slowest attempt are too likely to miss the median."""
    return math.ceil(math.log2(2 * max(cells, 1) / (1 - CONFIDENCE)))


@cache
def _outer_rank(n: int, cells: int) -> int:
    """From 1; or 0, if there is none. Bonferroni's correction shares the 5 % among the cells."""
    return int(
        np.searchsorted(bdtr(np.arange(n + 1), n, 0.5), (1 - CONFIDENCE) / 2 / cells, "right")
    )


def _median(ordered: Sample, cells: int) -> tuple[float, float, float]:
    n = len(ordered)
    median = (float(ordered[(n - 1) // 2]) + float(ordered[n // 2])) / 2
    if rank := _outer_rank(n, cells):
        return float(ordered[rank - 1]), median, float(ordered[n - rank])
    return -math.inf, median, math.inf


def change_in_median(old: Sample, new: Sample, cells: int) -> Change:
    """Of sorted samples. The two order-statistic intervals are joined by the MOVER method."""
    (old_low, before, old_high), (new_low, after, new_high) = (
        _median(s, cells) for s in (old, new)
    )
    if math.isinf(before) or math.isinf(after):
        low = -math.inf if math.isinf(old_high) else new_low - old_high
        high = math.inf if math.isinf(new_high) else new_high - old_low
    else:
        low = after - before - math.hypot(after - new_low, old_high - before)
        high = after - before + math.hypot(new_high - after, before - old_low)
    return Change(before, after, low, high)
