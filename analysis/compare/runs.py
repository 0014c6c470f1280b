"""The change in each cell between two runs. See docs/method/comparing.md."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pqtls.analysis.compare.change import (
    Change,
    Median,
    attempts_needed,
    change_between,
    change_in_median,
    change_without_loss,
    drifting_median,
    independent_median,
)
from pqtls.analysis.compare.compared_run import Measured, measured_cells, read_attempts
from pqtls.analysis.compare.differences import device_differences, differences
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables import warnings
from pqtls.analysis.tables.latency.summary import TIMES
from pqtls.analysis.tables.results import Run, read_run
from pqtls.analysis.tables.rules import value_in
from pqtls.analysis.tables.statistics.host_speed import HostShare, usual_yardsticks_ms
from pqtls.analysis.tables.statistics.intervals import HOST_FACTOR, MIN_STRETCHES, TimedSample

# What is left of a change is in doubt by a share of each of these:
# what the host's speed explains, as the power of the yardstick that it goes by is not known;
SPEED_DOUBT = 0.25
# what waiting explains, up to the computing's time, as whoever had the CPU has emptied its caches;
WAIT_DOUBT = 0.05
# and the computing itself, which no two processes do equally fast.
COMPUTING_DOUBT = 0.02
# In a short run each median may be off by this share of its computing, with the host left in,
UNSEEN_DRIFT = (HOST_FACTOR - 1) / (HOST_FACTOR + 1)
# and with the host taken out.
UNSEEN_DRIFT_LEFT = 0.2


class Verdict(StrEnum):
    REGRESSION = "regression"
    NOW_FAILS = "now fails"
    IMPROVEMENT = "improvement"
    UNCHANGED = "unchanged"
    UNCERTAIN = "uncertain"
    TOO_FEW = "too few attempts"
    NO_SUCH_TIME = "no such time"
    NOW_OK = "now ok"
    NOW_UNSUPPORTED = "now unsupported"
    NEVER_OK = "ok in neither"
    OTHER_ALGORITHM = "another algorithm"
    ONLY_OLD = "only in old"
    ONLY_NEW = "only in new"


@dataclass(frozen=True)
class Threshold:
    """A change must pass both."""

    percent: float = 5.0
    ms: float = 0.5

    def __post_init__(self) -> None:
        if not (0 <= self.percent < math.inf and 0 <= self.ms < math.inf):
            raise PqtlsError("A threshold must be a number from 0 up, such as 5 or 0.5.")


@dataclass(frozen=True)
class CellChange:
    old: Measured | None
    new: Measured | None
    verdict: Verdict
    time: Change | None = None
    left: Change | None = None  # `time` without the host, if both runs have a yardstick.
    tls_bytes: Change | None = None

    @property
    def either(self) -> Measured:
        either = self.new or self.old
        assert either
        return either

    @property
    def host_ms(self) -> float:
        """How much of the change the host explains."""
        return self.time.value - self.left.value if self.time and self.left else math.nan


@dataclass(frozen=True)
class Comparison:
    cells: tuple[CellChange, ...]
    compared: int  # The cells over which the intervals hold together.
    yardsticks: tuple[float, float]  # New over old, at the client and at the server; or NaN.
    warnings: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not any(c.verdict in (Verdict.REGRESSION, Verdict.NOW_FAILS) for c in self.cells)


def judge(change: Change, threshold: Threshold) -> Verdict:
    """A change must pass the threshold, and its interval must leave out zero."""
    if math.isinf(change.old) or math.isinf(change.new):
        material = True
    else:
        material = abs(change.value) > max(threshold.ms, change.old * threshold.percent / 100)
    if not material:
        return Verdict.UNCHANGED
    if change.low > 0:
        return Verdict.REGRESSION
    return Verdict.IMPROVEMENT if change.high < 0 else Verdict.UNCERTAIN


def compare_runs(
    old: Path, new: Path, threshold: Threshold, metric: str | None = None
) -> Comparison:
    """On each cell's primary time, unless `metric` names another."""
    if metric not in (None, *TIMES):
        raise PqtlsError(f"No time is called {metric!r}. --metric takes {', '.join(TIMES)}.")
    runs = read_run(old), read_run(new)
    attempts = [read_attempts(run) for run in runs]
    usual_ms = [usual_yardsticks_ms(table) for table in attempts]
    client, server = (usual_ms[1] / usual_ms[0]).tolist()
    # The old run's host is the reference, at each end that has a yardstick in both runs.
    reference_ms = np.where(np.isnan(usual_ms[1]), math.nan, usual_ms[0])
    by_yardstick = not math.isnan(client)
    across_links = all(len(run.manifest.scenario.links) == 1 for run in runs)
    matched = [axis for axis in AXES if not (across_links and axis == "link")]
    before, after = (
        {
            tuple(cell.axes[axis] for axis in matched): cell
            for cell in measured_cells(run, table, metric, reference_ms if by_yardstick else None)
        }
        for run, table in zip(runs, attempts, strict=True)
    )
    if not before.keys() & after.keys():
        first = (next((c.axes["cell_id"] for c in run.values()), "none") for run in (before, after))
        raise PqtlsError(
            f"{old} and {new} have no cell in common: their first cells are {' and '.join(first)}. "
            "Run the same algorithms and settings in both, and either the same links or one link "
            "in each. Your own chain goes by its name, which is its file's unless you give one."
            f"{_about_transports(runs)}"
        )
    pairs = [(before.get(key), after.get(key)) for key in before | after]
    both_ok = [(a, b) for a, b in pairs if a and b and a.outcome == b.outcome == "ok"]
    both_ok = [pair for pair in both_ok if not _differ(*pair)]
    if metric and both_ok and not any(_has_times(*pair) for pair in both_ok):
        raise PqtlsError(f"No cell has {metric} in both runs. Leave --metric out, or name another.")
    cells = tuple(_compare_cell(a, b, len(both_ok), threshold) for a, b in pairs)
    found = (*_about_the_runs(runs, across_links), *device_differences(old, new))
    found += tuple(_other_answers(both_ok))
    return Comparison(cells, len(both_ok), (client, server), found)


