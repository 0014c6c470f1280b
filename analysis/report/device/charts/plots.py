"""Time against a size. Names go in legends and tooltips, clear of marks."""

from pqtls.analysis.report.charts.plots import COLOURS, HEIGHT, SHAPES
from pqtls.analysis.report.charts.style import MUTED, Spec, expr, frame, layer, name, number, where
from pqtls.analysis.report.device.charts.parts import BYTES, CALLS, HOLLOW, TIME, TIPS, logarithmic

MEDIAN = logarithmic("time_us", "Median time (logarithmic)", TIME, "y")
SOLID = {"symbolOpacity": 1, "symbolStrokeWidth": 0}
MARKER = {"filled": True, "size": 50, "opacity": 0.85} | HOLLOW


def _series(field: str, columns: str, title: str | None = None) -> Spec:
    legend = {"title": title, "orient": "bottom", "columns": expr(columns)} | SOLID
    return {
        "color": name(field, scale={"range": COLOURS}, legend=legend),
        "shape": name(field, scale={"range": SHAPES}, legend=legend),
        "stroke": name(field, scale={"range": COLOURS}, legend=legend),
    }


def _scatter(title: str, looks: Spec) -> Spec:
    tips = [*TIPS, number("size_bytes", title="bytes", format=",")]
    x = logarithmic("size_bytes", title, BYTES)
    return frame("room - 80", HEIGHT, layer("point", MARKER, x=x, y=MEDIAN, tooltip=tips, **looks))


def size_and_time(sent: str) -> Spec:
    looks = _series("family", "floor((room - 80) / 80)")
    return _scatter(f"Public key + {sent} (logarithmic)", looks)


def suites() -> Spec:
    looks = _series("kem_family", "floor((room - 80) / 80)", "The KEM's family")
    return _scatter("Not TLS. Bytes, both ways (logarithmic)", looks)


def by_message() -> Spec:
    tips = [name("algorithm"), name("code"), name("operation"), TIPS[1], CALLS]
    tips.append(number("message_bytes", title="message bytes", format=","))
    looks = _series("algorithm", "room < 480 ? 1 : 3")
    stroke = looks["stroke"] | {"legend": None}
    return frame(
        "room - 80",
        HEIGHT,
        layer("line", {"strokeWidth": 1.5}, y=MEDIAN, stroke=stroke),
        layer(
            "rule",
            {"color": MUTED},
            where("isValid(datum.low_us) && isValid(datum.high_us)"),
            y=number("low_us"),
            y2={"field": "high_us"},
        ),
        layer("point", MARKER | {"opacity": 1}, y=MEDIAN, tooltip=tips, **looks),
        encoding={"x": logarithmic("message_bytes", "Message (logarithmic)", BYTES)},
        # Or the lines would bring a second legend.
        resolve={"scale": dict.fromkeys(looks, "independent")},
    )
