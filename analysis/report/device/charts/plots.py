"""Charts on a plane: time against a size, and the radar. Names stay clear of the marks."""

from pqtls.analysis.report.charts.chart import first_of, frame, whiskers
from pqtls.analysis.report.charts.plots import COLOURS, HEIGHT, legend_below, series
from pqtls.analysis.report.charts.style import GREY, MUTED
from pqtls.analysis.report.charts.vega import Spec, calculate, expr, layer, name, number
from pqtls.analysis.report.device.charts.parts import BYTES, CALLS, HOLLOW, TIME, TIPS, logarithmic
from pqtls.analysis.report.device.rankings import INNER

MEDIAN = logarithmic("time_us", "Median time (logarithmic)", TIME, "y")
SOLID = {"symbolOpacity": 1, "symbolStrokeWidth": 0}
MARKER = {"filled": True, "size": 50, "opacity": 0.85} | HOLLOW
FAMILY_COLUMNS = "floor((room - 80) / 105)"

SIDE = "clamp(room - 190, 140, 280)"
PLANE = {"axis": None, "scale": {"domain": [-1, 1], "nice": False}}
ACROSS, UP = "sin(2 * PI * datum.turn)", "cos(2 * PI * datum.turn)"
CLOSED = {"interpolate": "linear-closed", "strokeJoin": "round"}


def outlined(field: str, columns: str, title: str | None = None) -> Spec:
    legend = {"title": title, "orient": "bottom", "columns": expr(columns)} | SOLID
    return series(field, legend) | {"stroke": name(field, scale={"range": COLOURS}, legend=legend)}


def _scatter(title: str, looks: Spec) -> Spec:
    tips = [*TIPS, number("size_bytes", title="bytes", format=",")]
    x = logarithmic("size_bytes", title, BYTES)
    return frame("room - 80", HEIGHT, layer("point", MARKER, x=x, y=MEDIAN, tooltip=tips, **looks))


def size_and_time(sent: str) -> Spec:
    looks = outlined("family_name", FAMILY_COLUMNS)
    return _scatter(f"Public key + {sent} (logarithmic)", looks)


def suites() -> Spec:
    looks = outlined("kem_family_name", FAMILY_COLUMNS, "The KEM's family")
    return _scatter("Not TLS. Bytes, both ways (logarithmic)", looks)


def by_message() -> Spec:
    tips = [name("name"), name("code"), name("operation"), TIPS[1], CALLS]
    tips.append(number("message_bytes", title="message bytes", format=","))
    looks = outlined("name", "room < 480 ? 1 : 2")
    stroke = looks["stroke"] | {"legend": None}
    return frame(
        "room - 80",
        HEIGHT,
        layer("line", {"strokeWidth": 1.5}, y=MEDIAN, stroke=stroke),
        whiskers("y", "low_us", "high_us", {"color": MUTED}),
        layer("point", MARKER | {"opacity": 1}, y=MEDIAN, tooltip=tips, **looks),
        encoding={"x": logarithmic("message_bytes", "Message (logarithmic)", BYTES)},
        # Or the lines would bring a second legend.
        resolve={"scale": dict.fromkeys(looks, "independent")},
    )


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
    """Vega-Lite has no radar chart, so these are polygons on a plane without axes."""
    turn, faint = number("turn"), {"color": GREY, "strokeWidth": 0.7}
    legend = legend_below() | {"offset": 44}  # Below the lowest caption.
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
            **series("label", legend),
            tooltip=[name("name"), name("spoke", title="axis"), name("text", title="figure")],
        ),
        _caption("datum.spoke", 0, {}),
        _caption("datum.span", 1, {"fontSize": 11, "color": MUTED}),
        encoding={"x": number("across", **PLANE), "y": number("up", **PLANE)},
    )