def _about_transports(runs: Sequence[Run]) -> str:
    old, new = ({cell.transport for cell in run.manifest.cells} for run in runs)
    remedy = " To set QUIC against TCP, measure both in one run with --transport tcp,quic."
    return remedy if old and new and old.isdisjoint(new) else ""


def _about_the_runs(runs: Sequence[Run], across_links: bool) -> Iterator[str]:
    yield from differences(runs[0].manifest, runs[1].manifest, across_links)
    for run in runs:
        if not run.manifest.finished:
            yield warnings.unfinished(run.folder)
        if run.manifest.format_version == 1:
            yield f"{warnings.older_intervals(run.folder)} {warnings.NO_YARDSTICK}"


def _other_answers(pairs: Sequence[tuple[Measured, Measured]]) -> Iterator[str]:
    """A server that falls back to a classical group, or to an error page, looks like a gain."""
    for column in ("chosen_group", "http_status"):
        changed = defaultdict(list)
        for old, new in pairs:
            was, now = (value_in(cell.summary, column) for cell in (old, new))
            if was and now and was != now:
                changed[was, now].append(new.axes["cell_id"])
        for values, (first, *others) in changed.items():
            was, now = (each if isinstance(each, str) else f"{each:g}" for each in values)
            more = f" and {len(others):,} more" * bool(others)
            yield f"{first}{more}: {column} was {was} and is {now}."


def _differ(old: Measured, new: Measured) -> bool:
    """Whether a name that both have means two algorithms."""
    return any(new.code_points.get(key, n) != n for key, n in old.code_points.items())


def _has_times(old: Measured, new: Measured) -> bool:
    return bool(len(old.times.values) and len(new.times.values))


