"""The answer's chart: for each of a few pairs, its bytes and its time side by side, by cause."""

from collections.abc import Mapping
from typing import NamedTuple

from pqtls.analysis.report.answer.causes import BYTE_PARTS, TIME_PARTS
from pqtls.analysis.report.charts.bars import heading, rows
from pqtls.analysis.report.charts.chart import HEADING_LINES, Chart, frame
from pqtls.analysis.report.charts.style import (
    BLUE,
    BROWN,
    GREEN,
    GREY,
    INK,
    MUTED,
    ORANGE,
    PINK,
    PURPLE,
    SKY,
    TRACK,
)
from pqtls.analysis.report.charts.vega import Spec, calculate, expr, layer, name, number, where
from pqtls.analysis.report.charts.wrapping import LINE
from pqtls.analysis.report.times import UNTIL
from pqtls.analysis.report.wording import capital

# In pixels: the room for a bar's figure, and how far a bar lies below the middle of its row.
FIGURE, DOWN = 66, 10
# A thinner part would add a line to the legend and nothing to the bar.
LEAST_SHARE = 0.01
# A row grows on both sides for a heading of several lines, and those all stand above its middle.
_RAISED = f"-{LINE} / 2 * (({HEADING_LINES}[1] || 1) - 1)"
_ADVISED = "datum.role == 'advised'"


class Panel(NamedTuple):
    field: str  # Starts the names of the fields that it adds.
    title: str
    left: str  # This and the next three are Vega expressions.
    total: str
    text: str
    split: str  # Whether the parts are those of the total.
    parts: Mapping[str, tuple[str, ...]]
    colours: tuple[str, ...]  # Of the parts, and of what they leave.


def _place(panel: Panel, amount: str) -> str:
    return f"{panel.left} + {amount} / datum.{panel.field}_most * (width / 2 - {FIGURE})"


def _bars(panel: Panel) -> Spec:
    """With their own legend, under them."""
    causes = [*map(capital, panel.parts), "Other"]
    legend: Spec = {"title": None, "orient": "none", "symbolType": "square"}
    legend |= {"direction": "horizontal", "aria": False}
    legend |= {"legendX": expr(panel.left), "legendY": expr("height + 8")}
    legend |= {"columns": expr("room < 600 ? 1 : 2"), "labelExpr": f"{causes}[datum.value]"}
    total = f"datum.{panel.field}_total"
    sums = (" + ".join(f"(datum.{c} || 0)" for c in columns) for columns in panel.parts.values())
    amounts = [f"({panel.split} ? max(0, {each}) : 0)" for each in sums]
    amounts = [f"({each} < {LEAST_SHARE} * {total} ? 0 : {each})" for each in amounts]
    amounts.append(f"max(0, {total} - {' - '.join(amounts)})")
    fields = {f"part{place}": amount for place, amount in enumerate(amounts)}
    return layer(
        "bar",
        {"height": 14, "yOffset": DOWN, "cursor": "pointer"},
        *calculate(**fields),
        {"fold": list(fields), "as": ["field", "amount"]},
        where(f"datum.amount > 0 && datum.amount >= {LEAST_SHARE} * {total}"),
        *calculate(
            part="toNumber(slice(datum.field, 4))",
            colour=f"{list(panel.colours)}[datum.part]",
        ),
        {"stack": "amount", "groupby": ["key"], "sort": [{"field": "part"}], "as": ["from", "to"]},
        # What was left out for being thin is shared out, so that a bar ends at its total.
        {"joinaggregate": [{"op": "sum", "field": "amount", "as": "drawn"}], "groupby": ["key"]},
        *calculate(
            start=_place(panel, f"datum.from / datum.drawn * {total}"),
            end=_place(panel, f"datum.to / datum.drawn * {total}"),
            cause=f"{causes}[datum.part]",
            share=f"format(100 * datum.amount / {total}, '.0f') + ' %'",
            said="datum.pair_name + ': ' + datum.cause + ', ' + datum.share",
        ),
        x=number("start", scale=None, axis=None),
        x2={"field": "end"},
        description=name("said"),
        color=name("part", scale={"range": {"field": "colour"}}, legend=legend),
        tooltip=[name("pair_name", title="pair"), name("cause", title="part"), name("share")],
    )


def _labels(panel: Panel) -> list[Spec]:
    """Each bar's figure, and the panel's title above the first row."""
    figure = {"align": "left", "dx": 4, "dy": DOWN + 1, "fontSize": 11, "text": expr(panel.text)}
    figure |= {"fontWeight": expr(f"{_ADVISED} ? 'bold' : 'normal'")}
    title = {"align": "left", "baseline": "bottom", "color": MUTED, "text": panel.title}
    end = _place(panel, f"datum.{panel.field}_total")
    return [
        layer(
            "text",
            figure,
            *calculate(end=end, said=f"'{panel.title}: ' + ({panel.text})"),
            x=number("end", scale=None, axis=None),
            description=name("said"),
        ),
        layer(
            "text",
            title,
            where("!datum.place"),
            x={"value": expr(panel.left)},
            y={"value": expr(f"{_RAISED} - 6")},
        ),
    ]


def answer_chart(time: str) -> Chart:
    """For `Answer.rows` whose primary time this is."""
    median = f"datum.{time}_p50"
    panels = (
        Panel(
            field="size",
            title="Handshake bytes",
            left="0",
            total="datum.total_bytes",
            text="format(datum.total_bytes, ',.0f')",
            split="true",
            parts=BYTE_PARTS,
            colours=(PURPLE, ORANGE, GREY),
        ),
        Panel(
            field="wait",
            title=f"Median time {UNTIL[time]}",
            left="width / 2",
            total=f"({median} || 0)",
            text=f"isValid({median}) ? {median}_text + ' ms' : 'timed out'",
            split=f"datum.why_time == '{time}'",
            parts={cause: TIME_PARTS[cause] for cause in list(TIME_PARTS)[:-1]},
            colours=(BLUE, SKY, GREEN, PINK, BROWN, GREY),
        ),
    )
    totals = calculate(**{f"{panel.field}_total": panel.total for panel in panels})
    most = [{"op": "max", "field": f"{p.field}_total", "as": f"{p.field}_top"} for p in panels]
    # A lone pair was not chosen, and one that is not post-quantum is only the best there is.
    advised = "datum.pairs > 1 && datum.quantum_halves ? 'Advised: ' : ''"
    role = f"({_ADVISED} ? ({advised}) : datum.role == 'baseline' ? 'Baseline: ' : '')"
    band = {"color": TRACK, "aria": False, "cornerRadius": 4, "x": -6, "x2": expr("width + 6")}
    band |= {"yOffset": expr(_RAISED)}
    spec = frame(
        "room - 20",
        {"step": 46},
        layer("rect", band, where(_ADVISED)),
        *(each for panel in panels for each in (_bars(panel), *_labels(panel))),
        heading(
            f"{role} + datum.pair_name + ' (' + datum.standing + ')'",
            color=expr(f"datum.role == 'rival' ? '{MUTED}' : '{INK}'"),
            fontWeight=expr(f"{_ADVISED} ? 'bold' : 'normal'"),
        ),
        transform=[
            *totals,
            {"joinaggregate": [*most, {"op": "count", "as": "pairs"}]},
            *calculate(**{f"{p.field}_most": f"datum.{p.field}_top || 1" for p in panels}),
        ],
        encoding=rows("place"),
        resolve={"scale": {"color": "independent"}},
    )
    return Chart("What a handshake costs in bytes and in time", spec)
