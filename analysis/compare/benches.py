"""The change in each row between two benches, less the host's. See docs/method/comparing.md."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from scipy.stats import false_discovery_control

from pqtls.analysis.compare.runs import Verdict
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.bench_results import NAMES, TIMED, Bench, Name, named_rows, read_bench
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.bench.figures import series_by_name
from pqtls.analysis.tables.bench.precision import Row, bounds_us
from pqtls.analysis.tables.statistics.intervals import (
    HOST_FACTOR,
    MIN_STRETCHES,
    WAIT_SHOWS_US,
    stretch_numbers,
)
from pqtls.analysis.tables.statistics.percentiles import CONFIDENCE, percentile
from pqtls.analysis.tables.warnings import other_sources

# The yardstick follows other code only roughly. What is left of a change is in doubt by this share
# of the yardstick's own change, and by this share of the time besides.
YARDSTICK_DOUBT, TIME_DOUBT = 0.5, 0.02
MIN_CALLS = 6  # For the middle half of them to say anything.
_SETTINGS = {"cpu": "CPU", "emulated": "emulation", "governor": "governor", "cores": "cores"}
_SETTINGS |= {"chip": "chip"}


class Measured(NamedTuple):
    """A row of one bench. The samples are logarithms: the turns' median in each stretch of time."""

    row: Row
    relative: Sample  # The time over the yardstick's.
    yardstick: Sample
    cases_us: Sample | None = None  # Of a chip, in the order of their numbers.


@dataclass(frozen=True)
class RowChange:
    """The figures are factors, new over old, and NaN where they are unknown."""

    name: Name
    old: Row | None
    new: Row | None
    verdict: Verdict
    change: float = math.nan  # Of the median.
    yardstick: float = math.nan
    left: float = math.nan  # Without the host.
    left_low: float = math.nan
    left_high: float = math.nan
    chance: float = math.nan  # Of so large a `left` in software that has not changed.

    @property
    def host(self) -> float:
        return self.change / self.left


@dataclass(frozen=True)
class BenchComparison:
    rows: tuple[RowChange, ...]
    warnings: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not any(r.verdict in (Verdict.REGRESSION, Verdict.NOW_FAILS) for r in self.rows)


def _named_rows(bench: Bench) -> Iterator[tuple[Name, Row]]:
    """Both sides of an exchange together say nothing that each does not."""
    for table, kind in TIMED.items():
        for name, row in named_rows(getattr(bench, table), kind):
            if row["outcome"] != "ok" or row.get("side") != "both":
                yield name, row


def _cases_of_chips(bench: Bench) -> dict[Name, Sample]:
    if not (chips := [name for name, host in bench.manifest.hosts.items() if host.chip]):
        return {}
    samples = bench.samples().query("host in @chips", local_dict={"chips": chips})
    groups = samples.fillna({"message_bytes": 0}).groupby(list(NAMES))["time_us"]
    return {name: times.to_numpy(float) for name, times in groups}


def _measured(bench: Bench) -> dict[Name, Measured]:
    times, yardsticks = (
        series_by_name(bench.turns, name) for name in ("median_us", "yardstick_us")
    )
    found, cases = {}, _cases_of_chips(bench)
    for name, row in _named_rows(bench):
        medians = [np.empty(0)] * 2
        if (own := times.get(name)) and own.values.all() and yardsticks[name].values.all():
            numbers = stretch_numbers(own.at_s)
            turns = np.log([own.values / yardsticks[name].values, yardsticks[name].values])
            stretches = [np.median(turns[:, numbers == n], axis=1) for n in np.unique(numbers)]
            medians = list(np.transpose(stretches))
        found[name] = Measured(row, medians[0], medians[1], cases.get(name))
    return found


