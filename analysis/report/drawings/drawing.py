"""One chart with its rows. web/charts/rows.js and saving.js do the same for the page."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from textwrap import wrap

from pqtls.analysis.report.cells import FLAGS, PICTURE_FLAGS, Cell
from pqtls.analysis.report.charts.chart import Chart
from pqtls.analysis.report.charts.vega import Spec

PROMINENCE = itemgetter("prominence")
# The mean width of a letter, with some to spare.
TITLE_LETTER_PX, ABOUT_LETTER_PX = 7.2, 5.6


@dataclass(frozen=True)
class Drawing:
    chart: Chart
    rows: list[Cell]
    about: list[str]  # What the page says around the chart. A picture travels without the page.
    left_out: int  # Units for which the chart had no room.

    def spec(self, room_px: float, *, titled: bool = True) -> Spec:
        own = self.chart.spec
        used = set(re.findall(r"\w+", json.dumps(own)))
        values = [{field: row[field] for field in used & row.keys()} for row in self.rows]
        title = {
            "text": _lines([self.chart.title], room_px / TITLE_LETTER_PX),
            "subtitle": _lines(self.about, room_px / ABOUT_LETTER_PX),
        }
        heading = {"title": title} if titled else {}
        params = [{"name": "room", "value": room_px}, *own["params"][1:]]
        return own | {"data": {"values": values}, "params": params} | heading


def _lines(texts: Iterable[str], letters: float) -> list[str]:
    return [line for text in texts for line in wrap(text, int(letters), break_on_hyphens=False)]


def has_words(search: str, *names: str) -> bool:
    """The page's search by name."""
    return all(word in " ".join(names).lower() for word in search.lower().split())


def rows_for(chart: Chart, cells: Sequence[Cell]) -> tuple[list[Cell], int]:
    """The chart's rows, and how many units it had to choose from."""
    if chart.scope == "ladder":
        return list(cells), len(cells)
    able = [
        cell
        for cell in cells
        if not chart.needs
        or (cell["outcome"] == "ok" and all(cell.get(name) is not None for name in chart.needs))
    ]
    units = list(dict.fromkeys(cell[chart.unit] for cell in sorted(able, key=PROMINENCE)))
    kept = set(units[: chart.limit])
    return [cell for cell in able if cell[chart.unit] in kept], len(units)


def doubt(rows: Sequence[Cell], *, of_bench: bool = False) -> str:
    flags = PICTURE_FLAGS if of_bench else FLAGS
    words = [word for column, word in flags.items() if any(r.get(column) for r in rows)]
    hosts = {row.get("flagged_host") for row in rows if any(map(row.get, flags))}
    host = f"Host {hosts.pop()}" if len(hosts) == 1 and all(hosts) else "Host"
    return f"{host} was {' and '.join(words)}: times are in doubt" if words else ""


def drawing(chart: Chart, pool: Sequence[Cell], *about: str) -> Drawing | None:
    """None if no row has the chart's figures."""
    rows, units = rows_for(chart, pool)
    if not rows:
        return None
    left_out = max(0, units - (chart.limit or units))
    some = f"{chart.limit} of {units:,} {chart.noun}s" * bool(left_out)
    lines = (*about, chart.note, some, doubt(rows, of_bench=chart.scope == "device"))
    return Drawing(chart, rows, list(filter(None, lines)), left_out)
