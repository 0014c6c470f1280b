"""Panels, a legend, titles and notes as one Vega-Lite chart that is exactly as wide as asked.

Vega cannot fit several panels to a width, wrap a text, or show a series' shape and dashes in one
key. So every text is measured and placed here, in pixels from the first panel's corner.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from pqtls.analysis.report.charts.vega import Spec, layer
from pqtls.analysis.report.paper import font
from pqtls.analysis.report.paper.plot import marks, tags
from pqtls.analysis.report.paper.plot.marks import INK, Mark, Panel, from_data, look, stroke
from pqtls.analysis.report.paper.plot.scales import (
    LINE_PX,
    TEXT_PX,
    TITLE_PX,
    Scale,
    tick_label,
    ticks,
)

MIN_PANEL_PX, GUTTER_PX, PAD_PX = 105, 12, 6
_GREY = "#4d4d4d"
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


class _Sheet:
    """What is placed in pixels."""

    def __init__(self) -> None:
        self.texts: list[Mark] = []
        self.rules: list[Mark] = []
        self.symbols: list[Mark] = []

    def write(self, x: float, y: float, lines: Sequence[str], align: str, **more: object) -> None:
        """`y` is the top of the first line."""
        for number, line in enumerate(lines):
            place = {"x": x, "y": y + number * LINE_PX + 10, "text": line, "align": align}
            self.texts.append(place | {"fontSize": TEXT_PX, "angle": 0, "fill": INK} | more)

    def layers(self) -> Iterator[Spec]:
        place = from_data("x", "y")
        ends = {name: {"value": at} for name, at in from_data("x", "y", "x2", "y2").items()}
        text = from_data("text", "align", "fontSize", "angle", "fill") | {"baseline": "alphabetic"}
        for spec, values in (
            (layer("rule", marks.RULE, **ends), self.rules),
            (layer("point", marks.SYMBOL | place), self.symbols),
            (layer("text", text | place), self.texts),
        ):
            yield from [spec | {"data": {"values": values}}] * bool(values)


def _widest(lines: Sequence[str]) -> float:
    return max((font.width(line, TEXT_PX) for line in lines), default=0)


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


def _legend(figure: Figure, sheet: _Sheet, left: float, width: float, inset: float) -> float:
    """It ends at y = 0, and starts `inset` from the left if there is room. Returns its height."""
    if not figure.legend:
        return 0
    key = 28 if figure.joined else 12
    names = [font.wrapped(name, TEXT_PX, width - key - 2) for name in figure.legend]
    title = font.width(figure.legend_title, TEXT_PX) + 8 if figure.legend_title else 0
    for count in range(1, len(names) + 1):  # Of its rows.
        stacks = [names[first : first + count] for first in range(0, len(names), count)]
        widths = [key + max(map(_widest, stack)) + 10 for stack in stacks]
        if sum(widths) - 9 <= width:
            break
    beside = title + sum(widths) - 9 <= width
    height = LINE_PX * max(sum(map(len, stack)) for stack in stacks)
    left += max(0, min(inset, width + 9 - sum(widths) - title * beside))
    sheet.write(left, -height - LINE_PX * (not beside), [figure.legend_title] * bool(title), "left")
    for column, (stack, x) in enumerate(
        zip(stacks, accumulate(widths, initial=left + title * beside), strict=False)
    ):
        y = -height
        for series, lines in enumerate(stack, column * count):
            own, middle = look(series), y + 6
            ends = {"x": x + 1, "x2": x + key - 4, "y": middle, "y2": middle}
            sheet.rules += [ends | stroke(own.colour, 1.3, own.dashes)] * figure.joined
            sheet.symbols.append({"x": x + key / 2 - 1, "y": middle} | own.symbol())
            sheet.write(x + key, y, lines, "left")
            y += LINE_PX * len(lines)
    return height + LINE_PX * (bool(title) and not beside)


def _encoding(name: str, scale: Scale, values: Sequence[float], *, between: bool) -> Spec:
    """A line leads from a name to its one mark, or else parts it from the next name."""
    kind = {"type": "log"} if scale.log else {"type": "linear", "zero": False}
    axis: Spec = {"values": list(values), "tickCount": 1000, "grid": True}
    if scale.names:
        lines = [value + 0.5 * between for value in values[: -1 if between else None]]
        axis |= {"values": lines, "ticks": False, "grid": between or name == "y"}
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


def _write_in(panel: Panel, sheet: _Sheet, x: float, y: float, width: float, height: float) -> int:
    """Returns how many of its points stay without their name."""

    def pixel(across: float, up: float) -> marks.Place:
        return x + panel.x.share(across) * width, y + (1 - panel.y.share(up)) * height

    for at, word in panel.gaps.items():
        if panel.turned:
            sheet.write(x + 4, pixel(panel.x.low, at)[1] - 7, [word], "left", fill=_GREY)
        else:
            sheet.write(pixel(at, panel.y.low)[0], y + height - 16, [word], "center", fill=_GREY)
    if not panel.tags:
        return 0
    whiskers = [tags.around(pixel(r["x"], r["y"]), pixel(r["x2"], r["y2"])) for r in panel.rules]
    named = [(pixel(*place), text) for place, text in panel.tags]
    placed = tags.placed(named, whiskers, tags.Box(x, y, x + width, y + height))
    for text, box, leader in placed:
        sheet.write(box.left, box.top - 1, [text], "left", fill=_GREY)
        if leader:
            ends = dict(zip(("x", "y", "x2", "y2"), (*leader[0], *leader[1]), strict=True))
            sheet.rules.append(ends | stroke(_GREY, 0.5))
    return len(named) - len(placed)


def laid_out(figure: Figure, width_px: float, height_px: float | None) -> Laid:
    """`height_px` is that of each panel."""
    panels, sheet, width = figure.panels, _Sheet(), int(width_px)
    name_room = width * (0.58 if len(panels) == 1 and len(panels[0].y.names) > 12 else 0.44)
    heights = _heights(figure, width, name_room, height_px)
    ys = [_labels(p.y, h, name_room, across=False) for p, h in zip(panels, heights, strict=True)]
    labels_px = math.ceil(max((_widest(v) for own in ys for v in own.values()), default=0)) + PAD_PX
    same_x, same_y = (all(getattr(p, n) == getattr(panels[0], n) for p in panels) for n in "xy")
    # A number at the end of an axis overhangs its panel.
    ends = [t for p in panels if not p.x.names for t in _labels(p.x, 100, 0, across=True).values()]
    overhang = math.ceil(max(map(_widest, ends), default=0) / 2)
    gutter = max(GUTTER_PX, overhang + 4) if same_y else labels_px + GUTTER_PX
    across = grid_columns(len(panels), width - labels_px - 2 * LINE_PX, gutter)
    across = 1 if panels[0].y.names and not same_y else across
    total = sum(heights[::across]) + 2 * LINE_PX * (math.ceil(len(panels) / across) - 1)
    y_title = font.wrapped(figure.y_title, TITLE_PX, total + 16) if figure.y_title else []
    left = labels_px + LINE_PX * len(y_title) + 5 * bool(y_title) + 1
    each = (width - left - max(4, overhang) - gutter * (across - 1)) // across
    band = each / max(len(panel.x.names) or 1 for panel in panels) - 4
    xs = [_labels(panel.x, each, band, across=True) for panel in panels]
    below = LINE_PX * max((len(v) for own in xs for v in own.values()), default=1) + 4
    titles = [font.wrapped(panel.title, TEXT_PX, each) if panel.title else [] for panel in panels]
    above = LINE_PX * max(map(len, titles)) + 3
    spacing = above + (7 if same_x and len(panels) % across == 0 else below + 4)
    tops = list(accumulate((height + spacing for height in heights[::across]), initial=0.0))

    views, untagged = list[Spec](), 0
    for number, (panel, height) in enumerate(zip(panels, heights, strict=True)):
        x, y = number % across * (each + gutter), tops[number // across]
        lines = titles[number]
        sheet.write(x + each / 2, y - 3 - LINE_PX * len(lines), lines, "center")
        for value, lines in ys[number].items() if x == 0 or not same_y else ():
            middle = y + (1 - panel.y.share(value)) * height
            sheet.write(x - PAD_PX, middle - LINE_PX * len(lines) / 2, lines, "right")
        for value, lines in (
            xs[number].items() if number + across >= len(panels) or not same_x else ()
        ):
            sheet.write(x + panel.x.share(value) * each, y + height + 4, lines, "center")
        untagged += _write_in(panel, sheet, x, y, each, height)
        between = len(figure.legend) > 1
        encoding = {
            "x": _encoding("x", panel.x, list(xs[number]), between=between),
            "y": _encoding("y", panel.y, list(ys[number]), between=between),
        }
        empty = layer("point", {}) | {"data": {"values": []}}  # A panel with no marks has axes too.
        drawn = {"encoding": encoding, "layer": [empty, *panel.layers()]}
        views.append({"width": each, "height": height, "layer": [drawn]})

    span, bottom = across * (each + gutter) - gutter, tops[-1] - spacing
    for number, line in enumerate(y_title):
        x = 11 - left + number * LINE_PX
        sheet.write(x, bottom / 2 - 10, [line], "center", fontSize=TITLE_PX, angle=270)
    bottom += below + 2
    x_title = font.wrapped(figure.x_title, TITLE_PX, width - 4) if figure.x_title else []
    half = max((font.width(line, TITLE_PX) for line in x_title), default=0) / 2
    sheet.write(
        min(span / 2, width - left - half - 2), bottom, x_title, "center", fontSize=TITLE_PX
    )
    bottom += LINE_PX * len(x_title) + 2
    notes = font.wrapped(" ".join(figure.notes), TEXT_PX, width - 4) if figure.notes else []
    sheet.write(1 - left, bottom + 3, notes, "left", fill=_GREY)
    bottom += (LINE_PX * len(notes) + 4) * bool(notes)
    keys = _Sheet()
    top = above + 4 + _legend(figure, keys, 1 - left, width - 3, left - 1)
    for mark in (*keys.texts, *keys.rules, *keys.symbols):
        mark |= {name: mark[name] - above - 3 for name in ("y", "y2") if name in mark}
    edges = {"x": -left, "x2": width - left, "y": -top, "y2": bottom, "opacity": 0}
    frame = layer("rect", edges) | {"data": {"values": [{}]}}
    views[0]["layer"] += [frame, *sheet.layers(), *keys.layers()]
    grid = {"columns": across, "bounds": "flush", "align": "each"}
    spec = grid | {"concat": views, "spacing": {"row": spacing, "column": gutter}}
    return Laid(spec | {"config": _CONFIG}, top + bottom, untagged)
