"""A packet ladder. Each rung has a line of its own, so no label can cover another."""

from pqtls.analysis.report.charts.chart import Chart, frame
from pqtls.analysis.report.charts.style import CAUSE_COLOURS, GREY, INK, MUTED, RED
from pqtls.analysis.report.charts.vega import Spec, calculate, expr, layer, number, where

LEFT, RIGHT, TOP = 58, 346, 18
LINE = 13


def _text(text: str, x: float, y: str, *transforms: Spec, **style: object) -> Spec:
    place = {"x": x, "y": expr(y), "baseline": "top", "fontSize": 11}
    return layer("text", {**place, "text": expr(text), "lineHeight": LINE, **style}, *transforms)


def chart() -> Chart:
    transforms: list[Spec] = [
        *calculate(
            lines="split(datum.text, '\\n')",
            tall=f"length(datum.lines) * {LINE} + 13",
            up="datum.kind == 'client'",
        ),
        {"window": [{"op": "sum", "field": "tall", "as": "sum"}]},
        *calculate(top=f"{TOP} + datum.sum - datum.tall", foot=f"{TOP} + datum.sum - 7"),
    ]
    packets, waits = where("!datum.wait"), where("datum.wait")
    first = where(f"datum.top == {TOP}")
    ink = expr(f"datum.again ? '{RED}' : '{INK}'")
    band = {
        "x": LEFT + 5,
        "y": expr("datum.top + 2"),
        "y2": expr("datum.foot + 4"),
        "color": expr(f"{CAUSE_COLOURS}[datum.kind]"),
    }
    rail = {"y": expr("datum.top"), "y2": expr("datum.foot + 7"), "color": GREY}
    shaft = {"color": ink, "strokeDash": expr("datum.again ? [4, 3] : [1, 0]")}
    across = {"x": {"value": LEFT}, "x2": {"value": RIGHT}, "y": number("foot", scale=None)}
    head = {
        "x": expr(f"datum.up ? {RIGHT - 5} : {LEFT + 5}"),
        "y": expr("datum.foot"),
        "shape": expr("datum.up ? 'triangle-right' : 'triangle-left'"),
        "fill": ink,
        "stroke": None,
        "size": 70,
        "opacity": 1,
    }
    middle = (LEFT + RIGHT) / 2
    spec = frame(
        str(RIGHT),
        "1",  # The picture grows to hold its marks.
        *(layer("rect", rail | {"x": x - 1, "x2": x + 1}) for x in (LEFT, RIGHT)),
        _text("'Client'", LEFT, "0", first, fontWeight="bold"),
        _text("'Server'", RIGHT, "0", first, fontWeight="bold", align="right"),
        layer("rect", band | {"x2": RIGHT - 5, "opacity": 0.16}, waits),
        layer("rect", band | {"x2": LEFT + 9}, waits),
        _text("datum.lines", middle, "datum.top + 7", waits, fontStyle="italic"),
        layer("rule", shaft, packets, **across),
        layer("point", head, packets),
        _text("datum.lines", middle, "datum.top + 4", packets),
        _text("datum.time", LEFT - 6, "datum.foot - 5", packets, align="right", color=MUTED),
        transform=transforms,
    )
    return Chart("Packet ladder", spec, "ladder")
