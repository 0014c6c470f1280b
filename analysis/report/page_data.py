"""The data that the page's scripts read, as JSON."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence

from pqtls.analysis.model.published_names import published, published_family
from pqtls.analysis.report.capacity.charts import capacity_charts
from pqtls.analysis.report.capacity.model import CapacityRun
from pqtls.analysis.report.cells import FLAGS, PICTURE_FLAGS, Cell
from pqtls.analysis.report.charts import all_charts
from pqtls.analysis.report.charts.style import DARK
from pqtls.analysis.report.device.facts import MODELLED
from pqtls.analysis.report.device.panel import OPTIONAL_MENUS
from pqtls.analysis.report.device.panels import all_panels
from pqtls.analysis.report.ladders import Rung
from pqtls.analysis.report.model import VIEW_AXES, Report, menu_label
from pqtls.analysis.report.page_answers import stored_answers
from pqtls.analysis.report.times import HEADINGS, UNTIL

FILTER_TITLES = {
    "level": "NIST level",
    "kem_family": "KEM",
    "sig_family": "Signature",
    "status": "Status",
    "outcome": "Outcome",
}


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=vars, allow_nan=False)


def _packed(value: object) -> str:
    """For a large part, which the page unpacks only when the reader asks for it."""
    return base64.b64encode(gzip.compress(_json(value).encode(), 4, mtime=0)).decode()


def _measured_rows(report: Report) -> Iterator[Cell]:
    yield from report.cells
    for device in report.devices:
        for table in ("operations", "handshakes", "suites"):
            yield from device.tables[table]
    for run in report.capacities:
        for view in run.views:
            yield from view.cells


def _filters(report: Report) -> dict[str, object]:
    """Those that offer a choice. One set rules every view, so each has the values of all."""
    rows, filters = list(_measured_rows(report)), dict[str, object]()
    for field, title in FILTER_TITLES.items():
        label = published_family if field.endswith("_family") else str
        options = {value: label(value) for row in rows if (value := row.get(field))}
        if len(options) > 1:
            in_order = sorted(options.items(), key=lambda option: option[1].casefold())
            filters[field] = {"title": title, "options": in_order}
    return filters


def _group_names(report: Report) -> dict[str, str]:
    fields = ("chosen_group", "offered_key_shares")
    texts = {cell[field] for cell in report.cells for field in fields if cell[field]}
    return {name: published(name) for text in sorted(texts) for name in text.split()}


def _about_devices(report: Report) -> dict[str, object]:
    if not report.devices:
        return {}
    return {
        "devices": [vars(each) | {"tables": _packed(each.tables)} for each in report.devices],
        "panels": all_panels(),
        "optional_menus": OPTIONAL_MENUS,
        "modelled": MODELLED,
    }


def _with_axes(run: CapacityRun) -> dict[str, object]:
    """Its views get the labels that those of handshakes have, so that one menu chooses in both."""
    views = [
        vars(view) | {"axes": {axis: menu_label(axis, view.cells[0][axis]) for axis in VIEW_AXES}}
        for view in run.views
    ]
    return vars(run) | {"views": views}


def _cell_table(cells: Sequence[Cell]) -> dict[str, object]:
    """A value that all cells share is given once. In the full matrix, that saves a quarter."""
    names = dict.fromkeys(name for cell in cells for name in cell)
    first = {name: cells[0].get(name) for name in names}
    shared = {n: own for n, own in first.items() if all(cell.get(n) == own for cell in cells)}
    columns = [name for name in names if name not in shared]
    rows = [[cell.get(name) for name in columns] for cell in cells]
    return {"shared": shared, "columns": columns, "cells": rows}


def page_data(report: Report) -> str:
    options = dict.fromkeys(view.chart_options for view in report.views)
    data = {
        **{name: part for name, part in vars(report).items() if name != "comparisons"},
        "answers": _packed(stored_answers(report)),
        **_cell_table(report.cells),
        "ladders": _packed(report.ladders),
        "axes": {column: axis.title for column, axis in VIEW_AXES.items()},
        "filters": _filters(report),
        "names": _group_names(report),
        "rung_fields": Rung._fields,
        "dark_colours": DARK,
        "flag_words": FLAGS,
        "device_flag_words": PICTURE_FLAGS,
        "time_headings": HEADINGS,
        "time_ends": UNTIL,
        "charts": {" ".join(each): all_charts(*each) for each in options},
        **_about_devices(report),
        "capacities": list(map(_with_axes, report.capacities)),
        "capacity_charts": capacity_charts() if report.capacities else {},
    }
    # With no `<`, no text of a user's can end the script element.
    return _json(data).replace("<", "\\u003c")
