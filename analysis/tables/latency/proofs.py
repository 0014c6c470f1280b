"""Proof from the wire that a handshake was the one asked for, and that its figures are whole."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.capture import Trace
from pqtls.analysis.capture.figures import figures_of
from pqtls.analysis.capture.messages import TSHARK_LIMIT_BYTES
from pqtls.analysis.capture.tcp.slow_start import DEFAULT_INITIAL_WINDOW
from pqtls.analysis.model.algorithms import AS_SHIPPED, Catalogue, Kind
from pqtls.analysis.model.axes import CIPHERS
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import ENDS, PROOFS, CellNote, End
from pqtls.analysis.model.mode import Mode
from pqtls.analysis.model.plural import counted
from pqtls.analysis.store.evidence import BatchNote, Block, Record

# The capture's clock is the wall clock, which can be stepped; the client's own cannot. The client
# times a span that encloses the capture's, so only rounding can make the capture's the longer.
CLOCK_MARGIN_MS = 1.0
_INCOMPLETE = "The client completed the handshake, but the capture does not show all of it."
# The marks of a mode on the wire: what each is called, and whether a mode has it. No other may.
_MARKS: dict[str, tuple[str, Callable[[Mode], bool]]] = {
    "hello_retry_bytes": ("a HelloRetryRequest", lambda mode: "hello-retry" in mode),
    "certificate_request_bytes": (
        "a CertificateRequest",
        lambda mode: "mutual" in mode and not mode.resumes,
    ),
    "ticket_bytes": ("a session ticket", lambda mode: mode.resumes),
    "certificate_bytes": ("a Certificate", lambda mode: not mode.resumes),
    "early_data_bytes": ("early data", lambda mode: "early-data" in mode),
}
SESSION_ID_BYTES = 32  # The most: RFC 5246, section 7.4.1.2.
_KINDS = {"cache": "a key into the server's cache", "tickets": "a stateless one"}
_CHOICES: dict[str, Kind] = {
    "group": "kem",
    "signature_scheme": "sig",
    "client_signature_scheme": "sig",
}


@dataclass(frozen=True)
class Claim:
    """What the wire must show in every attempt of a batch."""

    cell: CellNote
    catalogue: Catalogue
    marks: tuple[tuple[str, bool], ...]  # Columns that must be above zero, or must not.
    exact: tuple[tuple[str, int], ...]
    compressed: tuple[End, ...]  # The ends whose certificates must be.
    # In resumed mutual TLS: what the full handshake that gave the ticket must show.
    at_ticket: tuple[tuple[str, int], ...]


def claim_of(cell: CellNote, batch: BatchNote, catalogue: Catalogue) -> Claim:
    """Every proof is demanded, but for those that the manifest records as not made."""

    def known(values: Mapping[str, int | None]) -> tuple[tuple[str, int], ...]:
        return tuple((column, value) for column, value in values.items() if value is not None)

    mode, made = cell.mode, PROOFS.keys() - cell.proofs_not_made
    marks = {column: has(mode) for column, (_, has) in _MARKS.items() if "mode" in made}
    # The next ticket of a resumed session may follow the response, so it need not be there.
    if cell.sessions != "none":
        marks.pop("ticket_bytes", None)
    if cell.kem == AS_SHIPPED.name:  # Whether they need a retry is the two ends' own affair.
        marks.pop("hello_retry_bytes", None)
    if "response" in made:
        marks["first_byte_ms"] = True
    always = {"group": cell.group, "cipher_suite": CIPHERS[cell.cipher][1]}
    if_full = {
        "signature_scheme": cell.signature_scheme,
        "client_signature_scheme": cell.client_signature_scheme,
    }
    if "chain" in made:
        if_full["certificate_bytes"] = batch.certificate_bytes
        if_full["client_certificate_bytes"] = batch.client_certificate_bytes
    senders: tuple[End, ...] = ENDS if "mutual" in mode else ("server",)
    return Claim(
        cell,
        catalogue,
        tuple(marks.items()),
        exact=known(always if mode.resumes else always | if_full),
        compressed=senders if "compressed" in mode and "mode" in made else (),
        at_ticket=known(if_full) if "mutual" in mode and mode.resumes and "mode" in made else (),
    )


def _offload_on(interface: str | None) -> str:
    """Only a run between two hosts records its client's interface."""
    if not interface:
        return "an offload is still on."
    return (
        f"an offload is still on at the client's {interface}, or beneath it. "
        f"`ethtool -k {interface}` there lists them; a VPN or a hypervisor may have its own."
    )


