"""Every chart as a file, drawn without a browser."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from textwrap import wrap
from typing import NamedTuple

from pqtls.analysis.report.capacity.charts import capacity_charts
from pqtls.analysis.report.cells import FLAGS, PICTURE_FLAGS, Cell
from pqtls.analysis.report.charts import all_charts
from pqtls.analysis.report.charts.chart import VEGA_LITE, Chart
from pqtls.analysis.report.charts.vega import Spec
from pqtls.analysis.report.device.facts import MODELLED
from pqtls.analysis.report.device.panels import drawings
from pqtls.analysis.report.model import Report, View

PICTURES = ("svg", "pdf", "png")
ROOM_PX = 520
PNG_SCALE = 3  # At least 300 dpi for a figure up to 13 cm wide.
# Cells of a view that get charts of their own, unless the user chose the cells.
OWN_CHARTS = 4
# Pairs in one chart, if the user did: as many as have a marker of their own.
MAX_CHOSEN = 56
WITHOUT_TIMES = ("size", "round-trips", "anatomy")
IN_ALL = "The round trips are those to connect, and count TCP's own."
PROMINENCE = itemgetter("prominence")

Charts = dict[str, Chart]


class Figure(NamedTuple):
    name: str  # Safe as a file's.
    spec: Spec


def rows_for(chart: Chart, cells: Sequence[Cell]) -> tuple[list[Cell], int]:
    """The chart's rows, and how many units it had to choose from."""
    able = [
        cell
        for cell in cells
        if not chart.needs
        or (cell["outcome"] == "ok" and all(cell.get(name) is not None for name in chart.needs))
    ]
    units = list(dict.fromkeys(cell[chart.unit] for cell in sorted(able, key=PROMINENCE)))
    kept = set(units[: chart.limit])
    return [cell for cell in able if cell[chart.unit] in kept], len(units)


def _slug(*parts: str) -> str:
    words = (re.sub(r"[^A-Za-z0-9_]+", "-", part).strip("-")[:70] for part in parts)
    return "_".join(filter(None, words))


def _flags(rows: Sequence[Cell], flags: Mapping[str, str] = FLAGS) -> str:
    """A picture travels without the page's warnings. web/charts.js does the same."""
    words = [word for column, word in flags.items() if any(r.get(column) for r in rows)]
    hosts = {row.get("flagged_host") for row in rows if any(map(row.get, flags))}
    host = f"Host {hosts.pop()}" if len(hosts) == 1 and all(hosts) else "Host"
    return f"{host} was {' and '.join(words)}: times are in doubt" if words else ""


def _figure(
    name: str, chart: Chart, rows: Sequence[Cell], *about: str, noun: str = "pair"
) -> Iterator[Figure]:
    if chart.scope != "ladder":
        rows, units = rows_for(chart, rows)
        if chart.limit and units > chart.limit:
            about = (*about, f"{chart.limit} of {units:,} {noun}s")
    if rows:
        about = (*about, _flags(rows, PICTURE_FLAGS if chart.scope == "device" else FLAGS))
        used = set(re.findall(r"\w+", json.dumps(chart.spec)))
        values = [{field: row[field] for field in used & row.keys()} for row in rows]
        params = [{"name": "room", "value": ROOM_PX}, *chart.spec["params"][1:]]
        subtitle = [line for line in about if line]
        title = {"text": chart.title, "subtitle": subtitle, "offset": 12, "frame": "bounds"}
        spec = chart.spec | {"data": {"values": values}, "params": params, "title": title}
        yield Figure(name, spec)


def _where(report: Report, view: View) -> tuple[str, str]:
    """The run, if there are several; and the same with the link, for a file's name."""
    run = report.runs[view.run]["label"] if len(report.runs) > 1 else ""
    return run, _slug(run, view.label) if len(report.views) > 1 else ""


