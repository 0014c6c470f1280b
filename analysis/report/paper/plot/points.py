"""Numbers against numbers: lines over a setting, or else a scatter plot."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, groupby
from typing import NamedTuple

from pqtls.analysis.report.paper.apart import check_apart
from pqtls.analysis.report.paper.caveats import why_missing
from pqtls.analysis.report.paper.names import FIGURE, described, key_of, ordered, value_of
from pqtls.analysis.report.paper.plot import plan as plans
from pqtls.analysis.report.paper.plot.layout import Figure
from pqtls.analysis.report.paper.plot.marks import Panel, look
from pqtls.analysis.report.paper.plot.plan import Axis, Drawn, Missing, Plan, ends
from pqtls.analysis.report.paper.plot.scales import Scale
from pqtls.analysis.report.paper.quantities import SETTINGS, Reading, Row, quantity, reading

MAX_IN_LEGEND = 12  # Points of a scatter plot that get a mark of their own, without --by.
MAX_TAGS, MANY_POINTS = 40, 150
# As shares of an axis: an overlap that hides a whisker, and the step between marks moved apart.
HIDING, APART = 0.1, 0.02
MAX_APART = 4  # More would stand too far from their value.
MOVED = "Marks whose whiskers would hide each other are moved apart sideways."


class _Point(NamedTuple):
    row: Row
    x: Reading
    y: Reading


def _points(plan: Plan, rows: Sequence[Row]) -> tuple[list[_Point], Missing]:
    (along,), points, missing = plan.along, [], []
    for row in rows:
        x, y = reading(row, along), reading(row, row[FIGURE])
        if x and y:
            points.append(_Point(row, x, y))
        elif y and value_of(row, along) == math.inf:
            missing.append((row, along, "not on the axis"))
        else:
            name = along if y else row[FIGURE]
            missing.append((row, name, why_missing(row, name)))
    return points, missing


def _join(
    panel: Panel,
    step: str,
    rows: Sequence[Row],
    places: dict[int, tuple[float, float]],
    series: int,
) -> None:
    """A line does not bridge a point that is missing."""
    steps = sorted((row for row in rows if row[step] is not None), key=lambda row: row[step])
    for drawn, stretch in groupby(steps, lambda row: id(row) in places):
        if drawn:
            panel.line([places[id(row)] for row in stretch], look(series))


def _coinciding(plan: Plan, points: Sequence[_Point], legend: Sequence[str]) -> Iterator[str]:
    """The last of such series hides the others."""
    places = defaultdict(set)
    for row, x, y in points:
        places[key_of(row, plan.series)].add((key_of(row, plan.facet), x.value, y.value))
    alike = defaultdict(list)
    for key, name in zip(plans.series_of(plan, [p.row for p in points]), legend, strict=False):
        alike[frozenset(places[key])].append(name)
    return (f"These coincide: {'; '.join(names)}." for names in alike.values() if names[1:])


def _reach(scale: Scale, found: Reading) -> tuple[float, float]:
    """Of the interval, as shares of the axis. An unknown end may lie anywhere."""
    if not found.has_ends:
        return scale.share(found.value), scale.share(found.value)
    low = 0 if found.low is None or (scale.log and found.low <= 0) else scale.share(found.low)
    return low, 1 if found.high is None else scale.share(found.high)


def _shifts(panel: Panel, points: Sequence[_Point], y: Axis) -> dict[int, float]:
    """By the row, for whiskers at one step of the lines that would hide each other."""
    steps, shifts = defaultdict(list), dict[int, float]()
    for point in points:
        steps[point.x.value].append(point)
    for own in steps.values():
        pairs = combinations([_reach(panel.figure, y.of(point.y)) for point in own], 2)
        overlaps = (min(a[1], b[1]) - max(a[0], b[0]) for a, b in pairs)
        if len(own) <= MAX_APART and any(overlap > HIDING for overlap in overlaps):
            shifts |= {id(p.row): APART * (n - (len(own) - 1) / 2) for n, p in enumerate(own)}
    return shifts


def draw_points(plan: Plan) -> Drawn:
    (along,), shown = plan.along, [*plan.by, *plan.facet]
    subject = [along] if along in SETTINGS else list(plan.source.subject)
    joined = plan.source.is_number(subject[0]) and subject[0] in plan.source.columns
    on_axis = [row for row in plan.rows if not joined or value_of(row, subject[0]) is not None]
    check_apart(plan.source, on_axis, [*subject, *shown], "point", "--by", plan.by)
    told = len(ordered(plan.rows, shown))
    unnamed = [n for n in subject if len(ordered(plan.rows, [*shown, n])) > told and not joined]
    if unnamed and not plan.series and len(ordered(plan.rows, unnamed)) <= MAX_IN_LEGEND:
        plan, shown, unnamed = replace(plan, by=unnamed), [*unnamed, *shown], []
    rows = plan.each_figure
    points, missing = _points(plan, rows)
    drawn = [point.row for point in points]
    if not points:
        return Drawn(Figure([], "", ""), missing, shown)
    x = Axis(quantity(along), [point.x.value for point in points], "x", plan.style)
    y = Axis(plan.quantity, [point.y.value for point in points], "y", plan.style)
    series, panels, moved = plans.series_of(plan, drawn), [], False
    xs, ys = ends(point.x for point in points), ends(point.y for point in points)
    for key, title in plans.panels_of(plan, drawn).items():
        own = [point for point in points if key_of(point.row, plan.facet) == key]
        scales = x.scale(xs, ends(p.x for p in own)), y.scale(ys, ends(p.y for p in own))
        panels.append(panel := Panel(title, *scales))
        places, shifts = {}, _shifts(panel, own, y) if along in SETTINGS else {}
        moved |= bool(shifts)
        for row, across, up in own:
            style = look(series[key_of(row, plan.series)])
            at = x.of(across).value
            if shift := shifts.get(id(row)):
                at = panel.along.at(panel.along.share(at) + shift)
            place = places[id(row)] = at, y.of(up).value
            panel.whisker(place, x.of(across), style.colour, of_figure=False)
            panel.whisker(place, y.of(up), style.colour)
            panel.point(place, style, 0.3 if len(own) > MANY_POINTS else 1)
            if unnamed and len(own) <= MAX_TAGS:
                panel.tags.append((place, described(unnamed, key_of(row, unnamed))))
        for name, number in series.items() if joined else ():
            line = [row for row in rows if key_of(row, [*plan.facet, *plan.series]) == key + name]
            _join(panel, subject[0], line, places, number)
    # A step of the load is named by its share, and every run has some that are short.
    of_load = subject == ["offered_per_s"]
    steps = ["load_share"] if of_load else subject * joined
    named = list(dict.fromkeys([*shown, *unnamed, *steps]))
    gaps = [gap for gap in missing if not (of_load and gap[2] == "too few")]
    legend, legend_title = plans.legend_of(plan, series)
    notes = [
        *plans.span_notes([point.y for point in points], [point.x for point in points]),
        *[MOVED] * moved,
        *_coinciding(plan, points, legend),
        *plans.caveat_notes(drawn, named, along),
        *plans.gap_notes(gaps, drawn, named),
        *["Steps with too few connections are left out."] * (len(gaps) < len(missing)),
    ]
    figure = Figure(panels, x.title, y.title, legend, legend_title, joined, notes)
    return Drawn(figure, missing, [*shown, *subject])
