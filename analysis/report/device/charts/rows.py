"""Charts with a row for each algorithm, pair or suite.

On a logarithmic axis a bar's length would mean nothing, so those charts have dots. Bars are for
shares of a whole, and for multiples of the least.
"""

from collections.abc import Mapping, Sequence

from pqtls.analysis.report.charts.bars import TICKS, heading, rows
from pqtls.analysis.report.charts.chart import first_of, frame, markers, whiskers
from pqtls.analysis.report.charts.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    MUTED,
    ORANGE,
    PINK,
    PURPLE,
    RED,
    SKY,
    WHOLE,
)
from pqtls.analysis.report.charts.style import TRACK as TRACK_COLOUR
from pqtls.analysis.report.charts.vega import Spec, calculate, expr, layer, name, number, where
from pqtls.analysis.report.device.charts.parts import (
    BYTES,
    CALLS,
    ENERGY,
    HOLLOW,
    TIME,
    TIPS,
    logarithmic,
    scaled,
)
from pqtls.analysis.store.bench_results import MEASURED

STEP = {"step": 36}
BELOW = 7  # Pixels from a row's middle to its marks. Its label stands above them.
TRACK = {"height": 14, "yOffset": BELOW, "color": TRACK_COLOUR, "x2": expr("width")}
DOT = {"size": 70, "opacity": 1, "filled": True, "yOffset": BELOW}
CODE = name("code")
LEVELS = {
    "level 1": (GREEN, "circle"),
    "level 2": (PINK, "triangle-up"),
    "level 3": (BLUE, "square"),
    "level 5": (ORANGE, "diamond"),
    "no level": (MUTED, "cross"),
}

ENERGIES = {
    "Computation, measured": (BLUE, "circle"),
    "Computation, estimate": (SKY, "square"),
    "Radio, estimate": (ORANGE, "diamond"),
}
# A format with the digits that the row's time supports. `scaled` puts it between quotes.
_AS_ITS_TIME = ",.' + datum.digits + 'r"

BAR = {"height": 14, "yOffset": BELOW}
PERCENT = TICKS | {"format": ".0%"}
PARTS = {
    **{"hashing": BLUE, "AES": SKY, "NTT": GREEN, "FFT": "#9adbc2", "sampling": ORANGE},
    **{"arithmetic": PINK, "coding": RED, "packing": PURPLE, "memory": "#f8e3ae", "other": GREY},
}


def along(field: str, title: str | Spec, units: Sequence[str]) -> Spec:
    """For a chart of rows, whose labels a grid would cross."""
    x = logarithmic(field, title, units)
    return x | {"axis": x["axis"] | {"grid": False}}


def track(*transforms: Spec) -> Spec:
    return layer("bar", TRACK, *transforms, x={"value": 0})


def _whiskers(low: str, high: str) -> Spec:
    style = {"yOffset": BELOW, "y2Offset": BELOW, "color": MUTED, "strokeWidth": 1.5}
    return whiskers("x", low, high, style)


def in_margin(text: str, *transforms: Spec, dy: int | Spec = BELOW) -> Spec:
    style = {"align": "left", "dx": 6, "dy": dy, "fontSize": 11, "color": MUTED}
    return layer("text", style | {"text": expr(text)}, *transforms, x={"value": expr("width")})


def legend_of(field: str, looks: Mapping[str, tuple[str, str]], **legend: object) -> Spec:
    return markers(field, looks, legend={"title": None, "symbolOpacity": 1, **legend})


def labelled(margin: int, *layers: Spec, key: str = "label") -> Spec:
    """Each row has its label above its marks, and its text in a margin of so many pixels."""
    texts = heading("datum.label"), in_margin("datum.text")
    return frame(f"room - {margin}", STEP, *layers, *texts, encoding=rows("order", key))


def _medians(x: Spec, ends: tuple[str, str], margin: int, tips: list[Spec], *more: Spec) -> Spec:
    """A median without an interval is hollow."""
    fill = expr(f"isValid(datum.{ends[0]}) ? '{BLUE}' : 'white'")
    dot = layer("point", DOT | {"stroke": BLUE, "fill": fill}, x=x, tooltip=tips)
    # The whiskers lie under the dot, or they would hide its tooltip.
    return labelled(margin, track(), *more, _whiskers(*ends), dot)


