"""A chart of handshakes or of capacity."""

from collections.abc import Sequence
from dataclasses import replace

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.report.capacity.charts import capacity_charts
from pqtls.analysis.report.cells import Cell, grouped, measured
from pqtls.analysis.report.charts.chart import Chart
from pqtls.analysis.report.charts.plots import MAX_SERIES
from pqtls.analysis.report.drawings.drawing import Drawing, has_words
from pqtls.analysis.report.drawings.handshakes import charts_of, of_cell, of_view
from pqtls.analysis.report.drawings.hosts import of_capacity
from pqtls.analysis.report.model import VIEW_AXES, Report
from pqtls.analysis.report.paper.names import listed
from pqtls.testbed.cli.charts.rules import nothing, several, take, wants_all
from pqtls.testbed.cli.where import parts_of, selected
from pqtls.testbed.scenario.values.text import at, shown

MENUS = ("run", *VIEW_AXES)
TABLE = "summary.csv"


def _with_all(chart: Chart) -> Chart:
    """Lines can only be as many as have a marker of their own."""
    has_lines = any(each["mark"]["type"] == "line" for each in chart.spec["layer"])
    return replace(chart, limit=MAX_SERIES if has_lines and chart.limit else None)


def _searched(cells: Sequence[Cell], search: str) -> list[Cell]:
    return [cell for cell in cells if has_words(search, cell["pair"], cell["pair_name"])]


def _with_runs(report: Report) -> list[Cell]:
    """Shards go by the name of the first."""
    names = [report.runs[view.run]["folders"][0] for view in report.views]
    return [cell | {"run": names[cell["view"]]} for cell in report.cells]


def _menus_and_filters(
    cells: Sequence[Cell], texts: Sequence[str], catalogue: Catalogue
) -> tuple[list[str], list[str]]:
    """A rule that sets a menu to one value chooses a view. It takes no step out of a sweep."""
    menus, filters = list[str](), list[str]()
    with at("--where"):
        rules = parts_of(texts, cells, TABLE)
    for rule in rules:
        text, is_choice = "".join(rule), rule.column in MENUS and rule.operator == "="
        if is_choice and len({c[rule.column] for c in selected(cells, [text], catalogue)}) == 1:
            menus.append(text)
        else:
            filters.append(text)
    return menus, filters


def _baseline(report: Report, own: Sequence[Cell], text: str, catalogue: Catalogue) -> Cell:
    try:
        (found,) = selected(list(filter(measured, own)), [f"pair={text}"], catalogue)
    except (PqtlsError, ValueError):
        pairs = [f"{cell['kem']}-{cell['sig']}" for cell in own if measured(cell)]
        raise PqtlsError(
            f"--baseline takes one pair that was measured with this link and these settings, not "
            f"{shown(text)}. Choose from: {listed(pairs)}."
        ) from None
    return report.cells[found["key"]]


def of_handshakes(
    report: Report, name: str, texts: Sequence[str], catalogue: Catalogue, baseline: str | None
) -> Drawing:
    own, texts = take(texts, ("search", "rows"))
    cells, whole = _with_runs(report), wants_all(own)
    menus, filters = _menus_and_filters(cells, texts, catalogue)
    kept = _searched(selected(cells, filters, catalogue), own.get("search", ""))
    charts = {view.chart_options: charts_of(view) for view in report.views}
    found: dict[tuple[int, ...], tuple[Drawing, list[Cell]]] = {}
    views = grouped(selected(cells, menus, catalogue), "view")
    for (number,), (first, *_) in views.items():
        chart = charts[report.views[number].chart_options].get(name)
        drawn = chart and of_view(report, number, name, _with_all(chart) if whole else chart, kept)
        if drawn:
            keys = tuple(row["key"] for row in drawn.rows)
            found.setdefault(keys, (drawn, []))[1].append(first)
    drawn = _only(name, list(found.values()), MENUS)
    if baseline is None:
        return drawn
    number = drawn.rows[0]["view"]
    base = _baseline(report, views[number,], baseline, catalogue)
    return of_view(report, number, name, drawn.chart, kept, base) or drawn


def of_one_cell(report: Report, name: str, texts: Sequence[str], catalogue: Catalogue) -> Drawing:
    own, texts = take(texts, ("search",))
    cells = _searched(selected(_with_runs(report), texts, catalogue), own.get("search", ""))
    axes = (*MENUS, "kem", "sig")
    if len(cells) > 1:
        raise several(name, [[cell] for cell in cells], axes)
    found = [(d, [cell]) for cell in cells for each, d in of_cell(report, cell) if each == name]
    return _only(name, found, axes)


def of_rates(report: Report, name: str, texts: Sequence[str], catalogue: Catalogue) -> Drawing:
    own, texts = take(texts, ("search", "rows"))
    chart = _with_all(capacity_charts()[name]) if wants_all(own) else capacity_charts()[name]
    views = [(run, view) for run in report.capacities for view in run.views]
    cells = [
        cell | {"run": run.label, "view": number}
        for number, (run, view) in enumerate(views)
        for cell in view.cells
    ]
    kept = _searched(selected(cells, texts, catalogue, "capacity.csv"), own.get("search", ""))
    found = [
        (drawn, group)
        for number, (run, view) in enumerate(views)
        if (group := [cell for cell in kept if cell["view"] == number])
        if (drawn := of_capacity(report, run, view, chart, group))
    ]
    return _only(name, found, [axis for axis in MENUS if axis in cells[0]])


def _only(name: str, found: Sequence[tuple[Drawing, list[Cell]]], axes: Sequence[str]) -> Drawing:
    if len(found) > 1:
        raise several(name, [cells for _, cells in found], axes)
    if not found:
        raise nothing(name)
    return found[0][0]
