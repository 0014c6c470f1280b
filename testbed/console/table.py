"""Lays a table out for a width, and loses none of it.

Rich's own tables cut names and figures short to fit, and take seconds for a whole matrix.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, zip_longest

from rich.cells import cell_len
from rich.text import Text

from pqtls.testbed.console.folding import fold

Entry = str | Text

GAP = 2
LEAST_PROSE_WIDTH = 28
NOTHING = ("", "–")
HEADING_STYLE = "bold dim"
# In plain rows: what it costs a reader that a row, or even the heading, has its names above it.
LABEL_COST, STACKED_ROW_COST, HEADING_COST, STACKED_HEADING_COST = 2, 2, 3, 9


@dataclass(frozen=True)
class _Column:
    marks: str
    heading: Sequence[str]  # Its lines.
    entries: Sequence[Entry]

    @cached_property
    def widths(self) -> list[int]:
        return [cell_len(str(entry)) for entry in self.entries]

    @cached_property
    def heading_width(self) -> int:
        return max(map(cell_len, self.heading))

    @cached_property
    def width(self) -> int:
        return max([self.heading_width, *self.widths])

    @property
    def least_width(self) -> int:
        return min(self.width, LEAST_PROSE_WIDTH) if "~" in self.marks else self.width


@dataclass(frozen=True)
class _Layout:
    labels: Sequence[str]  # Each row's. One is printed above the rows that share it.
    names: Sequence[_Column]
    name_widths: Sequence[int]  # Longer names get a line of their own. Empty if all do.
    parts: Sequence[Sequence[_Column]]  # The tables into which the figures are split.
    cost: int


def table_lines(
    headings: Sequence[str],
    rows: Sequence[Sequence[Entry]],
    width: int,
    names: int = 1,
    sections: Sequence[str] = (),
) -> list[Text]:
    """The first `names` columns say what a row is. `sections` has a label for each row.

    A heading may have several lines, and may start with marks: `>` aligns its column right, `+`
    keeps it beside the column before, `~` lets it fold as prose, and `?` shows it only where it
    makes the table no longer.

    A table that is too wide gets the plainest mix of three remedies. Its first names become
    labels, long names get a line of their own, and its later columns go into further tables.
    """
    columns = []
    for place, heading in enumerate(headings):
        text = heading.lstrip(">+~?")
        marks = heading[: len(heading) - len(text)]
        columns.append(_Column(marks, text.split("\n"), [row[place] for row in rows]))
    labels, figures = sections or [""] * len(rows), columns[names:]
    layouts = list(_layouts(columns[:names], figures, labels, width))
    if len(needed := [column for column in figures if "?" not in column.marks]) < len(figures):
        layouts += _layouts(columns[:names], needed, labels, width)
    best = min(layouts, key=lambda layout: layout.cost)
    lines: list[Text] = []
    for part in best.parts:
        if own := list(_part_lines(best, part, width, every_row=not lines)):
            lines += [Text()] * bool(lines) + own
    return lines


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * len(widths)


def _indent(name_widths: Sequence[int]) -> int:
    return _span(name_widths) or GAP


def _layouts(
    names: Sequence[_Column], figures: Sequence[_Column], labels: Sequence[str], width: int
) -> Iterator[_Layout]:
    for first, leading in enumerate(names):
        kept = names[first:]
        shapes = Counter(zip(*(column.widths for column in kept), strict=True))
        under = [len(list(rows)) for label, rows in groupby(labels) if label]
        label_lines = len(under) + under.count(1)  # One above a single row counts double.
        for widths in _name_widths(kept, shapes):
            room = width - _indent(widths)
            if widths and room < max((GAP + c.least_width for c in figures), default=0):
                continue
            parts = _split(figures, room)
            stacked = sum(n for shape, n in shapes.items() if not _within(shape, widths))
            each = len(labels) + LABEL_COST * label_lines + STACKED_ROW_COST * stacked
            each += HEADING_COST if widths else STACKED_HEADING_COST
            yield _Layout(labels, kept, widths, parts, len(parts) * each)
        own = map(str, leading.entries)
        labels = [" · ".join(filter(None, both)) for both in zip(labels, own, strict=True)]


def _name_widths(names: Sequence[_Column], shapes: Counter[tuple[int, ...]]) -> list[list[int]]:
    """From those that hold every row's names to those that hold none."""
    widths, found = [column.heading_width for column in names], [list[int]()]
    for shape in sorted(shapes, key=sum):
        widths = list(map(max, widths, shape))
        if widths != found[-1]:
            found.append(widths)
    return found[::-1]


