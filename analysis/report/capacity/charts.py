"""The charts of a capacity run: each pair's rate, and its latency against load."""

from pqtls.analysis.report.charts.bars import TICKS, heading, rows
from pqtls.analysis.report.charts.chart import Chart, frame, log_axis, whiskers
from pqtls.analysis.report.charts.labels import PAIR
from pqtls.analysis.report.charts.plots import COLOURS, HEIGHT, MARKER, legend_below, series
from pqtls.analysis.report.charts.style import BLUE, GREY, INK, MUTED
from pqtls.analysis.report.charts.vega import calculate, expr, layer, name, number, where

RATE = "handshakes_per_s"
ROWS, LINES = 24, 12


def _rates() -> Chart:
    kinds = ["The server's limit", "A lower bound"]
    text = "datum.rate_text + (datum.bound ? ', by the ' + datum.limited_by : '')"
    figure = {"align": "left", "dx": 5, "fontSize": 11, "color": MUTED, "text": expr(text)}
    legend = {"title": None, "symbolType": "square"}
    spec = frame(
        "room - 135",
        {"step": 38},
        layer(
            "bar",
            {"height": 13},
            *calculate(kind=f"{kinds}[datum.bound ? 1 : 0]"),
            x=number(RATE, title="Handshakes a second", axis=TICKS),
            color=name("kind", scale={"domain": kinds, "range": [BLUE, GREY]}, legend=legend),
            tooltip=[PAIR, name("rate_span", title="95 % interval")],
        ),
        whiskers(
            "x",
            f"{RATE}_low",
            f"{RATE}_high",
            {"color": INK, "strokeWidth": 1.5},
            where(f"datum.{RATE}"),
        ),
        heading("datum.pair_name", dy=-15),
        layer(
            "text",
            figure,
            *calculate(end=f"datum.{RATE} && max(datum.{RATE}, datum.{RATE}_high)"),
            x=number("end"),
        ),
        transform=calculate(order=f"-datum.{RATE}"),
        encoding=rows("order", "pair"),
    )
    return Chart("Handshakes a second", spec, "capacity", (RATE,), ROWS, "pair")


def _latency(column: str, title: str) -> Chart:
    # A scale of their own, or colours and shapes would get a legend each.
    stroke = name("pair_name", scale={"range": COLOURS}, legend=None)
    log = {"type": "log", "nice": False, "padding": 12}
    y = number(column, title=f"{title} (ms, logarithmic)", scale=log, axis=log_axis("y"))
    x = number("offered_per_s", title="Handshakes offered a second", axis=TICKS)
    tips = [PAIR, x | {"format": ",.0f"}, number(column, title="ms", format=",.1f")]
    limit = {"color": MUTED, "strokeDash": [4, 3]}
    words = {
        "align": "left",
        "dx": 4,
        "dy": -7,
        "color": MUTED,
        "fontSize": 11,
        "text": "p99 limit",
    }
    at_limit = {"y": number("p99_limit_ms", aggregate="max")}
    spec = frame(
        "room - 70",
        HEIGHT,
        layer("line", {"strokeWidth": 1.5}, x=x, y=y, stroke=stroke),
        layer(
            "point",
            MARKER | {"size": 50},
            x=x,
            y=y,
            tooltip=tips,
            **series("pair_name", legend_below()),
        ),
        layer("rule", limit, **at_limit),
        layer("text", words, x={"value": 0}, **at_limit),
    )
    return Chart(f"{title} against load", spec, "capacity", (column,), LINES, "pair")


def capacity_charts() -> dict[str, Chart]:
    """The first takes cells, and the others take the steps of their load."""
    return {
        "capacity": _rates(),
        "load-p99": _latency("latency_ms_p99", "p99 latency"),
        "load-median": _latency("latency_ms_p50", "Median latency"),
    }
