"""The heatmap, the averages, and the energy and power of operations."""

from collections.abc import Sequence

from pqtls.analysis.report.charts.bars import TICKS, heading, rows
from pqtls.analysis.report.charts.chart import first_of, frame
from pqtls.analysis.report.charts.heatmaps import RAMP
from pqtls.analysis.report.charts.plots import HEIGHT
from pqtls.analysis.report.charts.style import BLUE, GREY, INK, ORANGE, SKY, WHOLE
from pqtls.analysis.report.charts.vega import Spec, calculate, expr, layer, name, number, where
from pqtls.analysis.report.charts.wrapping import axis_labels
from pqtls.analysis.report.device.charts.parts import CALLS, ENERGY, TIME, TIPS, logarithmic, scaled
from pqtls.analysis.report.device.charts.plots import FAMILY_COLUMNS, outlined
from pqtls.analysis.report.device.charts.rows import (
    BAR,
    CODE,
    DOT,
    along,
    coloured,
    in_margin,
    labelled,
    legend_of,
    track,
)
from pqtls.analysis.store.bench_results import ESTIMATE, MEASURED

BASIS = name("energy_basis", title="basis")
JOULES = scaled("datum.energy_uj", ENERGY, ",.3r")


def heatmap() -> Spec:
    # The scale spans a factor of two at least, or it would paint noise as a difference.
    top = "max(times[1], 2 * times[0])"
    legend = {
        **{"title": "Median time (logarithmic)", "orient": "bottom", "direction": "horizontal"},
        **{"gradientLength": 150, "gradientThickness": 8, "values": expr(f"[times[0], {top}]")},
        "labelExpr": scaled("datum.value", TIME, ",.3r"),
    }
    scale = {"type": "log", "range": RAMP, "domain": expr(f"[times[0], {top}]"), "nice": False}
    dark = f"log(datum.time_us / times[0]) > 0.62 * log({top} / times[0])"
    axis = {"domain": False, "ticks": False, "labelPadding": 5, "labelColor": INK, "title": None}
    return frame(
        "clamp(room - 20 - 6.4 * longest[1], 165, 330)",
        {"step": 27},
        layer(
            "rect",
            {"stroke": "white", "strokeWidth": 2},
            color=number("time_us", scale=scale, legend=legend),
            tooltip=[*TIPS, name("measure", title="operation"), CODE],
        ),
        layer(
            "text",
            {"fontSize": 11, "color": expr(f"{dark} ? '#fff' : '#000'")},
            text=name("text"),
        ),
        transform=[
            *calculate(letters="length(datum.name)"),
            {"extent": "letters", "param": "longest"},
            {"extent": "time_us", "param": "times"},
        ],
        encoding={
            "x": name(
                "measure",
                sort={"field": "column", "op": "min"},
                axis=axis | {"orient": "top", "labelAngle": 0},
            ),
            "y": name(
                "name", sort={"field": "order", "op": "min"}, axis=axis | axis_labels("room - 185")
            ),
        },
    )


def averages(field: str, title: str, units: Sequence[str]) -> Spec:
    """The mean follows a group's costliest member, and the geometric mean its typical one."""
    looks = {"Mean": (BLUE, "circle"), "Geometric mean": (ORANGE, "diamond")}
    sums = [
        {"op": "mean", "field": field, "as": "Mean"},
        {"op": "mean", "field": "logarithm", "as": "middle"},
        {"op": "count", "as": "members"},
        {"op": "min", "field": "energy_basis", "as": "basis"},  # An estimate, if any member is.
    ]
    x, once = along(field, title, units), first_of("group")
    member = {"color": GREY, "thickness": 1.5, "size": 14, "orient": "vertical"}
    counted = "datum.members + (datum.members > 1 ? ' algorithms' : ' algorithm')"
    basis = " + ', ' + datum.basis" * (units == ENERGY)
    return frame(
        "room - 105",
        {"step": 42},
        track(*once),
        layer("tick", member | {"yOffset": DOT["yOffset"]}, x=x, tooltip=[TIPS[0], CODE]),
        layer(
            "point",
            DOT | {"opacity": 0.9},
            *once,
            {"fold": list(looks), "as": ["average", field]},
            x=x,
            **legend_of("average", looks),
        ),
        heading(f"datum.group + ' · ' + {counted}{basis}", *once),
        in_margin(f"'mean ' + {scaled('datum.Mean', units, ',.3r')}", *once, dy=1),
        in_margin(f"'geom. ' + {scaled('datum.geometric', units, ',.3r')}", *once, dy=13),
        transform=[
            *calculate(logarithm=f"log(datum.{field})"),
            {"joinaggregate": sums, "groupby": ["group"]},
            *calculate(geometric="exp(datum.middle)", **{"Geometric mean": "datum.geometric"}),
            *calculate(order="datum.by == 'family' ? datum.geometric : datum.group"),
        ],
        encoding=rows("order", "group"),
    )


def energy_ranking() -> Spec:
    looks = {MEASURED: (BLUE, "circle"), ESTIMATE: (SKY, "square")}
    dots = layer(
        "point",
        DOT,
        x=along("energy_uj", "Energy (logarithmic)", ENERGY),
        tooltip=[*TIPS, CODE],
        **legend_of("energy_basis", looks),
    )
    for channel in ("color", "shape"):  # The margin says which it is.
        dots["encoding"][channel]["legend"] = None
    texts = calculate(text=f"{JOULES} + ', ' + datum.energy_basis")
    return labelled(120, track(), dots) | {"transform": texts}


def energy_and_time() -> Spec:
    point = {"filled": True, "size": 50, "opacity": 0.85, "strokeWidth": 1}
    tips = [TIPS[0], name("measure", title="operation"), name("energy"), BASIS]
    return frame(
        "room - 80",
        HEIGHT,
        layer(
            "point",
            point | {"fillOpacity": expr(f"datum.energy_basis == '{MEASURED}' ? 1 : 0")},
            *calculate(energy=JOULES, time=scaled("datum.mean_us", TIME, ",.3r")),
            x=logarithmic("mean_us", "Mean time (logarithmic)", TIME),
            y=logarithmic("energy_uj", "Energy (logarithmic)", ENERGY, "y"),
            tooltip=[*tips, name("time"), CALLS],
            **outlined("family_name", FAMILY_COLUMNS),
        ),
    )


def power() -> Spec:
    colour = coloured("part", {"Above idle": BLUE, "With idle power": WHOLE}, "2")
    title = "Mean power, W (measured)"

    def bar(field: str, part: str) -> Spec:
        x = number(field, title=title, axis=TICKS)
        steps = where(f"isValid(datum.{field})"), *calculate(part=f"'{part}'")
        return layer("bar", BAR, *steps, x=x, color=colour, tooltip=[*TIPS, CODE])

    return labelled(95, bar("whole_w", "With idle power"), bar("power_w", "Above idle"))
