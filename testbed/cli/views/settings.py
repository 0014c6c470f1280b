"""In the terminal: QUIC against TCP, what settings cost, and what is left at the last byte."""

from collections.abc import Callable, Sequence
from operator import itemgetter

from pqtls.analysis.model.axes import size_name
from pqtls.analysis.report.cells import LAST_BYTE, MEDIAN, Cell, over_quic
from pqtls.analysis.report.columns import Columns, columns_of
from pqtls.analysis.report.findings.mutual import about_mutual_tls
from pqtls.analysis.report.times import HEADINGS, shown
from pqtls.testbed.cli.views.figures import count_text, print_columns, share_text
from pqtls.testbed.console import output

_WINNERS = {"quic": "QUIC", "tcp": "TCP"}


def _show(title: str, columns: Columns, rows: Sequence[Cell], max_rows: int | None) -> None:
    if rows:
        output.print(f"\n{title}\n", style="bold")
        print_columns(columns, rows[:max_rows])
        if max_rows and len(rows) > max_rows:
            output.print(f"  … and {len(rows) - max_rows:,} more, which `pqtls report` prints.")


def show_transports(cells: Sequence[Cell], about: str, max_rows: int | None) -> None:
    """Of one whole run, after `add_transport_twins`. `about` ends the title."""
    rows = [cell for cell in cells if "over_tcp" in cell]
    names = {"kem": "KEM", "sig": "Signature"}
    names |= {n: n.capitalize() for n in ("settings", "link") if len({c[n] for c in rows}) > 1}
    trips = {cell["key"]: count_text(cell["all_round_trips"]) for cell in cells}
    figures: Columns = {
        ">Round trips\nover TCP": lambda cell: trips[cell["beside"]],
        ">Round trips\nover QUIC": lambda cell: trips[cell["key"]],
        "Time": lambda cell: HEADINGS[cell["time"]],
        ">Difference\n(95 % interval)": itemgetter("over_tcp"),
        "Faster": lambda cell: _WINNERS.get(cell["faster"], ""),
    }
    _show(f"QUIC against TCP{about}", columns_of(names, str) | figures, rows, max_rows)


def show_settings(cells: Sequence[Cell], about: str, max_rows: int | None) -> None:
    """Of one whole run, after `add_setting_costs`. `about` ends each title."""
    link = {"link": "Link"} if len({cell["link"] for cell in cells}) > 1 else {}
    names = columns_of({"kem": "KEM", "sig": "Signature"} | link, str)

    def show(title: str, columns: Columns, rows: Sequence[Cell]) -> None:
        _show(f"{title}{about}", names | columns, rows, max_rows)

    variants = [cell for cell in cells if "extra_bytes" in cell]
    show("What the settings cost", _extras(cells), sorted(variants, key=itemgetter("family")))
    for mode, server in dict.fromkeys((cell["mode"], cell["other_server"]) for cell in variants):
        if server:
            output.print(f"  The mode {mode} is served by {server}, which changes the times too.")
    timed = [cell for cell in cells if "connect_share" in cell]
    show("At the last byte", _transfers(timed), timed)
    _show_mutual_tls(cells, about)


def _show_mutual_tls(cells: Sequence[Cell], about: str) -> None:
    """Its example is the cell with the most bytes."""
    largest = sorted(cells, key=lambda cell: -(cell["total_bytes"] or 0))
    names = {cell["key"]: cell["cell_id"] for cell in cells}
    if found := list(about_mutual_tls(largest, cells)):
        output.print(f"\nMutual TLS{about}\n", style="bold")
    for finding in found:
        output.print("  " + "".join(names[w] if isinstance(w, int) else w for w in finding.words))


def _extras(cells: Sequence[Cell]) -> Columns:
    variants = {cell["key"]: cell["variant_name"] for cell in cells}

    def signed(column: str) -> Callable[[Cell], str]:
        return lambda cell: "" if cell[column] is None else f"{cell[column]:+,.0f}"

    on_wire: Columns = {">Bytes on\nthe wire": signed("extra_wire_bytes")}
    whole: Columns = {">Connection\nbytes, mean": signed("extra_connection_bytes")}
    return {
        "Settings": lambda c: (
            c["variant_name"] + f" ({size_name(c['response_bytes'])})" * bool(c["response_bytes"])
        ),
        "Against": lambda cell: variants[cell["family"]],
        ">TLS\nbytes": lambda cell: f"{cell['extra_bytes']:+,.0f}",
        **(on_wire if any(map(over_quic, cells)) else {}),
        **(whole if any(cell["connection_bytes"] for cell in cells) else {}),
        ">Round\ntrips": lambda c: "" if (n := c["extra_round_trips"]) is None else f"{n:+g}",
        "Time": lambda cell: HEADINGS[cell["extra_until"]],
        ">Difference\n(95 % interval)": itemgetter("extra_time"),
    }


def _transfers(cells: Sequence[Cell]) -> Columns:
    columns: Columns = {
        "Settings": itemgetter("settings_name"),
        ">Connect\nms": lambda cell: shown(cell, MEDIAN).value,
        ">Last byte\nms": lambda cell: shown(cell, LAST_BYTE).value,
        ">Connect's\nshare": lambda cell: share_text(cell["connect_share"]),
    }
    if any("over_classical_connect" in cell for cell in cells):
        columns[">Over classical,\nat connect"] = lambda c: c.get("over_classical_connect", "")
        columns[">at the\nlast byte"] = lambda c: c.get("over_classical_last_byte", "")
    return columns
