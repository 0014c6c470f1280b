"""Every warning about the figures of `pqtls bench`, each with its remedy."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import pandas as pd

from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.model.chip import LEFT_OUT
from pqtls.analysis.model.plural import counted
from pqtls.analysis.store.bench_evidence import SMALLEST_MESSAGE_BYTES, Record
from pqtls.analysis.store.bench_results import MEASURED, TIMED
from pqtls.analysis.tables.statistics.intervals import MIN_SPAN_S
from pqtls.analysis.tables.warnings import algorithm_caveats

# Beyond these, a ranking within a family can come out wrong.
MAX_TURN_SPREAD = 0.1
MAX_HALF_WIDTH = 0.1
MAX_DISTURBED_SHARE = 0.05

_STATES = {
    "under_voltage": "Under-voltage: {who} was short of power during {some}. Use the board's "
    "official power supply",
    "throttled": "Throttled: {who} slowed its CPU during {some}. Fit a fan, or set `cool_to` in a "
    "hosts file",
    "disturbed": "Busy: other work on {who} took the core during {some}. Stop it",
}


def counters_note(error: str, *, idle: bool) -> str:
    """Why a host's rows have no cycles: the errno of perf_event_open, or counters that are idle."""
    if not error:
        return "its counters stood still, as when a hypervisor or a profiler holds them" * idle
    if error in ("EACCES", "EPERM"):
        return "the kernel refuses them. `sudo sysctl kernel.perf_event_paranoid=2` allows them"
    return "this machine shows no performance counters, as most virtual ones do not"


def repeats(host: BenchHost) -> str:
    """The turns that were disturbed, and so were measured again. Empty if there were none."""
    counts = {"paused": host.paused_turns, "throttled": host.throttled_turns}
    return " and ".join(
        f"{counted(count, 'turn')} in which the host was {cause}"
        for cause, count in counts.items()
        if count
    )


def _unsteady(who: str, host: BenchHost, rows: pd.DataFrame) -> Iterator[str]:
    remedy = "Use dedicated cores at a fixed frequency, or a longer --budget."
    if host.rounds is None:
        spreads = rows["turn_spread"].dropna()
        if len(spreads) and spreads.median() > MAX_TURN_SPREAD:
            yield (
                f"Unsteady: on {who}, an operation's median typically moved by "
                f"{spreads.median():.0%} between its turns (`turn_spread`), so smaller differences "
                f"mean nothing. {remedy}"
            )
        return
    bounded = rows.dropna(subset="median_us_low")
    reach = (bounded["median_us_high"] - bounded["median_us_low"]) / bounded["median_us"] / 2
    if len(reach) and reach.median() > MAX_HALF_WIDTH:
        yield (
            f"Unsteady: the speed of {who} changed so much that a median's interval is typically "
            f"±{reach.median():.0%}. Ranks and ratios are paired by round, and suffer less. "
            f"{remedy}"
        )


def _without_interval(
    who: str, host: BenchHost, rows: pd.DataFrame, records: Sequence[Record]
) -> Iterator[str]:
    """Of the rows that are ranked: most larger messages are timed in the first round alone."""
    larger = (rows["message_bytes"].fillna(0) > SMALLEST_MESSAGE_BYTES) & rows["protocol"].isna()
    larger &= ~rows["message_bytes"].isin(host.messages)
    ranked = rows[rows["stretches"].notna() & ~larger]
    if not (lacking := int(ranked["median_us_low"].isna().sum())):
        return
    span_s = ranked["span_s"].max()
    if span_s >= 2 * MIN_SPAN_S:
        remedy = "They are of slow algorithms. Name those, with a longer --budget."
    else:
        # A turn's own costs do not grow with the budget, so count on the budgets alone.
        timed = [each for each in records if not each.subject.profiled and each.budget_s]
        budget_s = max(each.budget_s for each in timed)
        wanted_s = max(2 * MIN_SPAN_S / len({each.subject for each in timed}), 2 * budget_s)
        remedy = f"Repeat the command with --budget {math.ceil(10 * wanted_s) / 10:g}s or more."
    yield (
        f"No interval: {lacking:,} of {len(ranked):,} rows of {who} have only their calls' spread. "
        f"An interval takes about six turns, over at least {MIN_SPAN_S:g} s. "
        f"{remedy}"
    )


def was_busy(rows: pd.DataFrame) -> bool:
    """Whether other work took the core in enough of a host's rows to matter."""
    return int((rows["disturbed"] == 1).sum()) > MAX_DISTURBED_SHARE * len(rows)


def _of_host(
    who: str, host: BenchHost, rows: pd.DataFrame, records: Sequence[Record]
) -> Iterator[str]:
    if host.chip:
        yield (
            f"Emulated: no real {host.cpu} was measured for {who}. Its cycles are counted by Arm's "
            f"instruction timings, which leave out {LEFT_OUT}. Its energy is the time at a "
            "constant power."
        )
        return
    if host.emulated:
        yield (
            f"Emulated: {who} ran under CPU emulation. Sizes and memory are true, but the times "
            "say nothing of real hardware."
        )
    for column, text in _STATES.items():
        flagged = int((rows[column] == 1).sum())
        if was_busy(rows) if column == "disturbed" else flagged:
            some = f"{flagged:,} of {len(rows):,} rows, which `{column}` marks"
            yield f"{text.format(who=who, some=some)}, and measure again into a new folder."
    yield from _unsteady(who, host, rows)
    yield from _without_interval(who, host, rows, [r for r in records if r.host == host.name])
    if host.meter:
        notes = rows["energy_note"].fillna("").astype(str)[rows["energy_basis"] != MEASURED]
        lost = notes.str.replace(r"^Estimate: .*? mean_us\. ?", "", regex=True)
        if len(lost := lost[lost != ""]):
            yield (
                f"Energy: the meter of {who} gave no figure for {len(lost):,} rows; `energy_note` "
                f"says why. The first: {lost.iloc[0]} Check the sensor, quieten the host, and "
                "measure again into a new folder."
            )


def bench_warnings(
    hosts: Collection[BenchHost],
    tables: Mapping[str, pd.DataFrame],
    records: Sequence[Record],
    catalogue: Catalogue,
) -> Iterator[str]:
    timed = [tables[name] for name in TIMED]
    rows = pd.concat([table.astype(object) for table in timed], ignore_index=True)
    for host in hosts:
        local = "this host" if len(hosts) == 1 else "the host local"
        who = local if host.name == "local" else host.name
        yield from _of_host(who, host, rows[rows["host"] == host.name], records)
    kems, sigs = [each.subject.kem for each in records], [each.subject.sig for each in records]
    yield from (
        text for text in algorithm_caveats(kems, sigs, catalogue) if "code point" not in text
    )
