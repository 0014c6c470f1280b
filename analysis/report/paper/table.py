"""Rows by some columns and columns by others, with no more digits than the intervals support."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from pqtls.analysis.report import times
from pqtls.analysis.report.paper.caveats import caveats, why_missing
from pqtls.analysis.report.paper.names import Key, key_of, label, ordered, typed, value_of
from pqtls.analysis.report.paper.quantities import (
    LARGER,
    SETTINGS,
    Quantity,
    Reading,
    Row,
    is_exact,
    is_good,
    quantity,
    reading,
)
from pqtls.analysis.store.csv_text import guarded
from pqtls.analysis.tables.statistics.rounding import at_place, last_place

MODELLED_DIGITS = 4


class Entry(NamedTuple):
    """Numbers are rounded, in the unit of the heading."""

    value: str = ""
    low: str = ""
    high: str = ""
    span: str = ""  # As in `Reading`.
    words: str = ""  # In place of a number: a text, or why there is none.
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    down: Sequence[str]
    across: Sequence[str]
    values: Sequence[str]
    row_keys: list[Key]
    column_keys: list[Key]
    cells: dict[tuple[Key, Key], Row]

    @property
    def slots(self) -> list[tuple[Key, str]]:
        """Its columns of figures."""
        return [(key, value) for key in self.column_keys for value in self.values]

    def unit(self, column: str) -> tuple[Quantity, int]:
        """The largest unit that leaves no figure below 1, and its power of ten."""
        own, power = quantity(column), 0
        found = [each for row in self.cells.values() if (each := reading(row, column))]
        counted = own.unit == "bytes" and not any(each.span == "interval" for each in found)
        while (
            found
            and own.unit in LARGER
            and own.unit != "ms"
            and not counted
            and column not in SETTINGS
        ):
            if min(each.value for each in found) < 10 ** (power + 3):
                break
            own, power = own._replace(unit=LARGER[own.unit]), power + 3
        return own, power

    def entries(self, slot: tuple[Key, str], power: int = 0) -> list[Entry]:
        rows = (self.cells.get((key, slot[0])) for key in self.row_keys)
        return [entry(row, slot[1], power) if row else Entry() for row in rows]


def tabulated(
    rows: Sequence[Row],
    down: Sequence[str],
    across: Sequence[str],
    values: Sequence[str],
    keys: list[Key],
) -> Table:
    """No two rows may share an entry. `keys` are those of `down`, in order."""
    cells = {(key_of(row, down), key_of(row, across)): row for row in rows}
    return Table(down, across, values, keys, ordered(rows, across), cells)


def _place(found: Reading, column: str) -> int:
    """The power of ten of the last digit."""
    bounds = [end for end in (found.low, found.high) if end is not None]
    if found.span != "interval" and (is_exact(column) or not quantity(column).unit):
        if found.value % 1 == 0:
            return 0
        if is_exact(column):  # A median of an even number of attempts.
            return -1 if found.value % 0.5 == 0 else 0
    place = last_place(found.value, bounds)
    if len(bounds) == 1:  # Only an interval with both ends earns more digits than usual.
        place = max(place, last_place(found.value, []))
    if quantity(column).unit == "%":  # Almost all must not read as all, nor a few as none.
        place = min(place, 0)
        while 0 < found.value < 100 and round(found.value, -place) in (0, 100):
            place -= 1
    return place


def _rounded(row: Row, column: str, found: Reading, power: int) -> Sequence[str]:
    if re.search(r"_ms_p\d+$", column) and (found.low is None) == (found.high is None):
        shown = times.shown(row, column)  # To the digit as on the dashboard.
        return shown.value, *shown.interval.partition(" to ")[::2]
    factor = quantity(column).factor / 10**power
    value, low, high = (None if each is None else each * factor for each in found[:3])
    if column in SETTINGS:
        return f"{value:,.12g}", "", ""
    if quantity(column).unit == "bytes" and not power and found.span != "interval":
        value = math.floor(found.value + 0.5)  # As on the dashboard, a median is whole bytes.
    place = _place(Reading(value or 0, low, high, found.span), column)
    if power and not found.has_ends:  # Whole megabytes would be too coarse.
        place = last_place(value, [])
    if row.get("_chip") and found.span == "interval" and value:  # A model is not that exact.
        place = max(place, math.floor(math.log10(value)) + 1 - MODELLED_DIGITS)
    ends = (
        "" if e is None else at_place(e, 0 if found.span == "range" else place) for e in (low, high)
    )
    return at_place(value, place), *ends


def entry(row: Row, column: str, power: int) -> Entry:
    value = value_of(row, column)
    if isinstance(value, str) or value != row.get(column):
        return Entry(words=label(column, value))
    if (found := reading(row, column)) is None:
        return Entry(words=why_missing(row, column).replace("empty", ""))
    value, low, high = _rounded(row, column, found, power)
    return Entry(value, low, high, found.span, caveats=tuple(caveats(row, column)))


def _plain(text: str, column: str) -> str:
    """In the column's own unit, with the same digits."""
    text = text.replace(",", "")
    return f"{Decimal(text).scaleb(-2):f}" if text and quantity(column).factor > 1 else text


def _field(value: object) -> str:
    return guarded(value) if isinstance(value, str) else typed(value).replace("none", "")


def _csv_columns(table: Table, key: Key) -> Iterator[tuple[str, list[str]]]:
    rows = [table.cells.get((each, key), {}) for each in table.row_keys]
    said: list[list[str]] = [[] for _ in rows]
    for column in table.values:
        entries = table.entries((key, column))
        texts = (row.get(column) if isinstance(row.get(column), str) else None for row in rows)
        yield (
            column,
            [_plain(e.value, column) or _field(t) for e, t in zip(entries, texts, strict=True)],
        )
        ranged = [row.get(f"{column}_min") is not None for row in rows]
        if any(ranged) or any(f"{column}_low" in row for row in rows):
            names = ("min", "max") if any(ranged) else ("low", "high")
            for end, name in zip(("low", "high"), names, strict=True):
                # A size that does not vary is its own range. An unknown range stays empty.
                ends = (
                    getattr(e, end) or e.value * r for e, r in zip(entries, ranged, strict=True)
                )
                yield f"{column}_{name}", [_plain(text, column) for text in ends]
        for own, each in zip(said, entries, strict=True):
            own += each.caveats
    if not all(map(is_good, rows)) and "outcome" not in table.values:
        yield "outcome", [_field(row.get("outcome")) for row in rows]
    if any(said):
        yield "note", [" ".join(dict.fromkeys(own)) for own in said]


def as_csv(table: Table) -> str:
    """With ids. A column of the key `4g` is called `connect_ms_p50[4g]`."""
    columns = [
        (
            guarded(name),
            [_field(None if key[at] == math.inf else key[at]) for key in table.row_keys],
        )
        for at, name in enumerate(table.down)
    ]
    for key in table.column_keys:
        own = f"[{' '.join(map(typed, key))}]" * bool(key)
        columns += ((name + own, texts) for name, texts in _csv_columns(table, key))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        zip(*([n, *own] for n, own in columns), strict=True)
    )
    return text.getvalue()
