"""What `compare --fail-on` fails on, besides the times. See docs/guides/ci.md."""

from collections.abc import Collection, Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy.stats import fisher_exact

from pqtls.analysis.compare.benches import BenchComparison
from pqtls.analysis.compare.capacity import CapacityComparison
from pqtls.analysis.compare.compared_run import Measured
from pqtls.analysis.compare.runs import Comparison, Verdict
from pqtls.analysis.model.manifest import ENDS
from pqtls.analysis.tables.rules import Value, value_in
from pqtls.analysis.tables.statistics.percentiles import CONFIDENCE


class Condition(StrEnum):
    BYTES = "bytes"
    ROUND_TRIPS = "round-trips"
    UNSUPPORTED = "unsupported"
    FAILURES = "failures"


# All that a bench or a capacity run takes.
OF_OUTCOMES = (Condition.UNSUPPORTED, Condition.FAILURES)


class Finding(NamedTuple):
    condition: Condition
    subject: str  # A cell's id, or a bench's algorithm.
    text: str
    fails: bool = True  # Otherwise it is only a doubt.


def cell_findings(comparison: Comparison, asked: Collection[Condition]) -> list[Finding]:
    found = []
    for cell in comparison.cells:
        old, new = (cell.old if cell.old and cell.old.outcome == "ok" else None), cell.new
        subject = cell.either.axes["cell_id"]
        if new and new.outcome == "failed":
            found.append(Finding(Condition.FAILURES, subject, f"It failed. {new.reason}"))
        if old and new and new.outcome == "ok":
            found += _bytes(subject, old, new)
            trips = old.round_trips, new.round_trips
            found += _grown(Condition.ROUND_TRIPS, subject, "round_trips", trips)
            found += _failures(subject, old, new, comparison.compared)
        elif old and not (new and new.outcome == "failed"):
            now = "is now unsupported" if new else "the new run lacks it"
            found.append(Finding(Condition.UNSUPPORTED, subject, f"It was ok, and {now}."))
            if Condition.UNSUPPORTED not in asked:
                text = f"It is not judged: it was ok, and {now}. Add `unsupported` to fail on that."
                found += [Finding(each, subject, text, fails=False) for each in [*asked][:1]]
    return [each for each in found if each.condition in asked]


def _grown(
    condition: Condition,
    subject: str,
    column: str,
    values: Iterable[Value | None],
    slack: float = 0,
) -> Iterator[Finding]:
    """A figure that only the new run lacks may hide any growth, so that fails too."""
    before, after = values
    if before is None:
        text = f"It is not judged: {column} is empty in the old run."
        yield Finding(condition, subject, text, fails=False)
    elif after is None:
        yield Finding(condition, subject, f"{column} was {before:,.10g}, and is now empty.")
    elif float(after) > float(before) + slack:
        chance = f" Chance explains up to {slack:g}." * bool(slack)
        text = f"{column} rose from {before:,.10g} to {after:,.10g}.{chance}"
        yield Finding(condition, subject, text)


def _bytes(subject: str, old: Measured, new: Measured) -> Iterator[Finding]:
    for end in ENDS:
        slack = max(old.slack_bytes[end], new.slack_bytes[end])
        values = (value_in(cell.summary, f"{end}_bytes") for cell in (old, new))
        yield from _grown(Condition.BYTES, subject, f"{end}_bytes", values, slack)


def _failures(subject: str, old: Measured, new: Measured, cells: int) -> Iterator[Finding]:
    """Loss causes time-outs by chance, so a rise in those must pass Fisher's test."""
    (was, of_old), (now, of_new) = (
        (int(cell.summary["failures"]), int(cell.summary["n"])) for cell in (old, new)
    )
    span = f"from {was:,} of {of_old:,} to {now:,} of {of_new:,}"
    if new.has_errors and not old.has_errors:
        text = f"Failed attempts went {span}, and a new one is not a time-out."
        yield Finding(Condition.FAILURES, subject, text)
    elif now * of_old > was * of_new:
        counts = np.array([[now, of_new - now], [was, of_old - was]])
        chance = fisher_exact(counts, alternative="greater").pvalue
        fails = bool(chance < (1 - CONFIDENCE) / max(cells, 1))
        text = f"Failed attempts rose {span}." + " That may be chance." * (not fails)
        yield Finding(Condition.FAILURES, subject, text, fails)


def row_findings(comparison: BenchComparison, asked: Collection[Condition]) -> list[Finding]:
    found = []
    for row in comparison.rows:
        subject = " ".join(filter(None, row.name[2:4]))
        if row.new and row.new["outcome"] == "failed":
            found.append(Finding(Condition.FAILURES, subject, f"It failed. {row.new['reason']}"))
        elif row.verdict == Verdict.ONLY_OLD:
            text = "It was ok, and the new bench lacks some or all of its rows."
            found.append(Finding(Condition.UNSUPPORTED, subject, text))
    return [each for each in dict.fromkeys(found) if each.condition in asked]


def rate_findings(comparison: CapacityComparison, asked: Collection[Condition]) -> list[Finding]:
    found = []
    for cell in comparison.cells:
        if cell.new and cell.new["outcome"] == "failed":
            text = f"It failed. {cell.new['reason']}"
            found.append(Finding(Condition.FAILURES, cell.cell_id, text))
        elif cell.old and cell.old["outcome"] == "ok" and (cell.new or {}).get("outcome") != "ok":
            now = "is now unsupported" if cell.new else "the new run lacks it"
            found.append(Finding(Condition.UNSUPPORTED, cell.cell_id, f"It was ok, and {now}."))
    return [each for each in found if each.condition in asked]
