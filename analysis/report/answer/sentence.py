"""The answer's sentences, whose parts are text, stressed text, or cells."""

from collections.abc import Mapping
from typing import NamedTuple

from pqtls.analysis.report.cells import Cell


class Stress(NamedTuple):
    """The page sets it in bold."""

    text: str


Sentence = list[str | int | Stress]  # A number is a cell's `key`.


def as_text(sentence: Sentence, cells: Mapping[int, Cell], name: str) -> str:
    """`name` is the field that stands for a cell: `pair` or `pair_name`."""
    return "".join(
        cells[part][name] if isinstance(part, int) else "".join(part) for part in sentence
    )