def by_stretches(found: RowChange, old: Measured, new: Measured) -> RowChange:
    """Welch's t, on the time over the yardstick. The unit is a stretch of time."""
    before, after = old.relative, new.relative
    left = after.mean() - before.mean()
    doubt = YARDSTICK_DOUBT * abs(math.log(found.yardstick)) + TIME_DOUBT
    variances = [max(each.var(ddof=1), 1e-12) / len(each) for each in (before, after)]
    error = math.sqrt(sum(variances))
    freedom = error**4 / sum(
        v**2 / (len(s) - 1) for v, s in zip(variances, (before, after), strict=True)
    )
    reach = doubt + error * stdtrit(freedom, (1 + CONFIDENCE) / 2)
    return replace(
        found,
        left=math.exp(left),
        left_low=math.exp(left - reach),
        left_high=math.exp(left + reach),
        chance=min(1.0, 2 * float(stdtr(freedom, (doubt - abs(left)) / error))),
    )


def _by_cases(found: RowChange, old: Sample, new: Sample) -> RowChange:
    """A chip has no noise, and a case has the same keys and message in every bench."""
    count = min(len(old), len(new))
    ratios = np.sort(new[:count] / old[:count])
    middle = percentile(ratios, 50)
    change, low, high = middle.value or 1, middle.low or ratios[0], middle.high or ratios[-1]
    if low > 1 or high < 1:
        found = replace(found, verdict=Verdict.REGRESSION if low > 1 else Verdict.IMPROVEMENT)
    return replace(found, change=change, yardstick=1, left=change, left_low=low, left_high=high)


def _range_us(row: Row) -> tuple[float, float]:
    low, high = bounds_us(row)
    if low is not None and high is not None:
        return low, high
    return (row["p25_us"], row["p75_us"]) if row["n"] >= MIN_CALLS else (math.nan, math.nan)


def _gross_verdict(old: Row, new: Row, yardstick: float) -> Verdict:
    """Without enough stretches, only a change that no drift of the host could make counts."""
    (old_low, old_high), (new_low, new_high) = _range_us(old), _range_us(new)
    host = 1 if math.isnan(yardstick) else yardstick
    if new_low > old_high * HOST_FACTOR * max(host, 1):
        return Verdict.REGRESSION
    if new_high < old_low / HOST_FACTOR * min(host, 1):
        return Verdict.IMPROVEMENT
    older: bool = pd.isna(old["stretches"]) or pd.isna(new["stretches"])
    return Verdict.UNCERTAIN if older else Verdict.TOO_FEW


def _change(name: Name, old: Measured, new: Measured) -> RowChange:
    """Its verdict is not final: that takes the threshold, and all other rows."""
    found = RowChange(name, old.row, new.row, Verdict.UNCERTAIN)
    if not (old.row["median_us"] and new.row["median_us"]):
        return replace(found, verdict=Verdict.TOO_FEW)  # Quicker than the clock can tell.
    if old.cases_us is not None and new.cases_us is not None:
        return _by_cases(found, old.cases_us, new.cases_us)
    found = replace(found, change=new.row["median_us"] / old.row["median_us"])
    if fewest := min(len(old.relative), len(new.relative)):
        yardstick = math.exp(new.yardstick.mean() - old.yardstick.mean())
        found = replace(found, yardstick=yardstick, left=found.change / yardstick)
    if fewest >= MIN_STRETCHES:
        return by_stretches(found, old, new)
    return replace(found, verdict=_gross_verdict(old.row, new.row, found.yardstick))


def _judged(found: RowChange, sure: bool, percent: float) -> RowChange:
    assert found.old and found.new
    factor, verdict = found.change if math.isnan(found.left) else found.left, found.verdict
    if sure:
        verdict = Verdict.REGRESSION if factor > 1 else Verdict.IMPROVEMENT
    slower = found.new if factor > 1 else found.old
    if verdict == Verdict.TOO_FEW:
        return found
    if abs(factor - 1) <= percent / 100:
        verdict = Verdict.UNCHANGED
    elif slower["disturbed"] == 1 and slower["median_us"] > WAIT_SHOWS_US:
        verdict = Verdict.UNCERTAIN
    return replace(found, verdict=verdict)


def beyond_chance(changes: Sequence[RowChange]) -> set[Name]:
    """Benjamini and Hochberg's rule: among thousands of rows, some stand out by chance alone."""
    tested = {each.name: each.chance for each in changes if not math.isnan(each.chance)}
    corrected = false_discovery_control(list(tested.values())) if tested else np.empty(0)
    return {name for name, p in zip(tested, corrected, strict=True) if p < 1 - CONFIDENCE}


