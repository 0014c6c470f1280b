"""In the terminal: what modes and chains cost, and what is left of a cost at the last byte."""

from collections.abc import Sequence
from operator import itemgetter

from pqtls.analysis.model.axes import size_name
from pqtls.analysis.report.cells import LAST_BYTE, MEDIAN, Cell
from pqtls.analysis.report.columns import Columns, columns_of
from pqtls.analysis.report.times import HEADINGS, shown
from pqtls.testbed.cli.views.figures import print_columns, share_text
from pqtls.testbed.console import output


def show_settings(cells: Sequence[Cell], about: str, max_rows: int | None) -> None:
    """Of one whole run, after `add_setting_costs`. `about` ends each title."""
    link = {"link": "Link"} if len({cell["link"] for cell in cells}) > 1 else {}
    names = columns_of({"kem": "KEM", "sig": "Signature"} | link, str)

    def show(title: str, columns: Columns, rows: Sequence[Cell]) -> None:
        if rows:
            output.print(f"\n{title}{about}\n", style="bold")
            print_columns(names | columns, rows[:max_rows])
            if max_rows and len(rows) > max_rows:
                output.print(f"  … and {len(rows) - max_rows:,} more, which `pqtls report` prints.")

    variants = [cell for cell in cells if "extra_bytes" in cell]
    show("What the settings cost", _extras(cells), sorted(variants, key=itemgetter("family")))
    for mode, server in dict.fromkeys((cell["mode"], cell["other_server"]) for cell in variants):
        if server:
            output.print(f"  The mode {mode} is served by {server}, which changes the times too.")
    timed = [cell for cell in cells if "connect_share" in cell]
    show("At the last byte", _transfers(timed), timed)


def _extras(cells: Sequence[Cell]) -> Columns:
    variants = {cell["key"]: cell["variant"] for cell in cells}
    return {
        "Settings": lambda c: (
            c["variant"] + (f" ({size_name(c['response_bytes'])})" if c["response_bytes"] else "")
        ),
        "Against": lambda cell: variants[cell["family"]],
        ">TLS\nbytes": lambda cell: f"{cell['extra_bytes']:+,.0f}",
        ">Round\ntrips": lambda c: "" if (n := c["extra_round_trips"]) is None else f"{n:+g}",
        "Time": lambda cell: HEADINGS[cell["extra_until"]],
        ">Difference\n(95 % interval)": itemgetter("extra_time"),
    }


def _transfers(cells: Sequence[Cell]) -> Columns:
    columns: Columns = {
        "Settings": itemgetter("settings"),
        ">Connect\nms": lambda cell: shown(cell, MEDIAN).value,
        ">Last byte\nms": lambda cell: shown(cell, LAST_BYTE).value,
        ">Connect's\nshare": lambda cell: share_text(cell["connect_share"]),
    }
    if any("over_classical_connect" in cell for cell in cells):
        columns[">Over classical,\nat connect"] = lambda c: c.get("over_classical_connect", "")
        columns[">at the\nlast byte"] = lambda c: c.get("over_classical_last_byte", "")
    return columns
