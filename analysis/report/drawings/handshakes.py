"""The charts of a view's cells, and of one cell. web/charts/rows.js chooses the same rows."""

from collections.abc import Iterator, Sequence

from pqtls.analysis.report.answer.answer import answer
from pqtls.analysis.report.answer.chart import answer_chart
from pqtls.analysis.report.cells import Cell, over_quic
from pqtls.analysis.report.charts import all_charts
from pqtls.analysis.report.charts.chart import Chart
from pqtls.analysis.report.drawings.drawing import Drawing, doubt, drawing
from pqtls.analysis.report.model import Report, Sweep, View

ANSWER = "answer"
WITHOUT_TIMES = ("size", "round-trips", "anatomy")
IN_ALL = "The round trips are those to connect, and count TCP's own."
CELL_CHARTS = ("cell-anatomy", "cell-why", "ladder-median", "ladder-slowest")


def charts_of(view: View) -> dict[str, Chart]:
    return {ANSWER: answer_chart(view.time)} | all_charts(*view.chart_options)


def run_of(report: Report, view: View) -> str:
    """Its label, if there are several."""
    return str(report.runs[view.run]["label"]) if len(report.runs) > 1 else ""


def _where(report: Report, view: View) -> tuple[str, ...]:
    link, *others = view.about
    return run_of(report, view), link, " ".join(others), view.partial


def of_sweep(report: Report, sweep: Sweep, chart: Chart, cells: Sequence[Cell]) -> Drawing | None:
    pool = [c | {"step": sweep.steps[c["view"]]} for c in cells if c["view"] in sweep.steps]
    views = [report.views[number] for number in sweep.steps]
    texts = dict.fromkeys(text for view in views for text in (view.partial, *view.caveats))
    held = f"With {sweep.held}" * bool(sweep.held)
    return drawing(chart, pool, run_of(report, views[0]), held, " ".join(texts).strip())


def _of_transports(report: Report, chart: Chart, own: Sequence[Cell]) -> Drawing | None:
    keys = {key for c in own if c.get("beside") is not None for key in (c["key"], c["beside"])}
    if not (both := [report.cells[key] for key in sorted(keys)]):
        return None
    view = report.views[next(filter(over_quic, both))["view"]]
    link, *others = view.about
    said = " ".join(text for text in others if text != "Over QUIC.")
    about = (run_of(report, view), link, said, IN_ALL, view.partial, " ".join(view.caveats))
    return drawing(chart, both, *about)


def of_view(
    report: Report,
    number: int,
    name: str,
    chart: Chart,
    cells: Sequence[Cell],
    base: Cell | None = None,
) -> Drawing | None:
    """What the page draws with that view and baseline, while its filters leave these cells."""
    view = report.views[number]
    own = [cell for cell in cells if cell["view"] == number]
    where, caveats = _where(report, view), " ".join(view.caveats)
    if name == ANSWER:
        every = [cell for cell in report.cells if cell["view"] == number]
        shown = [report.cells[cell["key"]] for cell in own]  # An answer knows a cell by identity.
        own = answer(every, report.comparisons[view.run], shown=shown, base=base).rows
    if chart.scope == "view":
        return drawing(chart, own, *where, caveats * (name not in WITHOUT_TIMES))
    if chart.scope == "twins":
        firsts = {cell["twin"] for cell in own}
        return drawing(chart, [c for c in cells if c["twin"] in firsts], *where[1:], caveats)
    if chart.scope == "transports":
        return _of_transports(report, chart, own)
    if chart.scope == "family":
        peers = [cell for cell in cells if report.views[cell["view"]].peers == view.peers]
        size = view.axes["response_bytes"]
        about = (*where[:2], size and f"A response of {size}.", view.partial, caveats)
        return drawing(chart, peers, *about)
    through = (s for s in report.sweeps if number in s.steps and name.startswith(s.parameter))
    return next((of_sweep(report, sweep, chart, cells) for sweep in through), None)


def of_cell(report: Report, cell: Cell) -> Iterator[tuple[str, Drawing]]:
    """Its parts and its ladders, by name."""
    view = report.views[cell["view"]]
    charts, about = all_charts(*view.chart_options), (cell["pair_name"], *_where(report, view))
    for name, chart in charts.items():
        if chart.scope == "cell" and (found := drawing(chart, [cell], *about)):
            yield name, found
    for ladder in report.ladders.get(cell["key"], ()):
        rungs = [rung._asdict() for rung in ladder["rungs"]]
        if found := drawing(charts["ladder"], rungs, *about, ladder["title"], doubt([cell])):
            yield f"ladder-{ladder['which']}", found
