"""Single attempts: their cumulative distribution, box plots, and one column against another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.paper.apart import check_apart
from pqtls.analysis.report.paper.names import FIGURE, key_of
from pqtls.analysis.report.paper.plot import plan as plans
from pqtls.analysis.report.paper.plot.layout import Figure
from pqtls.analysis.report.paper.plot.marks import Panel, Place, look, stroke
from pqtls.analysis.report.paper.plot.named import by_name
from pqtls.analysis.report.paper.plot.plan import Axis, Drawn, Missing, Plan
from pqtls.analysis.report.paper.plot.scales import Scale
from pqtls.analysis.report.paper.quantities import Row, is_good, of_attempts
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.percentiles import percentile

BOX_PX, MAX_DOTS = 11, 20_000
_STEPS = 1500  # Of an axis. What lies closer than one of them looks the same in print.


class _Samples(NamedTuple):
    rows: list[Row]
    ordered: dict[int, Sample]  # By the `id` of each row that has a value. Time-outs come last.
    missing: Missing
    notes: list[str]

    @property
    def drawn(self) -> list[Row]:
        return [row for row in self.rows if id(row) in self.ordered]

    def finished(self, row: Row) -> Sample:
        values = self.ordered[id(row)]
        return values[np.isfinite(values)]

    def extremes(self, rows: Sequence[Row]) -> list[float]:
        return [float(self.finished(row)[end]) for row in rows for end in (0, -1)]


def _read(plan: Plan, column: str) -> list[Sample]:
    assert plan.source.read
    return plan.source.read(plan.rows, column)


def _word(row: Row, values: Sample) -> str:
    if not is_good(row):
        return str(row["outcome"])
    return "timed out" if np.isinf(values).any() else "empty"


def _noun(plan: Plan) -> str:
    return "attempts" if plan.source.name == "handshakes" else "calls"


def _samples(plan: Plan) -> _Samples:
    rows, columns = plan.each_figure, [_read(plan, name) for name in plan.figures]
    every = [values for own in zip(*columns, strict=True) for values in own]
    ordered, missing, counted = {}, [], []
    for row, values in zip(rows, every, strict=True):
        if np.isfinite(values).any():
            ordered[id(row)] = np.sort(values[~np.isnan(values)])
            counted.append(values)
        else:
            missing.append((row, row[FIGURE], _word(row, values)))
    sizes = sorted({len(values) for values in ordered.values()}) or [0]
    n = f"{sizes[0]:,}" + f" to {sizes[-1]:,}" * (len(sizes) > 1)
    notes = [f"{n} {_noun(plan)}{' each' * (len(ordered) > 1)}."]
    if late := sum(int(np.isinf(values).sum()) for values in counted):
        notes.append(f"In all, {late:,} timed out, and count as slower than all others.")
    if lost := sum(int(np.isnan(values).sum()) for values in counted):
        notes.append(f"{lost:,} more failed or have no figure, and are left out.")
    return _Samples(rows, ordered, missing, notes)


def _axis(plan: Plan, found: _Samples, flag: str) -> Axis:
    own = plan.quantity._replace(statistic="")
    return Axis(own, found.extremes(found.drawn), flag, plan.style)


def _visible(values: Sample, scale: Scale) -> Sample:
    """Of sorted values, the last in each step: a curve must have risen by all of them there."""
    steps = np.array([round(scale.share(value) * _STEPS) for value in values.tolist()])
    return values[np.flatnonzero(np.diff(steps, append=np.inf))]


def _staircase(values: Sample, total: int, scale: Scale) -> Iterator[Place]:
    """With time-outs, it ends below 100 %."""
    share = 0.0
    for value in _visible(values, scale).tolist():
        yield value, share
        share = 100 * int(np.searchsorted(values, value, "right")) / total
        yield value, share
    yield scale.high, share


def draw_shares(plan: Plan) -> Drawn:
    shown = [*plan.by, *plan.facet]
    check_apart(plan.source, plan.rows, shown, "curve", "--by", plan.by)
    found = _samples(plan)
    if not (drawn := found.drawn):
        return Drawn(Figure([], "", ""), found.missing, shown)
    axis, series, panels = _axis(plan, found, "x"), plans.series_of(plan, drawn), []
    for key, title in plans.panels_of(plan, drawn).items():
        own = [row for row in drawn if key_of(row, plan.facet) == key]
        scale = replace(axis.scale(found.extremes(drawn), found.extremes(own)), whole=False)
        panels.append(panel := Panel(title, scale, Scale(0, 103)))
        for row in own:
            number, total = series[key_of(row, plan.series)], len(found.ordered[id(row)])
            values = found.finished(row) * axis.factor
            panel.line(list(_staircase(values, total, scale)), look(number))
            # Each series has its marks at other heights, so that close curves keep theirs apart.
            for third in range(3 * (len(series) > 1)):
                share = (third + (number + 0.5) / len(series)) / 3
                if (rank := int(share * total)) < len(values):
                    panel.point((float(values[rank]), 100 * share), look(number))
    notes = [*found.notes, *plans.caveat_notes(drawn, shown)]
    notes += plans.gap_notes(found.missing, drawn, shown)
    titles = axis.title, f"Cumulative share of {_noun(plan)} (%)"
    figure = Figure(panels, *titles, *plans.legend_of(plan, series), True, notes)
    return Drawn(figure, found.missing, shown)


def _box(
    panel: Panel, ordered: Sample, middle: float, half: float, series: int, marked: bool
) -> None:
    """A percentile that falls on a time-out is not drawn, and a dotted line runs to the edge."""
    own, finished = look(series), ordered[np.isfinite(ordered)]
    p25, p50, p75, p95 = (percentile(ordered, percent).value for percent in (25, 50, 75, 95))
    p5 = percentile(ordered, 5).value if len(ordered) >= 20 else None
    sides, thin = (middle - 0.8 * half, middle + 0.8 * half), stroke(own.colour, 0.9)
    if p25 is not None and p75 is not None:
        panel.box((sides[0], p25), (sides[1], p75), own.colour, 0.3 if own.filled else 0.05)
        for start, end in ((p25, p5), (p75, p95)):
            if end is not None:
                panel.rule((middle, start), (middle, end), thin)
                panel.rule((middle - half / 2, end), (middle + half / 2, end), thin)
        low, high = (p25 if p5 is None else p5), (p75 if p95 is None else p95)
        beyond = finished[(finished < low) | (finished > high)]
    else:
        beyond = finished
    for value in _visible(beyond, panel.figure).tolist() if len(beyond) else ():
        panel.point((middle, value), own._replace(shape="circle", filled=True), 0.07)
    if len(finished) < len(ordered):
        last = float(finished[-1])
        panel.rule((middle, last), (middle, panel.figure.high), stroke(own.colour, 0.9, 2))
    if p50 is not None:
        panel.rule((sides[0], p50), (sides[1], p50), stroke(own.colour, 1.6))
    if marked:
        panel.point((middle, float(finished[-1]) if p50 is None else p50), own, 0.7)


def draw_boxes(plan: Plan) -> Drawn:
    shown = [*plan.along, *plan.by, *plan.facet]
    check_apart(plan.source, plan.rows, shown, "box", "--by", plan.by)
    found = _samples(plan)
    if not (drawn := found.drawn):
        return Drawn(Figure([], "", ""), found.missing, shown)
    axis = _axis(plan, found, "x" if plan.turned else "y")

    def paint(panel: Panel, row: Row, middle: float, half: float, series: int) -> None:
        ordered = found.ordered[id(row)] * axis.factor
        _box(panel, ordered, middle, half, series, bool(plan.series))

    values = {
        id(row): [min(float(np.median(found.ordered[id(row)])), ends[1]), *ends]
        for row in drawn
        if (ends := found.extremes([row]))
    }
    figure, unsaid = by_name(plan, axis, values, found.rows, found.missing, paint, mark_px=BOX_PX)
    long = any(len(each) >= 20 for each in found.ordered.values())
    late = any(np.isinf(each[-1]) for each in found.ordered.values())
    key = (
        "Boxes show the median and the quartiles"
        + ", and whiskers the 5th and 95th percentiles" * long
    )
    figure.notes += [f"{key}.", *found.notes, *["A dotted line marks those."] * late]
    figure.notes += (*plans.caveat_notes(drawn, shown), *plans.gap_notes(unsaid, drawn, shown))
    return Drawn(figure, found.missing, shown)


def draw_attempts(plan: Plan) -> Drawn:
    shown, (along,), (name,) = [*plan.by, *plan.facet], plan.along, plan.figures
    check_apart(plan.source, plan.rows, shown, "series", "--by", plan.by)
    rows, dots, missing, lost = plan.each_figure, {}, [], 0
    for row, xs, ys in zip(rows, _read(plan, along), _read(plan, name), strict=True):
        if (known := np.isfinite(xs + ys)).any():
            dots[id(row)], lost = np.array([xs[known], ys[known]]), lost + int((~known).sum())
        else:
            missing.append((row, name, _word(row, ys)))
    if not (drawn := [row for row in rows if id(row) in dots]):
        return Drawn(Figure([], "", ""), missing, shown)
    every = np.concatenate(list(dots.values()), axis=1)
    if every.shape[1] > MAX_DOTS:
        raise PqtlsError(
            f"These are {every.shape[1]:,} {_noun(plan)}, and a figure holds at most "
            f"{MAX_DOTS:,}. Choose fewer with --where, or draw their distribution with --y share."
        )
    if along == "start_s":  # Seconds since 1970 tell a reader nothing.
        first = every[0].min()
        for own in (every, *dots.values()):
            own[0] -= first
    linear = plan.style._replace(log=plan.style.log or "")  # Unless the user asks otherwise.
    x = Axis(of_attempts(along), every[0].tolist(), "x", linear)
    y = Axis(of_attempts(name), every[1].tolist(), "y", plan.style)
    series, panels = plans.series_of(plan, drawn), []
    for key, title in plans.panels_of(plan, drawn).items():
        here = [row for row in drawn if key_of(row, plan.facet) == key]
        own = np.concatenate([dots[id(row)] for row in here], axis=1)
        panels.append(panel := Panel(title, x.scale(every[0], own[0]), y.scale(every[1], own[1])))
        for row in here:
            for across, up in dots[id(row)].T.tolist():
                panel.point(
                    (across * x.factor, up * y.factor), look(series[key_of(row, plan.series)]), 0.3
                )
    notes = [f"{lost:,} {_noun(plan)} failed or timed out, and are left out."] * bool(lost)
    notes += (*plans.caveat_notes(drawn, shown, along), *plans.gap_notes(missing, drawn, shown))
    figure = Figure(panels, x.title, y.title, *plans.legend_of(plan, series), False, notes)
    return Drawn(figure, missing, shown)
