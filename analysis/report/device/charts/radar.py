"""A radar chart, which Vega-Lite lacks: polygons on a plane without axes."""

from pqtls.analysis.report.charts.plots import COLOURS, SHAPES
from pqtls.analysis.report.charts.style import (
    GREY,
    MUTED,
    Spec,
    calculate,
    expr,
    frame,
    layer,
    name,
    number,
)
from pqtls.analysis.report.device.charts.parts import first_of
from pqtls.analysis.report.device.radar import INNER

SIDE = "clamp(room - 190, 140, 280)"
PLANE = {"axis": None, "scale": {"domain": [-1, 1], "nice": False}}
ACROSS, UP = "sin(2 * PI * datum.turn)", "cos(2 * PI * datum.turn)"
CLOSED = {"interpolate": "linear-closed", "strokeJoin": "round"}


def _at(radius: str) -> list[Spec]:
    return calculate(across=f"{radius} * {ACROSS}", up=f"{radius} * {UP}")


def _caption(text: str, line: int, style: Spec) -> Spec:
    """Two lines, clear of the outer ring."""
    place = {
        "align": expr(f"abs({ACROSS}) < 0.1 ? 'center' : {ACROSS} > 0 ? 'left' : 'right'"),
        "dx": expr(f"abs({ACROSS}) < 0.1 ? 0 : {ACROSS} > 0 ? 7 : -7"),
        "dy": expr(f"{13 * line} + ({UP} > 0.9 ? -25 : {UP} < -0.7 ? 13 : -6)"),
    }
    return layer("text", place | style | {"text": expr(text)}, *first_of("spoke"), *_at("1"))


def radar() -> Spec:
    turn, faint = number("turn"), {"color": GREY, "strokeWidth": 0.7}
    legend = {"title": None, "orient": "bottom", "direction": "vertical", "symbolOpacity": 1}
    legend["offset"] = 44  # Below the lowest caption.
    rings = [
        layer("line", CLOSED | faint, *first_of("spoke"), *_at(str(radius)), order=turn)
        for radius in (INNER, (1 + INNER) / 2, 1)
    ]
    centre = {"x2": {"datum": 0}, "y2": {"datum": 0}}
    return frame(
        SIDE,
        SIDE,
        *rings,
        layer("rule", faint, *first_of("spoke"), *_at("1"), **centre),
        layer(
            "line",
            CLOSED | {"strokeWidth": 1.8},
            *_at("datum.radius"),
            order=turn,
            stroke=name("label", scale={"range": COLOURS}, legend=None),
        ),
        layer(
            "point",
            {"filled": True, "size": 50, "opacity": 1},
            *_at("datum.radius"),
            color=name("label", scale={"range": COLOURS}, legend=legend),
            shape=name("label", scale={"range": SHAPES}, legend=legend),
            tooltip=[name("algorithm"), name("spoke", title="axis"), name("text", title="figure")],
        ),
        _caption("datum.spoke", 0, {}),
        _caption("datum.span", 1, {"fontSize": 10, "color": MUTED}),
        encoding={"x": number("across", **PLANE), "y": number("up", **PLANE)},
    )
