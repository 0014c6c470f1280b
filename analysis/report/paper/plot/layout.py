"""Panels, a legend, titles and notes as one Vega-Lite chart that is exactly as wide as asked.

Vega cannot fit several panels to a width, wrap a text, or show a series' shape and dashes in one
key. So every text is measured here, and placed on a `Sheet`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from pqtls.analysis.report.charts.vega import Spec, layer
from pqtls.analysis.report.paper import font
from pqtls.analysis.report.paper.plot.marks import INK, Panel
from pqtls.analysis.report.paper.plot.scales import (
    LINE_PX,
    TEXT_PX,
    TITLE_PX,
    Scale,
    tick_label,
    ticks,
)
from pqtls.analysis.report.paper.plot.sheet import GREY, Sheet, widest
from pqtls.analysis.report.paper.plot.tags import Box

MIN_PANEL_PX, GUTTER_PX, PAD_PX = 105, 12, 6
_CONFIG = {
    "aria": False,
    "background": "white",
    "padding": 0,
    "view": {"stroke": None},
    "axis": {"labels": False, "title": None, "tickSize": 3, "tickRound": False, "translate": 0}
    | {"domainColor": INK, "tickColor": INK, "gridColor": "#dedede"}
    | {"domainWidth": 0.75, "tickWidth": 0.75, "gridWidth": 0.6},
}


@dataclass
class Figure:
    panels: list[Panel]
    x_title: str
    y_title: str
    legend: Sequence[str] = ()  # The series' names. One series has none.
    legend_title: str = ""
    joined: bool = False  # Whether the series are lines.
    notes: list[str] = field(default_factory=list)
    name_px: float = 0  # The room that each name's marks need on an axis of names.


class Laid(NamedTuple):
    spec: Spec
    height_px: float
    untagged: int  # Points whose name found no room.


def grid_columns(panels: int, room_px: float, gutter_px: float = GUTTER_PX) -> int:
    """As few rows as fit, filled evenly."""
    most = max(1, int((room_px + gutter_px) // (MIN_PANEL_PX + gutter_px)))
    return math.ceil(panels / math.ceil(panels / most))


def _labels(
    scale: Scale, length_px: float, room_px: float, *, across: bool
) -> dict[float, list[str]]:
    if scale.names:
        return {at: font.wrapped(name, TEXT_PX, room_px) for at, name in enumerate(scale.names)}
    return {value: [tick_label(value)] for value in ticks(scale, length_px, across=across)}


def _encoding(name: str, scale: Scale, values: Sequence[float], *, between: bool) -> Spec:
    """A line leads from a name to its one mark, or else parts it from the next name."""
    kind = {"type": "log"} if scale.log else {"type": "linear", "zero": False}
    axis: Spec = {"values": list(values), "tickCount": 1000, "grid": True}
    if scale.names:
        lines = [value + 0.5 * between for value in values[: -1 if between else None]]
        axis |= {"values": lines, "ticks": False, "grid": between or name == "y"}
    elif scale.log:  # Every power of ten has a line, even if there is no room for its label.
        powers = range(math.ceil(math.log10(scale.low)), math.floor(math.log10(scale.high)) + 1)
        axis["values"] = sorted({*values, *(float(f"1e{power}") for power in powers)})
    own = kind | {"domain": [scale.low, scale.high], "nice": False}
    return {"field": name, "type": "quantitative", "scale": own, "axis": axis}


def _heights(figure: Figure, width: float, name_room: float, height: float | None) -> list[float]:
    if not figure.panels[0].y.names:
        count = len(figure.panels)
        across = grid_columns(count, width - 50)
        usual = min(0.75 * (width - 50) / across + 15, 0.53 * width, 230)
        return [round(height or usual * (0.8 if count > across else 1))] * count
    names = (name for panel in figure.panels for name in panel.y.names)
    lines = max(len(font.wrapped(name, TEXT_PX, name_room)) for name in names)
    step = max(lines * LINE_PX + 3, figure.name_px)
    return [round(max(height or 0, step * len(panel.y.names))) for panel in figure.panels]


class _Grid:
    """Where the panels stand, with the room that their labels take."""

    def __init__(self, figure: Figure, width: int, height_px: float | None) -> None:
        panels = figure.panels
        long_list = len(panels) == 1 and len(panels[0].y.names) > 12
        name_room = width * (0.58 if long_list else 0.44)
        heights = _heights(figure, width, name_room, height_px)
        self.ys = [
            _labels(p.y, h, name_room, across=False) for p, h in zip(panels, heights, strict=True)
        ]
        labels_px = (
            math.ceil(widest([t for own in self.ys for v in own.values() for t in v])) + PAD_PX
        )
        self.same_x = all(panel.x == panels[0].x for panel in panels)
        self.same_y = all(panel.y == panels[0].y for panel in panels)

        # A number at the end of an axis overhangs its panel.
        numbers = (v for p in panels if not p.x.names for v in ticks(p.x, 300, across=True))
        overhang = math.ceil(widest(list(map(tick_label, numbers))) / 2)
        self.gutter = (
            max(GUTTER_PX, overhang + 4) if self.same_y else labels_px + max(GUTTER_PX, overhang)
        )
        across = grid_columns(len(panels), width - labels_px - 2 * LINE_PX, self.gutter)
        self.across = across = 1 if panels[0].y.names and not self.same_y else across
        tall = sum(heights[::across]) + 2 * LINE_PX * (len(heights[::across]) - 1)
        self.y_title = font.wrapped(figure.y_title, TITLE_PX, tall + 16) if figure.y_title else []
        self.left = labels_px + LINE_PX * len(self.y_title) + 5 * bool(self.y_title) + 1
        each = (width - self.left - max(4, overhang) - self.gutter * (across - 1)) // across

        band = each / max(len(panel.x.names) or 1 for panel in panels) - 4
        self.xs = [_labels(panel.x, each, band, across=True) for panel in panels]
        self.below = LINE_PX * max((len(v) for own in self.xs for v in own.values()), default=1) + 4
        self.titles = [font.wrapped(p.title, TEXT_PX, each) if p.title else [] for p in panels]
        self.above = LINE_PX * max(map(len, self.titles)) + 3
        labelled_once = self.same_x and len(panels) % across == 0
        self.spacing = self.above + (7 if labelled_once else self.below + 4)
        tops = list(
            accumulate((height + self.spacing for height in heights[::across]), initial=0.0)
        )
        self.boxes = []
        for number, height in enumerate(heights):
            x, y = number % across * (each + self.gutter), tops[number // across]
            self.boxes.append(Box(x, y, x + each, y + height))


def _view(figure: Figure, grid: _Grid, number: int, sheet: Sheet) -> Spec:
    """Also writes the panel's title, and its labels unless a neighbour has them."""
    panel, box, title = figure.panels[number], grid.boxes[number], grid.titles[number]
    width, height = box.right - box.left, box.bottom - box.top
    sheet.write(box.left + width / 2, box.top - 3 - LINE_PX * len(title), title, "center")
    if box.left == 0 or not grid.same_y:
        for value, lines in grid.ys[number].items():
            top = box.bottom - panel.y.share(value) * height - LINE_PX * len(lines) / 2
            sheet.write(box.left - PAD_PX, top, lines, "right")
    if number + grid.across >= len(grid.boxes) or not grid.same_x:
        for value, lines in grid.xs[number].items():
            sheet.write(box.left + panel.x.share(value) * width, box.bottom + 4, lines, "center")
    between = len(figure.legend) > 1
    encoding = {
        "x": _encoding("x", panel.x, list(grid.xs[number]), between=between),
        "y": _encoding("y", panel.y, list(grid.ys[number]), between=between),
    }
    empty: Spec = layer("point", {}) | {"data": {"values": []}}  # With no marks, it has axes too.
    drawn = {"encoding": encoding, "layer": [empty, *panel.layers()]}
    return {"width": width, "height": height, "layer": [drawn]}


