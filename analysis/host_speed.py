"""Takes the host out of a run's times: its speed, by the yardsticks, and the waits for a CPU."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pqtls.analysis.samples import YARDSTICKS, numbers
from pqtls.analysis.stats import Sample

# One sample of the yardstick is noisy, so a turn gets the median of so many turns around it.
SMOOTHED_TURNS = 5
_COMPUTING = ("why_client_ms", "why_server_ms")  # In the order of `YARDSTICKS`.


class HostShare(NamedTuple):
    """What the host added to each attempt's time. A fast moment adds less than nothing."""

    speed_ms: Sample
    wait_ms: Sample


def usual_yardsticks_ms(table: pd.DataFrame) -> Sample:
    """The client's and the server's, over a whole run. NaN where it was not timed."""
    return np.array([pd.Series(numbers(table, name)).median() for name in YARDSTICKS])


def _yardsticks_ms(table: pd.DataFrame) -> Sample:
    """A row for each attempt, with the client's and the server's at about that moment."""
    columns = {name: numbers(table, name) for name in ("round", "start_s", *YARDSTICKS)}
    by_turn = pd.DataFrame(columns, table.index).groupby(["round", table["cell_id"]], dropna=False)
    turns = by_turn.median().reset_index(drop=True).sort_values("start_s")[list(YARDSTICKS)]
    smoothed = turns.rolling(SMOOTHED_TURNS, center=True, min_periods=1).median().sort_index()
    return smoothed.to_numpy(dtype=float)[by_turn.ngroup().to_numpy(dtype=int)]


def host_share(table: pd.DataFrame, reference_ms: Sample) -> HostShare:
    """Of the primary times, against an idle host on which the yardsticks take `reference_ms`.

    Only an end's computing scales with its speed. The link's parts stay as they are.
    """
    computing_ms = np.column_stack([numbers(table, name) for name in _COMPUTING])
    yardsticks_ms = _yardsticks_ms(table)
    speeds = reference_ms / np.where(yardsticks_ms > 0, yardsticks_ms, np.nan)
    speed_ms = np.nansum(computing_ms * (1 - speeds), axis=1)
    return HostShare(speed_ms, np.nan_to_num(numbers(table, "why_cpu_wait_ms")))
