"""The change in each cell's rate between two capacity runs, less the host's.

It is judged as a bench's row is, on the time that the server has for one handshake.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pqtls.analysis.compare import benches
from pqtls.analysis.compare.benches import Measured, RowChange
from pqtls.analysis.compare.differences import differences
from pqtls.analysis.compare.runs import Verdict
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.bench_results import Name
from pqtls.analysis.store.capacity_results import Capacity, read_capacity
from pqtls.analysis.tables.capacity.turns import (
    Row,
    counted_turns,
    cpu_turns,
    turns_by_cell,
    values,
)
from pqtls.analysis.tables.statistics.intervals import HOST_FACTOR, MIN_STRETCHES, stretch_numbers
from pqtls.analysis.tables.warnings import unfinished

RATE, ESTIMATE = "handshakes_per_s", "cpu_estimate_per_s"
IDLER = 0.75  # Of a full load, or of another run's. With less, a core clearly idles more.
_OUTCOMES = {"failed": Verdict.NOW_FAILS, "unsupported": Verdict.NOW_UNSUPPORTED}


@dataclass(frozen=True)
class RateChange:
    """The figures are factors of the rate, new over old, and NaN where they are unknown."""

    cell_id: str
    old: Row | None
    new: Row | None
    verdict: Verdict
    metric: str = RATE
    change: float = math.nan
    left: float = math.nan  # Without the host.
    left_low: float = math.nan
    left_high: float = math.nan

    @property
    def host(self) -> float:
        return self.change / self.left


@dataclass(frozen=True)
class CapacityComparison:
    cells: tuple[RateChange, ...]
    warnings: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not any(c.verdict in (Verdict.REGRESSION, Verdict.NOW_FAILS) for c in self.cells)


def _limit(row: Row) -> str:
    """Empty where a link got the blame only because the server was not quite full."""
    busy = row["server_busy_share"]
    doubtful = row["limited_by"] == "link" and busy >= IDLER and not row["link_busy_share"] > busy
    return "" if doubtful else str(row["limited_by"])


def _metrics(old: Row, new: Row) -> list[str]:
    """The first gives the verdict, unless the second has fallen.

    A lower bound says nothing of the server. One that a link has set tells of the bytes.
    """
    match _limit(old), _limit(new):
        case "server", "server":
            names = [RATE]
        case "link", "link":
            names = [RATE, ESTIMATE]
        case _, "link":
            names = [ESTIMATE, RATE]
        case _:
            names = [ESTIMATE]
    return [name for name in names if pd.notna(old[name] + new[name])]


def _measured(
    row: Row, turns: Sequence[Row], every: pd.DataFrame, metric: str, by_link: bool
) -> Measured:
    """One turn's yardstick is noisy, so a stretch takes those of `every` cell's turns in it."""
    if metric == ESTIMATE:
        own = cpu_turns(turns, row["limited_by"])
        times = values(own, "server_cpu_ms") / row["cores"]
    else:
        own = counted_turns(turns)
        times = 1e3 / values(own, "offered_per_s")
    at_s = values(own, "start_s")
    numbers = stretch_numbers(at_s)
    stretches = [numbers == number for number in np.unique(numbers)]
    yardstick = np.zeros(len(stretches))
    if metric == ESTIMATE or not by_link:  # A link is as fast on a slow host.
        logs = np.log(every["server_yardstick_ms"].to_numpy(float))
        spans = (every["start_s"].between(at_s[each].min(), at_s[each].max()) for each in stretches)
        yardstick = np.array([np.nanmean(logs[span.to_numpy()]) for span in spans])
    return Measured(
        row, np.log([np.median(times[each]) for each in stretches]) - yardstick, yardstick
    )


def _by_time(name: Name, old: Measured, new: Measured) -> RowChange:
    yardstick, metric = math.exp(new.yardstick.mean() - old.yardstick.mean()), name[1]
    change = old.row[metric] / new.row[metric]
    found = RowChange(name, old.row, new.row, Verdict.TOO_FEW, change, yardstick)
    if min(len(old.relative), len(new.relative)) < MIN_STRETCHES:
        return replace(found, left=change / yardstick)
    return benches.by_stretches(replace(found, verdict=Verdict.UNCERTAIN), old, new)


def _verdict(found: RowChange, sure: bool, percent: float) -> Verdict:
    """With too few stretches, only a change that no drift of the host could make counts."""
    if found.verdict == Verdict.TOO_FEW:
        sure = min(abs(math.log(x)) for x in (found.change, found.left)) > math.log(HOST_FACTOR)
    elif abs(1 / found.left - 1) <= percent / 100:
        return Verdict.UNCHANGED
    if sure:
        return Verdict.REGRESSION if found.left > 1 else Verdict.IMPROVEMENT
    small = found.verdict != Verdict.TOO_FEW and abs(1 / found.change - 1) <= percent / 100
    return Verdict.UNCHANGED if small else found.verdict


def _idling_explains(found: RowChange, old: Sequence[Row], new: Sequence[Row]) -> bool:
    """A core that mostly idles takes up to twice as long for the same work."""
    assert found.old and found.new
    before, after = (
        np.median(values(cpu_turns(turns, row["limited_by"]), "server_busy_share"))
        for turns, row in ((old, found.old), (new, found.new))
    )
    dearer, cheaper = (after, before) if found.left > 1 else (before, after)
    return bool(dearer < IDLER * cheaper and abs(math.log(found.left)) < math.log(HOST_FACTOR))


def _of_rate(found: RowChange, verdict: Verdict) -> RateChange:
    cell_id, metric = found.name
    factors = (1 / x for x in (found.change, found.left, found.left_high, found.left_low))
    return RateChange(cell_id, found.old, found.new, verdict, metric, *factors)


def _overrules(second: RateChange, first: RateChange) -> bool:
    """Of a cell's two metrics. A rate that has fallen is shown even if that is not certain."""
    fell = second.metric == RATE and second.left < 1 and second.verdict != Verdict.UNCHANGED
    return (fell or second.verdict == Verdict.REGRESSION) and first.verdict != Verdict.REGRESSION


