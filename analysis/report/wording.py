"""Sentences whose parts are text, or cells that the page makes into links."""

from collections.abc import Sequence
from typing import NamedTuple

from pqtls.analysis.report.cells import MEDIAN, Cell, interval, told_apart

Words = list[str | int]  # A number is a cell's `key`.

MAX_NAMED = 3


class Finding(NamedTuple):
    topic: str
    words: Words


def ms(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 1000 else 0}f} ms"


def size(value: float) -> str:
    return f"{value:,.0f} bytes"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str | int], limit: int = MAX_NAMED) -> Words:
    """A, B and C; or A, B and 7 more."""
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1:,} more"]
    words: Words = []
    for place, item in enumerate(items):
        if place:
            words.append(" and " if place == len(items) - 1 else ", ")
        words.append(item)
    return words


def named(cells: Sequence[Cell]) -> Words:
    return listed([cell["key"] for cell in cells])


def figures(cell: Cell) -> str:
    time = "" if cell[MEDIAN] is None else f" and connects in {ms(cell[MEDIAN])}"
    return f"takes {size(cell['total_bytes'])}{time}"


def cost(cell: Cell, base: Cell) -> str:
    extra = cell["total_bytes"] - base["total_bytes"]
    ratio = cell["total_bytes"] / base["total_bytes"]
    sizes = f"{size(abs(extra))} {'less' if extra < 0 else 'more'} ({ratio:,.1f}×)"
    if not (interval(cell) and interval(base)):
        return f"{sizes}; too few handshakes to compare times"
    if not told_apart(cell, base):
        return f"{sizes}, and no measurable time (the intervals overlap)"
    later = cell[MEDIAN] - base[MEDIAN]
    times = f"{ms(abs(later))} {'less' if later < 0 else 'more'}"
    return f"{sizes} and {times} ({cell[MEDIAN] / base[MEDIAN]:,.2f}×)"
