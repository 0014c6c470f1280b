"""A table with a row for each cell. What its rows share is said once, in its title."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from pqtls.analysis.model.link import UNSHAPED
from pqtls.testbed.console import output, print_table

Row = Mapping[Any, Any]
Columns = Mapping[str, Callable[[Any], str]]  # By their heading, with the marks of `print_table`.

# With more rows than the first, a command prints its findings and at most the second.
MAX_ROWS, FEW_ROWS = 60, 20
LINK, SETTINGS = "Link", "Settings"
PAIR: Columns = {"KEM": itemgetter("kem"), "Signature": itemgetter("sig")}
BY_LINK: Columns = {LINK: itemgetter("link")}
PLAIN = "plain"


def pair_of(row: Row) -> str:
    return f"{row['kem']} × {row['sig']}"


def same_in_all(rows: Sequence[Row], text: Callable[[Any], str]) -> str:
    """Empty if they differ."""
    texts = set(map(text, rows))
    return texts.pop() if len(texts) == 1 else ""


def print_more(count: int, where: str) -> None:
    if count > 0:
        output.print(f"  … and {count:,} more, {where}.")


def _phrase(heading: str, text: str) -> str:
    return text if heading == SETTINGS else f"{heading} {text}"


def _shared_and_varied(rows: Sequence[Row], axes: Columns) -> tuple[list[str], Columns]:
    phrases, varied = [], {}
    for heading, text in axes.items():
        if heading == SETTINGS:
            labels = [each.split(", ") for each in dict.fromkeys(map(text, rows))]
            common = [label for label in labels[0] if all(label in own for own in labels)]
            phrases.append(", ".join(common))
            if len(labels) > 1:
                varied[heading] = _without(common, text)
        elif not (same := same_in_all(rows, text)):
            varied[heading] = text
        elif (heading, same) != (LINK, UNSHAPED.name):
            phrases.append(_phrase(heading, same))
    return list(filter(None, phrases)), varied


def shared(rows: Sequence[Row], axes: Columns) -> list[str]:
    """What they all have, in the words of a title."""
    return _shared_and_varied(rows, axes)[0]


def _without(common: Sequence[str], settings: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda row: ", ".join(x for x in settings(row).split(", ") if x not in common) or PLAIN


def print_places(title: str, rows: Sequence[Row], axes: Columns, figures: Columns) -> None:
    """Each row is of another link or other settings."""
    if rows:
        phrases, varied = _shared_and_varied(rows, axes)
        _print([title, *phrases], rows, varied or axes, figures)


def _print(
    title: Sequence[str],
    rows: Sequence[Row],
    names: Columns,
    figures: Columns,
    sections: Sequence[str] = (),
) -> None:
    text = " · ".join(filter(None, title))
    output.print(f"\n{text}\n" if text else "", style="bold")
    columns = {**names, **figures}
    lines = [[text_of(row) or "–" for text_of in columns.values()] for row in rows]
    print_table(list(columns), lines, names=len(names), sections=sections)


def print_cells(
    title: Sequence[str],
    rows: Sequence[Row],
    axes: Columns,
    figures: Columns,
    names: Columns | None = None,
) -> None:
    """`axes` say where a pair was measured, and `names` tell one cell's rows apart.

    Pairs stand under the link and the settings that they share. Where those have a pair each, as
    in a sweep, the links and settings stand under their pair.
    """
    if not rows:
        return
    phrases, varied = _shared_and_varied(rows, axes)

    def place(row: Row) -> str:
        parts = [_phrase(heading, text(row)) for heading, text in varied.items()]
        return " · ".join(part for part in parts if part != PLAIN or len(parts) == 1)

    pairs, places = set(map(pair_of, rows)), set(map(place, rows))
    cells = {(pair_of(row), place(row)) for row in rows}
    section: Callable[[Row], str] = place
    own = PAIR
    if len(places) > len(pairs) and len(cells) < 2 * len(places):
        section, own = pair_of, varied
    order = {label: number for number, label in enumerate(dict.fromkeys(map(section, rows)))}
    rows = sorted(rows, key=lambda row: order[section(row)])
    sections = list(map(section, rows)) if len(order) > 1 else []
    first, *facts = title or [""]
    lead = list(filter(None, (first, *([] if sections else order))))
    if not lead and phrases and not phrases[0].startswith(tuple(axes)):
        phrases[0] = f"{SETTINGS}: {phrases[0]}"  # A word such as `web` is no title by itself.
    _print((*lead, *phrases, *facts), rows, {**own, **(names or {})}, figures, sections)
