"""How well a row's median is known, and so how many digits its figures may show."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from pqtls.analysis.tables.statistics.rounding import UNKNOWN, rounded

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


def figure_text(value: float, row: Row | None = None) -> str:
    """With no more digits than the median of `row` supports."""
    if pd.isna(value):
        return UNKNOWN
    return significant(value, digits_of(row["median_us"], *bounds_us(row)) if row else USUAL_DIGITS)


def interval_text(row: Row, unit_us: float = 1) -> str | None:
    """The median's. Ends of another size than the median keep two digits of their own."""
    ends = [row[f"median_us{end}"] for end in ("", "_low", "_high")]
    if any(map(pd.isna, ends)):
        return None
    value, low, high = (end / unit_us for end in ends)
    if high > WIDE * low:
        return f"{significant(low, 2)} to {significant(high, 2)}"
    return "{1} to {2}".format(*rounded(value, low, high))


def spread_text(row: Row, unit_us: float = 1) -> str | None:
    """The middle half of the calls, which stands in for an interval that the median lacks."""
    if pd.notna(row["median_us_low"]) or pd.isna(row["p25_us"]) or row["n"] <= 1:
        return None
    return f"{significant(row['p25_us'] / unit_us)} to {significant(row['p75_us'] / unit_us)}"
