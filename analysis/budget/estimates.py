"""Means with their 95 % intervals, and the mix of two. docs/guides/budget.md gives the reasons."""

import math
from collections.abc import Sequence

import numpy as np

from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.percentiles import CONFIDENCE, Estimate


def reach_of(values: Sample) -> float:
    from scipy.special import stdtrit  # It is slow to load.

    quantile = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)
    return float(quantile * values.std(ddof=1) / math.sqrt(len(values)))


def mean_of(values: Sample, *, lossy: bool) -> Estimate:
    """Student's interval, for values that are never negative. One value has none.

    Under loss, a small sample may hold none of the dear connections, and then looks certain. So
    the upper end is at least that of a sample with one more connection, which costs double.
    """
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else None)
    mean, reach = float(values.mean()), reach_of(values)
    high = mean + reach
    if lossy:
        wider = np.append(values, 2 * mean)
        high = max(high, float(wider.mean()) + reach_of(wider))
    return Estimate(mean, max(mean - reach, 0.0), high)


def _between(parts: Sequence[tuple[float, Estimate]]) -> Estimate:
    """A share that time-outs leave open still has its bounds."""
    low = high = 0.0
    for weight, each in parts:
        if each.low is None or each.high is None:
            return Estimate()
        low, high = low + weight * each.low, high + weight * each.high
    return Estimate(None, low, high)


def mixed(parts: Sequence[tuple[float, Estimate]]) -> Estimate:
    """The weighted sum of independent estimates.

    Their distances to each end add as squares, which keeps a lopsided interval lopsided (Zou,
    Huang and Zhang, "A note on confidence interval estimation for a linear function of binomial
    proportions", 2009).
    """
    total, below, above = 0.0, [], []
    for weight, each in parts:
        if each.value is None:
            return _between(parts)
        total += weight * each.value
        if each.low is not None and each.high is not None:
            below.append(weight * (each.value - each.low))
            above.append(weight * (each.high - each.value))
    if len(below) < len(parts):
        return Estimate(total)
    return Estimate(total, max(total - math.hypot(*below), 0.0), total + math.hypot(*above))
