"""A table as booktabs LaTeX and as Markdown."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby
from string import ascii_lowercase
from textwrap import wrap
from typing import NamedTuple

from pqtls.analysis.report.paper.caveats import short_notes
from pqtls.analysis.report.paper.markup import latex_text, markdown_text
from pqtls.analysis.report.paper.names import described, label
from pqtls.analysis.report.paper.quantities import quantity
from pqtls.analysis.report.paper.table import Entry, Table
from pqtls.analysis.report.wording import capital

EMPTY = "–"
_SPANS = {
    "interval": "In brackets: 95 % interval.",
    "range": "In parentheses: least to greatest.",
}
_WORDS = {
    "too few": "Too few: the sample is too small for this percentile.",
    "timed out": "Timed out: the figure falls on an attempt that timed out.",
    "unanswered": "Unanswered: too many connections got no response.",
}
MIN_HEADING_CHARACTERS, MIN_NOTE_CHARACTERS = 11, 45
_LETTER = re.compile(r"\(([a-z])\) ")
# At 10 points: a character's mean width, and LaTeX's usual space between two columns.
_CHARACTER_MM, _BETWEEN_MM = 1.85, 4.2


class _Column(NamedTuple):
    group: str  # The heading that it shares with its neighbours.
    heading: str
    entries: list[Entry]
    letters: Mapping[str, str] = {}  # Of the caveats that do not hold for the whole table.
    numeric: bool = False

    @property
    def values(self) -> list[str]:
        return [entry.value or entry.words or EMPTY for entry in self.entries]

    @property
    def spans(self) -> list[str]:
        return list(map(_span, self.entries))

    @property
    def shared(self) -> set[str]:
        """The caveats of all its figures, which its heading has for them."""
        own = [set(entry.caveats) for entry in self.entries if entry.value]
        return set.intersection(*own) if len(own) > 1 else set()

    def mark(self, caveats: Collection[str]) -> str:
        return ",".join(letter for text, letter in self.letters.items() if text in caveats)

    @property
    def marks(self) -> list[str]:
        shared = self.shared
        return [self.mark(set(entry.caveats) - shared) for entry in self.entries]


def _span(entry: Entry) -> str:
    if entry.span == "range":
        return f"({entry.low}–{entry.high})"
    between = " to " if entry.low.startswith("-") else EMPTY
    return f"[{entry.low or '?'}{between}{entry.high or '?'}]" if entry.low or entry.high else ""


def _notes(entries: Sequence[Entry]) -> tuple[list[str], dict[str, str]]:
    """The notes, and the letter of each caveat that holds for some figures only."""
    figures = [entry for entry in entries if entry.value]
    said = list(dict.fromkeys(text for entry in figures for text in entry.caveats))
    some = [text for text in said if not all(text in entry.caveats for entry in figures)]
    letters = dict(zip(some, ascii_lowercase, strict=False))
    notes = [text for span, text in _SPANS.items() if any(e.span == span for e in figures)]
    unknown = any(bool(entry.low) != bool(entry.high) for entry in figures)
    notes += ["The sample cannot give an end marked with a question mark."] * unknown
    notes += short_notes({entry.span for entry in figures})
    notes += (text for words, text in _WORDS.items() if any(e.words == words for e in entries))
    notes += ["A dash stands where there is no figure."] * (Entry() in entries)
    notes += (f"({letters[text]}) {text}" if text in letters else text for text in said)
    return notes, letters


def _columns(table: Table) -> tuple[list[_Column], list[str]]:
    """Those of names come first."""
    units = {value: table.unit(value) for value in table.values}
    entries = {slot: table.entries(slot, units[slot[1]][1]) for slot in table.slots}
    notes, letters = _notes([entry for own in entries.values() for entry in own])
    columns = []
    for at, name in enumerate(table.down):
        labels = ("" if key[at] is None else label(name, key[at]) for key in table.row_keys)
        columns.append(_Column("", capital(quantity(name).words), [Entry(words=t) for t in labels]))
    for (key, value), own in entries.items():
        group, heading = described(table.across, key), units[value][0].title
        if len(table.values) == 1 and key:
            group, heading = heading, group
        numeric = any(entry.value for entry in own) or bool(quantity(value).unit)
        columns.append(_Column(group, heading, own, letters, numeric))
    return columns, notes


class Plain(NamedTuple):
    columns: list[list[str]]  # Each begins with its heading.
    numeric: list[bool]
    notes: list[str]


def as_plain(table: Table, escape: Callable[[str], str] = str) -> Plain:
    """With one line of headings. Spans and marks are not escaped, as they are no markup."""
    columns, notes = _columns(table)
    common = len(table.values) == 1 and columns[-1].group

    def text(words: str, span: str, mark: str) -> str:
        parts = escape(" ".join(words.splitlines())), span, mark and f"({mark})"
        return " ".join(filter(None, parts))

    stacks = []
    for own in columns:
        heading = own.heading if common else ": ".join(filter(None, own[:2]))
        texts = map(text, own.values, own.spans, own.marks)
        stacks.append([text(heading, "", own.mark(own.shared)), *texts])
    said = [f"{common}."] * bool(common) + notes
    return Plain(stacks, [own.numeric for own in columns], list(map(escape, said)))


def as_markdown(table: Table) -> str:
    """Its columns line up, so that it reads well as it is."""
    columns, numeric, notes = as_plain(table, markdown_text)
    stacks = []
    for texts, right in zip(columns, numeric, strict=True):
        width = max(3, *map(len, texts))
        texts.insert(1, "-" * (width - 1) + ":" if right else "-" * width)
        stacks.append([text.rjust(width) if right else text.ljust(width) for text in texts])
    lines = [f"| {' | '.join(row)} |" for row in zip(*stacks, strict=True)]
    return "\n".join([*lines, *["", *notes] * bool(notes), ""])


def _lines(text: str, characters: int) -> list[str]:
    """As LaTeX. A unit stays with its number, and a pair breaks after its ×."""
    kept = re.sub(r"(?<=\d) (?=%|ms\b|[kMG]bit)| (?=×|P-\d)|(?<=\([a-z]\)) ", "\0", text)
    lines = wrap(kept, characters, break_long_words=False, break_on_hyphens=False)
    return [latex_text(line.replace("\0", " ")) for line in lines]


def _width(column: _Column) -> int:
    """Roughly, in characters. An interval is set smaller."""
    spans = round(0.75 * max(map(len, column.spans)))
    return max(MIN_HEADING_CHARACTERS, max(map(len, column.values)) + spans)


def _count(column: _Column) -> int:
    """Intervals and marks have a column of their own, so that the figures line up."""
    return 1 + (any(column.spans) or any(column.marks))


def _raised(mark: str) -> str:
    return mark and rf"\textsuperscript{{{mark}}}"


def _heading_rows(stacks: Sequence[tuple[list[str], int]]) -> Iterator[str]:
    """Each has its lines, and how many columns it spans."""
    for line in range(-max(len(lines) for lines, _ in stacks), 0):
        texts = ((lines[line] if -line <= len(lines) else "", count) for lines, count in stacks)
        fields = (rf"\multicolumn{{{n}}}{{c}}{{{text}}}" if n > 1 else text for text, n in texts)
        yield " & ".join(fields) + r" \\"


def _head(columns: Sequence[_Column]) -> Iterator[str]:
    stacks, rules, first = [], "", 1
    for group, members in groupby(columns, lambda column: column.group):
        own = list(members)
        count = sum(map(_count, own))
        stacks.append((_lines(group, sum(_width(column) + 2 for column in own)), count))
        rules += rf"\cmidrule(lr){{{first}-{first + count - 1}}}" * bool(group)
        first += count
    if rules:
        yield from (*_heading_rows(stacks), rules)
    stacks = [(_lines(column.heading, _width(column)), _count(column)) for column in columns]
    for column, (lines, _) in zip(columns, stacks, strict=True):
        lines[-1] += _raised(column.mark(column.shared))
    yield from _heading_rows(stacks)


def _fields(column: _Column) -> Iterator[str]:
    """Figures line up at their decimal point."""
    decimals = max(len(entry.value.partition(".")[2]) for entry in column.entries)
    longest, tailed = "." * bool(decimals) + "0" * decimals, _count(column) > 1
    for entry, value, span, mark in zip(
        column.entries, column.values, column.spans, column.marks, strict=True
    ):
        text = value.replace("-", "$-$") if entry.value else latex_text(value)
        if entry.value and (lacking := longest[len("".join(value.partition(".")[1:])) :]):
            text += rf"\phantom{{{lacking}}}"
        small = span.replace("-", "$-$").replace(EMPTY, "--")
        tail = _raised(mark) + rf"\,{{\scriptsize {small}}}" * bool(span)
        if tailed and entry.words:
            yield rf"\multicolumn{{2}}{{c}}{{{text}}}"
        else:
            yield f"{text} & {tail}" if tailed else text


def _body(table: Table, columns: Sequence[_Column]) -> Iterator[str]:
    """A name that the row above has too is not repeated."""
    keys = table.row_keys
    grouped = len({key[0] for key in keys}) < len(keys)
    for above, key, *fields in zip([(), *keys], keys, *map(_fields, columns), strict=False):
        same = sum(key[:count] == above[:count] for count in range(1, len(key)))
        yield from [r"\addlinespace"] * bool(grouped and above and not same)
        yield " & ".join([""] * same + fields[same:]) + r" \\"


def latex_width_mm(table: Table) -> float:
    """An estimate, for text of 10 points."""
    columns, _ = _columns(table)
    widths = (max(_width(own), *map(len, own.heading.split())) for own in columns)
    return sum(_CHARACTER_MM * width + _BETWEEN_MM for width in widths)


def as_latex(table: Table) -> str:
    """A bare tabular, to be put into a table with its caption."""
    columns, notes = _columns(table)
    layout = "".join("r@{}l" if _count(c) > 1 else "r" if c.numeric else "l" for c in columns)
    across = rf"\multicolumn{{{sum(map(_count, columns))}}}{{l}}"
    # LaTeX wraps no note by itself, and a long one would widen the table.
    room = max(MIN_NOTE_CHARACTERS, round(1.25 * sum(map(_width, columns))))
    said = (_LETTER.sub(lambda mark: _raised(mark[1]), t) for t in _lines(" ".join(notes), room))
    foot = [rf"{across}{{\footnotesize {line}}} \\" for line in said]
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
    lines += [*_head(columns), r"\midrule", *_body(table, columns), r"\bottomrule"]
    return "\n".join([*lines, *foot, r"\end{tabular}", ""])
