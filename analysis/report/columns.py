"""The columns of times that the terminal's table and the exported ones share."""

from collections.abc import Callable, Sequence

from pqtls.analysis.model.algorithms import algorithms
from pqtls.analysis.report.cells import Cell, cells_of_summary
from pqtls.analysis.report.compared import Comparisons, ratio_text
from pqtls.analysis.report.times import CONNECT, HEADINGS, SERVER_CPU, interval, rough, shown
from pqtls.analysis.tables.results import Run, run_labels, whole_runs

# By heading, which may have two lines: a cell's text, empty where it has none.
Columns = dict[str, Callable[[Cell], str]]

SPREAD = "Middle half\n(not an interval)"
COUNTS = {
    "failures": "Failed",
    "disturbed": "Disturbed,\nmeasured again",
    "early_data_refused": "Early data\nrefused",
}


def time_columns(cells: Sequence[Cell], time: str) -> Columns:
    """Those that some of these cells fill. `time` is the one that they are compared on."""
    median = f"{time}_p50"
    columns: Columns = {f"{HEADINGS[time]} ms,\nmedian": lambda cell: shown(cell, median).value}
    if any(interval(cell, median) for cell in cells):
        columns["95 % interval"] = lambda cell: shown(cell, median).interval
    if any(shown(cell, median).spread for cell in cells):
        columns[SPREAD] = lambda cell: shown(cell, median).spread
    columns["p95"] = lambda cell: shown(cell, f"{time}_p95").value
    if time != CONNECT:
        columns["Connect ms,\nmedian"] = lambda cell: shown(cell, f"{CONNECT}_p50").value
    if any(cell[SERVER_CPU] for cell in cells):
        columns["Server\nCPU ms"] = lambda c: "" if c[SERVER_CPU] is None else rough(c[SERVER_CPU])
    return columns


def cells_in(whole: Sequence[Run], runs: Sequence[Run], cells: Sequence[Cell]) -> list[Cell]:
    """Those of one whole run, among cells from `merged_summary(runs)`."""
    labels = run_labels(run.folder for run in runs)
    own = {labels[run.folder] for run in whole}
    return [cell for cell in cells if cell["run"] in own]


def over_classical(cells: Sequence[Cell], runs: Sequence[Run], time: str) -> Columns:
    """Each cell's time over that of its baseline, which need not be among `cells`."""
    texts = {}
    kems = [name for name, row in algorithms("kem").items() if row.nist_level is None]
    for whole in whole_runs(runs):
        tables = [run.summary[run.summary["kem"].isin(kems)] for run in whole]
        among = [cell for table in tables if len(table) for cell in cells_of_summary(table)]
        own = cells_in(whole, runs, cells)
        for cell, ratio in Comparisons(whole).over_baselines(own, among, time):
            texts[cell["run"], cell["cell_id"]] = ratio_text(ratio)
    heading = f"{HEADINGS[time]},\nover classical"
    return {heading: lambda cell: texts.get((cell["run"], cell["cell_id"]), "")} if texts else {}
