"""Computation beside communication. Whatever shows an estimate says so."""

from pqtls.analysis.report.charts.bars import heading, rows
from pqtls.analysis.report.charts.style import (
    BLUE,
    ORANGE,
    SKY,
    Spec,
    calculate,
    expr,
    frame,
    layer,
    name,
    where,
)
from pqtls.analysis.report.device.charts.parts import (
    DOT,
    ENERGY,
    TIPS,
    along,
    in_margin,
    scaled,
    track,
)
from pqtls.analysis.store.bench_results import MEASURED

SERIES = {
    "Computation, measured": (BLUE, "circle"),
    "Computation, estimate": (SKY, "square"),
    "Radio, estimate": (ORANGE, "diamond"),
}
# A format with the digits that the row's time supports. `scaled` puts it between quotes.
_AS_ITS_TIME = ",.' + datum.digits + 'r"


def _text(what: str, value: str, basis: str, style: str = ",.3r") -> str:
    figure = f"{scaled(value, ENERGY, style)} + ', ' + {basis}"
    return f"'{what} ' + (isValid({value}) ? {figure} : 'unknown')"


def energy(prefix: str) -> Spec:
    """The legend and the axis name only the series that are there, which `place` numbers."""
    colours, shapes = map(list, zip(*SERIES.values(), strict=True))
    measured = f"datum.energy_basis == '{MEASURED}'"
    shown = "domain('color')"
    with_meter = f"length({shown}) > 1 ? 'measured and estimate' : 'measured'"
    bases = f"{shown}[0] === 0 ? ({with_meter}) : 'estimate'"
    title = expr(f"['{prefix}Energy (logarithmic):', {bases}]")
    legend = {"title": None, "labelExpr": f"{list(SERIES)}[datum.value]"}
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
                part=f"{list(SERIES)}[datum.place]",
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
        in_margin(_text("CPU", "datum.energy_uj", basis, _AS_ITS_TIME), dy=5),
        in_margin(_text("radio", "datum.radio_estimate_uj", "'estimate'"), dy=17),
        transform=calculate(total="(datum.energy_uj || 0) + (datum.radio_estimate_uj || 0)"),
        encoding=rows("total", "label"),
    )
