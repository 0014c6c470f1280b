"""A table of a bench's rows in the terminal, for a Linux host and for a chip."""

from collections.abc import Callable

import pandas as pd

from pqtls.analysis.tables.bench.precision import Row
from pqtls.testbed.cli.views.cells import print_more, same_in_all
from pqtls.testbed.cli.views.figures import count_text
from pqtls.testbed.console import output, print_table

Columns = dict[str, Callable[[Row], str]]

DOUBTS = {"throttled": "throttled", "under_voltage": "under-volted", "disturbed": "busy"}
MESSAGE: Columns = {">Message\nbytes": lambda row: count_text(row["message_bytes"])}


def _doubts(row: Row) -> str:
    return ", ".join(word for column, word in DOUBTS.items() if row.get(column) == 1)


def print_rows(
    title: str,
    table: pd.DataFrame,
    names: Columns,
    figures: Columns,
    limit: int | None = None,
    *,
    by_code: bool = False,
) -> None:
    """With `by_code`, the rows stand under their algorithm and its implementation."""
    if not (rows := table.to_dict("records")[:limit]):
        return
    if doubts := same_in_all(rows, _doubts):
        title += f" · Host was {doubts}"
    elif any(map(_doubts, rows)):
        figures = figures | {"Host\nwas": _doubts}
    output.print(f"\n{title}\n", style="bold")
    columns = names | figures
    lines = [[text(row) for text in columns.values()] for row in rows]
    sections = [f"{row['algorithm']} · {row['code']}" for row in rows] if by_code else ()
    print_table(list(columns), lines, names=len(names), sections=sections)
    print_more(len(table) - len(rows), "in the CSV file and the report")


def texts_of(**headings: str) -> Columns:
    return {heading: lambda row, name=name: str(row[name]) for name, heading in headings.items()}  # type: ignore[misc]