def capture_fault(block: Block, interface: str | None = None) -> str:
    if block.dropped:
        return (
            f"The capture dropped {block.dropped} of its block's packets. "
            "Use fewer lanes, or a quieter host."
        )
    if block.truncated:
        return f"{block.truncated} captured packets exceed the MTU: {_offload_on(interface)}"
    return ""


def oversize(handshake: Trace | None, link: Link | None, interface: str | None) -> str:
    """The capture itself counts only packets that exceed the largest MTU of the whole run."""
    largest_bytes = max([packet.ip_bytes for packet in handshake.packets]) if handshake else 0
    if link and largest_bytes > max(link.up.mtu_bytes, link.down.mtu_bytes):
        return f"A packet of {largest_bytes} bytes exceeds the MTU: {_offload_on(interface)}"
    return ""


def _wrong_mark(column: str, wanted: bool, cell: CellNote) -> str:
    if column not in _MARKS:
        return _INCOMPLETE
    if wanted:
        return f"The capture lacks {_MARKS[column][0]}, which the mode {cell.mode} must have."
    return f"The capture shows {_MARKS[column][0]}, which the mode {cell.mode} does not have."


def _wrong_value(column: str, seen: int | None, wanted: int, claim: Claim) -> str:
    cell, name_of = claim.cell, claim.catalogue.name_of
    if kind := _CHOICES.get(column):
        asked = {"group": cell.kem, "signature_scheme": cell.sig}.get(column)
        names = "none" if seen is None else name_of(kind, seen), asked or name_of(kind, wanted)
        return f"The {column.replace('_', ' ')} on the wire is {names[0]}, not {names[1]}."
    if column == "cipher_suite":
        return f"The cipher suite on the wire is 0x{seen or 0:04x}, not {cell.cipher}."
    end = "client" if column.startswith("client") else "server"
    return f"The {end}'s certificates take {seen} bytes on the wire, but its chain has {wanted}."


def _is_compressed(handshake: Trace, wire: Mapping[str, Any], end: End) -> bool:
    """tshark cannot name an oversize message. Then its size, which is exact, is the only proof."""
    size = wire["client_certificate_bytes" if end == "client" else "certificate_bytes"] or 0
    named = handshake.end_of(end == "client", "CompressedCertificate") is not None
    return named or bool(size >= TSHARK_LIMIT_BYTES)


def _wrong_count(handshake: Trace, wire: Mapping[str, Any], cell: CellNote) -> str:
    """Of the client's certificates. Of an oversize or compressed message, the size must do."""
    seen, wanted = handshake.client_certificates, cell.client_certificates
    readable = 0 < wire["client_certificate_bytes"] < TSHARK_LIMIT_BYTES
    if wanted in (None, seen) or not readable or "compressed" in cell.mode:
        return ""
    return f"The client sent {counted(seen, 'certificate')}, but its chain has {wanted}."


def _wrong_tickets(handshake: Trace, record: Record, cell: CellNote) -> str:
    """A ticket into a cache is a session's id, and a stateless one cannot be that short."""
    if cell.sessions == "none" or "mode" in cell.proofs_not_made:
        return ""
    issued = len(handshake.tickets)
    if cell.tickets not in (None, issued) and not record.timed_out:
        return (
            f"The capture shows {counted(issued, 'session ticket')}, but with --sessions "
            f"{cell.sessions} {cell.server} issues {cell.tickets}."
        )
    for ticket in filter(None, (handshake.offered_ticket, *handshake.tickets)):
        size_bytes = len(ticket.replace(":", "")) // 2
        kind = "cache" if size_bytes <= SESSION_ID_BYTES else "tickets"
        if kind != cell.sessions:
            return (
                f"A session ticket of {size_bytes:,} bytes is {_KINDS[kind]}, but the cell has "
                f"--sessions {cell.sessions}."
            )
    return ""


