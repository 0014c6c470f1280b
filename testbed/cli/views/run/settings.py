"""In the terminal: QUIC against TCP, what settings cost, and what is left at the last byte."""

from collections.abc import Callable, Container, Sequence
from operator import itemgetter

from pqtls.analysis.model.axes import size_name
from pqtls.analysis.report.cells import LAST_BYTE, MEDIAN, Cell, over_quic
from pqtls.analysis.report.columns import Columns
from pqtls.analysis.report.findings.mutual import about_mutual_tls
from pqtls.analysis.report.times import HEADINGS, UNTIL, shown
from pqtls.testbed.cli.views.cells import BY_LINK, SETTINGS, print_cells, same_in_all
from pqtls.testbed.cli.views.figures import briefly, count_text, explain_brevity, share_text
from pqtls.testbed.console import output

_WINNERS = {"quic": "QUIC", "tcp": "TCP"}
_OVER_CLASSICAL = {
    ">Over classical,\nat connect": "over_classical_connect",
    ">Over classical,\nat the last byte": "over_classical_last_byte",
}


def _difference(rows: Sequence[Cell], text: str, time: str) -> Columns:
    """`text` and `time` name the fields that have it, and the time that it is of."""
    if same := same_in_all(rows, itemgetter(time)):
        return {f">Time {UNTIL[same]}\n(95 % interval)": lambda cell: briefly(cell[text])}
    return {
        "Time": lambda cell: HEADINGS[cell[time]],
        "+>Difference\n(95 % interval)": lambda cell: briefly(cell[text]),
    }


def show_transports(cells: Sequence[Cell], listed: Container[int], about: str) -> None:
    """Of one whole run, after `add_transport_twins`. `listed` has keys. `about` ends the title."""
    rows = [cell for cell in cells if "over_tcp" in cell and cell["key"] in listed]
    trips = {cell["key"]: count_text(cell["all_round_trips"]) for cell in cells}
    figures: Columns = {
        "Faster": lambda cell: _WINNERS.get(cell["faster"], ""),
        **_difference(rows, "over_tcp", "time"),
        ">Round trips,\nTCP / QUIC": lambda cell: f"{trips[cell['beside']]} / {trips[cell['key']]}",
    }
    axes: Columns = {**BY_LINK, SETTINGS: _beside_quic}
    print_cells([f"QUIC against TCP{about}"], rows, axes, figures)
    explain_brevity(briefly(cell["over_tcp"]) for cell in rows)


def _beside_quic(cell: Cell) -> str:
    return ", ".join(label for label in cell["settings"].split(", ") if label != "quic")


def show_settings(cells: Sequence[Cell], listed: Container[int], about: str) -> None:
    """Of one whole run, after `add_setting_costs`. The rest is as for `show_transports`."""
    rows = [cell for cell in cells if cell["key"] in listed]
    _show_costs([cell for cell in rows if "extra_bytes" in cell], cells, about)
    _show_transfers([cell for cell in rows if "connect_share" in cell], about)


def show_mutual_tls(cells: Sequence[Cell], about: str) -> None:
    """Of all cells of one whole run. Its example is the cell with the most bytes."""
    largest = sorted(cells, key=lambda cell: -(cell["total_bytes"] or 0))
    names = {cell["key"]: cell["cell_id"] for cell in cells}
    if found := list(about_mutual_tls(largest, cells)):
        output.print(f"\nMutual TLS{about}\n", style="bold")
    for finding in found:
        output.print("  " + "".join(names[w] if isinstance(w, int) else w for w in finding.words))


def _signed(column: str) -> Callable[[Cell], str]:
    return lambda cell: "" if cell[column] is None else f"{cell[column]:+,.0f}"


def _variant(cell: Cell) -> str:
    response = [size_name(cell["response_bytes"])] * bool(cell["response_bytes"])
    return ", ".join((cell["variant_name"], *response))


def _show_costs(rows: Sequence[Cell], cells: Sequence[Cell], about: str) -> None:
    variants = {cell["key"]: cell["variant_name"] for cell in cells}
    title = [f"What the settings cost{about}"]
    figures: Columns = {"~Against": lambda cell: variants[cell["family"]]}
    if reference := same_in_all(rows, figures["~Against"]):
        title, figures = [*title, f"against {reference}"], {}
    figures |= _difference(rows, "extra_time", "extra_until")
    figures[">Round\ntrips"] = lambda c: "" if (n := c["extra_round_trips"]) is None else f"{n:+g}"
    figures[">TLS\nbytes"] = _signed("extra_bytes")
    if any(map(over_quic, cells)):
        figures["+>Bytes on\nthe wire"] = _signed("extra_wire_bytes")
    if any(cell["connection_bytes"] for cell in cells):
        figures["+>Connection\nbytes, mean"] = _signed("extra_connection_bytes")
    print_cells(title, rows, {**BY_LINK, SETTINGS: _variant}, figures)
    explain_brevity(briefly(cell["extra_time"]) for cell in rows)
    for mode, server in dict.fromkeys((cell["mode"], cell["other_server"]) for cell in rows):
        if server:
            output.print(f"  The mode {mode} is served by {server}, which changes the times too.")


def _show_transfers(rows: Sequence[Cell], about: str) -> None:
    def over_classical(field: str) -> Callable[[Cell], str]:
        return lambda cell: briefly(cell.get(field, ""))

    figures: Columns = {
        ">Connect\nms": lambda cell: shown(cell, MEDIAN).value,
        ">Last byte\nms": lambda cell: shown(cell, LAST_BYTE).value,
        ">Connect's\nshare": lambda cell: share_text(cell["connect_share"]),
    }
    if any("over_classical_connect" in cell for cell in rows):
        for number, (heading, field) in enumerate(_OVER_CLASSICAL.items()):
            figures["+" * number + heading] = over_classical(field)
    axes: Columns = {**BY_LINK, SETTINGS: itemgetter("settings_name")}
    print_cells([f"At the last byte{about}"], rows, axes, figures)
    explain_brevity(text(cell) for text in figures.values() for cell in rows)
