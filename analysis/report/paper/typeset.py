"""A table as booktabs LaTeX and as Markdown."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from string import ascii_lowercase
from textwrap import wrap
from typing import NamedTuple

from pqtls.analysis.report.paper.caveats import short_notes
from pqtls.analysis.report.paper.markup import latex_text, markdown_text
from pqtls.analysis.report.paper.names import described, label
from pqtls.analysis.report.paper.quantities import capital, quantity
from pqtls.analysis.report.paper.table import Entry, Table

EMPTY = "–"
_SPANS = {
    "interval": "In brackets: 95 % interval.",
    "range": "In parentheses: least to greatest.",
}
_WORDS = {
    "too few": "Too few: the sample is too small for this percentile.",
    "timed out": "Timed out: the figure falls on an attempt that timed out.",
}
MIN_HEADING_CHARACTERS, MIN_NOTE_CHARACTERS = 11, 45


class _Column(NamedTuple):
    group: str  # The heading that it shares with its neighbours.
    heading: str
    values: list[str]
    spans: list[str]
    marks: list[str]  # The letters of its notes.
    numeric: bool

    @property
    def texts(self) -> list[str]:
        parts = zip(self.values, self.spans, self.marks, strict=True)
        return [" ".join(filter(None, (v, s, m and f"({m})"))) for v, s, m in parts]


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
    notes += (f"({letters[text]}) {text}" if text in letters else text for text in said)
    return notes, letters


def _columns(table: Table) -> tuple[list[_Column], list[str]]:
    """Those of names come first."""
    entries = {slot: table.entries(slot) for slot in table.slots}
    notes, letters = _notes([entry for own in entries.values() for entry in own])
    blank, columns = [""] * len(table.row_keys), []
    for at, name in enumerate(table.down):
        labels = [label(name, key[at]) if key[at] is not None else EMPTY for key in table.row_keys]
        columns.append(_Column("", capital(quantity(name).words), labels, blank, blank, False))
    for (key, value), own in entries.items():
        group, heading = described(table.across, key), quantity(value).title
        if len(table.values) == 1 and key:
            group, heading = heading, group
        values = [entry.value or entry.words or EMPTY for entry in own]
        marks = [",".join(letters[t] for t in entry.caveats if t in letters) for entry in own]
        numeric = any(entry.value for entry in own) or bool(quantity(value).unit)
        columns.append(_Column(group, heading, values, list(map(_span, own)), marks, numeric))
    return columns, notes


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def as_markdown(table: Table) -> str:
    """Its columns line up, as it is also what the terminal shows."""
    columns, notes = _columns(table)
    shared = len(table.values) == 1 and columns[-1].group
    stacks = []
    for column in columns:
        heading = column.heading if shared else ": ".join(filter(None, column[:2]))
        texts = [markdown_text(_one_line(text)) for text in (heading, *column.values)]
        # Brackets that no address follows are text.
        texts[1:] = (
            own + text[len(v) :]
            for own, text, v in zip(texts[1:], column.texts, column.values, strict=True)
        )
        width = max(3, *map(len, texts))
        texts.insert(1, "-" * (width - 1) + ":" if column.numeric else "-" * width)
        stacks.append([t.rjust(width) if column.numeric else t.ljust(width) for t in texts])
    lines = [f"| {' | '.join(row)} |" for row in zip(*stacks, strict=True)]
    said = [f"{shared}."] * bool(shared) + notes
    return "\n".join([*lines, *["", *map(markdown_text, said)] * bool(said), ""])


def _latex(text: str) -> str:
    return latex_text(text).replace(r" \%", r"\,\%") if text[:1].isdigit() else latex_text(text)


def _wrapped(text: str, characters: int) -> list[str]:
    for unit in ("%", "ms", "RTT", "loss"):
        text = text.replace(f" {unit}", f"\0{unit}")
    lines = wrap(text, characters, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _width(column: _Column) -> int:
    """Roughly, in characters. An interval is set smaller."""
    spans = round(0.75 * max(map(len, column.spans)))
    return max(MIN_HEADING_CHARACTERS, max(map(len, column.values)) + spans)


def _has_tail(column: _Column) -> bool:
    """Intervals and marks have a column of their own, so that the figures line up."""
    return any(column.spans) or any(column.marks)


def _heading_rows(stacks: Sequence[tuple[list[str], int, str]]) -> Iterator[str]:
    """Each has its lines, how many columns it spans, and its alignment."""
    depth = max(len(lines) for lines, _, _ in stacks)
    for line in range(-depth, 0):
        fields = []
        for lines, count, side in stacks:
            text = _latex(lines[line]) if -line <= len(lines) else ""
            fields.append(rf"\multicolumn{{{count}}}{{{side}}}{{{text}}}" if count > 1 else text)
        yield " & ".join(fields) + r" \\"


def _head(columns: Sequence[_Column]) -> Iterator[str]:
    stacks, rules, first = [], "", 1
    for group, members in groupby(columns, lambda column: column.group):
        own = list(members)
        count = sum(1 + _has_tail(column) for column in own)
        stacks.append((_wrapped(group, sum(_width(column) + 2 for column in own)), count, "c"))
        rules += rf"\cmidrule(lr){{{first}-{first + count - 1}}}" * bool(group)
        first += count
    if rules:
        yield from (*_heading_rows(stacks), rules)
    yield from _heading_rows(
        [(_wrapped(own.heading, _width(own)), 1 + _has_tail(own), "c") for own in columns]
    )


def _body(table: Table, columns: Sequence[_Column]) -> Iterator[str]:
    keys = table.row_keys
    for number, key in enumerate(keys):
        fields = []
        for at, column in enumerate(columns):
            repeated = number and at < len(key) - 1 and key[: at + 1] == keys[number - 1][: at + 1]
            text = "" if repeated else _latex(column.values[number])
            fields.append(
                f"$-${text[1:]}" if column.numeric and text[:1] == "-" != text[1:2] else text
            )
            if _has_tail(column):
                mark, span = column.marks[number], column.spans[number].replace(EMPTY, "--")
                tail = rf"\textsuperscript{{{mark}}}" * bool(mark)
                fields.append(tail + rf"\,{{\scriptsize {span}}}" * bool(span))
        grouped = len({each[0] for each in keys}) < len(keys)
        if number and grouped and key[0] != keys[number - 1][0]:
            yield r"\addlinespace"
        yield " & ".join(fields) + r" \\"


def as_latex(table: Table) -> str:
    """A bare tabular, to be put into a table with its caption."""
    columns, notes = _columns(table)
    layout = "".join(
        "r@{}l" if _has_tail(column) else "r" if column.numeric else "l" for column in columns
    )
    across = rf"\multicolumn{{{sum(1 + _has_tail(column) for column in columns)}}}{{l}}"
    # LaTeX wraps no note by itself, and a long one would widen the table.
    room = max(MIN_NOTE_CHARACTERS, sum(map(_width, columns)))
    foot = [
        rf"{across}{{\footnotesize {latex_text(line)}}} \\"
        for line in _wrapped(" ".join(notes), room)
    ]
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
    lines += [*_head(columns), r"\midrule", *_body(table, columns), r"\bottomrule"]
    return "\n".join([*lines, *foot, r"\end{tabular}", ""])
