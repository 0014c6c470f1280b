"""Every chart as a file, drawn without a browser."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pqtls.analysis.report.capacity.charts import capacity_charts
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.charts.chart import VEGA_LITE, Chart
from pqtls.analysis.report.charts.plots import MAX_SERIES
from pqtls.analysis.report.charts.vega import Spec
from pqtls.analysis.report.device.panels import choices
from pqtls.analysis.report.drawings.drawing import PROMINENCE, Drawing
from pqtls.analysis.report.drawings.handshakes import charts_of, of_cell, of_sweep, of_view, run_of
from pqtls.analysis.report.drawings.hosts import of_capacity, of_device
from pqtls.analysis.report.model import Report, View

PICTURES = ("svg", "pdf", "png")
ROOM_PX = 520
PNG_SCALE = 3  # At least 300 dpi for a figure up to 13 cm wide.
# Cells of a view that get charts of their own, unless the user chose the cells.
OWN_CHARTS = 4

Charts = dict[str, Chart]
Named = Iterator[tuple[str, Drawing | None]]


class Figure(NamedTuple):
    name: str  # Safe as a file's.
    spec: Spec


def _slug(*parts: str) -> str:
    words = (re.sub(r"[^A-Za-z0-9_]+", "-", part).strip("-")[:70] for part in parts)
    return "_".join(filter(None, words))


def _place(report: Report, view: View) -> str:
    """The run, the link and the settings, for a file's name."""
    return _slug(run_of(report, view), view.label) if len(report.views) > 1 else ""


def _of_view(
    report: Report, charts: Charts, number: int, cells: Sequence[Cell], own_charts: int | None
) -> Named:
    view = report.views[number]
    own, place = [cell for cell in cells if cell["view"] == number], _place(report, view)
    # Several views share each of the last three, and one of them gives the file its name.
    drawn_here = {
        "view": True,
        "twins": any(cell["twin"] == cell["key"] for cell in own),
        "transports": view.axes["transport"] == "quic",
        "family": view.peers == number,
    }
    for name, chart in charts.items():
        if drawn_here.get(chart.scope):
            yield _slug(name, place), of_view(report, number, name, chart, cells)
    for cell in sorted(own, key=PROMINENCE)[:own_charts]:
        for name, found in of_cell(report, cell):
            yield _slug(name, _slug(cell["kem"], cell["sig"]), place), found


def _of_devices(report: Report) -> Named:
    for device in report.devices:
        place = device.label if len(report.devices) > 1 else ""
        for name, panel, chosen, rows, differs in choices(device):
            found = of_device(device, panel, chosen, rows, whole=panel.whole)
            yield _slug(f"bench-{name}", *differs, place), found


def _of_capacity(report: Report) -> Named:
    for run in report.capacities:
        for view in run.views:
            several = run.label * (len(report.capacities) > 1), view.label * (len(run.views) > 1)
            for name, chart in capacity_charts().items():
                yield _slug(name, *several), of_capacity(report, run, view, chart, view.cells)


def _drawings(report: Report, chosen: Sequence[Cell] | None) -> Named:
    cells = report.cells if chosen is None else chosen

    def exported(view: View) -> Charts:
        charts = charts_of(view)
        if view.time == "last_byte_ms":  # The first release gave that chart this name.
            charts["last-byte"] = charts["median"]
        if chosen is None:
            return charts
        return {n: replace(c, limit=c.limit and MAX_SERIES) for n, c in charts.items()}

    for number, view in enumerate(report.views):
        own_charts = OWN_CHARTS if chosen is None else None
        yield from _of_view(report, exported(view), number, cells, own_charts)
    for sweep in report.sweeps:
        view = report.views[next(iter(sweep.steps))]
        place = _place(report, view) if len(report.sweeps) > 1 else ""
        for name, chart in exported(view).items():
            if name.startswith(sweep.parameter):
                yield _slug("sweep", name, place), of_sweep(report, sweep, chart, cells)
    if chosen is None:
        yield from _of_capacity(report)
        yield from _of_devices(report)


def figures(report: Report, chosen: Sequence[Cell] | None = None) -> Iterator[Figure]:
    """Of the `chosen` cells, or of all. Two names differ even where case does not count."""
    taken = set()
    for stem, found in _drawings(report, chosen):
        if found is None:
            continue
        name, number = stem, 1
        while name.lower() in taken:
            number += 1
            name = f"{stem}_{number}"
        taken.add(name.lower())
        yield Figure(name, found.spec(ROOM_PX))


def pictures(figure: Figure, formats: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    import vl_convert  # Large, and a run that only writes its page has no use for it.

    svg = vl_convert.vegalite_to_svg(figure.spec, vl_version=VEGA_LITE, allowed_base_urls=[])
    if "svg" in formats:
        yield "svg", svg.encode()
    if "pdf" in formats:
        yield "pdf", vl_convert.svg_to_pdf(svg)
    if "png" in formats:
        yield "png", vl_convert.svg_to_png(svg, scale=PNG_SCALE)
