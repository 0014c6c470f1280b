"""The share of a cell's connections that miss a deadline. See docs/method/statistics.md."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pqtls.analysis.model.axes import PRIMARY_TIMES
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import CellNote
from pqtls.analysis.store import samples
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.intervals import HOST_FACTOR, TimedSample
from pqtls.analysis.tables.statistics.percentiles import Estimate
from pqtls.analysis.tables.statistics.shares import exact_interval

SHARE = "share_over_deadline"
COLUMNS = ("deadline_ms", SHARE, f"{SHARE}_low", f"{SHARE}_high")
NEEDED = ("cell_id", "warmup", "failure", "reason", "start_s", *PRIMARY_TIMES, *samples.HOST_PARTS)
DECIMALS = 6
# An automatic timeout differs from cell to cell, and of the tables only an attempt's reason has it.
_LIMIT = re.compile(r"(?:the limit is|within) ([0-9.]+) s\b")


class Times(NamedTuple):
    """A cell's attempts. Each took from `least_ms` to `most_ms`, which are equal if that is known.

    A failed attempt takes for ever. One that timed out takes longer than its timeout.
    """

    least_ms: Sample
    most_ms: Sample
    at_s: Sample
    computing_ms: float | None = None  # See `samples.computing_ms`.


def share_over(times: Times, deadline_ms: float) -> Estimate:
    """The share of attempts that take longer, with its 95 % interval.

    The share is None if some attempt may or may not have; the interval then allows for both.
    """
    least_ms, most_ms, at_s, computing_ms = times
    if not len(least_ms):
        return Estimate()
    surely, perhaps = least_ms > deadline_ms, most_ms > deadline_ms
    share = float(surely.mean()) if (surely == perhaps).all() else None
    reached = TimedSample(np.where(np.isfinite(most_ms), most_ms, math.nan), at_s)
    faster_ms = slower_ms = 0.0
    if reached.has_intervals(computing_ms):
        faster_ms, slower_ms = reached.drift(computing_ms)
    elif ((most_ms > deadline_ms / HOST_FACTOR) & (most_ms <= deadline_ms * HOST_FACTOR)).any():
        return Estimate(share)  # The host's speed decides, and the run is too short to know it.
    low, _ = _interval(least_ms > deadline_ms + faster_ms, at_s)
    _, high = _interval(most_ms > deadline_ms - slower_ms, at_s)
    own_low, _ = _interval(surely, at_s)
    _, own_high = _interval(perhaps, at_s)
    return Estimate(share, min(low, own_low), max(high, own_high))


def _interval(missed: NDArray[np.bool_], at_s: Sample) -> tuple[float, float]:
    """The exact binomial one, widened if the misses came in spells."""
    return exact_interval(float(missed.mean()), TimedSample(missed, at_s).effective_size())


def _limit_ms(reason: str, timeout_s: float | None) -> float:
    found = _LIMIT.search(reason)
    return round(1000 * (timeout_s or (float(found[1]) if found else 0)), DECIMALS)


def cell_times(
    handshakes: pd.DataFrame,
    cells: Iterable[CellNote],
    links: Mapping[str, Link],
    timeout_s: float | None,
    time: str | None = None,
) -> dict[str, Times]:
    """This time of the attempts that count, or the primary one. `timeout_s` is the scenario's own.

    A cell in which a proof failed has none: its handshakes may not be those that it names.
    """
    table = samples.counting(handshakes)
    failure, reason = samples.texts(table, "failure"), samples.texts(table, "reason")
    timed_out = failure == "timeout"
    failed = (failure != "") & ~timed_out
    waited_ms = np.zeros(len(table))
    waited_ms[timed_out] = [_limit_ms(text, timeout_s) for text in reason[timed_out]]
    waited_ms = np.nextafter(waited_ms, math.inf)  # So it misses a deadline equal to its timeout.
    times_ms = {t: np.where(failed, math.inf, samples.numbers(table, t)) for t in PRIMARY_TIMES}
    at_s, host_ms = samples.numbers(table, "start_s"), samples.host_parts_ms(table)
    positions, found = table.groupby("cell_id").indices, {}
    for cell in cells:
        rows = positions.get(cell.cell_id)
        if rows is not None and "proof" not in failure[rows]:
            own_ms, link = times_ms[time or cell.primary_time][rows], links.get(cell.link)
            least_ms = np.where(np.isnan(own_ms), waited_ms[rows], own_ms)
            most_ms = np.where(np.isnan(own_ms), math.inf, own_ms)
            computing_ms = samples.computing_ms(host_ms[rows], shaped=not link or link.shaped)
            found[cell.cell_id] = Times(least_ms, most_ms, at_s[rows], computing_ms)
    return found


def judged(summary: pd.DataFrame, times: Mapping[str, Times], deadline_s: float) -> pd.DataFrame:
    """The summary with `COLUMNS` for this deadline, in place of any that it had."""
    deadline_ms, rows = round(1000 * deadline_s, DECIMALS), []
    for cell_id in summary["cell_id"]:
        found = share_over(times[cell_id], deadline_ms) if cell_id in times else Estimate()
        rows.append((deadline_ms, found.value, found.low, found.high))
    added = pd.DataFrame(rows, index=summary.index, columns=COLUMNS, dtype=float).round(DECIMALS)
    return pd.concat([summary.drop(columns=list(COLUMNS), errors="ignore"), added], axis=1)
