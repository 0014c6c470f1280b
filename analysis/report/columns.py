"""The columns of times that the terminal's table and the exported ones share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pqtls.analysis.report.cells import Cell, both_transports, with_baselines
from pqtls.analysis.report.compared import Comparisons, ratio_text
from pqtls.analysis.report.times import CONNECT, HEADINGS, SERVER_CPU, interval, rough, shown
from pqtls.analysis.tables.results import Run, run_labels, whole_runs

# By heading, which may have two lines: a cell's text, empty where it has none.
Columns = dict[str, Callable[[Cell], str]]

SPREAD = "Middle half\n(not an interval)"
WHOLE = {"connection_bytes": "Connection\nbytes, mean"}
COUNTS = {
    "failures": "Failed",
    "disturbed": "Disturbed,\nmeasured again",
    "early_data_refused": "Early data\nrefused",
    "http_status": "HTTP\nstatus",
}


def columns_of(headings: Mapping[str, str], text: Callable[[Any], str]) -> Columns:
    """`headings` is by the cells' fields, whose values `text` writes."""

    def column(field: str) -> Callable[[Cell], str]:
        return lambda cell: text(cell[field])

    return {heading: column(field) for field, heading in headings.items()}


def filled(headings: Mapping[str, str], cells: Sequence[Cell]) -> dict[str, str]:
    """Those of fields that some of these cells fill."""
    return {field: text for field, text in headings.items() if any(c[field] for c in cells)}


def round_trips(cells: Sequence[Cell]) -> dict[str, str]:
    """Headings by field. Beside QUIC, TCP's own round trip must count."""
    if both_transports(cells):
        return {"all_round_trips": "Round trips\nin all"}
    return {"round_trips": "Round\ntrips"}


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
    cpu = filled({SERVER_CPU: "Server\nCPU ms"}, cells)
    return columns | columns_of(cpu, lambda cpu_ms: "" if cpu_ms is None else rough(cpu_ms))


def by_whole_run(
    runs: Sequence[Run], cells: Sequence[Cell]
) -> Iterator[tuple[list[Run], list[Cell]]]:
    """Each run or set of shards, with its own among `cells_of(runs)`."""
    labels = run_labels(run.folder for run in runs)
    for whole in whole_runs(runs):
        own = {labels[run.folder] for run in whole}
        yield whole, [cell for cell in cells if cell["run"] in own]


def over_classical(
    cells: Sequence[Cell], every: Sequence[Cell], runs: Sequence[Run], time: str
) -> Columns:
    """Each cell's time over that of its baseline, which is looked for among `every` cell."""
    keys, texts = {cell["key"] for cell in cells}, {}
    for whole, own in by_whole_run(runs, every):
        compared = Comparisons(whole)
        for cell, base in with_baselines((c for c in own if c["key"] in keys), own):
            texts[cell["key"]] = ratio_text(compared.ratio(cell, base, time))
    heading = f"{HEADINGS[time]},\nover classical"
    return {heading: lambda cell: texts.get(cell["key"], "")} if texts else {}
