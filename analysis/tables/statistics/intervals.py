"""Intervals whose independent unit is a stretch of time. See docs/method/statistics.md."""

import math
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.percentiles import CONFIDENCE, Estimate, percentile

# Few and long, because short ones resemble their neighbours.
MIN_STRETCHES, MAX_STRETCHES = 4, 5
MIN_STRETCH_S = 2.5
MIN_SPAN_S = MIN_STRETCH_S * MIN_STRETCHES
# A longer wait between two attempts, such as that before a resume, counts as this long.
MAX_GAP_S = 5.0
# Ten short runs of one cell on a shared core had medians from 1.30 to 2.66 ms.
HOST_FACTOR = 2.0
# Waiting for a core does not show in the yardstick, and moves the median only of calls this long.
WAIT_SHOWS_US = 500
# With more computing than this in a time, that factor would make its interval useless.
MAX_COMPUTING_SHARE = 0.2
# So often are independent misses taken for spells. It is high, since overlooking those is worse.
SPELLS_LEVEL = 0.1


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
    from scipy.special import stdtrit  # Slow to load, and a short run has no use for it.

    return float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))


class TimedSample:
    """Values and their moments. Infinity is a time-out, and NaN is left out.

    A host also drifts too slowly for one run to show it, so a whole run is taken to be as far off
    as one of its stretches is. `slow_drift=False` is for values that the host's speed has been
    taken out of, such as the ratios between two cells in each round.
    """

    def __init__(self, values: ArrayLike, at_s: ArrayLike, *, slow_drift: bool = True) -> None:
        self._slow_drift = slow_drift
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
        """`computing` is all of a value that can drift, where a shaped link sets the rest."""
        independent = percentile(self.ordered, percent)
        value = independent.value
        low = -math.inf if independent.low is None else independent.low
        high = math.inf if independent.high is None else independent.high
        if value is None or not self.has_intervals(computing):
            return Estimate(value)
        below, above = self.drift(computing)
        if self.stretches < MIN_STRETCHES:
            return Estimate(value, finite(low - below), finite(high + above))
        if percent != 50:
            tail_low, tail_high = self._woodruff(percent)
            low, high = min(low, tail_low), max(high, tail_high)
        # Drift can only add to the chance that independent attempts have.
        return Estimate(value, finite(min(low, value - below)), finite(max(high, value + above)))

    def has_intervals(self, computing: float | None = None) -> bool:
        return self.stretches >= MIN_STRETCHES or self._set_by_link(computing)

    def drift(self, computing: float | None = None) -> tuple[float, float]:
        """How far below and above the sample's median the true one may lie, by the stretches."""
        below, above = self._between_stretches
        if computing is not None and self._set_by_link(computing):
            # Under loss a stretch's median can jump by a second, and that is chance, not drift.
            below = min(below, computing * (1 - 1 / HOST_FACTOR))
            above = min(above, computing * (HOST_FACTOR - 1))
        return below, above

    def effective_size(self) -> float:
        """Of values that are 0 or 1: how many independent ones would tell their share as well.

        That is all of them, unless Pearson's test finds that the stretches differ. It is then Korn
        and Graubard's figure (Survey Methodology 24, 1998), with the stretches as clusters.
        """
        from scipy.special import chdtrc, ndtri

        n, count, share = len(self.ordered), self.stretches, float(self.ordered.mean())
        if count < MIN_STRETCHES or share in (0, 1):
            return n
        excess = np.bincount(self._numbers, self.ordered) - self._sizes * share
        variance = share * (1 - share)
        if chdtrc(count - 1, (excess**2 / self._sizes).sum() / variance) > SPELLS_LEVEL:
            return n
        by_stretches = excess @ excess * count / (count - 1) / n**2
        fewer = (ndtri((1 + CONFIDENCE) / 2) / _t_quantile(count)) ** 2
        return min(n, float(variance / by_stretches * fewer))

    def _set_by_link(self, computing: float | None) -> bool:
        if computing is None or not len(self.ordered):
            return False
        return bool(computing <= MAX_COMPUTING_SHARE * self.ordered[len(self.ordered) // 2])

    @cached_property
    def _between_stretches(self) -> tuple[float, float]:
        """Student's interval on the stretches' medians, with an allowance for slower drift."""
        count, whole = self.stretches, percentile(self.ordered, 50)
        if count < MIN_STRETCHES or whole.value is None:
            return math.inf, math.inf
        # A host's speed multiplies a time. Differences, which may be negative, stay as they are.
        relative = self.ordered[0] > 0
        scale = math.log if relative else float
        centre = scale(whole.value)
        variance = sum((scale(median) - centre) ** 2 for median in self._medians()) / (count - 1)
        of_run = variance / count + (variance if self._slow_drift else 0)
        reach = _t_quantile(count) * math.sqrt(of_run)
        if not math.isfinite(reach):  # A stretch's median is a time-out.
            return math.inf, math.inf
        if relative:
            return -whole.value * math.expm1(-reach), whole.value * float(np.expm1(reach))
        return reach, reach

    def _medians(self) -> list[float]:
        grouped = self.ordered[self._numbers.argsort(kind="stable")]
        starts = self._sizes.cumsum() - self._sizes
        lower, upper = grouped[starts + (self._sizes - 1) // 2], grouped[starts + self._sizes // 2]
        return [(a + b) / 2 for a, b in zip(lower.tolist(), upper.tolist(), strict=True)]

    def _woodruff(self, percent: int) -> tuple[float, float]:
        """Woodruff's interval, with the stretches as clusters: slow attempts come in spells.

        It bounds the share of values below the percentile, and looks those shares up in the sample.
        """
        n, count, share = len(self.ordered), self.stretches, percent / 100
        rank = round(n * share)
        excess = np.bincount(self._numbers[:rank], minlength=count) - self._sizes * (rank / n)
        reach = _t_quantile(count) * math.sqrt(excess @ excess * count / (count - 1))
        first, last = math.floor((n - 1) * share - reach), math.ceil((n - 1) * share + reach)
        low = float(self.ordered[first]) if first >= 0 else -math.inf
        return low, float(self.ordered[last]) if last < n else math.inf


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
