"""Intervals whose independent unit is a stretch of time. docs/statistics.md gives the method."""

import math
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from pqtls.analysis.stats import CONFIDENCE, Estimate, Sample, percentile

MIN_STRETCH_S = 2.0
MIN_STRETCHES = 5
MAX_STRETCHES = 6
MIN_SPAN_S = MIN_STRETCH_S * MIN_STRETCHES
# A longer wait between two attempts, such as that before a resume, counts as this long.
MAX_GAP_S = 5.0
# Ten short runs of one cell on a shared core had medians from 1.30 to 2.66 ms.
HOST_FACTOR = 2.0
# With more computing than this in a time, that factor would make its interval useless.
MAX_COMPUTING_SHARE = 0.2


def stretch_numbers(at_s: Sample) -> NDArray[np.intp]:
    """The stretch that each moment lies in, from 0. Stretches with no moment get no number."""
    order = at_s.argsort(kind="stable")
    clock_s = np.minimum(np.diff(at_s[order]), MAX_GAP_S).cumsum()
    numbers = np.zeros(len(at_s), dtype=np.intp)
    if len(clock_s) and (count := min(int(clock_s[-1] / MIN_STRETCH_S), MAX_STRETCHES)):
        slots = np.minimum((clock_s * (count / clock_s[-1])).astype(np.intp), count - 1)
        numbers[order[1:]] = (np.diff(slots, prepend=0) > 0).cumsum()
    return numbers


def stretches(at_s: ArrayLike) -> int:
    moments = np.asarray(at_s, dtype=float)
    return int(stretch_numbers(moments[~np.isnan(moments)]).max(initial=-1)) + 1


@cache
def _t_quantile(count: int) -> float:
    return float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))


class TimedSample:
    """Values and their moments. Infinity is a time-out, and NaN is left out."""

    def __init__(self, values: ArrayLike, at_s: ArrayLike) -> None:
        sample, moments = np.asarray(values, dtype=float), np.asarray(at_s, dtype=float)
        known = ~np.isnan(sample)
        sample, moments = sample[known], moments[known]
        # An attempt with no moment of its own was made about when the one before it was.
        if (unknown := np.isnan(moments)).any():
            before = np.maximum.accumulate(np.where(unknown, unknown.argmin(), range(len(unknown))))
            moments = np.nan_to_num(moments[before])
        order = sample.argsort(kind="stable")
        self.ordered = sample[order]
        self._numbers = stretch_numbers(moments)[order]
        self._sizes = np.bincount(self._numbers)

    @property
    def stretches(self) -> int:
        return len(self._sizes)

    def estimate(self, percent: int = 50, computing: float | None = None) -> Estimate:
        """`computing` is how much of the value depends on the host's speed, where that is known."""
        independent = percentile(self.ordered, percent)
        if self.stretches < MIN_STRETCHES:
            median = percentile(self.ordered, 50).value
            if computing is not None and median and computing <= MAX_COMPUTING_SHARE * median:
                return on_any_host(independent, computing)
            return Estimate(independent.value)
        low, high = self.drift_bounds(percent)
        # Drift can only add to the chance that independent attempts have.
        low = -math.inf if independent.low is None else min(low, independent.low)
        high = math.inf if independent.high is None else max(high, independent.high)
        return Estimate(independent.value, finite(low), finite(high))

    def drift_bounds(self, percent: int = 50) -> tuple[float, float]:
        """Woodruff's interval (JASA 47, 1952), with the stretches as its clusters.

        It bounds the share of values below the percentile, and looks those shares up in the sample.
        """
        n, count, share = len(self.ordered), self.stretches, percent / 100
        rank = round(n * share)
        excess = np.bincount(self._numbers[:rank], minlength=count) - self._sizes * (rank / n)
        reach = _t_quantile(count) * math.sqrt(excess @ excess * count / (count - 1))
        first, last = math.floor((n - 1) * share - reach), math.ceil((n - 1) * share + reach)
        low = float(self.ordered[first]) if first >= 0 else -math.inf
        high = float(self.ordered[last]) if last < n else math.inf
        if percent != 50:
            return low, high
        # Where stretches hardly overlap, those shares reach 0 or 1, and would find outliers.
        return max(low, min(self._medians)), min(high, max(self._medians))

    @cached_property
    def _medians(self) -> list[float]:
        grouped = self.ordered[self._numbers.argsort(kind="stable")]
        starts = self._sizes.cumsum() - self._sizes
        middles = grouped[starts + (self._sizes - 1) // 2], grouped[starts + self._sizes // 2]
        return [*middles[0].tolist(), *middles[1].tolist()]


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def on_any_host(independent: Estimate, computing: float) -> Estimate:
    """Widened for a host that is `HOST_FACTOR` times as fast or as slow at other moments."""
    low, high = independent.low, independent.high
    return replace(
        independent,
        low=None if low is None else max(0.0, low - computing * (1 - 1 / HOST_FACTOR)),
        high=None if high is None else high + computing * (HOST_FACTOR - 1),
    )


def estimate(
    values: ArrayLike, at_s: ArrayLike, percent: int = 50, computing: float | None = None
) -> Estimate:
    """A percentile, and an interval that allows for drift, if the sample lasts long enough."""
    return TimedSample(values, at_s).estimate(percent, computing)


def is_precise(values: ArrayLike, at_s: ArrayLike, precision_percent: float) -> bool:
    """Whether half the median's interval is within this share of the median."""
    median = estimate(values, at_s)
    if median.value is None or median.low is None or median.high is None:
        return False
    return (median.high - median.low) / 2 <= median.value * precision_percent / 100
