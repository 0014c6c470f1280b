"""What the terminal's views share: sizes, times, tables, and a comparison's warnings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import pandas as pd
from rich.text import Text

from pqtls.analysis.capture import ip_bytes
from pqtls.analysis.compare.runs import Verdict
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.environment import machine, proof_facts, quic_facts, server_facts
from pqtls.analysis.report.times import rough
from pqtls.testbed.cli.views.cells import Row
from pqtls.testbed.console import output, print_table, warn
from pqtls.testbed.console.table import GAP

TIMES = (
    ("TCP connection", "tcp_ms"),
    ("TLS handshake", "handshake_ms"),
    ("Connect (SYN to Finished)", "connect_ms"),
    ("First byte", "first_byte_ms"),
)
QUIC_TIMES = (
    ("TLS handshake", "handshake_ms"),
    ("Connect (key share to Finished)", "connect_ms"),
    ("First byte", "first_byte_ms"),
)
# A name that is indented is a part of the message above it.
ANATOMY = (
    ("ClientHello", "client_hello_bytes", "client"),
    ("  key shares", "client_key_share_bytes", "client"),
    ("EarlyData (not in the total)", "early_data_bytes", "client"),
    ("HelloRetryRequest", "hello_retry_bytes", "server"),
    ("ServerHello", "server_hello_bytes", "server"),
    ("  key share", "server_key_share_bytes", "server"),
    ("EncryptedExtensions", "encrypted_extensions_bytes", "server"),
    ("CertificateRequest", "certificate_request_bytes", "server"),
    ("Certificate", "certificate_bytes", "server"),
    ("  leaf's public key", "certificate_key_bytes", "server"),
    ("  leaf's signature", "certificate_signature_bytes", "server"),
    ("CertificateVerify", "certificate_verify_bytes", "server"),
    ("  signature", "signature_bytes", "server"),
    ("Finished", "server_finished_bytes", "server"),
    ("Certificate", "client_certificate_bytes", "client"),
    ("CertificateVerify", "client_certificate_verify_bytes", "client"),
    ("Finished", "client_finished_bytes", "client"),
    ("Session tickets (not in the total)", "ticket_bytes", "server"),
)
BAR_WIDTH = 24
MAX_NAMED = 4
MAX_TEXTS = 12
UNCLEAR = "unclear"
SOFTWARE = ("OpenSSL", "nginx", "Go", "rustls", "Chromium", "liboqs", "tshark")


def times_of(row: Row) -> tuple[tuple[str, str], ...]:
    """The labels and columns of the times that the row's transport has."""
    return QUIC_TIMES if row.get("transport") == "quic" else TIMES


def count_text(value: float | None) -> str:
    return "–" if value is None or pd.isna(value) else f"{value:,.0f}"


def share_text(value: float | None) -> str:
    return "–" if value is None or pd.isna(value) else f"{rough(100 * value)}%"


def size_range(row: Row, column: str) -> str:
    """Empty unless the size varies."""
    least, most = row.get(f"{column}_min"), row.get(f"{column}_max")
    return "" if least == most else f"{count_text(least)} to {count_text(most)}"


def bold(*cells: str) -> list[Text]:
    return [Text(cell, style="bold") for cell in cells]


def _bar(size: float, largest: float, end: str, width: int) -> Text:
    eighths = max(1, round(size / largest * width * 8))
    blocks = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
    return Text(blocks, style="cyan" if end == "client" else "magenta")


def print_sizes(heading: str, sizes: Sequence[tuple[str, float, str]], row: Row) -> None:
    """Each size has its name, as in `ANATOMY`, and the end that sent it. `row` has the totals."""
    largest = max((size for _, size, _ in sizes), default=1)
    totals = [count_text(row.get(f"{end}_bytes")) for end in ("client", "server")]
    carried = "in CRYPTO frames" if row.get("transport") == "quic" else "with record framing"
    names_width = max(map(len, (f"All, {carried}", *(name for name, _, _ in sizes))))
    sizes_width = max(map(len, ("Client", count_text(largest), *totals)))
    bar_width = min(BAR_WIDTH, output.room - names_width - 2 * sizes_width - 4 * GAP)
    rows: list[Sequence[str | Text]] = []
    for name, size, end in sizes:
        texts = (name, count_text(size), "") if end == "client" else (name, "", count_text(size))
        if name.startswith(" "):
            rows.append([Text(text, style="dim") for text in (*texts, "")])
        else:
            rows.append((*texts, _bar(size, largest, end, bar_width)))
    rows.append(bold(f"All, {carried}", *totals, ""))
    print_table((heading, ">Client", "+>Server", "?"), rows)


