"""Which rows of `handshakes.csv` count in a time, and how much of that time is computing."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Sample = NDArray[np.float64]

DISTURBED = "disturbed"
# The parts of a time that depend on the hosts. The others are the link's.
HOST_PARTS = ("why_client_ms", "why_server_ms", "why_cpu_wait_ms", "why_unexplained_ms")
YARDSTICKS = ("client_yardstick_ms", "server_yardstick_ms")


def numbers(table: pd.DataFrame, name: str) -> Sample:
    """A column that an older table lacks is unknown throughout."""
    return table[name].to_numpy(dtype=float) if name in table else np.full(len(table), math.nan)


def texts(table: pd.DataFrame, name: str) -> NDArray[Any]:
    if name not in table:
        return np.full(len(table), "", dtype=object)
    return table[name].to_numpy(dtype=object, na_value="")


def counting(table: pd.DataFrame) -> pd.DataFrame:
    """The attempts that count: no warm-ups, and none that was disturbed."""
    return table[(table["warmup"] == 0) & (table["failure"] != DISTURBED)]


def counted_times(times_ms: Sample, failure: NDArray[Any]) -> Sample:
    """Infinity where an attempt timed out before this time. Other failures have no time: NaN."""
    timed_out = failure == "timeout"
    reached = np.where(timed_out & np.isnan(times_ms), math.inf, times_ms)
    return np.where(timed_out | (failure == ""), reached, math.nan)


def host_parts_ms(table: pd.DataFrame) -> Sample:
    """Of each attempt's primary time. Unknown where the attempt has no parts."""
    parts = np.array([numbers(table, name) for name in HOST_PARTS])
    return np.where(np.isnan(parts).all(axis=0), math.nan, np.nansum(parts, axis=0))


def computing_ms(host_parts: Sample, *, shaped: bool) -> float | None:
    """All of a cell's time that can drift; or None, as on a real network, if any of it can.

    The user's own server is over a real network, and can only have the unshaped link.
    """
    known = host_parts[~np.isnan(host_parts)]
    return float(np.median(known)) if shaped and len(known) else None
