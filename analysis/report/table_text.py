"""The summary as CSV, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Callable, Sequence

import pandas as pd

from pqtls.analysis.axes import DEFAULTS
from pqtls.analysis.csv_text import to_csv
from pqtls.analysis.report.cells import (
    FIRST_BYTE,
    LAST_BYTE,
    MEDIAN,
    Cell,
    cells_of_summary,
    shows_at_first_byte,
)
from pqtls.analysis.run_folder import NGINX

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
}

Column = tuple[str, bool, list[str]]  # Its heading, whether it holds figures, and its cells.


def _text(value: object) -> str:
    return EMPTY if value in (None, "") else str(value)


def _count(value: float | None) -> str:
    return EMPTY if value is None else f"{value:,.1f}".removesuffix(".0")


def _ms(value: float | None) -> str:
    return EMPTY if value is None else f"{value:,.{3 if value < 10 else 2 if value < 100 else 1}f}"


def _interval(cell: Cell) -> str:
    low, high = cell[f"{MEDIAN}_low"], cell[f"{MEDIAN}_high"]
    if low is None or cell[MEDIAN] is None:
        return EMPTY
    return f"from {_ms(low)}" if high is None else f"{_ms(low)} to {_ms(high)}"


def _columns(summary: pd.DataFrame) -> list[Column]:
    """What fits a page. The CSV has every column."""
    cells = cells_of_summary(summary)
    names = {"kem": "KEM", "sig": "Signature", "link": "Link"}
    for axis, default in DEFAULTS.items():
        if any(cell[axis] != default for cell in cells):
            names[axis] = axis.replace("_", " ").capitalize()
    if any(cell["server"] not in (None, NGINX) for cell in cells):
        names["server"] = "Server"
    if not summary["cell_id"].is_unique:
        names["run"] = "Run"
    if any(cell["outcome"] != "ok" for cell in cells):
        names["outcome"] = "Outcome"
    if any(cell["flags"] for cell in cells):
        names["flags"] = "Host was"
    figures: dict[str, Callable[[Cell], str]] = {
        "Client bytes": lambda cell: _count(cell["client_bytes"]),
        "Server bytes": lambda cell: _count(cell["server_bytes"]),
        "Round trips": lambda cell: _count(cell["round_trips"]),
        "Connect (ms)": lambda cell: _ms(cell[MEDIAN]),
        "95 % interval": _interval,
        "p95 (ms)": lambda cell: _ms(cell["connect_ms_p95"]),
    }
    if any(shows_at_first_byte(cell["mode"]) for cell in cells):
        figures["First byte (ms)"] = lambda cell: _ms(cell[FIRST_BYTE])
    if "response_bytes" in names:
        figures["Last byte (ms)"] = lambda cell: _ms(cell[LAST_BYTE])
    counts = {"n": "n"} | ({"failures": "Failed"} if summary["failures"].any() else {})
    if any(cell["compressed_estimate_bytes"] for cell in cells):
        counts["compressed_estimate_bytes"] = "Compressed chain (estimate)"
    return [
        *((title, False, [_text(cell[key]) for cell in cells]) for key, title in names.items()),
        *((title, True, [_count(cell[key]) for cell in cells]) for key, title in counts.items()),
        *(
            (title, True, [figure(cell) if cell["outcome"] == "ok" else EMPTY for cell in cells])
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


def markdown(summary: pd.DataFrame) -> str:
    columns = _columns(summary)
    heading, *rows = _rows(columns, _markdown_text)
    rule = ["--:" if figures else "---" for _, figures, _ in columns]
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *rows))


def latex(summary: pd.DataFrame) -> str:
    columns = _columns(summary)
    rows = _rows(columns, lambda text: text.translate(str.maketrans(_LATEX)))
    heading, *body = (" & ".join(row) + r" \\" for row in rows)
    layout = "".join("r" if figures else "l" for _, figures, _ in columns)
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
    lines += [heading, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines)


TABLES: dict[str, Callable[[pd.DataFrame], str]] = {"csv": to_csv, "md": markdown, "tex": latex}
