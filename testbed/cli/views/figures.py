"""What the terminal's views share: sizes, times, tables, and a comparison's warnings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from rich.text import Text

from pqtls.analysis.capture import ip_bytes
from pqtls.analysis.compare.runs import Verdict
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.columns import Columns
from pqtls.analysis.report.environment import machine, proof_facts, quic_facts, server_facts
from pqtls.analysis.report.times import rough
from pqtls.testbed.console import output, print_table, warn

Row = Mapping[Any, Any]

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
)
BAR_WIDTH = 24
MAX_NAMED = 4
SOFTWARE = ("OpenSSL", "nginx", "Go", "rustls", "Chromium", "liboqs", "tshark")


def times_of(row: Row) -> tuple[tuple[str, str], ...]:
    """The labels and columns of the times that the row's transport has."""
    return QUIC_TIMES if row.get("transport") == "quic" else TIMES


def count_text(value: float | None) -> str:
    return "–" if value is None or pd.isna(value) else f"{value:,.0f}"


def share_text(value: float | None) -> str:
    return "–" if value is None or pd.isna(value) else f"{rough(100 * value)}%"


def bold(*cells: str) -> list[Text]:
    return [Text(cell, style="bold") for cell in cells]


def _bar(size: float, largest: float, end: str) -> Text:
    eighths = max(1, round(size / largest * BAR_WIDTH * 8))
    blocks = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
    return Text(blocks, style="cyan" if end == "client" else "magenta")


def print_sizes(heading: str, sizes: Sequence[tuple[str, float, str]], row: Row) -> None:
    """Each size has its name, as in `ANATOMY`, and the end that sent it. `row` has the totals."""
    largest = max((size for _, size, _ in sizes), default=1)
    rows: list[Sequence[str | Text]] = []
    for name, size, end in sizes:
        texts = (name, count_text(size), "") if end == "client" else (name, "", count_text(size))
        if name.startswith(" "):
            rows.append([Text(text, style="dim") for text in (*texts, "")])
        else:
            rows.append((*texts, _bar(size, largest, end)))
    totals = (count_text(row.get(f"{end}_bytes")) for end in ("client", "server"))
    carried = "in CRYPTO frames" if row.get("transport") == "quic" else "with record framing"
    rows.append(bold(f"All, {carried}", *totals, ""))
    print_table((heading, ">Client", ">Server", ""), rows)


def whole_connection(row: Row, how: str) -> list[str]:
    """A line on `connection_bytes`, if it is known."""
    if row.get("connection_bytes") is None:
        return []
    both, up, down = (count_text(row[column]) for column in ip_bytes.COLUMNS)
    return [f"  The whole connection, {how}: {both} IP bytes ({up} up, {down} down)"]


def print_columns(columns: Columns, cells: Sequence[Cell]) -> None:
    print_table(list(columns), [[text(cell) or "–" for text in columns.values()] for cell in cells])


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


def print_stopped(cells: Sequence[Cell]) -> None:
    """Those that are unsupported or have failed, with the reasons."""
    for outcome, colour in (("unsupported", "yellow"), ("failed", "red")):
        for reason, ids in by_text((c for c in cells if c["outcome"] == outcome), "reason"):
            output.print(Text.assemble("\n", (outcome, f"bold {colour}"), f" {ids}\n  {reason}"))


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