def _compared(pairs: Mapping[Name, tuple[Measured, Measured]], percent: float) -> list[RowChange]:
    changes = [_change(name, *pair) for name, pair in pairs.items()]
    sure = beyond_chance(changes)
    return [_judged(each, each.name in sure, percent) for each in changes]


def _job(name: Name) -> Name:
    return *name[:4], name[4] == "profile"


def _others(old: Mapping[Name, Measured], new: Mapping[Name, Measured]) -> Iterator[RowChange]:
    """The rows that are not ok in both. A job that failed has one row for all of its own."""
    failed_before, failed_now = (
        {_job(name) for name, each in side.items() if each.row["outcome"] != "ok"}
        for side in (old, new)
    )
    # A profile that worked has no row here, so its algorithm's operations stand for it.
    measured_before = {name[:4] for name in old}
    for name in {**old, **new}:
        before, now = (side[name].row if name in side else None for side in (old, new))
        was_ok, is_ok = _job(name) not in failed_before, _job(name) not in failed_now
        if not is_ok:
            if now:
                known = Verdict.NOW_FAILS if name[:4] in measured_before else Verdict.ONLY_NEW
                yield RowChange(name, before, now, known if was_ok else Verdict.NEVER_OK)
        elif not was_ok:
            if now:
                yield RowChange(name, before, now, Verdict.NOW_OK)
        elif not (before and now):
            yield RowChange(name, before, now, Verdict.ONLY_OLD if before else Verdict.ONLY_NEW)


def _warnings(benches: Sequence[Bench], hosts: Mapping[str, str]) -> Iterator[str]:
    for name, bench in zip(("old", "new"), benches, strict=True):
        if not bench.manifest.finished:
            yield f"The {name} bench is unfinished. Repeat its command to resume it."
        if any(host.rounds is None for host in bench.manifest.hosts.values()):
            yield (
                f"The {name} bench is of format 1: it has the older intervals and no yardstick, so "
                f"only a change by more than {HOST_FACTOR:g} times can count. Measure it again."
            )
    yield from other_sources(row for bench in benches for row in bench.catalogue)
    for before, after in hosts.items():
        old, new = vars(benches[0].manifest.hosts[before]), vars(benches[1].manifest.hosts[after])
        if changed := [word for key, word in _SETTINGS.items() if old[key] != new[key]]:
            yield (
                f"On {after}, the benches differ in their {' and '.join(changed)}. A change may be "
                "the hardware's: the yardstick tells only of one machine's changing speed."
            )


def _bench_in(folder: Path) -> Bench:
    if bench := read_bench(folder):
        return bench
    raise PqtlsError(f"{folder} has no bench. Compare two benches, or two runs.")


def compare_rows(old: Path, new: Path, percent: float) -> BenchComparison:
    """Hosts are matched by name. If each bench has only one, its name does not matter."""
    benches = _bench_in(old), _bench_in(new)
    old_hosts, new_hosts = (list(bench.manifest.hosts) for bench in benches)
    hosts = {name: name for name in old_hosts if name in new_hosts}
    if len(old_hosts) == len(new_hosts) == 1:
        hosts = {old_hosts[0]: new_hosts[0]}
    before = {(hosts.get(n[0], n[0]), *n[1:]): each for n, each in _measured(benches[0]).items()}
    after = _measured(benches[1])
    if not {name[:4] for name in before} & {name[:4] for name in after}:
        raise PqtlsError(
            f"The benches in {old} and {new} have nothing in common. Measure the same algorithms "
            "in both, on hosts of the same names or on one host in each."
        )
    pairs = {
        name: (before[name], each)
        for name, each in after.items()
        if name in before and each.row["outcome"] == before[name].row["outcome"] == "ok"
    }
    rows = (*_compared(pairs, percent), *_others(before, after))
    return BenchComparison(rows, tuple(_warnings(benches, hosts)))
