"""A block's connections, read as a capture made elsewhere is: with nothing taken for known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pqtls.analysis.capture.packets import Tshark, read_any
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.quic import diagnosis as quic
from pqtls.analysis.capture.tcp.diagnosis import TcpSeen, examine
from pqtls.analysis.capture.tcp.normalize import normalize
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.store import evidence
from pqtls.analysis.tables.connections import Finding, explained, finding_of
from pqtls.analysis.tables.latency.attempts import as_recorded
from pqtls.analysis.tables.latency.offer import offer_columns
from pqtls.analysis.why.known import Known, with_cpu_records

Wire = Mapping[str, Any]  # A finding's row: what is unknown is left out.

# Where the server's response ends is its own affair, and the client does not wait for it.
_NEVER_KNOWN = ("last_byte_ms", "application_bytes")
# The headers of the segments that an offload joined were never captured.
_LOST_TO_OFFLOADS = ("wire_bytes",)


def _seen_by_port(folder: Path, tshark: Tshark) -> dict[int, TcpSeen | quic.QuicSeen]:
    capture = Capture(folder / evidence.CAPTURE)
    traffic = read_any(capture, tshark)
    # The capture is the client's, however slowly that answers.
    connections = [replace(each, distance_ms=None) for each in normalize(traffic.segments)[0]]
    key_log = b"\n".join(capture.secrets)
    examined = examine(capture.path, connections, key_log, tshark, whole=traffic.whole)
    by_port: dict[int, TcpSeen | quic.QuicSeen] = {s.trace.client_port: s for s in examined}
    over_quic = quic.examine(capture.path, quic.connections_in(traffic.datagrams), key_log, tshark)
    return by_port | {seen.trace.client_port: replace(seen, at_client=True) for seen in over_quic}


def after_the_handshake(
    folder: Path, tshark: Tshark, catalogue: Catalogue
) -> dict[int, dict[str, int | None]]:
    """By the client's port, the columns that client.csv has had since format 2.

    They are read from a capture of format 1, which can then do without the response's secrets.
    """
    found = {}
    for port, seen in _seen_by_port(folder, tshark).items():
        if isinstance(seen, TcpSeen):  # Format 1 has no QUIC.
            row = finding_of(seen, catalogue).row
            found[port] = {name: row.get(name) for name in ("ticket_bytes", "alert")}
            found[port]["response_from"] = seen.trace.response_start
    return found


def read_wire(
    folder: Path, tshark: Tshark, catalogue: Catalogue, times: Sequence[str] = ()
) -> list[tuple[evidence.Record, Finding]]:
    """Each attempt, with an empty finding if it never came to a ClientHello.

    `times` has each batch's primary time. Without it, that is `connect_ms`.
    """
    by_port, found = _seen_by_port(folder, tshark), []
    for record in evidence.read_records(folder):
        seen = by_port.get(record.client_port or 0)
        until = times[record.batch] if times else "connect_ms"
        found.append((record, _finding(seen, record, catalogue, until)))
    return found


def _finding(
    seen: TcpSeen | quic.QuicSeen | None, record: evidence.Record, catalogue: Catalogue, until: str
) -> Finding:
    """The evidence's secrets do not decrypt what follows the handshake, so the client adds that.

    It says where the response begins, and the capture when that byte came. In format 1 the capture
    showed it all.
    """
    if seen is None:
        return Finding({}, ())
    if isinstance(seen, quic.QuicSeen):
        trace = as_recorded(seen.trace, record, None, Known())
        if record.response_from is not None:
            trace = trace.with_response_after(record.response_from)
        seen, joined, counted = replace(seen, trace=trace), seen.joined, not seen.joined
    else:
        if record.response_from is not None:
            seen = replace(seen, trace=replace(seen.trace, response_start=record.response_from))
        joined, counted = seen.tcp.joined, seen.tcp.segments_known
    finding, known = finding_of(seen, catalogue), Known(until=until)
    finding.row.update(offer_columns(seen.trace, catalogue))
    if not counted:
        finding.row.pop("client_hello_segments", None)
    for name in _NEVER_KNOWN + (_LOST_TO_OFFLOADS if joined else ()):
        finding.row.pop(name, None)
    if record.turn is not None:
        cpu_ms = None if record.cpu_us is None else record.cpu_us / 1e3
        wait_ms = client_wait_ms(record, finding, until)
        known = replace(known, client_cpu_ms=cpu_ms, client_wait_ms=wait_ms)
    if "ticket_bytes" in finding.row and (record.turn, record.ticket_bytes) != (None, None):
        finding.row["ticket_bytes"] = record.ticket_bytes
    if record.alert is not None:
        finding.row.setdefault("alert", record.alert)
    return explained(finding, seen, known)


def client_wait_ms(record: evidence.Record, finding: Finding, until: str) -> float | None:
    return with_cpu_records(Known(), record, None, until, finding.row.get(until)).client_wait_ms