def _surround(figure: Figure, grid: _Grid, sheet: Sheet, width: int) -> Box:
    """Writes the axes' titles, the notes and the legend. Returns the whole picture's edges."""
    left, right, bottom = -grid.left, width - grid.left, grid.boxes[-1].bottom
    for number, line in enumerate(grid.y_title):
        x = left + 11 + number * LINE_PX
        sheet.write(x, bottom / 2 - 10, [line], "center", fontSize=TITLE_PX, angle=270)
    bottom += grid.below + 2
    title = font.wrapped(figure.x_title, TITLE_PX, width - 4) if figure.x_title else []
    half = max((font.width(line, TITLE_PX) for line in title), default=0) / 2
    middle = min(max(box.right for box in grid.boxes) / 2, right - half - 2)
    sheet.write(middle, bottom, title, "center", fontSize=TITLE_PX)
    bottom += LINE_PX * len(title) + 2
    if figure.notes:
        notes = font.wrapped(" ".join(figure.notes), TEXT_PX, width - 4)
        sheet.write(left + 1, bottom + 3, notes, "left", fill=GREY)
        bottom += LINE_PX * len(notes) + 4
    top: float = -grid.above - 3
    if figure.legend:
        room = Box(left + 1, -math.inf, right - 2, top)
        top -= sheet.legend(figure.legend, figure.legend_title, room, joined=figure.joined)
    return Box(left, top - 1, right, bottom)


def laid_out(figure: Figure, width_px: float, height_px: float | None) -> Laid:
    """`height_px` is that of each panel."""
    grid, sheet = _Grid(figure, int(width_px), height_px), Sheet()
    views = [_view(figure, grid, number, sheet) for number in range(len(figure.panels))]
    untagged = sum(map(sheet.within, figure.panels, grid.boxes))
    whole = _surround(figure, grid, sheet, int(width_px))
    edges: Spec = dict(zip(("x", "y", "x2", "y2"), whole, strict=True))
    frame: Spec = layer("rect", edges | {"opacity": 0}) | {"data": {"values": [{}]}}
    views[0]["layer"] += [frame, *sheet.layers()]
    spec: Spec = {"concat": views, "columns": grid.across, "bounds": "flush", "align": "each"}
    spec |= {"spacing": {"row": grid.spacing, "column": grid.gutter}, "config": _CONFIG}
    return Laid(spec, whole.bottom - whole.top, untagged)
