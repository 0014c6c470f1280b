"""A figure and its interval as text, with no more digits than the interval supports."""

import math

UNKNOWN = "–"
DIGITS_WITHOUT_INTERVAL = 3
FEWEST_DIGITS, MOST_DIGITS = 2, 6
# Half the interval is from 3 to 30 units of the last digit.
MIN_UNITS = 3


def rounded(value: float | None, low: float | None, high: float | None) -> tuple[str, str, str]:
    """All three end at the same digit. What is None, NaN or infinite becomes a dash."""
    value, low, high = (
        x if x is not None and math.isfinite(x) else None for x in (value, low, high)
    )
    place = last_place(value, [bound for bound in (low, high) if bound is not None])
    return at_place(value, place), at_place(low, place), at_place(high, place)


def last_place(value: float | None, bounds: list[float]) -> int:
    """The power of ten of the last digit to show."""
    size = abs(value or 0) or max(map(abs, bounds), default=0)
    if not size:
        return 0
    first = math.floor(math.log10(size))
    reach = max(bounds) - min(bounds) if len(bounds) == 2 else 0
    if len(bounds) == 1 and value is not None:
        reach = 2 * abs(value - bounds[0])
    if not reach:
        return min(first + 1 - DIGITS_WITHOUT_INTERVAL, 0)
    place = math.floor(math.log10(reach) - math.log10(2 * MIN_UNITS))
    # However wide the interval, a value keeps its size, unless it may as well be zero.
    if not min(bounds) <= 0 <= max(bounds):
        place = min(place, first + 1 - FEWEST_DIGITS)
    return max(place, first + 1 - MOST_DIGITS)


def at_place(value: float | None, place: int) -> str:
    return UNKNOWN if value is None else f"{round(value, -place):z,.{max(0, -place)}f}"