def ranking() -> Spec:
    x = along("time_us", "Median time (logarithmic)", TIME)
    return _medians(x, ("low_us", "high_us"), 70, [*TIPS, CODE])


def suites() -> Spec:
    x = along("time_us", "Not TLS. Median time (logarithmic)", TIME)
    return _medians(x, ("low_us", "high_us"), 115, TIPS)


def host_ratios() -> Spec:
    x = along("ratio", "This host's time over the other's (log.)", ())
    tips = [*TIPS, name("here"), name("there"), name("reference", title="other host")]
    style = {"color": INK, "thickness": 1, "size": 14, "yOffset": BELOW, "orient": "vertical"}
    same = layer("tick", style, *calculate(one="1"), x=number("one"))
    return _medians(x, ("ratio_low", "ratio_high"), 60, tips, same)


def families() -> Spec:
    looks = legend_of("grade", LEVELS, columns=expr("room < 420 ? 3 : 5"))
    least, most = (scaled(f"datum.{end}", TIME, ",.3r") for end in ("least", "most"))
    ends = [
        {"op": op, "field": "time_us", "as": end} for op, end in (("min", "least"), ("max", "most"))
    ]
    return frame(
        "room - 20",
        STEP,
        track(*first_of("family")),
        layer(
            "point",
            DOT | HOLLOW | {"size": 45, "opacity": 0.8},
            *calculate(grade="test(/^[0-9]/, datum.level) ? 'level ' + datum.level : 'no level'"),
            x=along("time_us", "Median time (logarithmic)", TIME),
            tooltip=[*TIPS, CODE],
            stroke=looks["color"],
            **looks,
        ),
        heading(
            f"datum.family_name + ' · ' + {least}"
            f" + (datum.most > datum.least ? ' to ' + {most} : '')",
            *first_of("family"),
        ),
        transform=[{"joinaggregate": ends, "groupby": ["family"]}],
        encoding=rows("least", "family"),
    )


def memory() -> Spec:
    dots = layer(
        "point",
        DOT | {"opacity": 0.85},
        *calculate(Stack="datum.stack_bytes", Heap="datum.heap_bytes"),
        {"fold": ["Stack", "Heap"], "as": ["part", "amount"]},
        where("datum.amount > 0"),
        x=along("amount", "Peak (logarithmic)", BYTES),
        tooltip=[TIPS[0], name("part"), number("amount", title="bytes", format=",")],
        **legend_of("part", {"Stack": (BLUE, "circle"), "Heap": (ORANGE, "diamond")}),
    )
    return labelled(120, track(), dots)


def signing() -> Spec:
    strip = "(datum.operation == 'sign' ? 0 : 15)"
    style = {"filled": True, "size": 14, "opacity": 0.7, "yOffset": expr("datum.jitter")}
    median = {"color": GREY, "thickness": 1, "size": 13, "orient": "vertical"}
    return frame(
        "room - 125",
        {"step": 52},
        layer("bar", TRACK | {"height": 13, "yOffset": expr(strip)}, x={"value": 0}),
        layer("tick", median | {"yOffset": expr(strip)}, *calculate(one="1"), x=number("one")),
        layer(
            "point",
            style,
            {"flatten": ["sample"], "as": ["ratio"]},
            {"window": [{"op": "row_number", "as": "number"}]},
            *calculate(jitter=f"{strip} - 4.5 + datum.number * 0.618 % 1 * 9"),
            x=along("ratio", "A call's time over the median (log.)", ()),
            tooltip=[TIPS[0], name("operation"), number("ratio"), CALLS, CODE, name("flags")],
            **legend_of("operation", {"sign": (BLUE, "circle"), "verify": (ORANGE, "square")}),
        ),
        heading("datum.label", *first_of("label"), dy=-16),
        in_margin("datum.text", dy=expr(strip)),
        encoding=rows("prominence", "label"),
    )


