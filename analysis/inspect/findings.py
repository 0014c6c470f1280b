"""One connection's row and ladder, with only the figures that its capture supports."""

import ssl
from dataclasses import dataclass, replace
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from pqtls.analysis.capture import COLUMNS as WIRE_COLUMNS
from pqtls.analysis.capture.code_points import identify
from pqtls.analysis.capture.table import figures_of
from pqtls.analysis.inspect.diagnosis import RESPONSE_SECRET, Seen, protocol_of, remarks, verdict
from pqtls.analysis.inspect.segments import End
from pqtls.analysis.store import devices
from pqtls.analysis.tables.latency import attempts
from pqtls.analysis.why import PART_COLUMNS, Known, Ladder, certificates, ladder_of
from pqtls.analysis.why.explain import window_of

_FIRST = ("connection", "client", "server", "server_name", "protocol", "kem", "sig", "outcome")
_AS_IN_A_RUN = {*WIRE_COLUMNS, *certificates.COLUMNS, *PART_COLUMNS, "why", *devices.COLUMNS}
COLUMNS = (*_FIRST, *(name for name in attempts.COLUMNS if name in _AS_IN_A_RUN), "note")
_TIMES = tuple(name for name in COLUMNS if name.endswith("_ms"))
_FROM_THE_SYN = (
    *("tcp_ms", "connect_ms", "first_byte_ms", "last_byte_ms", "client_hello_ms", "wire_bytes"),
    *("round_trips", "retransmissions"),
)
_OF_THE_RESPONSE = ("first_byte_ms", "response_ms", "retransmissions")
_OF_ANY_TLS = ("client_port", "server_port", "start_s", "tcp_ms", "cipher_suite", "alert")
FIRST_RECORD_VERSIONS = (b"\x03\x00", b"\x03\x01")  # Never a second ClientHello's (RFC 8446, 5.1).

Row = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """`row` has those of `COLUMNS` that are known. `notes` make its `note`."""

    row: Row
    notes: tuple[str, ...]
    ladder: Ladder | None = None
    seen: Seen | None = None


