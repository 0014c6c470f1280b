"""Every warning about the figures of `pqtls bench`, each with its remedy."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from pqtls.analysis.bench.evidence import Record
from pqtls.analysis.bench.results import MEASURED
from pqtls.analysis.warnings import algorithm_caveats

# Beyond these, a ranking within a family can come out wrong.
MAX_TURN_SPREAD = 0.1
MAX_DISTURBED_SHARE = 0.05

_STATES = {
    "under_voltage": "Under-voltage: {who} was short of power during {some}. Use the board's "
    "official power supply",
    "throttled": "Throttled: {who} slowed its CPU during {some}. Fit a fan, or set `cool_to` in a "
    "hosts file",
    "disturbed": "Busy: other work on {who} took the core during {some}. Stop it",
}


def counters_note(error: str) -> str:
    """Why a host's rows have no cycles, from the errno of perf_event_open."""
    if not error:
        return ""
    if error in ("EACCES", "EPERM"):
        return "the kernel refuses them. `sudo sysctl kernel.perf_event_paranoid=2` allows them"
    return "this machine shows no performance counters, as most virtual ones do not"


def _of_host(name: str, host: Mapping[str, Any], rows: pd.DataFrame) -> Iterator[str]:
    who = "this host" if name == "local" else name
    if host["emulated"]:
        yield (
            f"Emulated: {who} ran under CPU emulation. Sizes and memory are true, but the times "
            "say nothing of real hardware."
        )
    for column, text in _STATES.items():
        flagged = int((rows[column] == 1).sum())
        if flagged > (MAX_DISTURBED_SHARE * len(rows) if column == "disturbed" else 0):
            some = f"{flagged:,} of {len(rows):,} rows, which `{column}` marks"
            yield f"{text.format(who=who, some=some)}, and measure again into a new folder."
    spreads = rows["turn_spread"].dropna()
    if len(spreads) and spreads.median() > MAX_TURN_SPREAD:
        yield (
            f"Unsteady: on {who}, an operation's median typically moved by {spreads.median():.0%} "
            "between its turns (`turn_spread`), so smaller differences mean nothing. Use "
            "dedicated cores at a fixed frequency, or a longer --budget."
        )
    if host["meter"]:
        notes = rows["energy_note"].fillna("").astype(str)[rows["energy_basis"] != MEASURED]
        lost = notes.str.replace(r"^Estimate: .*? mean_us\. ?", "", regex=True)
        if len(lost := lost[lost != ""]):
            yield (
                f"Energy: the meter of {who} gave no figure for {len(lost):,} rows; `energy_note` "
                f"says why. The first: {lost.iloc[0]} Check the sensor, quieten the host, and "
                "measure again into a new folder."
            )


def bench_warnings(
    setup: Mapping[str, Any], tables: Mapping[str, pd.DataFrame], records: Sequence[Record]
) -> Iterator[str]:
    timed = [tables[name] for name in ("operations", "handshakes", "suites")]
    rows = pd.concat([table.astype(object) for table in timed], ignore_index=True)
    for name, host in setup["hosts"].items():
        yield from _of_host(name, host, rows[rows["host"] == name])
    subjects = [record.subject for record in records]
    caveats = algorithm_caveats([each.kem for each in subjects], [each.sig for each in subjects])
    yield from (text for text in caveats if "code point" not in text)
