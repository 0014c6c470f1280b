"""What the charts share: their type, their colours, and pieces of Vega-Lite."""

from dataclasses import dataclass
from typing import Any, Literal

Spec = dict[str, Any]
# The cells of a view; those of a sweep; those that several runs share; those of one link with other
# modes and chains; one cell; a ladder's rungs; rows of a bench.
Scope = Literal["view", "sweep", "twins", "family", "cell", "ladder", "device"]

VEGA_LITE = "6.4"
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
INK, MUTED, FAINT = "#1b2430", "#566170", "#e3e7ec"
# Okabe and Ito's palette for colour-blind readers (Color Universal Design, 2008), less its yellow.
BLUE, ORANGE, GREEN, RED, PINK, SKY = PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"),
)
GREY = "#b4bcc6"
CAUSE_COLOURS = {
    "link": BLUE,
    "transmission": SKY,
    "client": GREEN,
    "server": ORANGE,
    "cpu_wait": PINK,
    "loss": "#8c2d04",
    "unexplained": GREY,
}

CONFIG = {
    "font": FONT,
    "background": "white",
    "padding": 4,
    "view": {"stroke": None},
    "text": {"color": INK, "fontSize": 12},
    "title": {"anchor": "start", "fontSize": 13, "color": INK, "subtitleColor": MUTED},
    "axis": {
        "labelColor": MUTED,
        "labelFontSize": 11,
        "labelLimit": 0,
        "labelSeparation": 8,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "gridColor": FAINT,
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "legend": {
        "orient": "top",
        "labelColor": INK,
        "labelFontSize": 11,
        "labelLimit": 0,
        "titleFontWeight": "normal",
        "titleLimit": 0,
        "columnPadding": 14,
        "symbolLimit": 0,
        "offset": 12,
    },
}


@dataclass(frozen=True)
class Chart:
    """export/figures.py and web/charts.js choose a chart's rows by these fields."""

    title: str
    spec: Spec  # Its first parameter, `room`, is the width at hand in pixels.
    scope: Scope = "view"
    needs: tuple[str, ...] = ()  # Only cells that are ok and have these figures; none: every cell.
    limit: int | None = None  # Only so many of the most prominent...
    unit: str = "key"  # ...values of this field.


def frame(width: str, height: str | Spec, *layers: Spec, **more: Any) -> Spec:
    """Sizes given as text are Vega expressions, which may use `room`."""
    params = [{"name": "room", "value": 640}, {"name": "width", "expr": width}]
    if isinstance(height, str):
        params.append({"name": "height", "expr": height})
    return {
        "params": params,
        "width": 1,
        "height": 1 if isinstance(height, str) else height,
        "layer": list(layers),
        "config": CONFIG,
        **more,
    }


def layer(mark: str, style: Spec, *transforms: Spec, **encoding: Any) -> Spec:
    return {"mark": {"type": mark, **style}, "transform": list(transforms), "encoding": encoding}


def number(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", **more}


def name(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", **more}


def calculate(**fields: str) -> list[Spec]:
    return [{"calculate": formula, "as": field} for field, formula in fields.items()]


def where(condition: str) -> Spec:
    return {"filter": condition}


def expr(formula: str) -> Spec:
    return {"expr": formula}


def text_of(column: str) -> str:
    """A percentile as `times.add_texts` has rounded it."""
    return f"datum.{column}_text"


def time_tips(column: str, title: str = "ms") -> list[Spec]:
    return [name(f"{column}_text", title=title), name("tip_span", title="95 % interval")]


def with_span(column: str) -> list[Spec]:
    """What `time_tips` needs."""
    return calculate(tip_span=f"datum.{column}_span || 'none'")


def as_count(value: str) -> str:
    return f"format({value}, ',.0f')"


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
