"""What stands in a panel. A series differs in shape, fill and dashes, so grey print keeps it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pqtls.analysis.report.charts.vega import Spec, expr, layer
from pqtls.analysis.report.paper.plot.scales import Scale
from pqtls.analysis.report.paper.quantities import Reading

INK = "#000000"
# Okabe and Ito's palette for colour-blind readers (Color Universal Design, 2008), darkest first.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", INK, "#cc79a7", "#e69f00", "#56b4e9")
# Each with an area, in square pixels, at which it looks as large as the others.
_SHAPES = {
    **{"circle": 36, "square": 30, "triangle-up": 46, "diamond": 52, "triangle-down": 46},
    **{"cross": 44, "M-1,-1H1L-1,1H1Z": 34, "triangle-right": 46, "triangle-left": 46},
    "M0,-1.3L.35,-.35L1.3,0L.35,.35L0,1.3L-.35,.35L-1.3,0L-.35,-.35Z": 44,
    **{"M-1,-1V1L1,-1V1Z": 34, "M-1,.6A1,1.4 0 0 1 1,.6Z": 44},
}
DASHES = ([1, 0], [6, 2.5], [1.5, 2], [7, 2, 1.5, 2], [3, 3], [11, 3], [6, 2, 1.5, 2, 1.5, 2])
MAX_SERIES = 2 * len(_SHAPES)
_CAP_AREA, _STUB = 25, 0.09

Place = tuple[float, float]
Mark = dict[str, Any]


class Look(NamedTuple):
    colour: str
    shape: str
    filled: bool
    dashes: int

    @property
    def line(self) -> Mark:
        return stroke(self.colour, 1.3, self.dashes) | {"strokeJoin": "round"}

    def symbol(self, scale: float = 1) -> Mark:
        """Small ones come in crowds, and must not hide each other."""
        fill = self.colour if self.filled else "white" if scale > 0.5 else "none"
        size = _SHAPES[self.shape] * scale
        return {"stroke": self.colour, "fill": fill, "shape": self.shape, "size": size, "angle": 0}


def look(series: int) -> Look:
    turn, place = divmod(series, len(_SHAPES))
    colour = _COLOURS[series % len(_COLOURS)]
    return Look(colour, list(_SHAPES)[place], (place + turn) % 2 == 0, series % len(DASHES))


def from_data(*properties: str) -> Spec:
    return {name: expr(f"datum.{name}") for name in properties}


SYMBOL = from_data("stroke", "fill", "shape", "size", "angle") | {"strokeWidth": 1, "opacity": 1}
RULE = from_data("stroke", "strokeWidth", "strokeDash")


def stroke(colour: str, width_px: float = 1, dashes: int = 0) -> Mark:
    return {"stroke": colour, "strokeWidth": width_px, "strokeDash": DASHES[dashes]}


@dataclass
class Panel:
    """A place is (along, figure). `turned`, the figure runs across and the rest downwards."""

    title: str
    along: Scale
    figure: Scale
    turned: bool = False
    bars: list[Mark] = field(default_factory=list)
    lines: list[tuple[Look, list[Mark]]] = field(default_factory=list)
    rules: list[Mark] = field(default_factory=list)
    symbols: list[Mark] = field(default_factory=list)
    tags: list[tuple[Place, str]] = field(default_factory=list)  # Names beside their points.
    gaps: dict[int, str] = field(default_factory=dict)  # Why a name has no figure.

    @property
    def x(self) -> Scale:
        return self.figure if self.turned else self.along

    @property
    def y(self) -> Scale:
        return self.along if self.turned else self.figure

    def _at(self, place: Place, end: str = "") -> Mark:
        return dict(zip((f"x{end}", f"y{end}"), place[:: -1 if self.turned else 1], strict=True))

    def point(self, place: Place, own: Look, scale: float = 1) -> None:
        self.symbols.append(self._at(place) | own.symbol(scale))

    def rule(self, start: Place, end: Place, style: Mark) -> None:
        self.rules.append(self._at(start) | self._at(end, "2") | style)

    def box(self, start: Place, end: Place, colour: str, shade: float) -> None:
        self.bars.append(self._at(start) | self._at(end, "2") | {"stroke": colour, "shade": shade})

    def line(self, places: Sequence[Place], own: Look) -> None:
        self.lines.append((own, [self._at(place) | {"n": n} for n, place in enumerate(places)]))

    def whisker(self, place: Place, found: Reading, colour: str, *, of_figure: bool = True) -> None:
        """An end that the sample cannot give is a short dotted line."""
        scale = self.figure if of_figure else self.along
        for end, way in ((found.low, -1), (found.high, 1)) if found.has_ends else ():
            known = end is not None and not (scale.log and end <= 0)
            stub = scale.at(min(1, max(0, scale.share(found.value) + way * _STUB)))
            value = end if end is not None and known else stub
            there = (place[0], value) if of_figure else (value, place[1])
            self.rule(place, there, stroke(colour, 0.9, 0 if known else 2))
            if known:
                cap = {"stroke": colour, "fill": colour, "shape": "stroke", "size": _CAP_AREA}
                angle = 90 * (self.turned == of_figure)
                self.symbols.insert(0, self._at(there) | cap | {"angle": angle})

    def layers(self) -> Iterator[Spec]:
        """They take their x and y from the layer that holds them."""
        ends = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
        shaded = {"fill": expr("datum.stroke"), "fillOpacity": expr("datum.shade")}
        bars = layer("rect", from_data("stroke") | shaded | {"strokeWidth": 0.9}, **ends)
        parts = [(bars, self.bars)]
        for own, places in self.lines:
            parts.append(
                (layer("line", own.line, order={"field": "n", "type": "quantitative"}), places)
            )
        parts += [(layer("rule", RULE, **ends), self.rules), (layer("point", SYMBOL), self.symbols)]
        return (spec | {"data": {"values": values}} for spec, values in parts if values)
