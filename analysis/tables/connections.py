"""A connection's row and ladder from its capture alone, with only the figures that it supports.

`inspect` and a run against the user's own server both read their captures so.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pqtls.analysis.capture.code_points import identify
from pqtls.analysis.capture.diagnosis import RESPONSE_SECRET, Seen, compressing
from pqtls.analysis.capture.figures import COLUMNS, figures_of
from pqtls.analysis.capture.quic import diagnosis as quic_diagnosis
from pqtls.analysis.capture.quic.diagnosis import QuicSeen
from pqtls.analysis.capture.tcp import diagnosis as tcp_diagnosis
from pqtls.analysis.capture.tcp.diagnosis import TcpSeen
from pqtls.analysis.model.algorithms import Catalogue, Kind
from pqtls.analysis.why import PART_COLUMNS, Ladder, certificates
from pqtls.analysis.why.explain import ladder_of, window_of
from pqtls.analysis.why.known import Known
from pqtls.certs import x509

_TIMES = tuple(name for name in COLUMNS if name.endswith("_ms"))
_FROM_THE_SYN = (
    *("tcp_ms", "connect_ms", "first_byte_ms", "last_byte_ms", "client_hello_ms", "wire_bytes"),
    *("round_trips", "retransmissions"),
)
_OF_DATAGRAMS = (
    *("wire_bytes", "round_trips", "client_datagrams", "server_datagrams", "padding_bytes"),
    *("quic_overhead_bytes", "padding_to_save_bytes", "server_segments"),
)
_OF_ANY_TLS = ("client_port", "server_port", "start_s", "tcp_ms", "cipher_suite", "alert")
_NAMED_BY: dict[Kind, tuple[str, str]] = {
    "kem": ("group", "server_key_share_bytes"),
    "sig": ("signature_scheme", "signature_bytes"),
}
FIRST_RECORD_VERSIONS = (b"\x03\x00", b"\x03\x01")  # Never a second ClientHello's (RFC 8446, 5.1).

Row = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """What is unknown is left out of `row`, and `notes` say why."""

    row: Row
    notes: tuple[str, ...]
    ladder: Ladder | None = None
    compressing: tuple[str, ...] = ()  # The ends whose certificates are compressed.


def finding_of(seen: TcpSeen | QuicSeen, catalogue: Catalogue) -> Finding:
    """Without the ladder and the parts of the time, which `explained` adds."""
    if isinstance(seen, QuicSeen):
        outcome, reason = quic_diagnosis.verdict(seen)
        notes = [reason, *quic_diagnosis.remarks(seen, outcome == "ok")]
    else:
        outcome, reason = tcp_diagnosis.verdict(seen)
        notes = [reason, *tcp_diagnosis.remarks(seen, outcome == "ok")]
    row: Row = figures_of(seen.trace, window_of(seen.trace, Known()))
    if outcome == "unsupported":
        row = {name: row[name] for name in _OF_ANY_TLS}
    else:
        notes += _add_algorithms(row, seen, catalogue)
    row |= _whole_connection(seen, outcome)
    left_out = {"complete", *_misleading(seen, row, outcome)}
    row = {name: value for name, value in row.items() if value is not None and name not in left_out}
    if isinstance(seen, QuicSeen):
        if row.get("wire_bytes") and "round_trips" not in row:
            notes.append("Round trips cannot be counted under 1 ms.")
    elif outcome == "ok" and _may_follow_a_retry(seen):
        notes.append("The ClientHello may be the second of two, so the totals are missing too.")
    elif row.get("wire_bytes") and seen.tcp.segments_known and "round_trips" not in row:
        notes.append("Round trips cannot be counted under 1 ms, or without TCP timestamps.")
    row["outcome"] = outcome
    return Finding(row, tuple(filter(None, notes)), compressing=compressing(seen.trace))


def _whole_connection(seen: TcpSeen | QuicSeen, outcome: str) -> dict[str, int]:
    """Only from a capture at the client that has the start, and lacks nothing that it knows of."""
    if outcome == "incomplete" or not seen.file_whole:
        return {}
    if isinstance(seen, QuicSeen):
        known = seen.distance_ms is None and not seen.lacks_retry
        return seen.connection.ip_bytes.columns if known else {}
    return seen.tcp.ip_bytes.columns if seen.tcp.distance_ms is None and not seen.tcp.late else {}


def _tcp_ladder(seen: TcpSeen, known: Known) -> Ladder:
    tcp, ladder = seen.tcp, ladder_of(seen.trace, known)
    if not tcp.has_syn:  # The first two arrows are the stand-ins.
        ladder = replace(ladder, arrows=ladder.arrows[2:])
    if not tcp.has_syn or tcp.distance_ms is not None:
        return _arrows_alone(ladder)
    return ladder if tcp.segments_known else replace(ladder, why="")


def _quic_ladder(seen: QuicSeen, known: Known, outcome: str) -> Ladder:
    ladder = ladder_of(seen.trace if outcome == "ok" else seen.trace.with_sealed_as_data(), known)
    if seen.distance_ms is not None or seen.lacks_retry:
        return _arrows_alone(ladder)
    return replace(ladder, why="") if seen.joined else ladder


def _arrows_alone(ladder: Ladder) -> Ladder:
    return replace(ladder, connect_ms=None, rtt_ms=None, why="", waits=())


def explained(finding: Finding, seen: TcpSeen | QuicSeen, known: Known) -> Finding:
    if (row := dict(finding.row))["outcome"] == "unsupported":
        return finding
    if isinstance(seen, QuicSeen):
        ladder = _quic_ladder(seen, known, row["outcome"])
    else:
        ladder = _tcp_ladder(seen, known)
    if ladder.waits:
        row.update(zip(PART_COLUMNS, ladder.parts_ms().values(), strict=True), why=ladder.why)
        if not known.has_waits:
            del row["why_cpu_wait_ms"]
    return replace(finding, row=row, ladder=ladder)


def _add_algorithms(row: Row, seen: Seen, catalogue: Catalogue) -> list[str]:
    details, notes = seen.details, []
    for kind, (code_point, size) in _NAMED_BY.items():
        if row[code_point] is not None:
            row[kind], note = identify(catalogue, kind, row[code_point], row.get(size))
            notes.append(note)
    if details.certificate and seen.trace.end_of(False, "Certificate"):
        with suppress(ValueError):  # A damaged one has no sizes.
            leaf = x509.parse(details.certificate)
            row.update(zip(certificates.COLUMNS, (len(leaf.key), len(leaf.signature)), strict=True))
    return notes


def _may_follow_a_retry(seen: TcpSeen) -> bool:
    retried = seen.trace.end_of(False, "HelloRetryRequest") is not None
    first = seen.tcp.connection.first_bytes(True, 3)[1:] in FIRST_RECORD_VERSIONS
    return not (seen.tcp.has_syn or retried or first)


def _misleading(seen: TcpSeen | QuicSeen, row: Row, outcome: str) -> set[str]:
    """The figures that the decoder gives, and that would be wrong for this capture."""
    # A server may speak before the client's Finished, and then there is no such phase.
    columns = {name for name in _TIMES if (row.get(name) or 0) < 0}
    if row.get("early_data_bytes"):  # There it does so by design, and the figure says how early.
        columns.discard("response_ms")
    if isinstance(seen, QuicSeen):
        untimed, snapped = seen.distance_ms is not None or seen.lacks_retry, seen.snapped
        columns.update(_TIMES * untimed, _OF_DATAGRAMS * bool(untimed or seen.joined))
        columns.update(("retry_bytes", "first_flight_bytes") * seen.lacks_retry)
    else:
        snapped = seen.tcp.snapped_bytes is not None
        columns.update(_misleading_over_tcp(seen))
    # They count until the response. Where that is hidden, only a count of none holds.
    hidden = outcome != "ok" or RESPONSE_SECRET not in seen.labels or snapped
    if seen.trace.response_start is None and hidden and row.get("retransmissions"):
        columns.add("retransmissions")
    if outcome == "incomplete" or (outcome != "ok" and isinstance(seen, QuicSeen)):
        columns.add("retransmissions")
    return columns


def _misleading_over_tcp(seen: TcpSeen) -> Iterator[str]:
    if not seen.tcp.has_syn:
        yield from _FROM_THE_SYN
    if _may_follow_a_retry(seen):
        yield from ("client_bytes", "server_bytes", "handshake_ms", "server_hello_ms")
        yield "hello_retry_bytes"
    if seen.tcp.distance_ms is not None:
        yield from (*_TIMES, "wire_bytes", "round_trips")
    if not seen.tcp.segments_known:
        yield from ("server_segments", "round_trips")