def _within(shape: Sequence[int], widths: Sequence[int]) -> bool:
    return bool(widths) and all(own <= most for own, most in zip(shape, widths, strict=True))


def _split(figures: Sequence[_Column], room: int) -> list[list[_Column]]:
    def fits(columns: Sequence[_Column]) -> bool:
        return _span([column.least_width for column in columns]) <= room

    together: list[list[_Column]] = []
    for column in figures:
        if together and "+" in column.marks and fits([*together[-1], column]):
            together[-1].append(column)
        else:
            together.append([column])
    parts: list[list[_Column]] = [[]]
    for columns in together:
        if parts[-1] and not fits([*parts[-1], *columns]):
            parts.append([])
        parts[-1] += columns
    return parts


def _part_lines(
    layout: _Layout, part: Sequence[_Column], width: int, *, every_row: bool
) -> Iterator[Text]:
    """Without `every_row`, it leaves out those that have nothing in these columns."""
    shown = [
        row
        for row in range(len(layout.labels))
        if every_row or any(str(column.entries[row]).strip() not in NOTHING for column in part)
    ]
    if not shown:
        return
    room = width - _indent(layout.name_widths)
    widths = [min(column.least_width, room - GAP) for column in part]
    for place, column in enumerate(part):  # Prose takes what is left.
        widths[place] = min(column.width, widths[place] + room - _span(widths))
    columns = [*layout.names, *part]

    def lines(entries: Sequence[Entry], style: str = "") -> Iterator[Text]:
        names, figures = entries[: len(layout.names)], entries[len(layout.names) :]
        if not _within([cell_len(str(name)) for name in names], layout.name_widths):
            if any(names):
                yield from fold(_joined(names, style), width, 2 * GAP)
            names = [""] * len(names)
        padded = list(map(_padded, names, layout.name_widths, layout.names)) or [""]
        lead = _joined(padded) if layout.name_widths else Text(" " * GAP)
        for own in zip_longest(*map(_folded, figures, widths), fillvalue="") if part else [()]:
            line = Text.assemble(lead, _joined(list(map(_padded, own, widths, part))), style=style)
            line.rstrip()
            yield from [line] * bool(line)
            lead = Text(" " * lead.cell_len)

    depth = max(len(column.heading) for column in columns)
    stacks = [[""] * (depth - len(column.heading)) + [*column.heading] for column in columns]
    if not layout.name_widths:  # Or the names' headings would part the lines of the others.
        above = [" ".join(column.heading) for column in layout.names]
        stacks[: len(above)] = ([text] + [""] * (depth - 1) for text in above)
    for entries in zip(*stacks, strict=True):
        yield from lines(entries, HEADING_STYLE)
    for label, rows in groupby(shown, layout.labels.__getitem__):
        if label:
            yield from fold(Text(f"{' ' * GAP}{label}:", style="bold"), width, 2 * GAP)
        for row in rows:
            yield from lines([column.entries[row] for column in columns])


def _folded(entry: Entry, width: int) -> Sequence[Entry]:
    return [entry] if cell_len(str(entry)) <= width else fold(Text.assemble(entry), width)


def _padded(entry: Entry, width: int, column: _Column) -> Entry:
    fill = " " * (width - cell_len(str(entry)))
    parts = (fill, entry) if ">" in column.marks else (entry, fill)
    return Text.assemble(*parts) if isinstance(entry, Text) else "".join(map(str, parts))


def _joined(entries: Sequence[Entry], style: str = "") -> Text:
    return Text.assemble(*(part for entry in entries for part in (" " * GAP, entry)), style=style)
