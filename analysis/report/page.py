"""report.html: one file that holds its data, its charts and their library."""

import base64
import gzip
import html
import json
import os
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pqtls.analysis.report.capacity.charts import capacity_charts
from pqtls.analysis.report.cells import FLAGS, PICTURE_FLAGS
from pqtls.analysis.report.charts import all_charts
from pqtls.analysis.report.charts.chart import VEGA_LITE
from pqtls.analysis.report.device.facts import MODELLED
from pqtls.analysis.report.device.panel import OPTIONAL_MENUS
from pqtls.analysis.report.device.panels import all_panels
from pqtls.analysis.report.ladders import Rung
from pqtls.analysis.report.model import VIEW_AXES, Report
from pqtls.analysis.report.times import HEADINGS, UNTIL

WEB = Path(__file__).parent / "web"
# They share one scope, in this order.
SCRIPTS = (
    *("dom", "data", "charts", "findings", "cell", "settings", "stacks", "transports"),
    *("sections", "table", "about", "main"),
)
# These follow in a page that has a bench, in a block, so that no name clashes with one above.
DEVICE_SCRIPTS = (
    *("data", "panels", "verdict", "advice", "handshake", "work"),
    *("table", "about", "published", "main"),
)
NOTICE = (
    "/* Vega, Vega-Lite and Vega-Embed: BSD-3-Clause, copyright University of Washington "
    "Interactive Data Lab. D3: ISC, copyright Mike Bostock. Bundled by vl-convert. */\n"
)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=vars, allow_nan=False)


def _packed(value: object) -> str:
    """For a large part, which the page unpacks only when the reader asks for it."""
    return base64.b64encode(gzip.compress(_json(value).encode(), 4, mtime=0)).decode()


def _about_devices(report: Report) -> dict[str, object]:
    if not report.devices:
        return {}
    return {
        "devices": [vars(each) | {"tables": _packed(each.tables)} for each in report.devices],
        "panels": all_panels(),
        "optional_menus": OPTIONAL_MENUS,
        "modelled": MODELLED,
    }


def _data(report: Report) -> str:
    columns = list(dict.fromkeys(name for cell in report.cells for name in cell))
    options = dict.fromkeys(view.chart_options for view in report.views)
    data = {
        **vars(report),
        "columns": columns,
        "cells": [[cell.get(name) for name in columns] for cell in report.cells],
        "ladders": _packed(report.ladders),
        "axes": {column: axis.title for column, axis in VIEW_AXES.items()},
        "rung_fields": Rung._fields,
        "flag_words": FLAGS,
        "device_flag_words": PICTURE_FLAGS,
        "time_headings": HEADINGS,
        "time_ends": UNTIL,
        "charts": {" ".join(each): all_charts(*each) for each in options},
        **_about_devices(report),
        "capacity_charts": capacity_charts() if report.capacities else {},
    }
    # With no `<`, no text of a user's can end the script element.
    return _json(data).replace("<", "\\u003c")


def is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="pqtls">' in file.read(200)


def chart_library(cache: Path | None) -> str:
    """Vega, Vega-Lite and Vega-Embed as one script, from the vl-convert package.

    Bundling takes seconds, so the result is kept in the folder `cache`, if there is one.
    """
    kept = cache / f"vega-{VEGA_LITE}-{version('vl-convert-python')}.js" if cache else None
    if kept:
        with suppress(OSError, ValueError):
            return kept.read_text(encoding="utf-8")
    import vl_convert

    script = NOTICE + vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", VEGA_LITE)
    if kept:
        draft = kept.with_suffix(f".{os.getpid()}")  # Shards may finish at the same moment.
        with suppress(OSError):
            try:
                draft.write_text(script, encoding="utf-8")
                draft.replace(kept)
            finally:
                draft.unlink(missing_ok=True)
    return script


def page(report: Report, cache: Path | None = None) -> str:
    """`cache` is a folder in which to keep the chart library."""

    def read(name: str) -> str:
        return (WEB / name).read_text(encoding="utf-8")

    scripts = [read(f"{name}.js") for name in SCRIPTS]
    if report.devices:
        scripts += ["{", *(read(f"device/{name}.js") for name in DEVICE_SCRIPTS), "}"]
    if report.capacities:
        scripts += ["{", read("capacity.js"), "}"]
    advice = read("device/advice.html")
    parts = {
        "title": html.escape(report.title),
        "style": read("style.css"),
        "data": _data(report),
        "library": chart_library(cache),
        "script": "\n".join(scripts),
        "capacity": read("capacity.html") if report.capacities else "",
        "device": read("device/part.html").replace("{{advice}}", advice) if report.devices else "",
    }
    # In one pass, so that nothing that was put in is searched for places to fill.
    return re.sub(r"\{\{(\w+)\}\}", lambda found: parts[found[1]], read("page.html"))
