"""A run's results in the terminal."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import islice

from pqtls.analysis.model.plural import counted
from pqtls.analysis.report import deadlines
from pqtls.analysis.report.cells import Cell, cells_of, with_baselines
from pqtls.analysis.report.columns import by_whole_run
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.environment import what_is_missing
from pqtls.analysis.report.findings.remarks import (
    disturbed,
    how_to_get_intervals,
    refused_early_data,
)
from pqtls.analysis.report.findings.settings import add_setting_costs
from pqtls.analysis.report.findings.transports import flattered, padding_advice
from pqtls.analysis.report.times import lacks_interval, median, shown
from pqtls.analysis.report.transports import add_transport_twins, other_warnings
from pqtls.analysis.report.wording import Words
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.store.capacity_results import read_capacity
from pqtls.analysis.store.run_folder import BENCH, CAPACITY, SUMMARY
from pqtls.analysis.tables.results import Run, run_labels, run_warnings, whole_runs
from pqtls.analysis.tables.warnings import bundled_provider
from pqtls.testbed.cli.views.bench.show import show_bench
from pqtls.testbed.cli.views.capacity import show_capacity
from pqtls.testbed.cli.views.cells import MAX_ROWS
from pqtls.testbed.cli.views.figures import MAX_NAMED, by_text, print_stopped, setup_lines
from pqtls.testbed.cli.views.run.cell import show_cell
from pqtls.testbed.cli.views.run.findings import (
    few_of,
    findings_of,
    say_where_the_rest_is,
    show_findings,
)
from pqtls.testbed.cli.views.run.matrix import show_matrix
from pqtls.testbed.cli.views.run.settings import show_mutual_tls, show_settings, show_transports
from pqtls.testbed.console import output, warn


def _with_ids(words: Words, cells: Sequence[Cell]) -> str:
    ids = {cell["key"]: cell["cell_id"] for cell in cells}
    return "".join(word if isinstance(word, str) else ids[word] for word in words)


def _show_remarks(cells: Sequence[Cell], listed: Container[int]) -> None:
    texts = [_with_ids(padding_advice(cells), cells), disturbed(cells), refused_early_data(cells)]
    if any(cell["failures"] for cell in cells):
        texts.append(
            "On a lossy link an attempt can time out or fail, and its cell is still ok. The column "
            "reason of handshakes.csv says why each one did."
        )
    if few := list(filter(lacks_interval, cells)):
        if len(cells) == 1:
            text = "This run was too short for an interval: another run's times may differ."
        else:
            which = "any cell" if len(few) == len(cells) else counted(len(few), "cell")
            text = f"This run was too short to give {which} an interval, so their order is unsure."
        if any(shown(cell, median(cell)).spread for cell in few if cell["key"] in listed):
            text += "\n  The middle half is only the spread of its attempts, between the quartiles."
        texts.append(f"{text}\n  {how_to_get_intervals(few)}")
    for text in filter(None, (*texts, *deadlines.doubts(cells))):
        output.print(f"\n  {text}")


def show(runs: Sequence[Run], *, every_row: bool = False, only: str | None = None) -> bool:
    """Prints the results, and returns whether nothing of what it printed has failed.

    `only` names one experiment by its folder within a run's, which for latency is "".
    """
    passed = []
    if not only and (with_cells := [run for run in runs if run.manifest.scenario.cells]):
        passed.append(_show_cells(with_cells, every_row))
    if only in (None, CAPACITY):
        loaded = filter(None, (read_capacity(run.folder) for run in runs))
        passed += (show_capacity(each, named=len(runs) > 1) for each in loaded)
    if only in (None, BENCH):
        passed += map(show_bench, filter(None, (read_bench(run.folder) for run in runs)))
    for text in run_warnings(runs):
        warn(text)
    return all(passed)


def _to_compare(cells: Sequence[Cell], listed: Container[int]) -> list[Cell]:
    """Comparing takes time, so these are only the listed pairs and their baselines."""
    own = [cell for cell in cells if cell["key"] in listed]
    bases = (base for _, base in with_baselines(own, cells))
    pairs = {cell["pair"] for cell in (*own, *bases)}
    return [cell for cell in cells if cell["pair"] in pairs]


def _show_cells(runs: Sequence[Run], every_row: bool) -> bool:
    cells, wholes = cells_of(runs), whole_runs(runs)
    labels = run_labels(run.folder for run in runs)
    good = [cell for cell in cells if cell["outcome"] == "ok"]
    findings = findings_of(runs, cells, every_row=every_row)
    listed = good if every_row or len(good) <= MAX_ROWS else few_of(good, findings)
    if len(cells) == len(good) == 1:
        show_cell(good[0], not runs[0].manifest.server)
    elif good:
        show_matrix(listed, cells, runs)
    keys = {cell["key"] for cell in listed}
    for whole, own in by_whole_run(runs, cells):
        if any(cell["settings"] for cell in own):
            about = f" in {labels[whole[0].folder]}" * (len(wholes) > 1)
            some, compared = _to_compare(own, keys), Comparisons(whole)
            add_transport_twins(some, compared)
            show_transports(some, keys, about)
            add_setting_costs(some, compared)
            show_settings(some, keys, about)
            show_mutual_tls(own, about)
    show_findings(findings, cells, runs)
    _show_remarks(good, keys)
    if len(listed) < len(good):
        say_where_the_rest_is(len(listed), len(good), runs)
    if text := bundled_provider(name for cell in good for name in cell["in_bundled"]):
        output.print(f"\n{text}")
    print_stopped(cells, SUMMARY)
    counts = Counter(cell["outcome"] for cell in cells)
    if len(cells) != 1:
        outcomes = "".join(f" · {count:,} {outcome}" for outcome, count in counts.most_common())
        output.print(f"\n{len(cells):,} cells{outcomes}")
    for whole in wholes:
        if missing := what_is_missing(whole):
            name = f"{labels[whole[0].folder]}: " * (len(wholes) > 1)
            output.print(f"\n{name}{missing}", style="bold yellow")
    for first, *_ in wholes:
        folder = [f"{first.folder}:"] * (len(wholes) > 1)
        output.print("", *folder, *setup_lines(first.manifest), sep="\n", style="dim")

    _warn_of_cells(cells)
    return not counts["failed"]


def _warn_of_cells(cells: Sequence[Cell]) -> None:
    """Each text once. One on a flattering window is never among those that are left out."""
    if words := flattered(cells):
        warn(f"Flattered: {_with_ids(words, cells)}")
    doubts = [{"cell_id": c["cell_id"], "text": text} for c in cells if (text := other_warnings(c))]
    told = dict(islice(by_text(doubts, "text"), MAX_NAMED))
    for text, ids in told.items():
        warn(f"{ids}: {text}")
    if more := sum(doubt["text"] not in told for doubt in doubts):
        warn(f"{more:,} more cells have one: see `warnings` in summary.csv.")