def printable(text: str) -> str:
    """Text from the wire, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def endpoint(end: End) -> str:
    address = ip_address(end[0])
    return f"[{address}]:{end[1]}" if address.version == 6 else f"{address}:{end[1]}"


def quic_finding(client: End, server: End, time_ns: int) -> Finding:
    row = {"client": endpoint(client), "server": endpoint(server), "protocol": "QUIC"}
    place = {"client_port": client[1], "server_port": server[1], "start_s": time_ns / 10**9}
    note = "This is QUIC; pqtls measures TLS 1.3 over TCP only."
    return Finding(row | place | {"outcome": "unsupported"}, (note,))


def tls_finding(seen: Seen, scratch: Path) -> Finding:
    stream, handshake, details = seen.stream, seen.handshake, seen.details
    outcome, reason = verdict(seen)
    notes = [reason, *remarks(seen, outcome == "ok")]
    row: Row = figures_of(handshake, window_of(handshake))
    if outcome == "unsupported":
        row, ladder = {name: row[name] for name in _OF_ANY_TLS}, None
    else:
        ladder = _ladder(seen, Known())
        notes += _add_algorithms(row, seen, scratch)
        row |= _parts(ladder, Known())
    for name in _misleading(seen, row, outcome):
        row.pop(name, None)
    if outcome == "ok" and _may_follow_a_retry(seen):
        notes.append("The ClientHello may be the second of two, so the totals are missing too.")
    elif row.get("wire_bytes") and stream.segments_known and row.get("round_trips") is None:
        notes.append("Round trips cannot be counted under 1 ms, or without TCP timestamps.")
    row |= {
        "client": endpoint(stream.client),
        "server": endpoint(stream.server),
        "server_name": printable(details.server_name),
        "protocol": protocol_of(details),
        "outcome": outcome,
    }
    known = {name: row[name] for name in COLUMNS if row.get(name) is not None}
    return Finding(known, tuple(filter(None, notes)), ladder, seen)


def explained(finding: Finding, known: Known, response_start: int | None = None) -> Finding:
    """The finding with its ladder and its parts made again, from what else is known.

    `response_start` is a place in the server's stream, for a capture without the response's keys.
    """
    if not (finding.seen and finding.ladder):
        return finding
    seen, row = finding.seen, dict(finding.row)
    if response_start is not None:
        seen = replace(seen, handshake=replace(seen.handshake, response_start=response_start))
        figures = figures_of(seen.handshake, window_of(seen.handshake))
        untrue = _misleading(seen, figures, row["outcome"])
        row |= {
            n: figures[n] for n in _OF_THE_RESPONSE if figures[n] is not None and n not in untrue
        }
    ladder = _ladder(seen, known)
    row = {name: value for name, value in row.items() if name not in (*PART_COLUMNS, "why")}
    return Finding(row | _parts(ladder, known), finding.notes, ladder, seen)


def _parts(ladder: Ladder, known: Known) -> Row:
    if not ladder.waits:
        return {}
    row: Row = dict(zip(PART_COLUMNS, ladder.parts_ms().values(), strict=True))
    if not known.has_waits:
        del row["why_cpu_wait_ms"]
    return row | {"why": ladder.why}


def _ladder(seen: Seen, known: Known) -> Ladder:
    stream, ladder = seen.stream, ladder_of(seen.handshake, known)
    if not stream.has_syn:  # The first two arrows are the stand-ins.
        ladder = replace(ladder, arrows=ladder.arrows[2:])
    if not stream.has_syn or stream.distance_ms is not None:
        return replace(ladder, connect_ms=None, rtt_ms=None, why="", waits=())
    return ladder if stream.segments_known else replace(ladder, why="")


def _add_algorithms(row: Row, seen: Seen, scratch: Path) -> list[str]:
    details, notes = seen.details, []
    if row["group"] is not None:
        row["kem"], note = identify("kem", row["group"], row.get("server_key_share_bytes"))
        notes.append(note)
    if row["signature_scheme"] is not None:
        row["sig"], note = identify("sig", row["signature_scheme"], row.get("signature_bytes"))
        notes.append(note)
    if details.certificate and seen.handshake.end_of(False, "Certificate"):
        path = scratch / f"{sha256(details.certificate).hexdigest()}.crt"
        if not path.exists():
            path.write_text(ssl.DER_cert_to_PEM_cert(details.certificate), encoding="ascii")
        row |= certificates.certificate_sizes(path)
    return notes


def _may_follow_a_retry(seen: Seen) -> bool:
    retried = seen.handshake.end_of(False, "HelloRetryRequest") is not None
    first = bytes(seen.stream.hello.data[1:3]) in FIRST_RECORD_VERSIONS
    return not (seen.stream.has_syn or retried or first)


def _misleading(seen: Seen, row: Row, outcome: str) -> set[str]:
    """The figures that the decoder gives, and that would be wrong for this capture."""
    stream, handshake = seen.stream, seen.handshake
    # A server may speak before the client's Finished, and then there is no such phase.
    columns = {name for name in _TIMES if (row.get(name) or 0) < 0}
    if row.get("early_data_bytes"):  # There it does so by design, and the figure says how early.
        columns.discard("response_ms")
    if not stream.has_syn:
        columns.update(_FROM_THE_SYN)
    if _may_follow_a_retry(seen):
        columns.update(("client_bytes", "server_bytes", "handshake_ms", "server_hello_ms"))
        columns.add("hello_retry_bytes")
    if stream.distance_ms is not None:
        columns.update((*_TIMES, "wire_bytes", "round_trips"))
    if not stream.segments_known:
        columns.update(("server_segments", "round_trips"))
    # They count until the response. Where that is hidden, only a count of none holds.
    hidden = outcome != "ok" or RESPONSE_SECRET not in seen.labels
    hidden = hidden or stream.snapped_bytes is not None
    if handshake.response_start is None and hidden and row.get("retransmissions"):
        columns.add("retransmissions")
    if outcome == "incomplete":
        columns.add("retransmissions")
    return columns
