"""What a cell's HTTP statuses say of its `first_byte_ms`."""

import numpy as np
from numpy.typing import NDArray

FIRST_ERROR = 400  # RFC 9110, section 15.


def summarize_statuses(statuses: NDArray[np.float64]) -> tuple[int | None, list[str]]:
    """The highest, so that no error hides behind the other attempts, and any warning."""
    values, counts = np.unique(statuses[~np.isnan(statuses)].astype(int), return_counts=True)
    if not len(values):
        return None, []
    highest = int(values[-1])
    if len(values) > 1:
        each = ", ".join(f"{value} in {n:,}" for value, n in zip(values, counts, strict=True))
        return highest, [
            f"The HTTP status differs between attempts ({each}), so first_byte_ms mixes "
            "different responses."
        ]
    if highest >= FIRST_ERROR:
        return highest, [
            f"The server answered `GET /` with the HTTP status {highest}, so first_byte_ms is "
            "the time of an error page."
        ]
    return highest, []
