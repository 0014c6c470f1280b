"""The least and the greatest of the sizes that vary, as with Falcon's and ECDSA's signatures."""

import math

import numpy as np

from pqtls.analysis.store.samples import Sample

SIZES = ("client_bytes", "server_bytes", "wire_bytes", "certificate_bytes", "signature_bytes")
COLUMNS = tuple(f"{size}_{end}" for size in SIZES for end in ("min", "max"))


def ranges(sizes: Sample) -> dict[str, float]:
    """`sizes` has a row of `SIZES` for each attempt that succeeded.

    As with the median, a range is empty unless most attempts have the figure.
    """
    ends: list[float] = []
    for column in sizes.T:
        known = column[~np.isnan(column)]
        ends += (known.min(), known.max()) if 2 * len(known) > len(column) else (math.nan,) * 2
    return dict(zip(COLUMNS, map(float, ends), strict=True))
