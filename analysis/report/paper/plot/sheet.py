"""What is placed in pixels, from the first panel's top left corner: all text, and the legend."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from pqtls.analysis.report.charts.vega import Spec, layer
from pqtls.analysis.report.paper import font
from pqtls.analysis.report.paper.plot import tags
from pqtls.analysis.report.paper.plot.marks import (
    INK,
    RULE,
    SYMBOL,
    Mark,
    Panel,
    Place,
    from_data,
    look,
    stroke,
)
from pqtls.analysis.report.paper.plot.scales import LINE_PX, TEXT_PX
from pqtls.analysis.report.paper.plot.tags import Box

GREY = "#4d4d4d"
_ENDS = ("x", "y", "x2", "y2")
_BASELINE_PX, _BETWEEN_PX = 10, 10


def widest(lines: Sequence[str]) -> float:
    return max((font.width(line, TEXT_PX) for line in lines), default=0)


class Sheet:
    def __init__(self) -> None:
        self._texts: list[Mark] = []
        self._rules: list[Mark] = []
        self._symbols: list[Mark] = []

    def write(self, x: float, y: float, lines: Sequence[str], align: str, **more: object) -> None:
        """`y` is the top of the first line."""
        for number, line in enumerate(lines):
            place = {"x": x, "y": y + number * LINE_PX + _BASELINE_PX, "text": line, "align": align}
            self._texts.append(place | {"fontSize": TEXT_PX, "angle": 0, "fill": INK} | more)

    def _rule(self, start: Place, end: Place, style: Mark) -> None:
        self._rules.append(dict(zip(_ENDS, (*start, *end), strict=True)) | style)

    def legend(self, names: Sequence[str], title: str, room: Box, *, joined: bool) -> float:
        """It stands on the room's bottom, and starts at x = 0 if it can. Returns its height."""
        key, width = 28 if joined else 12, room.right - room.left
        entries = [font.wrapped(name, TEXT_PX, width - key - 2) for name in names]
        for rows in range(1, len(entries) + 1):
            stacks = [entries[first : first + rows] for first in range(0, len(entries), rows)]
            widths = [key + max(map(widest, stack)) + _BETWEEN_PX for stack in stacks]
            if (needed := sum(widths) - _BETWEEN_PX) <= width:
                break
        height = LINE_PX * max(sum(map(len, stack)) for stack in stacks)
        lead = font.width(title, TEXT_PX) + 8 if title else 0
        lead, above = (lead, 0) if lead + needed <= width else (0, LINE_PX)
        left, top = max(room.left, min(0, room.right - needed - lead)), room.bottom - height
        self.write(left, top - above, [title] * bool(title), "left")
        for column, x in enumerate(accumulate(widths[:-1], initial=left + lead)):
            y = top
            for series, lines in enumerate(stacks[column], column * rows):
                own, middle = look(series), y + 6
                if joined:
                    self._rule((x + 1, middle), (x + key - 4, middle), own.line)
                self._symbols.append({"x": x + key / 2 - 1, "y": middle} | own.symbol())
                self.write(x + key, y, lines, "left")
                y += LINE_PX * len(lines)
        return height + above

    def within(self, panel: Panel, box: Box) -> int:
        """Writes the words in a panel. Returns how many points stay without their name."""

        def pixel(x: float, y: float) -> Place:
            across = box.left + panel.x.share(x) * (box.right - box.left)
            return across, box.bottom - panel.y.share(y) * (box.bottom - box.top)

        for at, word in panel.gaps.items():
            if panel.turned:
                self.write(box.left + 4, pixel(panel.x.low, at)[1] - 7, [word], "left", fill=GREY)
            else:
                self.write(pixel(at, panel.y.low)[0], box.bottom - 16, [word], "center", fill=GREY)
        if not panel.tags:
            return 0
        whiskers = [
            tags.around(pixel(r["x"], r["y"]), pixel(r["x2"], r["y2"])) for r in panel.rules
        ]
        placed = tags.placed([(pixel(*place), text) for place, text in panel.tags], whiskers, box)
        for text, own, leader in placed:
            self.write(own.left, own.top - 1, [text], "left", fill=GREY)
            if leader:
                self._rule(*leader, stroke(GREY, 0.5))
        return len(panel.tags) - len(placed)

    def layers(self) -> Iterator[Spec]:
        place = from_data("x", "y")
        ends = {name: {"value": at} for name, at in from_data(*_ENDS).items()}
        text = from_data("text", "align", "fontSize", "angle", "fill") | {"baseline": "alphabetic"}
        parts = (
            (layer("rule", RULE, **ends), self._rules),
            (layer("point", SYMBOL | place), self._symbols),
            (layer("text", text | place), self._texts),
        )
        return (spec | {"data": {"values": values}} for spec, values in parts if values)
