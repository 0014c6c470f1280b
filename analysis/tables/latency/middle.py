"""A cell's parts, from the attempts around its median. Medians of the parts would not add up."""

import numpy as np

from pqtls.analysis.store.samples import Sample

# The middle fifth by rank, less those so far from the median that they may have gone otherwise.
SHARE_EACH_SIDE = 0.1
NEAR = 0.05
DECIMALS = 4


def parts_at_median(
    times_ms: Sample, parts_ms: Sample, timeouts: int
) -> tuple[int, list[float]] | None:
    """The middle attempt's position, and parts that add up to the median, if there is one.

    `parts_ms` has a row for each attempt that reached the time, even if it timed out later.
    `timeouts` counts those that never did, which are slower than all of them. A part that is
    unknown in every attempt stays unknown.
    """
    n = len(times_ms) + timeouts
    low, high, reach = (n - 1) // 2, n // 2, int(n * SHARE_EACH_SIDE)
    if high >= len(times_ms):
        return None
    order = times_ms.argsort(kind="stable")
    below_ms, above_ms = float(times_ms[order[low]]), float(times_ms[order[high]])
    median_ms = (below_ms + above_ms) / 2
    band = order[low - reach : high + reach + 1]
    band_ms = times_ms[band]
    band = band[(band_ms >= below_ms * (1 - NEAR)) & (band_ms <= above_ms * (1 + NEAR))]
    sums_ms = np.nansum(parts_ms[band], axis=0)
    if not sums_ms.sum() > 0:
        return None
    parts = np.round(sums_ms * (median_ms / sums_ms.sum()), DECIMALS)
    parts[parts.argmax()] += median_ms - parts.sum()
    parts[np.isnan(parts_ms[band]).all(axis=0)] = np.nan
    return int(order[low]), parts.round(DECIMALS).tolist()