def _compare_cell(
    old: Measured | None, new: Measured | None, cells: int, threshold: Threshold
) -> CellChange:
    if not (old and new):
        return CellChange(old, new, Verdict.ONLY_OLD if old else Verdict.ONLY_NEW)
    if _differ(old, new):
        return CellChange(old, new, Verdict.OTHER_ALGORITHM)
    if old.outcome != "ok":
        return CellChange(old, new, Verdict.NOW_OK if new.outcome == "ok" else Verdict.NEVER_OK)
    if new.outcome != "ok":
        failed = new.outcome == "failed"
        return CellChange(old, new, Verdict.NOW_FAILS if failed else Verdict.NOW_UNSUPPORTED)
    if new.metric == "tcp_ms" and new.axes["transport"] == "quic":
        return CellChange(old, new, Verdict.NO_SUCH_TIME)
    if not (len(old.tls_bytes) and len(new.tls_bytes) and _has_times(old, new)):
        return CellChange(old, new, Verdict.TOO_FEW)
    time = _as_measured(old, new, cells)
    left = _left(old, new, cells)
    verdict = judge(left or time, threshold)
    if min(len(old.times.values), len(new.times.values)) < attempts_needed(cells):
        verdict = Verdict.TOO_FEW
    elif too_short(old) or too_short(new):
        # Such bounds rest on an allowance alone. They can show a gross change, but are no interval.
        time, left = time.widened(math.inf), left and left.widened(math.inf)
        if verdict not in (Verdict.REGRESSION, Verdict.IMPROVEMENT):
            verdict = Verdict.TOO_FEW
    tls_bytes = change_in_median(old.tls_bytes, new.tls_bytes, cells)
    return CellChange(old, new, verdict, time, left, tls_bytes)


def too_short(cell: Measured) -> bool:
    """Whether its median has no interval for lack of stretches."""
    times = cell.times
    return times.in_rounds and not times.sample.has_intervals(times.computing_ms)


def _middle(values: Sample) -> float:
    finished = values[np.isfinite(values)]
    return float(np.median(finished)) if len(finished) else 0.0


def _drifting_ms(cell: Measured) -> float:
    """How much of its median can drift."""
    computing_ms = cell.times.computing_ms
    return _middle(cell.times.values) if computing_ms is None else computing_ms


def _unseen_ms(cell: Measured, share: float, drifting_ms: float) -> float:
    """The allowance for a run that is too short to show its drift."""
    short = cell.times.in_rounds and cell.times.sample.stretches < MIN_STRETCHES
    return share * drifting_ms if short else 0.0


def _as_measured(old: Measured, new: Measured, cells: int) -> Change:
    before, after = (
        drifting_median(times.sample, cells, times.computing_ms)
        if times.in_rounds
        else independent_median(times.sample.ordered, cells)
        for times in (old.times, new.times)
    )
    unseen_ms = sum(_unseen_ms(cell, UNSEEN_DRIFT, _drifting_ms(cell)) for cell in (old, new))
    return change_between(before, after).widened(unseen_ms)


class _WithoutHost(NamedTuple):
    median: Median
    computing_ms: float  # What remains of it that can drift.
    unseen_ms: float


def _without_host(cell: Measured, host: HostShare, cells: int) -> _WithoutHost:
    times = cell.times
    own_ms = times.values - host.speed_ms - host.wait_ms
    computing_ms = max(0.0, _drifting_ms(cell) - (_middle(times.values) - _middle(own_ms)))
    # A user's own server has no yardstick, and neither has the network to it.
    sample = TimedSample(own_ms, times.at_s, slow_drift=not cell.in_lab)
    unseen_ms = _unseen_ms(cell, UNSEEN_DRIFT_LEFT if cell.in_lab else UNSEEN_DRIFT, computing_ms)
    return _WithoutHost(drifting_median(sample, cells, times.computing_ms), computing_ms, unseen_ms)


def _left(old: Measured, new: Measured, cells: int) -> Change | None:
    """The change if both runs had had an idle host of one speed, where that can be told."""
    if old.host is None or new.host is None:
        return None
    before, after = _without_host(old, old.host, cells), _without_host(new, new.host, cells)
    by_speed_ms, by_waits_ms, _, by_cpu_ms = (
        abs(_middle(b) - _middle(a)) for a, b in zip(old.host, new.host, strict=True)
    )
    loss_free = all(cell.in_lab and not cell.lossy for cell in (old, new))
    between = change_without_loss if loss_free else change_between
    change = between(before.median, after.median)
    # Two ends that must share a core cannot compute at once. That lengthens their parts, though not
    # their CPU times, and by no more than they have waited.
    old_ms, new_ms = (float(np.percentile(host.other_wait_ms, 75)) for host in (old.host, new.host))
    by_sharing_ms = min(abs(new_ms - old_ms), max(0.0, abs(change.value) - by_cpu_ms))
    return change.widened(
        SPEED_DOUBT * by_speed_ms
        + by_sharing_ms
        + WAIT_DOUBT * min(by_waits_ms, before.computing_ms)
        + COMPUTING_DOUBT * before.computing_ms
        + before.unseen_ms
        + after.unseen_ms
    )
