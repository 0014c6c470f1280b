"""Times to connect and to the response: by mode and chain, and through a transfer."""

from collections.abc import Mapping

from pqtls.analysis.report.cells import LAST_BYTE, MEDIAN
from pqtls.analysis.report.charts.bars import BAR, ROWS, STEP, TICKS, at_end, heading, rows
from pqtls.analysis.report.charts.style import (
    BLUE,
    Chart,
    Spec,
    calculate,
    expr,
    frame,
    layer,
    name,
    number,
    text_of,
    time_tips,
    where,
    with_span,
)
from pqtls.analysis.report.times import HEADINGS

PALE = "#b5dcf4"
# Each has a row for every setting.
FAMILIES = 2


def _moments(moments: Mapping[str, str], label: str, figure: str, order: str) -> Spec:
    """Both bars start at the first SYN. The second is thinner, so that neither hides the other."""
    scale = {"domain": list(moments), "range": [PALE, BLUE]}
    legend = {"title": None, "symbolType": "square"}
    bars = [
        layer(
            "bar",
            BAR | {"height": height},
            where(f"isValid(datum.{column})"),
            *calculate(moment=repr(moment)),
            *with_span(column),
            x=number(column, title="Median time from the first SYN (ms)", axis=TICKS),
            color=name("moment", scale=scale, legend=legend),
            tooltip=[name("cell_id"), name("moment"), *time_tips(column)],
        )
        for (moment, column), height in zip(moments.items(), (15, 7), strict=True)
    ]
    end = calculate(end=f"max({', '.join(f'datum.{column}' for column in moments.values())})")
    spec = frame(
        "room - 125",
        STEP,
        *bars,
        heading(label),
        at_end("end", figure, *end),
        transform=calculate(order=order),
        encoding=rows("order"),
    )
    spec["layer"][2]["mark"]["limit"] = expr("max(room, 560)")
    return spec


def charts(time: str) -> dict[str, Chart]:
    # Without a response, the modes that a cell is set against may end at the first byte.
    end = time if time == "last_byte_ms" else "first_byte_ms"
    connect, later, last = map(text_of, (MEDIAN, f"{end}_p50", LAST_BYTE))
    settings = _moments(
        {HEADINGS[end]: f"{end}_p50", "Connect": MEDIAN},
        "(datum.key == datum.family ? datum.pair + ' · ' : '') + datum.variant",
        f"{connect} + ({later} ? ' · ' + {later} : '')",
        "datum.family * 1e7 + (datum.key == datum.family ? 0 : datum.key + 1)",
    )
    transfer = _moments(
        {"Last byte": LAST_BYTE, "Connect": MEDIAN},
        "datum.pair",
        f"{last} + ' · ' + format(100 * datum.connect_share, '.0f') + ' %'",
        f"datum.{LAST_BYTE}",
    )
    return {
        "settings": Chart(
            "What modes and chains cost", settings, "family", ("family", MEDIAN), FAMILIES, "family"
        ),
        "transfer": Chart(
            "Connecting, within a transfer", transfer, needs=("connect_share",), limit=ROWS
        ),
    }