def refused_early_data(wire: Mapping[str, Any]) -> bool:
    """A client ends its early data only if the server has accepted it: RFC 8446, section 4.5."""
    return not wire["end_of_early_data_bytes"]


def _quic_disproof(wire: Mapping[str, Any], cell: CellNote) -> str:
    if "mode" not in cell.proofs_not_made and bool(wire["retry_bytes"]) != (cell.retry == "on"):
        shown = "shows" if wire["retry_bytes"] else "lacks"
        return f"The capture {shown} a Retry, though Retry is {cell.retry}."
    if (wire["first_flight_bytes"] or 0) < cell.padded_to_bytes:
        return (
            f"The client's first flight has {wire['first_flight_bytes']} bytes, and was to be "
            f"padded to {cell.padded_to_bytes}."
        )
    return ""


def disproof(
    handshake: Trace | None, wire: Mapping[str, Any] | None, record: Record, claim: Claim
) -> str:
    """What speaks against a handshake that the client completed, or nothing."""
    if wire is None or not wire["complete"]:
        return _INCOMPLETE
    for column, wanted in claim.marks:
        if bool(wire[column]) != wanted and not (record.timed_out and column == "first_byte_ms"):
            return _wrong_mark(column, wanted, claim.cell)
    for end in claim.compressed:
        if not (handshake and _is_compressed(handshake, wire, end)):
            return (
                f"The capture lacks a CompressedCertificate from the {end}, which the mode "
                f"{claim.cell.mode} must have."
            )
    for column, value in claim.exact:
        if wire[column] != value:
            return _wrong_value(column, wire[column], value, claim)
    if handshake and (
        reason := _wrong_count(handshake, wire, claim.cell)
        or _wrong_tickets(handshake, record, claim.cell)
    ):
        return reason
    if record.early_data_refused not in (None, refused_early_data(wire)):
        return "The capture and the client disagree on whether the server took the early data."
    if claim.cell.over_quic and (reason := _quic_disproof(wire, claim.cell)):
        return reason
    sent_bytes = wire["client_bytes"] and wire["client_bytes"] + (wire["early_data_bytes"] or 0)
    for source, seen, own in (
        ("from the client", sent_bytes, record.sent_bytes),
        ("from the server", wire["server_bytes"], record.received_bytes),
        ("of response", record.response_bytes and wire["application_bytes"], record.response_bytes),
    ):
        if seen != own:
            return f"The capture shows {seen} bytes {source}, but the client counted {own}."
    # Behind a certificate or early data, a Finished that was written may wait for the window.
    queued = wire["client_certificate_bytes"] or wire["early_data_bytes"]
    queued = queued or (claim.cell.over_quic and claim.cell.lossy)  # Its padding can fill one too.
    own_us = record.total_us if queued else record.connect_us
    if not 0 < wire["connect_ms"] <= (own_us or 0) / 1e3 * 1.001 + CLOCK_MARGIN_MS:
        return "The capture's times disagree with the client's own: the host's clock was set."
    return ""


def ticket_fault(handshake: Trace | None, issuers: Mapping[str, Trace], claim: Claim) -> str:
    """In resumed mutual TLS, the client's certificate is in the handshake that gave the ticket.

    `issuers` has the block's handshakes by the tickets that they gave.
    """
    if not (claim.at_ticket and handshake):
        return ""
    issuer = issuers.get(handshake.offered_ticket or "")
    while issuer and issuer.offered_ticket:  # rustls takes a new ticket from each resumption.
        issuer = issuers.get(issuer.offered_ticket)
    if issuer is None:
        return "The capture lacks the handshake that gave the ticket."
    wire: Mapping[str, Any] = figures_of(issuer, DEFAULT_INITIAL_WINDOW)
    if not (wire.get("client_certificate_bytes") and wire.get("client_certificate_verify_bytes")):
        return "In the handshake that gave the ticket, the client showed no certificate."
    faults = (
        _wrong_value(column, wire.get(column), value, claim)
        for column, value in claim.at_ticket
        if wire.get(column) != value
    )
    wrong = next(faults, "") or _wrong_count(issuer, wire, claim.cell)
    return wrong and f"In the handshake that gave the ticket, {wrong[0].lower()}{wrong[1:]}"
