"""`pqtls plot --chart`: one of the dashboard's charts, as a file."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.capacity.charts import capacity_charts
from pqtls.analysis.report.device.panels import all_panels
from pqtls.analysis.report.drawings.drawing import Drawing
from pqtls.analysis.report.drawings.handshakes import (
    ANSWER,
    CELL_CHARTS,
    WITHOUT_TIMES,
    charts_of,
    of_cell,
    of_view,
)
from pqtls.analysis.report.drawings.hosts import Assumed, of_capacity
from pqtls.analysis.report.model import Report, build
from pqtls.analysis.tables.results import (
    about_the_set,
    catalogue_of,
    distinct,
    read_run,
    with_deadline,
)
from pqtls.testbed.cli.charts.cells import of_handshakes, of_one_cell, of_rates
from pqtls.testbed.cli.charts.device import of_host
from pqtls.testbed.cli.charts.rules import take
from pqtls.testbed.cli.paper_file import write_picture
from pqtls.testbed.cli.paper_rows import warn_of_times
from pqtls.testbed.cli.report import device_links
from pqtls.testbed.console import say, warn
from pqtls.testbed.scenario.request import read_seconds
from pqtls.testbed.scenario.values.text import at, nearest, shown

_ANY_ENERGY = Assumed(power_w=1, radio_uj_per_byte=1)


def _names(report: Report) -> Iterator[str]:
    """Of the charts that have rows, some of them more than once."""
    for number, view in enumerate(report.views):
        for name, chart in charts_of(view).items():
            if of_view(report, number, name, chart, report.cells):
                yield name
    measured = (cell for cell in report.cells if cell["outcome"] == "ok")
    if cell := max(measured, key=lambda each: each["key"] in report.ladders, default=None):
        yield from dict(of_cell(report, cell))
    for run in report.capacities:
        for own in run.views:
            charts = capacity_charts().items()
            yield from (n for n, c in charts if of_capacity(report, run, own, c, own.cells))
    for name, panel in all_panels().items():
        rows = (row for device in report.devices for row in device.tables[panel.table])
        if any(panel.takes(_ANY_ENERGY.with_estimates(row)) for row in rows):
            yield name


def _chosen(
    report: Report, name: str, texts: Sequence[str], catalogue: Catalogue, baseline: str | None
) -> Drawing:
    if name not in _names(report):
        names = dict.fromkeys(_names(report))
        guess = "".join(f" Did you mean {each}?" for each in nearest(name, names, 1))
        offer = f"Choose from: {', '.join(names)}." if names else "Nothing has been measured yet."
        raise PqtlsError(f"These results have no chart {shown(name)}.{guess} {offer}")
    if name in CELL_CHARTS:
        return of_one_cell(report, name, texts, catalogue)
    if name in capacity_charts():
        return of_rates(report, name, texts, catalogue)
    if panel := all_panels().get(name):
        return of_host(report, name, panel, texts)
    return of_handshakes(report, name, texts, catalogue, baseline)


def plot_chart(
    folders: Sequence[Path],
    name: str,
    where_texts: Sequence[str],
    out: Path,
    width_mm: float,
    baseline: str | None,
    *,
    notes: bool = True,
) -> None:
    if baseline is not None and name != ANSWER:
        raise PqtlsError(f"Only the chart {ANSWER} has a baseline. Leave --baseline out.")
    own, texts = take(where_texts, ("deadline",))
    with at("--where deadline"):
        deadline_s = read_seconds(own["deadline"]) if own else None
    runs = [read_run(folder) for folder in distinct(folders)]
    runs = [with_deadline(run, deadline_s) if deadline_s else run for run in runs]
    found = _chosen(build(runs, device_links()), name, texts, catalogue_of(runs), baseline)
    for text in about_the_set(runs):
        warn(text)
    if name not in (*WITHOUT_TIMES, "cell-anatomy", *all_panels()):
        loaded = name in capacity_charts()
        warn_of_times(found.rows, itemgetter("cell_id"), runs, of_capacity=loaded)
    if found.left_out:
        more = counted(found.left_out, f"more {found.chart.noun}")
        say(f"As on the page, the chart leaves out {more}. Add --where rows=all to draw them.")
    if not notes:
        lines = (line.removesuffix(".") for line in (found.chart.title, *found.about))
        say(f"For the caption: {'. '.join(lines)}.")
    write_picture(partial(found.spec, titled=notes), out, width_mm)
