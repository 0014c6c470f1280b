"""Numbers against names: dots, or bars for one series of amounts. Box plots share the frame."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from pqtls.analysis.report.paper import font
from pqtls.analysis.report.paper.apart import check_apart
from pqtls.analysis.report.paper.caveats import why_missing
from pqtls.analysis.report.paper.names import FIGURE, Key, described, key_of, label, ordered
from pqtls.analysis.report.paper.plot import plan as plans
from pqtls.analysis.report.paper.plot.layout import Figure, grid_columns
from pqtls.analysis.report.paper.plot.marks import INK, Panel, look
from pqtls.analysis.report.paper.plot.plan import Axis, Drawn, Missing, Plan, ends
from pqtls.analysis.report.paper.plot.scales import TEXT_PX, of_names
from pqtls.analysis.report.paper.quantities import Row, is_exact, quantity, reading
from pqtls.analysis.report.wording import capital

# Draws a row in a panel, with the middle and the half width of its place, and its series.
Painter = Callable[[Panel, Row, float, float, int], None]
DOT_PX = 7
_SPARSE = 0.75  # Panels that fill less of the names than this have only their own.
_OBVIOUS = ("kem", "sig", "pair", "algorithm", "level", "kem_family", "sig_family", "cell_id")


def _stand_upright(plan: Plan, names: Sequence[str], panels: int, name_px: float) -> bool:
    """Whether the names fit under the axis, unturned and with no word broken."""
    room = plan.style.width_px - 70
    across = grid_columns(panels, room)
    band = (room / across - 16 * (across > 1)) / max(1, len(names))
    words = (word for name in names for word in re.split(r" (?!%|×|ms\b)", name))
    if plan.turned or band < name_px or max(font.width(w, TEXT_PX) for w in words) > band - 8:
        return False
    return all(len(font.wrapped(name, TEXT_PX, band - 8)) <= 2 for name in names)


def by_name(
    plan: Plan,
    axis: Axis,
    values: Mapping[int, Sequence[float]],
    rows: Sequence[Row],
    missing: Missing,
    paint: Painter,
    *,
    mark_px: float,
    from_zero: bool = False,
) -> tuple[Figure, Missing]:
    """`values` has what each drawn row puts on the axis, its figure first, by the row's `id`.

    Also returns what is missing with no word in its place.
    """
    along, drawn = plan.along, [row for row in rows if id(row) in values]
    keys = plans.limited(ordered(rows, along), plans.MAX_NAMES, "The axis", "names")
    if plan.style.sort:
        rising = sorted(drawn, key=lambda row: values[id(row)][0])
        keys = list(dict.fromkeys([*(key_of(row, along) for row in rising), *keys]))
    names = {k: label(along[0], k[0]) if len(k) == 1 else described(along, k) for k in keys}
    titles, series = plans.panels_of(plan, rows), plans.series_of(plan, drawn)
    sparse = len(ordered(rows, [*plan.facet, *along])) < _SPARSE * len(titles) * len(keys)
    # A name's marks stand around its middle, with no room for the series that it lacks.
    slots = defaultdict[Key, list[int]](list)
    for row in drawn:
        slots[key_of(row, [*plan.facet, *along])].append(series[key_of(row, plan.series)])
    name_px = max(map(len, slots.values())) * mark_px + 6
    words = [word for _, _, word in missing]
    widest = max((font.width(word, TEXT_PX) + 4 for word in words), default=0)
    turned = sparse or not _stand_upright(
        plan, [*names.values()], len(titles), max(name_px, widest)
    )
    every, panels, unsaid = [value for own in values.values() for value in own], [], []
    for facet, title in titles.items():
        own = [row for row in rows if key_of(row, plan.facet) == facet]
        present = {key_of(row, along) for row in own}
        places: dict[Key, int] = {
            k: n for n, k in enumerate(k for k in keys if k in present or not sparse)
        }
        numbers = axis.scale(
            every, (v for r in own for v in values.get(id(r), ())), from_zero=from_zero
        )
        panel = Panel(
            title, of_names([names[k] for k in places], downwards=turned), numbers, turned
        )
        filled = {key_of(row, along) for row in own if id(row) in values}
        step = mark_px / name_px * (1 if turned else 0.8)
        for row in (row for row in own if id(row) in values):
            key, number = key_of(row, along), series[key_of(row, plan.series)]
            beside = sorted(slots[facet + key])
            offset = beside.index(number) - (len(beside) - 1) / 2
            paint(panel, row, places[key] + offset * step, step / 2, number)
        for gap in (gap for gap in missing if key_of(gap[0], plan.facet) == facet):
            key, word = key_of(gap[0], along), gap[2].replace("empty", "no figure")
            if key in filled or panel.gaps.setdefault(places[key], word) != word:
                unsaid.append(gap)
        panels.append(panel)
    title = "" if set(along) <= set(_OBVIOUS) or along[1:] else capital(quantity(along[0]).words)
    both = (axis.title, title * plan.source.is_number(along[0])) if turned else (title, axis.title)
    return Figure(panels, *both, *plans.legend_of(plan, series), name_px=name_px), unsaid


def draw_dots(plan: Plan) -> Drawn:
    shown = [*plan.along, *plan.by, *plan.facet]
    check_apart(plan.source, plan.rows, shown, "point", "--by", plan.by)
    rows = plan.each_figure
    readings = {id(row): found for row in rows if (found := reading(row, row[FIGURE]))}
    missing = [(r, r[FIGURE], why_missing(r, r[FIGURE])) for r in rows if id(r) not in readings]
    if not readings:
        return Drawn(Figure([], "", ""), missing, shown)
    figures = [found.value for found in readings.values()]
    axis = Axis(plan.quantity, figures, "x" if plan.turned else "y", plan.style)
    # A bar must start at zero, where times that are nearly alike would all look the same.
    amounts = is_exact(plan.figures[0]) or plan.quantity.unit == "handshakes/s"
    bars = amounts and not plan.series and not axis.log and min(figures) >= 0

    def paint(panel: Panel, row: Row, middle: float, _half: float, series: int) -> None:
        found, own = axis.of(readings[id(row)]), look(series)
        panel.whisker((middle, found.value), found, INK if bars else own.colour)
        if bars:
            panel.box((middle - 0.32, 0), (middle + 0.32, found.value), own.colour, 0.45)
        else:
            panel.point((middle, found.value), own)

    values = {key: ends([found]) for key, found in readings.items()}
    # Where a reader would judge a ratio by eye, the axis must not make it look larger.
    zero = bars or 1.5 * min(figures) <= max(figures) <= 3 * min(figures)
    figure, unsaid = by_name(
        plan, axis, values, rows, missing, paint, mark_px=DOT_PX, from_zero=zero
    )
    drawn = [row for row in rows if id(row) in readings]
    figure.notes += plans.span_notes(list(readings.values()))
    figure.notes += (*plans.caveat_notes(drawn, shown), *plans.gap_notes(unsaid, drawn, shown))
    return Drawn(figure, missing, shown)
