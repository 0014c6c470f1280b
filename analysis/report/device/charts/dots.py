"""Charts of rows on a logarithmic axis, where a bar's length would mean nothing."""

from pqtls.analysis.report.charts.bars import heading, rows
from pqtls.analysis.report.charts.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    MUTED,
    ORANGE,
    PINK,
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
    BYTES,
    CALLS,
    DOT,
    ENERGY,
    HOLLOW,
    STEP,
    TIME,
    TIPS,
    TRACK,
    along,
    first_of,
    in_margin,
    scaled,
    series,
    track,
    whiskers,
)
from pqtls.analysis.store.bench_results import MEASURED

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


def _medians(x: Spec, ends: tuple[str, str], margin: int, tips: list[Spec], *more: Spec) -> Spec:
    """A median without an interval is hollow."""
    fill = expr(f"isValid(datum.{ends[0]}) ? '{BLUE}' : 'white'")
    return frame(
        f"room - {margin}",
        STEP,
        track(),
        *more,
        whiskers(*ends),  # Under the dot, or they would hide its tooltip.
        layer("point", DOT | {"stroke": BLUE, "fill": fill}, x=x, tooltip=tips),
        heading("datum.label"),
        in_margin("datum.text"),
        encoding=rows("order", "label"),
    )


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
    looks = series("grade", LEVELS, columns=expr("room < 420 ? 3 : 5"))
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
            f"datum.family + ' · ' + {least} + (datum.most > datum.least ? ' to ' + {most} : '')",
            *first_of("family"),
        ),
        transform=[{"joinaggregate": ends, "groupby": ["family"]}],
        encoding=rows("least", "family"),
    )


def memory() -> Spec:
    return frame(
        "room - 120",
        STEP,
        track(),
        layer(
            "point",
            DOT | {"opacity": 0.85},
            *calculate(Stack="datum.stack_bytes", Heap="datum.heap_bytes"),
            {"fold": ["Stack", "Heap"], "as": ["part", "amount"]},
            where("datum.amount > 0"),
            x=along("amount", "Peak (logarithmic)", BYTES),
            tooltip=[TIPS[0], name("part"), number("amount", title="bytes", format=",")],
            **series("part", {"Stack": (BLUE, "circle"), "Heap": (ORANGE, "diamond")}),
        ),
        heading("datum.label"),
        in_margin("datum.text"),
        encoding=rows("order", "label"),
    )


def signing() -> Spec:
    strip = "(datum.operation == 'sign' ? 0 : 15)"
    style = {"filled": True, "size": 14, "opacity": 0.7, "yOffset": expr("datum.jitter")}
    label = heading("datum.label", *first_of("label"))
    label["mark"]["dy"] = -16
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
            **series("operation", {"sign": (BLUE, "circle"), "verify": (ORANGE, "square")}),
        ),
        label,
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
