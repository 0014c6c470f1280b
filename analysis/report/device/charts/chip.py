"""A microcontroller's charts: its RAM and flash, and how ML-DSA's signing spreads."""

from pqtls.analysis.report.charts.bars import TICKS, heading, rows
from pqtls.analysis.report.charts.chart import frame
from pqtls.analysis.report.charts.plots import COLOURS, HEIGHT, legend_below
from pqtls.analysis.report.charts.style import ALARM, BLUE, GREEN, INK, ORANGE, PINK
from pqtls.analysis.report.charts.vega import Spec, calculate, expr, layer, name, number, where
from pqtls.analysis.report.device.charts.parts import CALLS, TIME, TIPS, logarithmic
from pqtls.analysis.report.device.charts.rows import BAR, BELOW, CODE, coloured, in_margin

RAM_PARTS = {
    "Stack": ("stack_bytes", BLUE),
    "Heap": ("heap_bytes", ORANGE),
    "Static": ("static_bytes", GREEN),
    "Keys and output": ("buffer_bytes", PINK),
}


def _bytes(field: str, title: str) -> Spec:
    """The field is in the unit in which the chip's size was given."""
    unit = "(unit[0] == 1024 ? ' KiB' : ' kB')"
    words = f"'{title}, of the chip\\'s ' + format(limit[0], ',') + {unit}"
    axis = {"labelExpr": f"datum.label + {unit}", "title": expr(words)}
    return number(field, axis=TICKS | axis, scale={"nice": False})


def _against_room(bars: Spec) -> Spec:
    """The room is a mark in each row, because a line would cross the labels."""
    limit = {"color": INK, "thickness": 2, "size": 18, "yOffset": BELOW, "orient": "vertical"}
    room = number("room_bytes", title="the chip's bytes", format=",")
    too_much = in_margin("datum.verdict", where("datum.over"), dy=BELOW + 8)
    too_much["mark"] |= {"color": ALARM, "fontWeight": "bold"}
    return frame(
        "room - 120",
        {"step": 40},
        bars,
        layer("tick", limit, x=number("limit"), tooltip=[room]),
        heading("datum.label"),
        in_margin("datum.text", dy=BELOW - 4),
        in_margin("'fits, ' + datum.verdict", where("!datum.over"), dy=BELOW + 8),
        too_much,
        transform=[
            *calculate(limit="datum.room_bytes / datum.unit_bytes"),
            {"extent": "limit", "param": "limit"},
            {"extent": "unit_bytes", "param": "unit"},
        ],
        encoding=rows("order", "label"),
    )


def ram() -> Spec:
    colours = {part: colour for part, (_, colour) in RAM_PARTS.items()}
    bars = layer(
        "bar",
        BAR,
        *calculate(**{part: f"datum.{field}" for part, (field, _) in RAM_PARTS.items()}),
        {"fold": list(RAM_PARTS), "as": ["part", "amount"]},
        *calculate(place=f"indexof({list(RAM_PARTS)}, datum.part)"),
        *calculate(used="datum.amount / datum.unit_bytes"),
        x=_bytes("used", "RAM"),
        color=coloured("part", colours, "room < 420 ? 2 : 4"),
        order={"field": "place", "type": "ordinal"},
        tooltip=[TIPS[0], name("part"), number("amount", title="bytes", format=",")],
    )
    return _against_room(bars)


def flash() -> Spec:
    x, used = _bytes("used", "Flash"), calculate(used="datum.used_bytes / datum.unit_bytes")
    tips = [TIPS[0], number("used_bytes", title="bytes", format=","), CODE]
    return _against_room(layer("bar", BAR | {"color": BLUE}, *used, x=x, tooltip=tips))


def _lines(label: str, flattened: dict[str, str], style: Spec, **encoding: object) -> Spec:
    line = layer(
        "line",
        {"strokeWidth": 1.8} | style,
        {"flatten": list(flattened), "as": list(flattened.values())},
        color=name(label, scale={"range": COLOURS}, legend=legend_below()),
        **encoding,
    )
    return frame("room - 80", HEIGHT, line)


def signing_tail() -> Spec:
    # With a few calls, the axis spans less than a power of ten.
    shares = [step / 10**power for power in (4, 3, 2, 1) for step in (1, 2, 5)]
    axis = {"values": [*shares, 1], "labelExpr": "format(datum.value, '~%')"}
    title = "Calls that take this long or longer (log.)"
    return _lines(
        "tail",
        {"times_us": "time_us", "beyond": "share"},
        {"interpolate": "step-before"},
        x=logarithmic("time_us", "Time to sign (logarithmic)", TIME),
        y=number("share", title=title, scale={"type": "log", "nice": False}, axis=axis),
        tooltip=[name("tail", title="name"), CALLS],
    )


def rejections() -> Spec:
    whole = {"tickMinStep": 1, "format": "d", "tickCount": expr("room / 70")}
    return _lines(
        "tries",
        {"counts": "count", "shares": "share"},
        {"point": {"size": 25}},
        x=number("count", title="Rejections before the signature", axis=whole),
        y=number("share", title="Share of the calls", axis={"format": ".0%", "tickCount": 5}),
        tooltip=[name("name"), number("count"), number("share", format=".1%"), CALLS],
    )
