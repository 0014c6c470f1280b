"""The table of a run's cells: first their times, then the round trips and bytes behind them."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter

from pqtls.analysis.model.algorithms import AS_SHIPPED
from pqtls.analysis.model.link import UNSHAPED
from pqtls.analysis.model.manifest import ENDS
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.columns import (
    COUNTS,
    SPREAD,
    WHOLE,
    Columns,
    columns_of,
    filled,
    over_classical,
    round_trips,
)
from pqtls.analysis.report.deadlines import deadline_columns
from pqtls.analysis.report.times import (
    CONNECT,
    HEADINGS,
    SERVER_CPU,
    UNTIL,
    common_time,
    rough,
    shown,
)
from pqtls.analysis.tables.results import Run, whole_runs
from pqtls.testbed.cli.views.cells import BY_LINK, LINK, PLAIN, SETTINGS, print_cells, same_in_all
from pqtls.testbed.cli.views.figures import (
    briefly,
    count_text,
    explain_brevity,
    share_text,
    size_range,
)
from pqtls.testbed.console import output

PAIRED = "A ratio can differ from that of the medians, as attempts are paired by round."


def _marked(marks: str, columns: Columns) -> Columns:
    return {f"{marks}{heading}": text for heading, text in columns.items()}


def _that_are_filled(columns: Columns, cells: Sequence[Cell]) -> Columns:
    return {heading: text for heading, text in columns.items() if any(map(text, cells))}


def _median(cells: Sequence[Cell], time: str) -> Columns:
    column = f"{time}_p50"
    doubt: Columns = {
        "+>95 %\ninterval": lambda cell: shown(cell, column).interval,
        f"+>{SPREAD}": lambda cell: shown(cell, column).spread,
    }
    value: Columns = {f">{HEADINGS[time]}\nms": lambda cell: shown(cell, column).value}
    return value | _that_are_filled(doubt, cells)


def _lateness(cells: Sequence[Cell]) -> Columns:
    over_1s = columns_of(filled({"share_over_1s": "Connects\nover 1 s"}, cells), share_text)
    columns = (deadline_columns(cells) or over_1s).items()
    return {f"{'+' * bool(n)}>{heading}": text for n, (heading, text) in enumerate(columns)}


def _sizes(cells: Sequence[Cell]) -> Columns:
    columns = _marked(">", columns_of(filled(round_trips(cells), cells), count_text))
    for end in ENDS:
        size = f"{end}_bytes"
        columns |= columns_of({size: f"{'+' * (end == 'server')}>{end.title()}\nbytes"}, count_text)
        varying: Columns = {f"+?>{end.title()},\nleast to most": partial(size_range, column=size)}
        columns |= _that_are_filled(varying, cells)
    return columns | _marked(">", columns_of(filled(WHOLE, cells), count_text))


def _details(cells: Sequence[Cell], time: str) -> Columns:
    tail = ">p95\nms" if time == CONNECT else f">{HEADINGS[time]}\np95 ms"
    columns: Columns = {tail: lambda cell: shown(cell, f"{time}_p95").value}
    if time != CONNECT:
        columns[">Connect\nms"] = lambda cell: shown(cell, f"{CONNECT}_p50").value
    cpu = filled({SERVER_CPU: ">Server\nCPU ms"}, cells)
    columns |= columns_of(cpu, lambda cpu_ms: "" if cpu_ms is None else rough(cpu_ms))
    return columns | _marked(">", columns_of(filled(COUNTS, cells), count_text))


def axes_of(runs: Sequence[Run]) -> Columns:
    of_run: Columns = {"Run": itemgetter("run")} if len(whole_runs(runs)) > 1 else {}
    return {**of_run, **BY_LINK, SETTINGS: itemgetter("settings_name")}


def defaults_of(cells: Sequence[Cell], every: Sequence[Cell]) -> list[str]:
    """For a title, which names a default only if others of `every` cell differ from it."""
    defaults: dict[str, Callable[[Cell], bool]] = {
        f"{LINK} {UNSHAPED.name}": lambda cell: cell["link"] == UNSHAPED.name,
        PLAIN: lambda cell: not cell["settings_name"],
    }
    return [
        text for text, has in defaults.items() if all(map(has, cells)) and not all(map(has, every))
    ]


def show_matrix(cells: Sequence[Cell], every: Sequence[Cell], runs: Sequence[Run]) -> None:
    """`every` has all cells of the runs, among which the baselines are."""
    time, title = common_time(cells), ["Medians", *defaults_of(cells, every)]
    figures = _median(cells, time)
    ratios = []
    for ratio in over_classical(cells, every, runs, time).values():
        ratios = [briefly(ratio(cell)) for cell in cells]
        by_key = dict(zip(map(itemgetter("key"), cells), ratios, strict=True))
        figures |= columns_of({"key": ">Over\nclassical"}, by_key.__getitem__)
    figures |= _lateness(cells) | _sizes(cells) | _details(cells, time)
    if same_in_all(cells, lambda cell: str(cell["n"])):
        title.append(f"{counted(cells[0]['n'], 'handshake')} a cell")
    else:
        figures |= columns_of({"n": ">n"}, count_text)
    if flags := same_in_all(cells, itemgetter("flags")):
        title.append(f"Host was {flags}")
    else:
        figures |= columns_of(filled({"flags": "~Host was"}, cells), str)
    if any(cell["kem"] == AS_SHIPPED.name for cell in cells):
        figures["Chosen"] = itemgetter("chosen_group")
    print_cells(title, cells, axes_of(runs), figures)
    explain_brevity(ratios)
    if any(ratios):
        output.print(f"  {PAIRED}", style="dim")
    if any(cell["time"] != time for cell in cells):
        text = f"All rows give the time {UNTIL[time]}, because some cells are judged by it."
        output.print(f"  {text}", style="dim")
