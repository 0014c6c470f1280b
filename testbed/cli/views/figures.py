"""What the terminal's views share: sizes, times, tables, and a comparison's warnings."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
from rich.text import Text

from pqtls.analysis.compare.runs import Verdict
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.columns import Columns
from pqtls.analysis.report.times import rough
from pqtls.testbed.console import print_table, warn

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
