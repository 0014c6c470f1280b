"""Size against time, and time against a link's parameter. Names go in legends, clear of marks."""

from pqtls.analysis.report.charts.chart import Chart, frame, log_axis, whiskers
from pqtls.analysis.report.charts.labels import PAIR, time_tips, with_span
from pqtls.analysis.report.charts.style import GREY, INK, MUTED, PALETTE
from pqtls.analysis.report.charts.vega import Spec, calculate, expr, layer, name, number, where
from pqtls.analysis.report.charts.wrapping import lines_of
from pqtls.analysis.report.links import SWEPT
from pqtls.analysis.report.times import UNTIL

# Seven colours and eight shapes: no two of 56 series look alike, even where two colours do.
COLOURS = [*PALETTE, INK]
SHAPES = [
    *("circle", "square", "triangle-up", "diamond", "cross"),
    *("triangle-down", "triangle-right", "triangle-left"),
]
MAX_SERIES = len(COLOURS) * len(SHAPES)
HEIGHT = "clamp(room * 0.55, 240, 340)"
TICKS = {"format": ",~r", "labelOverlap": "greedy", "tickCount": 6}
MARKER = {"filled": True, "size": 90, "opacity": 1, "cursor": "pointer"}


def series(field: str, legend: Spec) -> Spec:
    return {
        "color": name(field, scale={"range": COLOURS}, legend=legend),
        "shape": name(field, scale={"range": SHAPES}, legend=legend),
    }


def legend_below(title: str | None = None) -> Spec:
    place = {"title": title, "orient": "bottom", "direction": "vertical", "symbolOpacity": 1}
    return place | {"labelExpr": lines_of("datum.label", "room - 90")}


def _pareto(time: str) -> Spec:
    """A classical pair would be the whole front, so only the most post-quantum kind competes."""
    median = f"{time}_p50"
    close, behind, less = "Not surely behind the front", "Behind the front", "Less post-quantum"
    transforms: list[Spec] = [
        {"joinaggregate": [{"op": "max", "field": "quantum_halves", "as": "most"}]},
        *calculate(competes="datum.quantum_halves == datum.most"),
        {
            "window": [{"op": "min", "field": median, "as": "best"}],
            "groupby": ["competes"],
            "sort": [{"field": "total_bytes"}, {"field": median}],
        },
        *calculate(
            front=f"datum.competes && datum.{median} <= datum.best",
            kind=f"!datum.competes ? '{less}' : datum.beaten ? '{behind}' : '{close}'",
        ),
        *with_span(median),
    ]
    log = {"type": "log", "nice": False, "padding": 14}
    title = f"Median time {UNTIL[time]} (ms, logarithmic)"
    y = number(median, title=title, scale=log, axis=log_axis("y"))
    tips = [PAIR, number("total_bytes", title="bytes"), *time_tips(median)]
    kinds = {"domain": [close, behind, less], "range": [INK, GREY, "white"]}
    others = {"title": None, "orient": "top", "columns": expr("room < 520 ? 1 : 3")}
    front, looks = where("datum.front"), series("pair_name", legend_below("On the Pareto front"))
    return frame(
        "room - 70",
        HEIGHT,
        layer(
            "point",
            {"size": 40, "stroke": MUTED, "strokeWidth": 1, "opacity": 0.9, "cursor": "pointer"},
            where("!datum.front"),
            y=y,
            fill=name("kind", scale=kinds, legend=others),
            tooltip=tips,
        ),
        layer("line", {"interpolate": "step-after", "color": MUTED, "strokeWidth": 1}, front, y=y),
        whiskers("y", f"{median}_low", f"{median}_high", {"color": MUTED}, front),
        layer("point", MARKER, front, y=y, tooltip=tips, **looks),
        transform=transforms,
        encoding={
            "x": number(
                "total_bytes", title="TLS bytes (logarithmic)", scale=log, axis=log_axis("x")
            )
        },
        resolve={"scale": {"shape": "independent", "color": "independent"}},
    )


def _sweep(parameter: str, column: str, title: str) -> Chart:
    # A scale of their own, or colours and shapes would get a legend each.
    stroke = name("pair_name", scale={"range": COLOURS}, legend=None)
    y = number(column, title=f"{title} (ms)", axis=TICKS)
    kind, axis = ("log", log_axis("x")) if parameter == "rate_kbit" else ("linear", TICKS)
    scale = {"type": kind, "zero": False, "nice": False, "padding": 12}
    looks = series("pair_name", legend_below())
    tips = [PAIR, name("link"), *time_tips(column)]
    spec = frame(
        "room - 70",
        HEIGHT,
        layer("line", {"strokeWidth": 1.5}, y=y, stroke=stroke),
        whiskers("y", f"{column}_low", f"{column}_high", {"opacity": 0.6}, stroke=stroke),
        layer("point", MARKER | {"size": 60}, y=y, tooltip=tips, **looks),
        transform=with_span(column),
        encoding={"x": number("step", title=SWEPT[parameter], scale=scale, axis=axis)},
    )
    against = SWEPT[parameter].partition(" (")[0].lower()
    return Chart(f"{title} against {against}", spec, "sweep", (column,), len(COLOURS), "pair")


def charts(time: str) -> dict[str, Chart]:
    figures = {
        "median": (f"{time}_p50", f"Median time {UNTIL[time]}"),
        "p95": (f"{time}_p95", f"p95 time {UNTIL[time]}"),
    }
    return {
        "pareto": Chart("Size against time", _pareto(time), needs=("total_bytes", f"{time}_p50")),
        **{
            f"{parameter}-{figure}": _sweep(parameter, *about)
            for parameter in SWEPT
            for figure, about in figures.items()
        },
    }
