"""Which pair a run advises, what it costs and why; and which cells of a large run are listed."""

import shlex
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple, TypeVar

from pqtls.analysis.report.answer.answer import Answer, answer
from pqtls.analysis.report.answer.sentence import as_text
from pqtls.analysis.report.cells import Cell, grouped, measured
from pqtls.analysis.report.columns import by_whole_run
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.environment import what_is_missing
from pqtls.analysis.report.times import HEADINGS, median, shown
from pqtls.analysis.store.run_folder import SUMMARY
from pqtls.analysis.tables.results import Run
from pqtls.testbed.cli.views.cells import (
    FEW_ROWS,
    MAX_ROWS,
    Columns,
    print_more,
    print_places,
    shared,
)
from pqtls.testbed.cli.views.figures import count_text
from pqtls.testbed.cli.views.run.matrix import axes_of, defaults_of
from pqtls.testbed.console import output

# With more links and settings, only the first has its sentences, and a table has the others.
MAX_TOLD = 3

Item = TypeVar("Item")


class Finding(NamedTuple):
    view: Sequence[Cell]  # Cells that differ in their pair alone.
    answer: Answer


class Findings(NamedTuple):
    found: Sequence[Finding]
    left_out: int

    @property
    def told(self) -> Sequence[Finding]:
        return self.found if len(self.found) <= MAX_TOLD else self.found[:1]


def _spread(items: Sequence[Item]) -> Sequence[Item]:
    """Of too many, a few from end to end, which is what shows a sweep."""
    if len(items) <= MAX_ROWS:
        return items
    return [items[round(n * (len(items) - 1) / (FEW_ROWS - 1))] for n in range(FEW_ROWS)]


def findings_of(runs: Sequence[Run], cells: Sequence[Cell], *, every_row: bool) -> Findings:
    """For each link and settings that leave a choice between measured pairs."""
    views = []
    for whole, own in by_whole_run(runs, cells):
        compared, partial = Comparisons(whole), bool(what_is_missing(whole))
        for view in grouped(own, "link", "settings").values():
            views += [(view, compared, partial)] * (sum(map(measured, view)) > 1)
    found = [
        Finding(view, answer(view, compared, partial=partial))
        for view, compared, partial in (views if every_row else _spread(views))
    ]
    return Findings(found, len(views) - len(found))


def few_of(good: Sequence[Cell], findings: Findings) -> Sequence[Cell]:
    """Those that the findings are about."""
    keys = [row["key"] for finding in findings.told for row in finding.answer.rows]
    by_key = {cell["key"]: cell for cell in good}
    return [by_key[key] for key in keys] or _spread(good)


def show_findings(findings: Findings, cells: Sequence[Cell], runs: Sequence[Run]) -> None:
    axes = axes_of(runs)
    for view, found in findings.told:
        title = ("\nFindings", *shared(view, axes), *defaults_of(view, cells))
        output.print(" · ".join(title), style="bold")
        by_key = {cell["key"]: cell for cell in view}
        output.print("\n  " + " ".join(as_text(each, by_key, "pair") for each in found.sentences))
    if len(findings.told) < len(findings.found):
        advised = [finding.answer.advised for finding in findings.found if finding.answer.advised]
        figures: Columns = {
            "~Pair": itemgetter("pair"),
            "Time": lambda cell: HEADINGS[cell["time"]],
            "+>Median\nms": lambda cell: shown(cell, median(cell)).value,
            ">TLS\nbytes": lambda cell: count_text(cell["total_bytes"]),
        }
        print_places("The advised pair", advised, axes, figures)
        print_more(findings.left_out, "which --all-rows prints")


def say_where_the_rest_is(listed: int, count: int, runs: Sequence[Run]) -> None:
    folders = shlex.join(f"{run.folder}" for run in runs)
    output.print(
        f"\nThe tables have {listed:,} of the {count:,} measured cells. Every row is in {SUMMARY}, "
        f"`pqtls table` sets any of them side by side, and this prints them all:\n"
        f"  pqtls report {folders} --all-rows"
    )
