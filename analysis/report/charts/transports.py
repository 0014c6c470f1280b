"""TCP and QUIC side by side: two bars for each pair."""

from pqtls.analysis.report.charts.bars import ROWS, TICKS, heading, rows
from pqtls.analysis.report.charts.chart import Chart, first_of, frame, whiskers
from pqtls.analysis.report.charts.labels import PAIR, text_of, time_tips, with_span
from pqtls.analysis.report.charts.style import BLUE, GREY, INK, MUTED
from pqtls.analysis.report.charts.vega import calculate, expr, layer, name, number
from pqtls.analysis.report.times import UNTIL

OFFSET = expr("datum.transport == 'quic' ? 15 : 0")
_TRIPS = "datum.all_round_trips"
TRIPS_TEXT = (
    f"(isValid({_TRIPS}) ? ' · ' + {_TRIPS} + ' round trip' + ({_TRIPS} == 1 ? '' : 's') : '')"
)


def chart(time: str) -> Chart:
    median = f"{time}_p50"
    scale = {"domain": ["TCP", "QUIC"], "range": [GREY, BLUE]}
    line = {"yOffset": OFFSET, "y2Offset": OFFSET, "color": INK, "strokeWidth": 1.5}
    figure = {"align": "left", "dx": 5, "dy": OFFSET, "fontSize": 11, "color": MUTED}
    spec = frame(
        "room - 135",
        {"step": 54},
        layer(
            "bar",
            {"height": 13, "yOffset": OFFSET, "cursor": "pointer"},
            *calculate(over="upper(datum.transport)"),
            *with_span(median),
            x=number(median, title=f"Median time {UNTIL[time]} (ms)", axis=TICKS, stack=None),
            color=name("over", scale=scale, legend={"title": None, "symbolType": "square"}),
            tooltip=[PAIR, name("over"), *time_tips(median)],
        ),
        whiskers("x", f"{median}_low", f"{median}_high", line),
        heading("datum.pair_name", *first_of("pair"), dy=-15),
        layer(
            "text",
            figure | {"text": expr(f"{text_of(median)} + {TRIPS_TEXT}")},
            *calculate(end=f"max(datum.{median}, datum.{median}_high)"),
            x=number("end"),
        ),
        transform=[
            {
                "joinaggregate": [{"op": "min", "field": "total_bytes", "as": "order"}],
                "groupby": ["pair"],
            }
        ],
        encoding=rows("order", "pair"),
    )
    return Chart("TCP and QUIC side by side", spec, "transports", (median,), ROWS, "pair")
