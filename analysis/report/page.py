"""report.html: one file that holds its data, its charts and their library."""

import html
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pqtls.analysis.report.charts.chart import VEGA_LITE
from pqtls.analysis.report.model import Report
from pqtls.analysis.report.page_data import page_data

WEB = Path(__file__).parent / "web"
# They share one scope, in this order. shell/main.js comes last of all, and starts the page.
SCRIPTS = (
    *("base/dom", "base/numbers", "base/data"),
    *("shell/address", "shell/state", "shell/filters", "shell/scrolling"),
    *("charts/rows", "charts/command", "charts/drawing", "charts/saving", "charts/figure"),
    *("parts/links", "parts/cell", "parts/sortable", "parts/table"),
    *("parts/settings", "parts/stacks", "parts/transports"),
    *("findings", "answer/choice", "answer/card"),
    *("views/handshakes", "views/first", "views/size", "views/time", "views/why"),
    *("views/environment", "shell/header"),
)
# Each of these lists is in a block, so that no name clashes with one outside it.
DEVICE_SCRIPTS = (
    *("device/data", "device/panels", "device/verdict", "device/budgets", "device/advice"),
    *("device/handshake", "device/work", "device/table", "device/about", "device/published"),
    "device/view",
)
CAPACITY_SCRIPTS = ("capacity/view",)
TEMPLATES = (
    *("views/first", "views/size", "views/time", "views/why", "views/environment"),
    *("device/view", "capacity/view"),
)
STYLES = (
    *("style/theme", "style/controls", "style/shell", "style/content", "style/tables"),
    *("style/views", "charts/figure", "style/print"),
)
NOTICE = (
    "/* Vega, Vega-Lite and Vega-Embed: BSD-3-Clause, copyright University of Washington "
    "Interactive Data Lab. D3: ISC, copyright Mike Bostock. Bundled by vl-convert. */\n"
)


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

    def read(names: Sequence[str], suffix: str) -> str:
        return "\n".join((WEB / f"{name}.{suffix}").read_text(encoding="utf-8") for name in names)

    blocks = ((report.devices, DEVICE_SCRIPTS), (report.capacities, CAPACITY_SCRIPTS))
    scripts = [f"{{\n{read(names, 'js')}}}" for data, names in blocks if data]
    parts = {
        "title": html.escape(report.title),
        "style": read(STYLES, "css"),
        "views": read(TEMPLATES, "html"),
        "data": page_data(report),
        "library": chart_library(cache),
        "script": "\n".join([read(SCRIPTS, "js"), *scripts, read(["shell/main"], "js")]),
    }
    # In one pass, so that nothing that was put in is searched for places to fill.
    return re.sub(r"\{\{(\w+)\}\}", lambda found: parts[found[1]], read(["page"], "html"))
