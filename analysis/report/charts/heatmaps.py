"""KEM × signature heatmaps."""

from pqtls.analysis.report.charts.chart import Chart, frame
from pqtls.analysis.report.charts.labels import PAIR, as_count, text_of
from pqtls.analysis.report.charts.style import ALARM, FAILED, FAINT, INK, MUTED, NAVY, NO_FIGURE
from pqtls.analysis.report.charts.vega import Spec, calculate, expr, layer, name, number, where
from pqtls.analysis.report.charts.wrapping import axis_labels
from pqtls.analysis.report.times import CONNECT, UNTIL

# Lightness falls all the way, so the order survives any colour blindness, and printing in grey.
RAMP = ["#f3f9d2", "#a6dbb8", "#45b4c2", "#2166ac", NAVY]
# Up to this many KEMs, a tile is wide enough for its figure.
ROOMY = "kems[0] <= 14"
# The room for a signature's name. Only a roomy map's rows are high enough for two lines.
NAMES = f"({ROOMY} ? max(room - 20 - 50 * kems[0], 4.6 * longest[1], 130) : 999)"
TILE = f"({ROOMY} ? clamp((room - 20 - min(6.4 * longest[1], {NAMES})) / kems[0], 50, 96) : 17)"


def _heatmap(title: str, column: str, text: str, unit: str) -> Chart:
    transforms: list[Spec] = [
        *calculate(
            value=f"datum.outcome == 'ok' ? datum.{column} : null",
            figure=f"isValid(datum.value) ? {text} : datum.outcome == 'ok' ? 'no figure' : "
            "datum.outcome",
            sign="datum.outcome == 'failed' ? '×' : datum.outcome == 'ok' ? '' : '–'",
            letters="length(datum.sig_name)",
        ),
        {
            "joinaggregate": [
                {"op": "distinct", "field": half, "as": f"{half}s"} for half in ("kem", "sig")
            ]
        },
        *({"extent": field, "param": field} for field in ("kems", "sigs")),
        {"extent": "letters", "param": "longest"},
        {"extent": "value", "param": "values"},
    ]
    # The scale spans a factor of two at least, or it would paint noise as a difference.
    top = "max(values[1], 2 * values[0])"
    middle = "" if column == "round_trips" else f"sqrt(values[0] * {top}), "
    known, unknown = where("isValid(datum.value)"), where("!isValid(datum.value)")
    colour = number(
        "value",
        scale={"type": "log", "range": RAMP, "domain": expr(f"[values[0], {top}]"), "nice": False},
        legend={
            "title": f"{unit} (logarithmic)" if middle else unit,
            "orient": expr("sigs[0] > 30 ? 'top' : 'bottom'"),
            "direction": "horizontal",
            "gradientLength": 180,
            "gradientThickness": 8,
            "format": ",.2~r" if unit == "ms" else ",.3~r",
            "values": expr(f"isValid(values[0]) ? [values[0], {middle}{top}] : []"),
        },
    )
    dark = f"log(datum.value / values[0]) > 0.62 * log({top} / values[0])"
    failed = "datum.outcome == 'failed'"
    tile = {"stroke": "white", "strokeWidth": expr(f"{ROOMY} ? 2 : 0.5"), "cursor": "pointer"}
    tips = [PAIR, name("figure", title=unit)]
    reasons = [PAIR, name("figure", title="outcome"), name("reason")]
    axis = {"domain": False, "ticks": False, "labelPadding": 5, "labelColor": INK, "title": None}
    slanted = {
        "orient": "top",
        "labelAngle": expr(f"!({ROOMY}) ? -90 : room < 480 ? -60 : -35"),
        "labelAlign": "left",
        "labelBaseline": "middle",
        "labelPadding": 8,
    }
    spec = frame(
        f"kems[0] * {TILE}",
        f"sigs[0] * ({ROOMY} ? 28 : 14)",
        layer("rect", tile, known, color=colour, tooltip=tips),
        layer(
            "rect",
            tile
            | {"fill": expr(f"{failed} ? '{FAILED}' : datum.sign ? '{FAINT}' : '{NO_FIGURE}'")},
            unknown,
            tooltip=reasons,
        ),
        layer(
            "text",
            {"fontSize": 11, "color": expr(f"{dark} ? '#fff' : '#000'")},
            known,
            where(ROOMY),
            text=name("figure"),
            tooltip=tips,
        ),
        layer(
            "text",
            {
                "fontSize": 11,
                "color": expr(f"{failed} ? '{ALARM}' : '{MUTED}'"),
                "text": expr(f"{TILE} >= 6 * length(datum.figure) ? datum.figure : datum.sign"),
            },
            unknown,
            tooltip=reasons,
        ),
        transform=transforms,
        encoding={
            "x": name("kem_name", sort={"field": "kem_order", "op": "min"}, axis=axis | slanted),
            "y": name(
                "sig_name", sort={"field": "sig_order", "op": "min"}, axis=axis | axis_labels(NAMES)
            ),
        },
    )
    return Chart(title, spec)


def _times(figure: str, time: str, percent: int) -> Chart:
    column = f"{time}_p{percent}"
    return _heatmap(f"{figure} time {UNTIL[time]}", column, text_of(column), "ms")


def charts(time: str) -> dict[str, Chart]:
    count = as_count("datum.value")
    return {
        "size": _heatmap("TLS bytes, both ways", "total_bytes", count, "bytes"),
        "round-trips": _heatmap("Round trips of TLS", "round_trips", "datum.value", "round trips"),
        "median": _times("Median", time, 50),
        "p95": _times("95th percentile of the", time, 95),
        **({} if time == CONNECT else {"connect": _times("Median", CONNECT, 50)}),
    }
