"""How well a row's median is known, and so how many digits its figures may show."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from pqtls.analysis.tables.statistics.rounding import rounded

Row = Mapping[Any, Any]  # An empty figure is None or NaN.

USUAL_DIGITS = 3
WIDE = 3  # An interval whose upper end is so many times its lower.


def bounds_us(row: Row) -> tuple[float, float] | tuple[None, None]:
    """The median's 95 % interval. Format 1's is widened to what the median moved between turns.

    There, thousands of calls give an interval of 0.1 %, on a host whose speed may drift by 30 %.
    """
    median, low, high = row["median_us"], row["median_us_low"], row["median_us_high"]
    if any(map(pd.isna, (median, low, high))):
        return None, None
    if pd.notna(row["stretches"]) or pd.isna(row["turn_spread"]):
        return low, high
    drift = 1 + row["turn_spread"] / 2
    return min(low, median / drift), max(high, median * drift)


def digits_of(value: float | None, low: float | None, high: float | None) -> int:
    """The significant digits that the interval supports, up to the usual three."""
    if not value or low is None or high is None:
        return USUAL_DIGITS
    unit = 10 ** math.floor(math.log10(value))
    text = rounded(value / unit, low / unit, high / unit)[0]
    return min(USUAL_DIGITS, 1 + len(text.partition(".")[2]))


def significant(value: float, digits: int = USUAL_DIGITS) -> str:
    short = float(f"{value:.{digits}g}")
    return f"{short:,.{max(0, digits - 1 - math.floor(math.log10(short))) if short > 0 else 0}f}"


def interval_text(value: float, low: float, high: float) -> str:
    """Ends of another size than the value keep two digits of their own."""
    if high > WIDE * low:
        return f"{significant(low, 2)} to {significant(high, 2)}"
    return "{1} to {2}".format(*rounded(value, low, high))


def spread_text(low: float, high: float) -> str:
    return f"{significant(low)} to {significant(high)}"