def _energy_text(what: str, value: str, basis: str, style: str = ",.3r") -> str:
    figure = f"{scaled(value, ENERGY, style)} + ', ' + {basis}"
    return f"'{what} ' + (isValid({value}) ? {figure} : 'unknown')"


def energy(prefix: str) -> Spec:
    """Computation beside communication. Whatever shows an estimate says so.

    The legend and the axis name only the series that are there, which `place` numbers.
    """
    colours, shapes = map(list, zip(*ENERGIES.values(), strict=True))
    measured = f"datum.energy_basis == '{MEASURED}'"
    shown = "domain('color')"
    with_meter = f"length({shown}) > 1 ? 'measured and estimate' : 'measured'"
    bases = f"{shown}[0] === 0 ? ({with_meter}) : 'estimate'"
    title = expr(f"['{prefix}Energy (logarithmic):', {bases}]")
    legend = {"title": None, "labelExpr": f"{list(ENERGIES)}[datum.value]"}
    legend_look = legend | {"columns": expr("room < 480 ? 1 : 3")}
    basis = f"({measured} ? 'measured' : 'estimate')"
    return frame(
        "room - 150",
        {"step": 44},
        track(),
        layer(
            "point",
            DOT | {"opacity": 0.9},
            {"fold": ["energy_uj", "radio_estimate_uj"], "as": ["field", "amount"]},
            where("datum.amount > 0"),
            *calculate(
                place=f"datum.field != 'energy_uj' ? 2 : {measured} ? 0 : 1",
                part=f"{list(ENERGIES)}[datum.place]",
                colour=f"{colours}[datum.place]",
                marker=f"{shapes}[datum.place]",
                figure=scaled("datum.amount", ENERGY, _AS_ITS_TIME),
                source="datum.place < 2 ? datum.energy_note : 'bytes × energy per byte'",
            ),
            x=along("amount", title, ENERGY),
            color=name("place", scale={"range": {"field": "colour"}}, legend=legend_look),
            shape=name("place", scale={"range": {"field": "marker"}}, legend=legend_look),
            tooltip=[TIPS[0], name("part"), name("figure"), name("source", title="from")],
        ),
        heading("datum.label"),
        in_margin(_energy_text("CPU", "datum.energy_uj", basis, _AS_ITS_TIME), dy=5),
        in_margin(_energy_text("radio", "datum.radio_estimate_uj", "'estimate'"), dy=17),
        transform=calculate(total="(datum.energy_uj || 0) + (datum.radio_estimate_uj || 0)"),
        encoding=rows("total", "label"),
    )


def coloured(field: str, colours: dict[str, str], columns: str) -> Spec:
    scale = {"domain": list(colours), "range": list(colours.values())}
    legend = {"title": None, "symbolType": "square", "columns": expr(columns)}
    return name(field, scale=scale, legend=legend)


def implementations() -> Spec:
    uses = {"The default code": BLUE, "Other code": SKY}
    bars = layer(
        "bar",
        BAR,
        *calculate(use=f"{list(uses)}[datum.in_tls ? 0 : 1]"),
        x=number("ratio", title="Median time over the fastest code's", axis=TICKS),
        color=coloured("use", uses, "2"),
        tooltip=[*TIPS, name("implementation")],
    )
    return labelled(110, bars, _whiskers("ratio_low", "ratio_high"), key="slot")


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
            color=coloured("part", PARTS, "room < 480 ? 3 : 5"),
            order={"field": "place", "type": "ordinal"},
            tooltip=[TIPS[0], name("part"), number("share", format=".1%"), name("functions")],
        ),
        heading("datum.label", *first_of("label")),
        in_margin("datum.text", *first_of("label")),
        encoding=rows("order", "label"),
    )


def primitives() -> Spec:
    """The primitives were timed by themselves, so their sum may pass the handshake's end."""
    colours = {"Handshake": WHOLE, "KEM": BLUE, "Signatures": ORANGE}
    colour = coloured("part", colours, "3")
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
