"""Takes the host out of a run's times: its speed, by the yardsticks, and the waits for a CPU."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pqtls.analysis.store.samples import YARDSTICKS, Sample, numbers

# One sample of the yardstick is noisy, so a turn gets the median of so many turns around it.
SMOOTHED_TURNS = 5
# Computing goes by a power of the yardstick's time: 1 where the clock changes, and up to 1.6 for
# hashing on a core that another guest shares. This is the middle; the rest is in the interval.
POWER = 1.3
WAITS, CPU_TIMES = ("client_wait_ms", "server_wait_ms"), ("client_cpu_ms", "server_cpu_ms")
_COMPUTING = ("why_client_ms", "why_server_ms")  # In the order of `YARDSTICKS`.


class HostShare(NamedTuple):
    """What the host added to each attempt's time, where a fast moment adds less than nothing."""

    speed_ms: Sample
    wait_ms: Sample
    other_wait_ms: Sample  # Waits that its parts do not hold.
    cpu_ms: Sample  # Both ends' whole CPU time, at the reference's speed.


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


def host_share(table: pd.DataFrame, reference_ms: Sample, one_machine: bool = False) -> HostShare:
    """Of the primary times, against an idle host on which the yardsticks take `reference_ms`.

    Only an end's computing scales with its speed. The link's parts stay as they are.
    """
    computing_ms = np.column_stack([numbers(table, name) for name in _COMPUTING])
    yardsticks_ms = _yardsticks_ms(table)
    speeds = reference_ms / np.where(yardsticks_ms > 0, yardsticks_ms, np.nan)
    if one_machine:  # The two ends change cores, so both yardsticks tell of each.
        both = np.sqrt(speeds.prod(axis=1, keepdims=True))
        speeds = np.where(np.isnan(both), speeds, both)
    speeds **= POWER
    wait_ms = np.nan_to_num(numbers(table, "why_cpu_wait_ms"))
    waits_ms, cpu_ms = (
        np.column_stack([numbers(table, name) for name in names]) for names in (WAITS, CPU_TIMES)
    )
    return HostShare(
        np.nansum(computing_ms * (1 - speeds), axis=1),
        wait_ms,
        np.maximum(np.nansum(waits_ms, axis=1) - wait_ms, 0),
        np.nansum(cpu_ms * speeds, axis=1),
    )