def whole_connection(row: Row, how: str) -> list[str]:
    """A line on `connection_bytes`, if it is known."""
    if row.get("connection_bytes") is None:
        return []
    both, up, down = (count_text(row[column]) for column in ip_bytes.COLUMNS)
    return [f"  The whole connection, {how}: {both} IP bytes ({up} up, {down} down)"]


def briefly(comparison: str) -> str:
    """A difference or a ratio, for a column. `explain_brevity` gives back what this leaves out."""
    return comparison.replace("no clear difference", UNCLEAR).removesuffix(" (no interval)")


def explain_brevity(texts: Iterable[str]) -> None:
    """Under a table with these texts of `briefly`."""
    meanings = {UNCLEAR: "no clear difference", "about": "no interval"}
    used = {text.partition(" ")[0] for text in texts}
    if said := [f'"{word}" means {text}' for word, text in meanings.items() if word in used]:
        output.print(f"  In a comparison, {' and '.join(said)}.", style="dim")


def warn_of_doubts(
    counts: Counter[Verdict], some: Callable[[int], str], too_few: str, remedy: str
) -> None:
    """After a comparison. `some` names a number of its cells or rows, and starts each warning."""
    if count := counts[Verdict.TOO_FEW]:
        warn(f"{some(count)} {too_few}")
    if count := counts[Verdict.UNCERTAIN]:
        moved = "moved past the threshold, but no more than chance or the host could"
        warn(f"{some(count)} {moved}. {remedy}")


def by_text(rows: Iterable[Row], column: str, name: str = "cell_id") -> Iterable[tuple[str, str]]:
    """Each distinct text, with the cells that have it."""
    cells = defaultdict(list)
    for row in rows:
        cells[row[column]].append(row[name])
    for text, ids in cells.items():
        more = f" and {len(ids) - MAX_NAMED:,} more" if len(ids) > MAX_NAMED else ""
        yield text, ", ".join(ids[:MAX_NAMED]) + more


def print_remarks(
    label: str, rows: Iterable[Row], column: str, where: str, name: str = "cell_id"
) -> None:
    """Each distinct text under its cells. Of many, the rarer ones are left to `where`."""
    rows = [row for row in rows if row[column]]
    counts = Counter(row[column] for row in rows)
    told = dict(counts.most_common(MAX_TEXTS))
    start = (label, "bold red" if label == "failed" else "bold yellow")
    for text, names in by_text((row for row in rows if row[column] in told), column, name):
        output.print(Text.assemble("\n", start, f" {names}"), hang=2 * GAP)
        output.print(f"  {text}")
    if more := len(rows) - sum(told.values()):
        output.print(Text.assemble("\n", start, f" {more:,} more, each with its own text {where}."))


def print_stopped(cells: Sequence[Cell], table: str) -> None:
    """Those that are unsupported or have failed, with the reasons. `table` is their file."""
    for outcome in ("unsupported", "failed"):
        own = (cell for cell in cells if cell["outcome"] == outcome)
        print_remarks(outcome, own, "reason", f"in {table}")


def setup_lines(manifest: Manifest) -> Iterator[str]:
    """What a run was measured on."""
    yield from (
        f"{label}: {text}" for label, text in server_facts(manifest) + proof_facts(manifest)
    )
    versions = {name: manifest.versions.get(name.lower()) for name in SOFTWARE}
    yield " · ".join(
        f"{name} {text.partition('-')[0].rpartition(':')[2]}"
        for name, text in versions.items()
        if text
    )
    yield from (f"{label}: {text}" for label, text in quic_facts(manifest))
    providers = {end: provider.description for end, provider in manifest.providers.items()}
    if len(set(providers.values())) == 1:
        yield providers["client"]
    else:
        yield " · ".join(f"{end}: {text}" for end, text in providers.items())
    backend = f" · link by {manifest.link_backend}" if manifest.link_backend else ""
    yield f"{machine(manifest)}{backend} · seed {manifest.seed}"
