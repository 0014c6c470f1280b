"""What `pqtls inspect` has found, in the terminal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any

from rich.text import Text

from pqtls.analysis.tables.connections import Finding
from pqtls.analysis.tables.statistics.rounding import rounded
from pqtls.analysis.why import Arrow, Ladder, Wait
from pqtls.testbed.cli.views.cells import Row, print_more, same_in_all
from pqtls.testbed.cli.views.figures import (
    ANATOMY,
    TIMES,
    count_text,
    print_sizes,
    whole_connection,
)
from pqtls.testbed.console import output, print_table
from pqtls.testbed.console.folding import fold
from pqtls.testbed.console.table import GAP, LEAST_PROSE_WIDTH

PARTS = {
    "Link waits": "why_link_ms",
    "Transmission": "why_transmission_ms",
    "Client": "why_client_ms",
    "Server": "why_server_ms",
    "Loss recovery": "why_loss_ms",
    "Unexplained": "why_unexplained_ms",
}
COLOURS = {"ok": "green", "failed": "red"}
MAX_ROWS, MAX_NOTES, MAX_NAMED = 200, 12, 6
WIDTH = 26
RAILS = f"│{' ' * WIDTH}│"
# A shorter wait is a part of the totals, and not worth a line.
LEAST_WAIT_SHARE = 0.005


def ms_text(value: float) -> str:
    """Three digits: one connection gives no interval, and its parts are partly inferred."""
    return rounded(value, None, None)[0] if value >= 0.1 else f"{value:.3f}"


def show_ladder(ladder: Ladder, unnamed: str) -> None:
    """`unnamed` labels data in which no handshake message is known."""
    least_ms = (ladder.total_ms or 0) * LEAST_WAIT_SHARE
    waits = [wait for wait in ladder.waits if wait.end_ms - wait.start_ms >= least_ms]
    steps: list[Arrow | Wait] = [*ladder.arrows, *waits]
    steps.sort(key=lambda step: step.start_ms)
    rows = [_wait(step) if isinstance(step, Wait) else _arrow(step, unnamed) for step in steps]
    room = output.room - max(len(time) for time, _, _ in rows) - len(RAILS) - 3 * GAP
    lines: list[Sequence[str | Text]] = []
    for time, line, label in rows:  # The table could fold a label, but would draw no rails there.
        first, *others = fold(Text.assemble(label), max(room, LEAST_PROSE_WIDTH), hang=1)
        lines += [(time, line, first), *(("", Text(RAILS, style="dim"), rest) for rest in others)]
    print_table((">ms", "Client" + "Server".rjust(WIDTH - 4), ""), lines)


def _arrow(arrow: Arrow, unnamed: str) -> Sequence[str | Text]:
    size = f" {arrow.data_bytes:,} bytes in {arrow.packets} " if arrow.data_bytes else ""
    shaft = size.center(WIDTH - 1, "┄" if arrow.retransmission else "─")
    line = f"│{shaft}▶│" if arrow.from_client else f"│◀{shaft}│"
    colour = "red" if arrow.retransmission else "cyan" if arrow.from_client else "magenta"
    label = (", ".join(arrow.messages) or unnamed) + " (sent again)" * arrow.retransmission
    label += " (reordered)" * arrow.reordered
    return ms_text(arrow.start_ms), Text(line, style=colour), label


def _wait(wait: Wait) -> Sequence[str | Text]:
    span = f"{ms_text(wait.end_ms - wait.start_ms)} ms"
    return "", Text(f"│{span:^{WIDTH}}│", style="dim"), Text(wait.cause.words, style="dim")


def show_one(finding: Finding) -> None:
    row = finding.row
    pair = " × ".join([row[name] for name in ("kem", "sig") if name in row])
    title = Text(" · ".join(filter(None, (pair, row["protocol"]))), style="bold")
    name = f" ({row['server_name']})" if row.get("server_name") else ""
    output.print(Text.assemble("\n", title, " · ", _outcome(row)))
    if row["client"]:
        output.print(f"{row['client']} → {row['server']}{name}", style="dim")
    if row.get("client_hello_bytes"):
        _show_anatomy(row, finding.compressing)
    if times := [(label, ms_text(row[time])) for label, time in TIMES if time in row]:
        output.print()
        print_table(("Time", ">ms"), times)
    if "why" in row:
        output.print()
        parts = ((label, row[column]) for label, column in PARTS.items())
        print_table(("Why it took that long", ">ms"), [(p, ms_text(ms)) for p, ms in parts if ms])
        if row["why"]:
            output.print(f"  Cause: {row['why']}.")
    if finding.ladder and finding.ladder.arrows:
        output.print()
        sealed = "server_hello_bytes" in row and "encrypted_extensions_bytes" not in row
        sealed |= row["outcome"] == "encrypted"
        show_ladder(finding.ladder, "encrypted" if sealed else "other data")
    if finding.notes:
        output.print("", *finding.notes, sep="\n", style="yellow")


def _outcome(row: Row) -> Text:
    return Text(row["outcome"], style=COLOURS.get(row["outcome"], "yellow"))


def _show_anatomy(row: Row, compressing: Sequence[str]) -> None:
    renamed = {("Certificate", end): "CompressedCertificate" for end in compressing}
    known = [
        (renamed.get((name, end), name), row[column], end)
        for name, column, end in ANATOMY
        if row.get(column)
    ]
    output.print()
    print_sizes("Bytes", known, row)
    facts = []
    if "wire_bytes" in row:
        below = "QUIC, UDP" if row["transport"] == "quic" else "TCP"
        facts.append(f"{row['wire_bytes']:,} bytes on the wire, with {below} and IP")
    if "client_datagrams" in row:
        facts.append(f"{row['client_datagrams'] + row['server_datagrams']:,} datagrams")
        facts.append(f"{row['padding_bytes']:,} bytes of padding")
    if trips := row.get("round_trips"):
        facts.append(f"{trips} round trip{'s' * (trips != 1)} for TLS")
    if again := row.get("retransmissions"):
        facts.append(f"{again} retransmission{'s' * (again != 1)}")
    if facts:
        output.print(f"  {' · '.join(facts)}", style="dim")
    for line in whole_connection(row, "as captured"):
        output.print(line, style="dim")
    if row.get("ticket_bytes") == 0:
        output.print("  No session ticket was seen.", style="dim")


def show_many(findings: Sequence[Finding]) -> None:
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "KEM": ("kem", str),
        "+Signature": ("sig", str),
        ">Connect\nms": ("connect_ms", ms_text),
        ">Handshake\nms": ("handshake_ms", ms_text),
        ">Round\ntrips": ("round_trips", count_text),
        ">Client\nbytes": ("client_bytes", count_text),
        "+>Server\nbytes": ("server_bytes", count_text),
        "+>Connection\nbytes": ("connection_bytes", count_text),
    }
    rows = [finding.row for finding in findings[:MAX_ROWS]]
    if not any(row.get("transport") == "quic" for row in rows):  # It has no `connect_ms`.
        del columns[">Handshake\nms"]
    title = []
    for heading, name in (("Protocol", "protocol"), ("Server", "server"), ("~Name", "server_name")):
        if same := same_in_all([f.row for f in findings], methodcaller("get", name)):
            title.append(same)
        else:
            columns[heading] = name, str
    shown = {head: how for head, how in columns.items() if any(row.get(how[0]) for row in rows)}
    cells: list[Sequence[str | Text]] = [
        (
            *(str(row["connection"]), _outcome(row)),
            *(text(row[name]) if row.get(name) else "–" for name, text in shown.values()),
        )
        for row in rows
    ]
    output.print(f"\n{' · '.join(title)}\n" if title else "", style="bold")
    print_table((">N", "Outcome", *shown), cells)
    print_more(len(findings) - len(rows), "which --csv gives")
    counts = Counter(finding.row["outcome"] for finding in findings)
    outcomes = "".join(f" · {count:,} {outcome}" for outcome, count in counts.most_common())
    output.print(f"\n{len(findings):,} connections{outcomes}")
    _show_notes(findings)


def _show_notes(findings: Sequence[Finding]) -> None:
    numbers = defaultdict(list)
    # Why figures are missing matters more than remarks on those that are there.
    for finding in sorted(findings, key=lambda finding: finding.row["outcome"] == "ok"):
        for note in finding.notes:
            numbers[note].append(finding.row["connection"])
    for note, own in list(numbers.items())[:MAX_NOTES]:
        more = f" and {len(own) - MAX_NAMED:,} more" if len(own) > MAX_NAMED else ""
        named = ", ".join(map(str, sorted(own)[:MAX_NAMED]))
        output.print(f"{named}{more}: {note}", style="yellow", hang=GAP)
    if len(numbers) > MAX_NOTES:
        output.print(f"… and {len(numbers) - MAX_NOTES:,} more notes, which --csv gives.")
