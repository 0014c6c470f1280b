"""The summary as CSV, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Callable, Sequence

import pandas as pd

from pqtls.analysis.model.axes import DEFAULTS
from pqtls.analysis.model.manifest import CellNote
from pqtls.analysis.report.cells import Cell, cells_of_summary
from pqtls.analysis.report.columns import COUNTS, over_classical, time_columns
from pqtls.analysis.report.environment import what_is_missing
from pqtls.analysis.report.findings.remarks import caveats
from pqtls.analysis.report.times import common_time
from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.tables.results import Run, whole_runs

EMPTY = "–"
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # Braced, these are not taken for an argument of the line break before them.
    **{character: f"{{{character}}}" for character in "[]*"},
    EMPTY: "--",
    "×": r"$\times$",
}

Column = tuple[str, bool, list[str]]  # Its heading, whether it holds figures, and its cells.


def _text(value: object) -> str:
    return EMPTY if value in (None, "") else str(value)


def _count(value: float | None) -> str:
    return EMPTY if value is None else f"{value:,.1f}".removesuffix(".0")


def _columns(cells: Sequence[Cell], runs: Sequence[Run]) -> list[Column]:
    """What fits a page. The CSV has every column."""
    names = {"kem": "KEM", "sig": "Signature", "link": "Link"}
    for axis, default in DEFAULTS.items():
        if any(cell[axis] != default for cell in cells):
            names[axis] = axis.replace("_", " ").capitalize()
    if any(cell["server"] not in (None, CellNote.server) for cell in cells):
        names["server"] = "Server"
    if len({cell["cell_id"] for cell in cells}) < len(cells):
        names["run"] = "Run"
    if any(cell["outcome"] != "ok" for cell in cells):
        names["outcome"] = "Outcome"
    if any(cell["flags"] for cell in cells):
        names["flags"] = "Host was"
    figures: dict[str, Callable[[Cell], str]] = {
        "Client bytes": lambda cell: _count(cell["client_bytes"]),
        "Server bytes": lambda cell: _count(cell["server_bytes"]),
        "Round trips": lambda cell: _count(cell["round_trips"]),
    }
    good, time = [cell for cell in cells if cell["outcome"] == "ok"], common_time(cells)
    figures |= time_columns(good, time) | over_classical(good, runs, time)
    counts = {"n": "n"} | {
        key: title for key, title in COUNTS.items() if any(c[key] for c in cells)
    }
    if any(cell["compressed_estimate_bytes"] for cell in cells):
        counts["compressed_estimate_bytes"] = "Compressed chain (estimate)"
    return [
        *((title, False, [_text(cell[key]) for cell in cells]) for key, title in names.items()),
        *((title, True, [_count(cell[key]) for cell in cells]) for key, title in counts.items()),
        *(
            (title, True, [_text(figure(c)) if c["outcome"] == "ok" else EMPTY for c in cells])
            for title, figure in figures.items()
        ),
    ]


def _rows(columns: Sequence[Column], escape: Callable[[str], str]) -> list[list[str]]:
    stacks = ([heading, *cells] for heading, _, cells in columns)
    return [[escape(" ".join(text.split())) for text in row] for row in zip(*stacks, strict=True)]


def _markdown_text(text: str) -> str:
    # Entities for HTML's own characters: not every Markdown honours a backslash before them.
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", text)


def _notes(cells: Sequence[Cell], runs: Sequence[Run]) -> list[str]:
    missing = filter(None, map(what_is_missing, whole_runs(runs)))
    return [*dict.fromkeys(missing), *caveats(cells)]


def markdown(summary: pd.DataFrame, runs: Sequence[Run] = ()) -> str:
    """`summary` has some or all of the rows of `merged_summary(runs)`."""
    cells = cells_of_summary(summary)
    columns = _columns(cells, runs)
    heading, *rows = _rows(columns, _markdown_text)
    rule = ["--:" if figures else "---" for _, figures, _ in columns]
    table = "".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *rows))
    return table + "".join(f"\n{note}\n" for note in _notes(cells, runs))


def _latex_text(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def latex(summary: pd.DataFrame, runs: Sequence[Run] = ()) -> str:
    cells = cells_of_summary(summary)
    columns = _columns(cells, runs)
    heading, *body = (" & ".join(row) + r" \\" for row in _rows(columns, _latex_text))
    layout = "".join("r" if figures else "l" for _, figures, _ in columns)
    notes = [
        rf"\multicolumn{{{len(columns)}}}{{l}}{{\footnotesize {_latex_text(note)}}} \\"
        for note in _notes(cells, runs)
    ]
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
    lines += [heading, r"\midrule", *body, r"\bottomrule", *notes, r"\end{tabular}", ""]
    return "\n".join(lines)


def _csv(summary: pd.DataFrame, runs: Sequence[Run] = ()) -> str:
    return to_csv(summary)


TABLES: dict[str, Callable[..., str]] = {"csv": _csv, "md": markdown, "tex": latex}
