"""What is to be drawn, and what every kind of figure shares: panels, series, axes and notes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.paper.caveats import caveats, short_notes
from pqtls.analysis.report.paper.names import FIGURE, Key, described, key_of, label, ordered
from pqtls.analysis.report.paper.plot.layout import Figure
from pqtls.analysis.report.paper.plot.marks import MAX_SERIES
from pqtls.analysis.report.paper.plot.scales import Scale, of_numbers
from pqtls.analysis.report.paper.quantities import LARGER, Quantity, Reading, Row, quantity
from pqtls.analysis.report.paper.sources import Source
from pqtls.analysis.report.wording import capital

MAX_PANELS, MAX_NAMES = 24, 150
LOG_FACTOR = 100  # An axis whose values span this factor is logarithmic by default.
MAX_NAMED = 5
_UNSEEN = 0.01  # A whisker shorter than this share of its axis vanishes in its mark.
MOST_IN_A_UNIT = 30_000  # Beyond it, an axis takes the next unit.
_KINDS = {"bytes": "size", "ms": "time", "µs": "time", "µJ": "energy", "J": "energy", "%": "share"}
_SPANS = {"interval": "95 % intervals", "range": "the least and the greatest size"}

Missing = list[tuple[Row, str, str]]  # A row, its column, and the word of `why_missing`.


class Style(NamedTuple):
    width_px: float
    height_px: float | None = None
    log: str | None = None  # The flags, of `x` and `y`, whose axis is logarithmic.
    sort: bool = False
    own_scales: bool = False


class Drawn(NamedTuple):
    figure: Figure
    missing: Missing
    shown: Sequence[str]  # The columns by which a reader can tell the rows apart.


@dataclass(frozen=True)
class Plan:
    source: Source
    rows: Sequence[Row]
    along: Sequence[str]  # What the figures are drawn against.
    figures: Sequence[str]
    by: Sequence[str]
    facet: Sequence[str]
    style: Style
    turned: bool = False  # Whether --x names the figures.

    @property
    def each_figure(self) -> list[Row]:
        return [row | {FIGURE: name} for row in self.rows for name in self.figures]

    @property
    def series(self) -> list[str]:
        return [*self.by, *[FIGURE] * (len(self.figures) > 1)]

    @property
    def quantity(self) -> Quantity:
        """What its figures have in common."""
        own = [quantity(name) for name in self.figures]
        if len({each.words for each in own}) > 1:
            return Quantity(_KINDS.get(own[0].unit, "value"), "", own[0].unit)
        return own[0] if len(own) == 1 else own[0]._replace(statistic="")


class Axis:
    """The unit and the kind of scale that all panels share."""

    def __init__(self, own: Quantity, values: Sequence[float], flag: str, style: Style) -> None:
        self._style, self.factor = style, float(own.factor)
        low, high = min(values), max(values)
        self.log = 0 < low * LOG_FACTOR <= high if style.log is None else flag in style.log
        while own.unit in LARGER and high * self.factor > MOST_IN_A_UNIT:
            if self.log and low * self.factor < 100:
                break
            own, self.factor = own._replace(unit=LARGER[own.unit]), self.factor / 1000
        if self.log and low <= 0:
            raise PqtlsError(
                f"A logarithmic axis has no place for {low:g}, which --{flag} has. Leave {flag} "
                "out of --log, or leave that value out with --where."
            )
        self.title = own._replace(
            unit=", ".join(filter(None, (own.unit, "log scale" * self.log)))
        ).title

    def of(self, found: Reading) -> Reading:
        low, high = (None if end is None else end * self.factor for end in found[1:3])
        return Reading(found.value * self.factor, low, high, found.span)

    def scale(
        self, every: Iterable[float], own: Iterable[float], *, from_zero: bool = False
    ) -> Scale:
        """That of one panel, which has the values `own`."""
        values = (self._style.own_scales and list(own)) or every
        scaled = [value * self.factor for value in values if value > 0 or not self.log]
        return of_numbers(scaled, log=self.log, from_zero=from_zero)


def ends(readings: Iterable[Reading]) -> list[float]:
    return [value for found in readings for value in found[:3] if value is not None]


def limited(keys: list[Key], most: int, flag: str, noun: str) -> list[Key]:
    if len(keys) > most:
        raise PqtlsError(
            f"{flag} gives {len(keys):,} {noun}, and a figure holds at most {most}. Choose fewer "
            "with --where, or make a table."
        )
    return keys


def panels_of(plan: Plan, rows: Sequence[Row]) -> dict[Key, str]:
    """With their titles."""
    keys = limited(ordered(rows, plan.facet), MAX_PANELS, "--facet", "panels")
    return {key: described(plan.facet, key) for key in keys}


def series_of(plan: Plan, rows: Sequence[Row]) -> dict[Key, int]:
    keys = limited(ordered(rows, plan.series), MAX_SERIES, "--by", "series")
    return {key: number for number, key in enumerate(keys)}


def legend_of(plan: Plan, series: Mapping[Key, int]) -> tuple[list[str], str]:
    """The names, and a title if they are bare amounts."""
    by = plan.by
    if len(plan.series) == len(by) == 1 and plan.source.is_number(by[0]):
        return [label(by[0], value) for (value,) in series], f"{capital(quantity(by[0]).words)}:"

    def name(key: Key) -> str:
        own = quantity(key[-1]) if len(plan.figures) > 1 else None
        figure = own and ((own.words == plan.quantity.words and own.statistic) or own.name)
        return ", ".join(filter(None, (described(by, key[: len(by)]), figure)))

    return [name(key) for key in series if key], ""


def _whose(some: Sequence[Row], rows: Sequence[Row], shown: Sequence[str]) -> str:
    """Names `some` among the rows, by one column if one tells them from the others."""
    own = set(map(id, some))
    shown = [*shown, *[FIGURE] * (len(ordered(rows, [FIGURE])) > 1)]
    others = [row for row in rows if id(row) not in own]
    for columns in (*([column] for column in shown), shown):
        keys = ordered(some, columns)
        if not set(keys) & {key_of(row, columns) for row in others}:
            break
    names = "; ".join(described(columns, key) for key in keys[:MAX_NAMED])
    return names + f" and {len(keys) - MAX_NAMED:,} more" * (len(keys) > MAX_NAMED)


def caveat_notes(rows: Sequence[Row], shown: Sequence[str], *more: str) -> Iterator[str]:
    """Of the rows that are drawn, each with its `FIGURE` and `more` columns."""
    whose = defaultdict(list)
    for row in rows:
        for text in dict.fromkeys(t for name in (row[FIGURE], *more) for t in caveats(row, name)):
            whose[text].append(row)
    for text, some in whose.items():
        whole = len(some) == len(rows) or not shown
        yield text if whole else f"{text.removesuffix('.')} ({_whose(some, rows, shown)})."


def gap_notes(missing: Missing, rows: Sequence[Row], shown: Sequence[str]) -> Iterator[str]:
    """`rows` are those that are drawn."""
    for word in dict.fromkeys(word for _, _, word in missing):
        some = [row for row, _, own in missing if own == word]
        why = {"empty": "No figure", "too few": "Too few attempts"}.get(word, capital(word))
        yield f"{why}: {_whose(some, [*some, *rows], shown)}." if shown else f"{why}."


def _unseen(readings: Sequence[Reading]) -> bool:
    whole = max(ends(readings)) - min(ends(readings))
    spans = (ends([found]) for found in readings if found.has_ends)
    return all(max(own) - min(own) < _UNSEEN * min(whole, max(own)) for own in spans)


def span_notes(*axes: Sequence[Reading]) -> Iterator[str]:
    """Of each axis' readings."""
    readings = [found for axis in axes for found in axis]
    spans = {found.span for found in readings}
    if kinds := [words for span, words in _SPANS.items() if span in spans]:
        if any(found.has_ends and None in found[1:3] for found in readings):
            more = "; a dotted end is unknown"
        else:
            more = ", but are too short to see" * all(map(_unseen, axes))
        yield f"Whiskers show {', and '.join(kinds)}{more}."
    yield from short_notes(spans)