def _of_view(
    report: Report, charts: Charts, number: int, cells: Sequence[Cell], own_charts: int | None
) -> Iterator[Figure]:
    view = report.views[number]
    run, place = _where(report, view)
    link, *others = view.about
    partial = wrap(view.partial, 90)
    where = (run, link, *wrap(" ".join(others), 90), *partial)
    caveats = wrap(" ".join(view.caveats), 90)
    doubted = (*where, *caveats)
    own = [cell for cell in cells if cell["view"] == number]
    firsts = {cell["key"] for cell in own}
    for name, chart in charts.items():
        if chart.scope == "view":
            about: tuple[str, ...] = where if name in WITHOUT_TIMES else doubted
            yield from _figure(_slug(name, place), chart, own, *about)
        elif chart.scope == "twins":
            twins = [cell for cell in cells if cell["twin"] in firsts]
            yield from _figure(_slug(name, place), chart, twins, *doubted[1:])
        elif chart.scope == "transports" and view.axes["transport"] == "quic":
            quic = [cell for cell in own if cell.get("beside") is not None]
            both = [*(report.cells[cell["beside"]] for cell in quic), *quic]
            said = wrap(" ".join(text for text in others if text != "Over QUIC."), 90)
            about = (run, link, *said, IN_ALL, *partial, *caveats)
            yield from _figure(_slug(name, place), chart, both, *about)
        elif chart.scope == "family" and view.peers == number:
            peers = [cell for cell in cells if report.views[cell["view"]].peers == number]
            size = view.axes["response_bytes"]
            about = (run, link, size and f"A response of {size}.", *partial, *caveats)
            yield from _figure(_slug(name, place), chart, peers, *about)
    for cell in sorted(own, key=PROMINENCE)[:own_charts]:
        stem, about = _slug(cell["kem"], cell["sig"]), (cell["pair"], *where)
        for name, chart in charts.items():
            if chart.scope == "cell":
                yield from _figure(_slug(name, stem, place), chart, [cell], *about)
        for ladder in report.ladders.get(cell["key"], ()):
            name = _slug(f"ladder-{ladder['which']}", stem, place)
            rungs = [rung._asdict() for rung in ladder["rungs"]]
            yield from _figure(
                name, charts["ladder"], rungs, *about, ladder["title"], _flags([cell])
            )


def _of_devices(report: Report) -> Iterator[Figure]:
    for device in report.devices:
        place = device.label if len(report.devices) > 1 else ""
        for name, panel, chosen, rows, differs in drawings(device):
            menus = "; ".join(f"{panel.menus[field]}: {value}" for field, value in chosen.items())
            note = panel.remark(rows, chip=device.is_chip, assumed=device.estimates)
            about = (f"Host {device.label}: {device.machine}", menus, *wrap(note, 90))
            if device.is_chip or any(row.get("modelled") for row in rows):
                about = (*about, *wrap(MODELLED, 90))
            # That line says more than "in doubt" would. web/device/panels.js does the same.
            rows = [
                r | {"emulated": False} if r.get("modelled", device.is_chip) else r for r in rows
            ]
            chart = replace(panel.chart, limit=None) if panel.whole else panel.chart
            file = _slug(f"bench-{name}", *differs, place)
            yield from _figure(file, chart, rows, *about, noun=panel.noun)


def _of_capacity(report: Report) -> Iterator[Figure]:
    for run in report.capacities:
        for view in run.views:
            several = run.label * (len(report.capacities) > 1), view.label * (len(run.views) > 1)
            about = (several[0], run.about["machine"], *wrap(" ".join(view.about), 90))
            for name, chart in capacity_charts().items():
                rows = view.cells if name == "capacity" else view.steps
                yield from _figure(_slug(name, *several), chart, rows, *about)


def _figures(report: Report, chosen: Sequence[Cell] | None) -> Iterator[Figure]:
    cells = report.cells if chosen is None else chosen

    def charts_of(view: View) -> Charts:
        charts = all_charts(*view.chart_options)
        if view.time == "last_byte_ms":  # The first release gave that chart this name.
            charts["last-byte"] = charts["median"]
        if chosen is None:
            return charts
        return {n: replace(c, limit=c.limit and MAX_CHOSEN) for n, c in charts.items()}

    for number, view in enumerate(report.views):
        own_charts = OWN_CHARTS if chosen is None else None
        yield from _of_view(report, charts_of(view), number, cells, own_charts)
    for sweep in report.sweeps:
        pool = [c | {"step": sweep.steps[c["view"]]} for c in cells if c["view"] in sweep.steps]
        views = [report.views[number] for number in sweep.steps]
        run, place = _where(report, views[0])
        texts = dict.fromkeys(text for view in views for text in (view.partial, *view.caveats))
        about = (run, f"With {sweep.held}", *wrap(" ".join(texts).strip(), 90))
        for name, chart in charts_of(views[0]).items():
            if name.startswith(sweep.parameter):
                file = _slug("sweep", name, place if len(report.sweeps) > 1 else "")
                yield from _figure(file, chart, pool, *about)
    if chosen is None:
        yield from _of_capacity(report)
        yield from _of_devices(report)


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
