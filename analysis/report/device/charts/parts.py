"""Axes, labels and legends that these charts share."""

from collections.abc import Mapping, Sequence

from pqtls.analysis.report.charts.style import (
    MUTED,
    Spec,
    expr,
    layer,
    log_axis,
    name,
    number,
    where,
)

STEP = {"step": 36}
BELOW = 7  # Pixels from a row's middle to its marks. Its label stands above them.
TRACK = {"height": 14, "yOffset": BELOW, "color": "#f1f4f7", "x2": expr("width")}
DOT = {"size": 70, "opacity": 1, "filled": True, "yOffset": BELOW}
# Its outline is all that shows of a median without an interval.
HOLLOW = {"fillOpacity": expr("isValid(datum.low_us) ? 1 : 0"), "strokeWidth": 1}
TIME, BYTES, ENERGY = ("µs", "ms", "s"), ("B", "kB", "MB"), ("µJ", "mJ", "J")
CALLS = number("n", title="calls", format=",")
TIPS = [name("label", title="name"), name("text", title="figure"), CALLS]


def scaled(value: str, units: Sequence[str], style: str) -> str:
    """In the largest unit that leaves a whole part. Each is a thousand of the one before."""
    small, middle, large = (
        f"format({value} / {1000**power}, '{style}') + ' {unit}'"
        for power, unit in enumerate(units)
    )
    return f"({value} < 999.5 ? {small} : {value} < 999500 ? {middle} : {large})"


def logarithmic(field: str, title: str | Spec, units: Sequence[str], channel: str = "x") -> Spec:
    """With no `units`, the field is a ratio."""
    text = scaled("datum.value", units, ",~r") if units else "format(datum.value, ',~r') + '×'"
    axis = log_axis(channel) | {"labelExpr": text, "title": title, "labelFlush": True}
    return number(field, scale={"type": "log", "nice": False, "padding": 10}, axis=axis)


def along(field: str, title: str | Spec, units: Sequence[str]) -> Spec:
    """For a chart of rows, whose labels a grid would cross."""
    x = logarithmic(field, title, units)
    return x | {"axis": x["axis"] | {"grid": False}}


def track(*transforms: Spec) -> Spec:
    return layer("bar", TRACK, *transforms, x={"value": 0})


def whiskers(low: str, high: str) -> Spec:
    style = {"yOffset": BELOW, "y2Offset": BELOW, "color": MUTED, "strokeWidth": 1.5}
    bounded = where(f"isValid(datum.{low}) && isValid(datum.{high})")
    return layer("rule", style, bounded, x=number(low), x2={"field": high})


def in_margin(text: str, *transforms: Spec, dy: int | Spec = BELOW) -> Spec:
    style = {"align": "left", "dx": 6, "dy": dy, "fontSize": 11, "color": MUTED}
    return layer("text", style | {"text": expr(text)}, *transforms, x={"value": expr("width")})


def first_of(field: str) -> list[Spec]:
    """Keeps one row of each value, so that a label is not drawn over itself."""
    numbered = {"window": [{"op": "row_number", "as": "nth"}], "groupby": [field]}
    return [numbered, where("datum.nth == 1")]


def series(field: str, looks: Mapping[str, tuple[str, str]], **legend: object) -> Spec:
    """`looks` has a colour and a shape for each value."""
    colours, shapes = zip(*looks.values(), strict=True)
    key = {"title": None, "symbolOpacity": 1, **legend}
    return {
        "color": name(field, scale={"domain": [*looks], "range": colours}, legend=key),
        "shape": name(field, scale={"domain": [*looks], "range": shapes}, legend=key),
    }
