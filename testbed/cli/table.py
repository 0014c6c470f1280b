"""`pqtls table`."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.paper.apart import check_apart
from pqtls.analysis.report.paper.caveats import why_missing
from pqtls.analysis.report.paper.markup import CODE_POINT
from pqtls.analysis.report.paper.names import by_figure, ordered, value_of
from pqtls.analysis.report.paper.table import Table, as_csv, tabulated
from pqtls.analysis.report.paper.typeset import as_latex, as_markdown, as_plain, latex_width_mm
from pqtls.testbed.cli.paper_file import NAMED_WIDTHS_MM, checked_kind, write
from pqtls.testbed.cli.paper_rows import choose_rows, say_missing, warn_of
from pqtls.testbed.console import output, print_table, say, warn

WRITERS = {"tex": as_latex, "md": as_markdown, "csv": as_csv}


def _print_to_fit(made: Table) -> None:
    columns, numeric, notes = as_plain(made)
    headings, *rows = zip(*columns, strict=True)
    # Its first sign would say how to print the column.
    names = [re.sub("^(?=[>+~?])", " ", heading) for heading in headings]
    marked = [">" * right + name for name, right in zip(names, numeric, strict=True)]
    print_table(marked, rows, names=len(made.down))
    for note in notes:
        output.print(note)
    say("As Markdown, it is too wide for this terminal. For that, add --out FILE.md.")


def table(
    paths: Sequence[Path],
    flags: Mapping[str, Sequence[str]],
    where: Sequence[str],
    from_: str | None,
    out: Path | None,
    *,
    sort: bool,
) -> None:
    """`flags` has the texts of --rows, --columns and --value."""
    kind = checked_kind(out, list(WRITERS), paths) if out else "md"
    source, rows, columns, _ = chosen = choose_rows(paths, flags, where, from_, sampled=False)
    down, across, values = columns["--rows"], columns["--columns"], columns["--value"]
    check_apart(source, rows, [*down, *across], "entry", "--rows", down)
    gaps = [
        (row, value, word)
        for row in rows
        for value in values
        if source.is_number(value)
        and value_of(row, value) == row.get(value)
        and (word := why_missing(row, value))
    ]
    say_missing(source, gaps)
    if len(gaps) == len(rows) * len(values):
        raise PqtlsError(f"No row has a figure for {' or '.join(values)}. Name another --value.")
    warn_of(chosen, [*down, *across, *values], values)
    keys = by_figure(rows, down, values[0]) if sort else ordered(rows, down)
    made = tabulated(rows, down, across, values, keys)
    text = WRITERS[kind](made)
    if lacking := dict.fromkeys(chr(int(code, 16)) for code in CODE_POINT.findall(text)):
        warn(f"pdflatex has no {' '.join(lacking)}, so the table gives the number in Unicode.")
    if kind == "tex" and (width_mm := latex_width_mm(made)) > NAMED_WIDTHS_MM["single"]:
        warn(
            f"At 10 points, the table is roughly {round(width_mm, -1):.0f} mm wide, and a column "
            "has 85. Set it smaller or in a table*, or show fewer columns."
        )
    if out:
        write(out, text.encode())
    elif output.is_terminal and max(map(len, text.splitlines())) > output.room:
        _print_to_fit(made)
    else:
        sys.stdout.write(text)
