"""Axes, units and tooltips that these charts share."""

from collections.abc import Sequence

from pqtls.analysis.report.charts.chart import log_axis
from pqtls.analysis.report.charts.vega import Spec, expr, name, number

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
