"""Every chart as a file, drawn without a browser."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.charts import all_charts
from pqtls.analysis.report.charts.style import Chart, Spec
from pqtls.analysis.report.library import VEGA_LITE
from pqtls.analysis.report.model import Report

PICTURES = ("svg", "pdf", "png")
ROOM_PX = 520
PNG_SCALE = 3  # At least 300 dpi for a figure up to 13 cm wide.
# Cells of a view that get charts of their own, unless the user chose the cells.
OWN_CHARTS = 4


@dataclass(frozen=True)
class Figure:
    name: str  # Safe as a file's.
    spec: Spec


def rows_for(chart: Chart, cells: Sequence[Cell]) -> list[Cell]:
    rows = [
        cell
        for cell in cells
        if not chart.needs
        or (cell["outcome"] == "ok" and all(cell.get(name) is not None for name in chart.needs))
    ]
    if chart.limit:
        ranked = sorted(rows, key=lambda cell: cell["prominence"])
        kept = list(dict.fromkeys(cell[chart.unit] for cell in ranked))[: chart.limit]
        rows = [cell for cell in rows if cell[chart.unit] in kept]
    return rows


def _slug(*parts: str) -> str:
    words = (re.sub(r"[^A-Za-z0-9_]+", "-", part).strip("-")[:70] for part in parts)
    return "_".join(filter(None, words))


def _figure(name: str, chart: Chart, rows: Sequence[Cell], *about: str) -> Iterator[Figure]:
    if rows:
        used = set(re.findall(r"\w+", json.dumps(chart.spec)))
        values = [{field: row[field] for field in used & row.keys()} for row in rows]
        params = [{"name": "room", "value": ROOM_PX}, *chart.spec["params"][1:]]
        title = {"text": chart.title, "subtitle": list(about), "offset": 12, "frame": "bounds"}
        spec = chart.spec | {"data": {"values": values}, "params": params, "title": title}
        yield Figure(name, spec)


def _of_cell(report: Report, charts: dict[str, Chart], cell: Cell, place: str) -> Iterator[Figure]:
    about = (cell["pair"], report.views[cell["view"]].link)
    stem = _slug(cell["kem"], cell["sig"])
    for name, chart in charts.items():
        if chart.scope == "cell":
            yield from _figure(_slug(name, stem, place), chart, rows_for(chart, [cell]), *about)
    for ladder in report.ladders.get(cell["key"], ()):
        rungs: list[dict[str, Any]] = [rung._asdict() for rung in ladder["rungs"]]
        name = _slug(f"ladder-{ladder['which']}", stem, place)
        yield from _figure(name, charts["ladder"], rungs, *about, ladder["title"])


def _figures(report: Report, chosen: Sequence[Cell] | None) -> Iterator[Figure]:
    charts, cells = all_charts(), report.cells if chosen is None else chosen
    runs = [run["label"] if len(report.runs) > 1 else "" for run in report.runs]
    for number, view in enumerate(report.views):
        own = [cell for cell in cells if cell["view"] == number]
        place = _slug(runs[view.run], view.label) if len(report.views) > 1 else ""
        about = [text for text in (runs[view.run], view.label, view.link) if text]
        twins = {cell["twin"] for cell in own if cell["twin"] == cell["key"]}
        pools = {"view": own, "twins": [cell for cell in cells if cell["twin"] in twins]}
        subtitles = {"view": f"Link {': '.join(about[-2:])}", "twins": f"Link {view.label}"}
        for name, chart in charts.items():
            if chart.scope in pools:
                rows = rows_for(chart, pools[chart.scope])
                run = about[:-2] if chart.scope == "view" else []
                yield from _figure(_slug(name, place), chart, rows, *run, subtitles[chart.scope])
        ranked = sorted(own, key=lambda cell: cell["prominence"])
        for cell in ranked[: OWN_CHARTS if chosen is None else None]:
            yield from _of_cell(report, charts, cell, place)
    for sweep in report.sweeps:
        pool = [c | {"step": sweep.steps[c["view"]]} for c in cells if c["view"] in sweep.steps]
        first = report.views[next(iter(sweep.steps))]
        place = _slug(runs[first.run], first.label) if len(report.sweeps) > 1 else ""
        for name, chart in charts.items():
            if name.startswith(sweep.parameter):
                rows = rows_for(chart, pool)
                yield from _figure(_slug("sweep", name, place), chart, rows, sweep.held)


def figures(report: Report, chosen: Sequence[Cell] | None = None) -> Iterator[Figure]:
    """Of the `chosen` cells, or of all. Two names differ even where case does not count."""
    taken = set()
    for figure in _figures(report, chosen):
        name, number = figure.name, 1
        while name.lower() in taken:
            number += 1
            name = f"{figure.name}_{number}"
        taken.add(name.lower())
        yield Figure(name, figure.spec)


def pictures(figure: Figure, formats: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    import vl_convert  # Large, and a run that only writes its page has no use for it.

    svg = vl_convert.vegalite_to_svg(figure.spec, vl_version=VEGA_LITE, allowed_base_urls=[])
    if "svg" in formats:
        yield "svg", svg.encode()
    if "pdf" in formats:
        yield "pdf", vl_convert.svg_to_pdf(svg)
    if "png" in formats:
        yield "png", vl_convert.svg_to_png(svg, scale=PNG_SCALE)
