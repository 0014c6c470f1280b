"""The results of a run that has one cell."""

from collections.abc import Iterator

from rich.text import Text

from pqtls.analysis.model.algorithms import AS_SHIPPED
from pqtls.analysis.model.axes import size_name
from pqtls.analysis.model.manifest import ENDS
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report import deadlines
from pqtls.analysis.report.cells import Cell, mode_of, over_quic
from pqtls.analysis.report.columns import SPREAD
from pqtls.analysis.report.times import CONNECT, SERVER_CPU, UNTIL, rough, shown
from pqtls.testbed.cli.views.figures import (
    ANATOMY,
    bold,
    count_text,
    print_sizes,
    share_text,
    size_range,
    times_of,
    whole_connection,
)
from pqtls.testbed.console import output, print_table

MESSAGES = [entry for entry in ANATOMY if not entry[0].startswith(" ")]


def _message_name(name: str, column: str, row: Cell) -> str:
    if column.endswith("certificate_bytes") and "compressed" in mode_of(row):
        name = "CompressedCertificate"
    count = row["certificates"] or 1 if column == "certificate_bytes" else 1
    return f"{name} ({count:.0f} certificates)" if count > 1 else name


def show_cell(row: Cell, in_lab: bool) -> None:
    link = "unshaped link" if row["link"] == "none" else f"link {row['link']}"
    own = "your server" + f", behind {link}" * (row["link"] != "none")
    link = " · ".join(filter(None, (row["settings"], link if in_lab else own)))
    lanes = f" in {row['lanes']:.0f} lanes" if (row["lanes"] or 1) > 1 else ""
    title = Text(f"{row['kem']} × {row['sig']}", style="bold")
    output.print(
        Text.assemble("\n", title, f" · {link} · {counted(row['n'], 'handshake')}{lanes}\n")
    )

    if flags := row["flags"]:
        output.print(f"  Host was {flags}.\n", style="bold yellow")
    sizes = [
        (_message_name(name, column, row), row[column], end)
        for name, column, end in MESSAGES
        if row[column]
    ]
    print_sizes("Bytes (median)", sizes, row)
    facts: list[str] = []
    below, counted_for = ("UDP", "in all") if over_quic(row) else ("TCP", "for TLS")
    if row["wire_bytes"] is not None:
        facts.append(f"{count_text(row['wire_bytes'])} bytes on the wire, with {below} and IP")
    if (trips := row["round_trips"]) is not None:
        facts.append(f"{trips:g} round trip{'s' * (trips != 1)} {counted_for}")
    if row["http_status"]:
        facts.append(f"HTTP status {row['http_status']:.0f}")
    output.print(
        f"  {' · '.join(facts)}",
        *_ranges(row),
        *_datagrams(row),
        *whole_connection(row, "on average"),
        "",
        sep="\n",
        style="dim",
    )
    if over_quic(row) and (why := row["why"]):
        output.print(f"  {why[0].upper()}{why[1:]}.\n")
    if row["kem"] == AS_SHIPPED.name:
        output.print(f"  Groups offered: {row['offered_groups']}")
        output.print(f"  Key shares sent: {row['offered_key_shares']}")
        output.print(f"  Group chosen: {row['chosen_group']}\n")

    _show_times(row)


def _ranges(row: Cell) -> Iterator[str]:
    for end in ENDS:
        if text := size_range(row, f"{end}_bytes"):
            yield f"  The {end}'s total varies: {text} bytes"


def _datagrams(row: Cell) -> Iterator[str]:
    if row["client_datagrams"] is not None:
        up, down, first, padding, overhead = (
            count_text(row[column])
            for column in (
                *("client_datagrams", "server_datagrams", "first_flight_bytes"),
                *("padding_bytes", "quic_overhead_bytes"),
            )
        )
        yield f"  Datagrams: {up} from the client, {down} from the server"
        yield f"  In them: {padding} bytes of padding, and {overhead} of QUIC's overhead"
        yield f"  The client's first flight: {first} bytes"


def _show_times(cell: Cell) -> None:
    last = [(f"Last byte of {size_name(cell['response_bytes'])}", "last_byte_ms")]
    times = {time: label for label, time in (*times_of(cell), *last * bool(cell["response_bytes"]))}
    medians, tails = ([shown(cell, f"{time}_p{p}") for time in times] for p in (50, 95))
    columns = [
        (">Median", [each.value or "–" for each in medians]),
        ("+>95 % interval", [each.interval for each in medians]),
        (f"+>{SPREAD}", [each.spread for each in medians]),
        (">p95", [each.value or "–" for each in tails]),
        ("+>95 % interval", [each.interval for each in tails]),
    ]
    headings, figures = zip(*(column for column in columns if any(column[1])), strict=True)
    rows = [
        bold(label, *texts) if time == cell["time"] else (label, *texts)
        for (time, label), *texts in zip(times.items(), *figures, strict=True)
    ]
    print_table(("Time (ms)", *headings), rows)
    if cell["time"] != CONNECT:
        output.print(f"  Compare this cell by its time {UNTIL[cell['time']]}.", style="dim")
    if cell[SERVER_CPU] is not None:
        output.print(f"  {rough(cell[SERVER_CPU])} ms of server CPU a connection", style="dim")
    if cell["failures"] or cell["share_over_1s"]:
        output.print(
            f"  {share_text(cell['share_over_1s'])} of connections took over a second to connect · "
            f"{cell['failures']:,} failed ({share_text(cell['failure_rate'])})"
        )
    if cell["deadline_ms"]:
        output.print(f"  {deadlines.sentence(cell)}")
