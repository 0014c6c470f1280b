"""In the terminal: what modes and chains cost, and what is left of a cost at the last byte."""

from collections import defaultdict
from collections.abc import Sequence

from rich.text import Text

from pqtls.analysis.report.cells import LAST_BYTE, MEDIAN, Cell
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.settings import add_references, add_transfers
from pqtls.analysis.report.times import HEADINGS, shown
from pqtls.testbed.cli.views.figures import share_text
from pqtls.testbed.console import output, print_table


def show_settings(
    cells: Sequence[Cell], compared: Comparisons, about: str, max_rows: int | None
) -> None:
    """Of one run, or of one set of shards. `about` ends each title."""
    views = defaultdict(list)
    for key, cell in enumerate(cells):
        cell["key"] = key
        views[cell["link"], cell["settings"]].append(cell)
    add_references(cells, compared)
    for view in views.values():
        add_transfers(view, compared)
    several_links = len({cell["link"] for cell in cells}) > 1
    _show_extras(cells, about, several_links, max_rows)
    _show_transfers(cells, about, several_links, max_rows)


def _show_extras(
    cells: Sequence[Cell], about: str, several_links: bool, max_rows: int | None
) -> None:
    headings = ["Settings", "Against", ">TLS\nbytes", ">Round\ntrips"]
    headings += ["Time", ">Difference\n(95 % interval)"]
    variants = [cell for cell in cells if cell.get("extra_bytes") is not None]
    rows = [
        (
            *_names(cell, several_links),
            cell["variant"] + (f" ({cell['response']})" if cell["response"] else ""),
            cells[cell["family"]]["variant"],
            f"{cell['extra_bytes']:+,.0f}",
            "–" if cell["extra_round_trips"] is None else f"{cell['extra_round_trips']:+g}",
            *(HEADINGS[cell["extra_until"]], cell["extra_time"]),
        )
        for cell in sorted(variants, key=lambda cell: cell["family"])
    ]
    _table(f"What the settings cost{about}", several_links, headings, rows, max_rows)
    for mode, server in dict.fromkeys((cell["mode"], cell["other_server"]) for cell in variants):
        if server:
            output.print(f"  The mode {mode} is served by {server}, which changes the times too.")


def _show_transfers(
    cells: Sequence[Cell], about: str, several_links: bool, max_rows: int | None
) -> None:
    timed = [cell for cell in cells if cell.get("connect_share") is not None]
    headings = ["Settings", ">Connect\nms", ">Last byte\nms", ">Connect's\nshare"]
    excesses = {}
    if any("over_classical_connect" in cell for cell in timed):
        excesses["over_classical_connect"] = ">Over classical,\nat connect"
        excesses["over_classical_last_byte"] = ">at the\nlast byte"
    rows = [
        (
            *_names(cell, several_links),
            *(cell["settings"], shown(cell, MEDIAN).value, shown(cell, LAST_BYTE).value),
            share_text(cell["connect_share"]),
            *(cell.get(name, "–") for name in excesses),
        )
        for cell in timed
    ]
    _table(
        f"At the last byte{about}", several_links, [*headings, *excesses.values()], rows, max_rows
    )


def _names(cell: Cell, several_links: bool) -> list[str]:
    return [cell["kem"], cell["sig"], *[cell["link"]] * several_links]


def _table(
    title: str,
    several_links: bool,
    headings: Sequence[str],
    rows: Sequence[Sequence[str | Text]],
    max_rows: int | None,
) -> None:
    if rows:
        output.print(f"\n{title}\n", style="bold")
        print_table(("KEM", "Signature", *["Link"] * several_links, *headings), rows[:max_rows])
        if max_rows and len(rows) > max_rows:
            output.print(f"  … and {len(rows) - max_rows:,} more, which `pqtls report` prints.")
