"""A chart, its frame, and the axes and marks that several charts share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pqtls.analysis.report.charts.style import CONFIG
from pqtls.analysis.report.charts.vega import Spec, expr, layer, name, number, where
from pqtls.analysis.report.charts.wrapping import LINE

# The cells of a view; those of a sweep; those that several runs share; those of one link with other
# modes and chains; twins over TCP and QUIC; one cell; a ladder's rungs; rows of a bench;
# rows of a capacity run.
Scope = Literal[
    "view", "sweep", "twins", "family", "transports", "cell", "ladder", "device", "capacity"
]

VEGA_LITE = "6.4"
# A parameter: the least and the most lines that a row's heading takes.
HEADING_LINES = "heading_lines"


@dataclass(frozen=True)
class Chart:
    """drawings/drawing.py and web/charts/rows.js choose a chart's rows by these fields."""

    title: str
    spec: Spec  # Its first parameter, `room`, is the width at hand in pixels.
    scope: Scope = "view"
    needs: tuple[str, ...] = ()  # Only cells that are ok and have these figures; none: every cell.
    limit: int | None = None  # Only so many of the most prominent...
    unit: str = "key"  # ...values of this field.
    noun: str = "pair"  # What such a value is.
    note: str = ""  # What a picture must not travel without.


def frame(width: str, height: str | Spec, *layers: Spec, **more: Any) -> Spec:
    """Sizes given as text are Vega expressions, which may use `room`."""
    params = [{"name": "room", "value": 640}, {"name": "width", "expr": width}]
    if isinstance(height, str):
        params.append({"name": "height", "expr": height})
    elif any(step.get("param") == HEADING_LINES for each in layers for step in each["transform"]):
        more_lines = f"({HEADING_LINES}[1] || 1) - 1"
        height = {"step": {"signal": f"{height['step']} + {LINE} * ({more_lines})"}}
    return {
        "params": params,
        "width": 1,
        "height": 1 if isinstance(height, str) else height,
        "layer": list(layers),
        "config": CONFIG,
        **more,
    }


def log_axis(scale: str) -> Spec:
    """Vega's own ticks leave most of a short logarithmic axis bare, such as 9,000 to 19,000."""
    low, high = f"domain('{scale}')[0]", f"domain('{scale}')[1]"
    span = f"max({high} - {low}, {high} / 1000)"
    power = f"pow(10, floor(log({span}) / LN10))"
    step = f"({power} * ({span} < 2 * {power} ? 0.2 : {span} < 4 * {power} ? 0.5 : 1))"
    even = f"sequence(ceil({low} / {step}) * {step}, {high}, {step})"
    tens = [10.0**exponent for exponent in range(-3, 10)]
    between = [digit * ten for ten in tens for digit in (1, 2, 5)]
    values = f"{high} < 6 * {low} ? {even} : {high} < 300 * {low} ? {between} : {tens}"
    values = f"{high} < 1.000001 * {low} ? [{low}] : {values}"
    return {"values": expr(values), "tickCount": 50, "format": ",~r", "labelOverlap": "greedy"}


def whiskers(axis: str, low: str, high: str, style: Spec, *transforms: Spec, **more: Spec) -> Spec:
    """An interval along `x` or `y`, for the rows that have both of its ends."""
    bounded = where(f"isValid(datum.{low}) && isValid(datum.{high})")
    ends = {axis: number(low), f"{axis}2": {"field": high}}
    return layer("rule", style, *transforms, bounded, **ends, **more)


def markers(field: str, looks: Mapping[str, tuple[str, str]], **more: object) -> Spec:
    """`looks` has a colour and a shape for each value of the field."""
    colours, shapes = zip(*looks.values(), strict=True)
    return {
        "color": name(field, scale={"domain": [*looks], "range": colours}, **more),
        "shape": name(field, scale={"domain": [*looks], "range": shapes}, **more),
    }


def first_of(field: str) -> list[Spec]:
    """Keeps one row of each value, so that a label is not drawn over itself."""
    numbered = {"window": [{"op": "row_number", "as": "nth"}], "groupby": [field]}
    return [numbered, where("datum.nth == 1")]