def _without_figures(old: Row | None, new: Row | None) -> Verdict | None:
    """The verdict on a cell that does not have a rate above zero in both runs."""
    if not (old and new):
        return Verdict.ONLY_OLD if old else Verdict.ONLY_NEW
    if old["outcome"] != "ok":
        return Verdict.NOW_OK if new["outcome"] == "ok" else Verdict.NEVER_OK
    if new["outcome"] != "ok":
        return _OUTCOMES[new["outcome"]]
    if pd.isna(old[RATE] + new[RATE]):
        return Verdict.TOO_FEW
    if old[RATE] and new[RATE]:
        return None if _metrics(old, new) else Verdict.TOO_FEW
    if old[RATE] or new[RATE]:
        return Verdict.REGRESSION if old[RATE] else Verdict.IMPROVEMENT
    return Verdict.UNCHANGED


def _warnings(old: Capacity, new: Capacity) -> Iterator[str]:
    yield from differences(old.manifest, new.manifest, across_links=False)
    before, after = old.manifest.capacity, new.manifest.capacity
    for flag, name in (("--cores", "cores"), ("--p99", "p99_ms")):
        if getattr(before, name) != getattr(after, name):
            yield f"The runs differ in {flag}, which itself changes the rates."
    for name, each in (("old", old), ("new", new)):
        if not each.manifest.finished:
            yield unfinished(each.folder.parent)
        if each.capacity["warnings"].str.contains("Busy cores").any():
            yield f"In the {name} run, other work took the server's cores, and lowered its rates."


def _capacity_in(folder: Path) -> Capacity:
    if found := read_capacity(folder):
        return found
    raise PqtlsError(f"{folder} has no capacity run. Compare two folders of one experiment.")


def compare_capacity(old: Path, new: Path, percent: float) -> CapacityComparison:
    runs = _capacity_in(old), _capacity_in(new)
    before: Mapping[str, Row]
    after: Mapping[str, Row]
    before, after = ({r["cell_id"]: r for r in run.capacity.to_dict("records")} for run in runs)
    if not before.keys() & after.keys():
        raise PqtlsError(f"{old} and {new} have no cell in common. Measure the same in both.")
    turns = [turns_by_cell(run.turns) for run in runs]
    cells, times = dict[str, RateChange | None](), list[RowChange]()
    for cell_id in {**before, **after}:
        rows = before.get(cell_id), after.get(cell_id)
        verdict = _without_figures(*rows)
        if all(rows) and not _same_algorithms(*runs, cell_id):
            verdict = Verdict.OTHER_ALGORITHM
        cells[cell_id] = RateChange(cell_id, *rows, verdict) if verdict else None
        for metric in () if verdict else _metrics(before[cell_id], after[cell_id]):
            by_link = _limit(after[cell_id]) == "link"
            was = _measured(before[cell_id], turns[0][cell_id], runs[0].turns, metric, by_link)
            now = _measured(after[cell_id], turns[1][cell_id], runs[1].turns, metric, by_link)
            times.append(_by_time((cell_id, metric), was, now))
    beyond_chance = benches.beyond_chance(times)
    for found in times:
        cell_id, metric = found.name
        sure = found.name in beyond_chance
        if sure and metric == ESTIMATE:
            sure = not _idling_explains(found, turns[0][cell_id], turns[1][cell_id])
        change, first = _of_rate(found, _verdict(found, sure, percent)), cells[cell_id]
        if not first or _overrules(change, first):
            cells[cell_id] = change
    return CapacityComparison(tuple(filter(None, cells.values())), tuple(_warnings(*runs)))


def _same_algorithms(old: Capacity, new: Capacity, cell_id: str) -> bool:
    before, after = (run.manifest.identities(run.manifest.notes[cell_id]) for run in (old, new))
    return all(after.get(name, number) == number for name, number in before.items())
