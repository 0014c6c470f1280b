"""Bars whose lengths are shares of a whole, or multiples of the least."""

from pqtls.analysis.report.charts.bars import TICKS, heading, rows
from pqtls.analysis.report.charts.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PINK,
    RED,
    SKY,
    Spec,
    calculate,
    expr,
    frame,
    layer,
    name,
    number,
    where,
)
from pqtls.analysis.report.device.charts.parts import (
    BELOW,
    DOT,
    STEP,
    TIPS,
    first_of,
    in_margin,
    whiskers,
)

BAR = {"height": 14, "yOffset": BELOW}
PERCENT = TICKS | {"format": ".0%"}
PARTS = {
    **{"hashing": BLUE, "AES": SKY, "NTT": GREEN, "FFT": "#9adbc2", "sampling": ORANGE},
    **{"arithmetic": PINK, "coding": RED, "packing": "#6a3d7c", "memory": "#f8e3ae", "other": GREY},
}


def _colours(field: str, colours: dict[str, str], columns: str) -> Spec:
    scale = {"domain": list(colours), "range": list(colours.values())}
    legend = {"title": None, "symbolType": "square", "columns": expr(columns)}
    return name(field, scale=scale, legend=legend)


def implementations() -> Spec:
    uses = {"The default code": BLUE, "Other code": SKY}
    return frame(
        "room - 110",
        STEP,
        layer(
            "bar",
            BAR,
            *calculate(use=f"{list(uses)}[datum.in_tls ? 0 : 1]"),
            x=number("ratio", title="Median time over the fastest code's", axis=TICKS),
            color=_colours("use", uses, "2"),
            tooltip=[*TIPS, name("implementation")],
        ),
        whiskers("ratio_low", "ratio_high"),
        heading("datum.label"),
        in_margin("datum.text"),
        encoding=rows("order", "slot"),
    )


def profile() -> Spec:
    title = "Share of the profiler's samples"
    return frame(
        "room - 95",
        STEP,
        layer(
            "bar",
            BAR | {"stroke": "white", "strokeWidth": 0.5},
            *calculate(place=f"indexof({list(PARTS)}, datum.part)"),
            x=number("share", title=title, axis=PERCENT, scale={"domain": [0, 1]}),
            color=_colours("part", PARTS, "room < 480 ? 3 : 5"),
            order={"field": "place", "type": "ordinal"},
            tooltip=[TIPS[0], name("part"), number("share", format=".1%"), name("functions")],
        ),
        heading("datum.label", *first_of("label")),
        in_margin("datum.text", *first_of("label")),
        encoding=rows("order", "label"),
    )


def primitives() -> Spec:
    """The primitives were timed by themselves, so their sum may pass the handshake's end."""
    colours = {"Handshake": "#d5dae1", "KEM": BLUE, "Signatures": ORANGE}
    colour = _colours("part", colours, "3")
    title = "Share of the handshake's median"
    return frame(
        "room - 120",
        {"step": 42},
        layer(
            "bar",
            BAR | {"height": 16},
            *calculate(share="1", part="'Handshake'"),
            x=number("share", title=title, axis=PERCENT, scale={"nice": False}),
            color=colour,
            tooltip=TIPS,
        ),
        layer(
            "bar",
            BAR | {"height": 8},
            *calculate(KEM="datum.kem_us", Signatures="datum.sig_us"),
            {"fold": ["KEM", "Signatures"], "as": ["part", "amount"]},
            *calculate(share="datum.amount / datum.time_us"),
            x=number("share"),
            color=colour,
            order={"field": "part"},
            tooltip=[TIPS[0], name("part"), number("amount", title="µs", format=",.1f")],
        ),
        layer(
            "point",
            DOT | {"color": INK, "shape": "diamond"},
            where("isValid(datum.lab_us)"),
            *calculate(share="datum.lab_us / datum.time_us"),
            x=number("share"),
            tooltip=[TIPS[0], name("lab_text", title="figure"), name("lab", title="from")],
        ),
        heading("datum.label"),
        in_margin("datum.text"),
        in_margin("datum.lab_text", where("isValid(datum.lab_us)"), dy=BELOW + 12),
        encoding=rows("order", "label"),
    )
