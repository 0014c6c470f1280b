"""Sentences whose parts are text, or cells that the page makes into links."""

from collections.abc import Sequence
from typing import NamedTuple

from pqtls.analysis.report.cells import Cell

Words = list[str | int]  # A number is a cell's `key`.

MAX_NAMED = 3


class Finding(NamedTuple):
    topic: str
    words: Words


def ms(value: float) -> str:
    """Of a single attempt, which has no interval to round by."""
    return f"{value:,.{2 if value < 10 else 1 if value < 1000 else 0}f} ms"


def with_minus_signs(figures: str) -> str:
    """Tables for a terminal or a program keep the hyphen."""
    return figures.replace("-", "\N{MINUS SIGN}")


def size(value: float) -> str:
    """A half is rounded up, as in the page's tables and charts."""
    return f"{int(value + 0.5):,} bytes"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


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
