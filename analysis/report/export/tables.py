"""The summary as CSV, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from pqtls.analysis.model.axes import DEFAULTS, defaults_for
from pqtls.analysis.model.manifest import CellNote
from pqtls.analysis.report.cells import Cell, both_transports, cells_of
from pqtls.analysis.report.columns import (
    COUNTS,
    WHOLE,
    Columns,
    columns_of,
    filled,
    over_classical,
    round_trips,
    time_columns,
)
from pqtls.analysis.report.deadlines import deadline_columns, doubts
from pqtls.analysis.report.environment import what_is_missing
from pqtls.analysis.report.findings.remarks import caveats
from pqtls.analysis.report.paper.markup import latex_text, markdown_text
from pqtls.analysis.report.paper.names import label
from pqtls.analysis.report.times import common_time
from pqtls.analysis.report.transports import spared_round_trips
from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.tables.results import Run, merged_summary, whole_runs

TABLES = ("csv", "md", "tex")
EMPTY = "–"

_ESTIMATE = {"compressed_estimate_bytes": "Compressed chain (estimate)"}
_IN_ALL = "Round trips in all count TCP's own. Over QUIC, the bytes are those of its CRYPTO frames."

Rows = Sequence[Sequence[str]]  # The headings first.


def _name(field: str, cell: Cell) -> str:
    text = "" if cell[field] is None else str(cell[field])
    return label(field, text) if field in DEFAULTS else text


def _count(value: float | None) -> str:
    return "" if value is None else f"{value:,.1f}".removesuffix(".0")


def _whole_number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def _names(cells: Sequence[Cell]) -> Columns:
    names = {"kem_name": "KEM", "sig_name": "Signature", "link": "Link"}
    for axis in DEFAULTS:
        if any(cell[axis] != defaults_for(cell)[axis] for cell in cells):
            names[axis] = axis.replace("_", " ").capitalize()
    if any(cell["server"] not in (None, CellNote.server) for cell in cells):
        names["server"] = "Server"
    if len({cell["cell_id"] for cell in cells}) < len(cells):
        names["run"] = "Run"
    if any(cell["outcome"] != "ok" for cell in cells):
        names["outcome"] = "Outcome"
    names |= filled({"flags": "Host was"}, cells)
    return {heading: partial(_name, field) for field, heading in names.items()}


def _figures(cells: Sequence[Cell], every: Sequence[Cell], runs: Sequence[Run]) -> Columns:
    """What fits a page. The CSV has every column."""
    good, time = [cell for cell in cells if cell["outcome"] == "ok"], common_time(cells)
    sizes = {"client_bytes": "Client bytes", "server_bytes": "Server bytes"}
    figures = columns_of(sizes, _count) | columns_of(filled(WHOLE, good), _whole_number)
    figures |= columns_of(round_trips(cells), _count) | time_columns(good, time)
    return figures | over_classical(good, every, runs, time) | deadline_columns(good)


def _markdown(rows: Rows, layout: str, notes: Sequence[str]) -> str:
    heading, *body = (map(markdown_text, row) for row in rows)
    rule = ["--:" if side == "r" else "---" for side in layout]
    table = "".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *body))
    return table + "".join(f"\n{markdown_text(note)}\n" for note in notes)


def _latex(rows: Rows, layout: str, notes: Sequence[str]) -> str:
    heading, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in rows)
    across = rf"\multicolumn{{{len(layout)}}}{{l}}"
    foot = [rf"{across}{{\footnotesize {latex_text(note)}}} \\" for note in notes]
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
    lines += [heading, r"\midrule", *body, r"\bottomrule", *foot, r"\end{tabular}", ""]
    return "\n".join(lines)


def table_text(
    kind: str, runs: Sequence[Run], takes: Callable[[str], bool] = lambda _: True
) -> str:
    """One of `TABLES`, with the cells whose ids it `takes`."""
    if kind == "csv":
        summary = merged_summary(runs)
        return to_csv(summary.loc[[takes(cell_id) for cell_id in summary["cell_id"]]])
    every = cells_of(runs)
    cells = [cell for cell in every if takes(cell["cell_id"])]
    names, figures = _names(cells), _figures(cells, every, runs)
    columns = names | columns_of({"n": "n"} | filled(COUNTS | _ESTIMATE, cells), _count) | figures
    if any(map(spared_round_trips, cells)):
        columns["Flattered by (round trips)"] = lambda c: _count(spared_round_trips(c) or None)
    rows = [[" ".join(heading.split()) for heading in columns]]
    for cell in cells:
        ok = cell["outcome"] == "ok"
        texts = (text(cell) if ok or name not in figures else "" for name, text in columns.items())
        rows.append([" ".join(text.split()) or EMPTY for text in texts])
    layout = "".join("l" if heading in names else "r" for heading in columns)
    missing = dict.fromkeys(filter(None, map(what_is_missing, whole_runs(runs))))
    # A line each, as LaTeX does not wrap a table's notes.
    unsure = (line for text in doubts(cells) for line in re.split(r"(?<=\.) ", text))
    notes = [*missing, *caveats(cells), *unsure, *[_IN_ALL] * both_transports(cells)]
    return (_markdown if kind == "md" else _latex)(rows, layout, notes)
