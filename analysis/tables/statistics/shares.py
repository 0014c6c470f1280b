"""The exact interval of a share of independent attempts, and how many it takes to tell one."""

from bisect import bisect_left
from functools import cache

from pqtls.analysis.tables.statistics.percentiles import CONFIDENCE

# An interval tells a share if it shows it to be under this, or has it within this factor.
RARE, FACTOR = 0.01, 2.0
_MOST_NEEDED = 10_000  # Any share is told by fewer.


def exact_interval(share: float, n: float) -> tuple[float, float]:
    """Clopper and Pearson's, which holds at any `n`, and at a share of 0 or 1."""
    from scipy.special import betaincinv  # Slow to load, and most runs have no deadline.

    count, tail = share * n, (1 - CONFIDENCE) / 2
    low = float(betaincinv(count, n - count + 1, tail)) if share > 0 else 0.0
    return low, float(betaincinv(count + 1, n - count, 1 - tail)) if share < 1 else 1.0


def tells(share: float, low: float, high: float) -> bool:
    return high <= RARE or share / FACTOR <= low <= high <= share * FACTOR


@cache
def attempts_to_tell(share: float) -> int:
    """The least `n` whose exact interval would tell this share."""
    counts = range(1, _MOST_NEEDED)
    return 1 + bisect_left(counts, True, key=lambda n: tells(share, *exact_interval(share, n)))
