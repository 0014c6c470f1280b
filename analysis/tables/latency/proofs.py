"""Proof from the wire that a handshake was the one asked for, and that its figures are whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.capture import Trace as Handshake
from pqtls.analysis.capture.tcp.dissect import TSHARK_LIMIT_BYTES
from pqtls.analysis.model.algorithms import Kind, name_of
from pqtls.analysis.model.axes import CIPHERS, MODES, RESUMING, kind_of
from pqtls.analysis.store.evidence import BatchNote, Block, Record
from pqtls.analysis.store.run_folder import NGINX, S_SERVER, CellNote

# The capture's clock is the wall clock, which can be stepped; the client's own cannot. The client
# times a span that encloses the capture's, so only rounding can make the capture's the longer.
CLOCK_MARGIN_MS = 1.0
_INCOMPLETE = "The client completed the handshake, but the capture does not show all of it."
# The mark of each mode on the wire: what it is called, and the modes that have it. No other may.
_MARKS = {
    "hello_retry_bytes": ("a HelloRetryRequest", ("hello-retry",)),
    "certificate_request_bytes": ("a CertificateRequest", ("mutual",)),
    "ticket_bytes": ("a session ticket", RESUMING),
    "certificate_bytes": ("a Certificate", tuple(mode for mode in MODES if mode not in RESUMING)),
    "early_data_bytes": ("early data", ("early-data",)),
}
_CHOICES: dict[str, Kind] = {
    "group": "kem",
    "signature_scheme": "sig",
    "client_signature_scheme": "sig",
}


@dataclass(frozen=True)
class Claim:
    """What the wire must show in every attempt of a batch."""

    cell: CellNote
    marks: tuple[tuple[str, bool], ...]  # Columns that must be above zero, or must not.
    exact: tuple[tuple[str, int], ...]
    compressed: bool


def claim_of(cell: CellNote, batch: BatchNote) -> Claim:
    """Of a server that is not the lab's, only what the client has pinned can be demanded."""
    mode, in_lab = kind_of(cell.mode), cell.server in (NGINX, S_SERVER)
    exact = {
        "group": cell.group,
        "signature_scheme": None if mode in RESUMING else cell.signature_scheme,
        "client_signature_scheme": cell.client_signature_scheme,
        "cipher_suite": CIPHERS[cell.cipher][1],
        "certificate_bytes": batch.certificate_bytes,
        "client_certificate_bytes": batch.client_certificate_bytes,
    }
    marks = {column: mode in modes for column, (_, modes) in _MARKS.items() if in_lab}
    if in_lab:
        marks["first_byte_ms"] = True
        if (
            mode in RESUMING
        ):  # The next ticket is no part of the proof, and may follow the response.
            del marks["ticket_bytes"]
    known = tuple((column, value) for column, value in exact.items() if value is not None)
    return Claim(cell, tuple(marks.items()), known, mode == "compressed")


def capture_fault(block: Block) -> str:
    if block.dropped:
        return (
            f"The capture dropped {block.dropped} of its block's packets. "
            "Use fewer lanes, or a quieter host."
        )
    if block.truncated:
        return f"{block.truncated} captured packets exceed the MTU: an offload is still on."
    return ""


def oversize(handshake: Handshake | None, mtu_bytes: int | None) -> str:
    """The capture itself counts only packets that exceed the largest MTU of the whole run."""
    largest_bytes = max([packet.ip_bytes for packet in handshake.packets]) if handshake else 0
    if mtu_bytes and largest_bytes > mtu_bytes:
        return f"A packet of {largest_bytes} bytes exceeds the MTU: an offload is still on."
    return ""


def _wrong_mark(column: str, wanted: bool, cell: CellNote) -> str:
    if column not in _MARKS:
        return _INCOMPLETE
    if wanted:
        return f"The capture lacks {_MARKS[column][0]}, which the mode {cell.mode} must have."
    return f"The capture shows {_MARKS[column][0]}, which the mode {cell.mode} does not have."


def _wrong_value(column: str, seen: int | None, wanted: int, cell: CellNote) -> str:
    if kind := _CHOICES.get(column):
        asked = {"group": cell.kem, "signature_scheme": cell.sig}.get(column)
        names = "none" if seen is None else name_of(kind, seen), asked or name_of(kind, wanted)
        return f"The {column.replace('_', ' ')} on the wire is {names[0]}, not {names[1]}."
    if column == "cipher_suite":
        return f"The cipher suite on the wire is 0x{seen or 0:04x}, not {cell.cipher}."
    end = "client" if column.startswith("client") else "server"
    return f"The {end}'s certificates take {seen} bytes on the wire, but its chain has {wanted}."


def _is_compressed(handshake: Handshake, wire: Mapping[str, Any]) -> bool:
    """tshark cannot name an oversize message. Then its size, which is exact, is the only proof."""
    oversize = bool(wire["certificate_bytes"] >= TSHARK_LIMIT_BYTES)
    return oversize or handshake.end_of(False, "CompressedCertificate") is not None


def refused_early_data(wire: Mapping[str, Any]) -> bool:
    """A client ends its early data only if the server has accepted it: RFC 8446, section 4.5."""
    return not wire["end_of_early_data_bytes"]


def disproof(
    handshake: Handshake | None, wire: Mapping[str, Any] | None, record: Record, claim: Claim
) -> str:
    """What speaks against a handshake that the client completed, or nothing."""
    if wire is None or not wire["complete"]:
        return _INCOMPLETE
    for column, wanted in claim.marks:
        if bool(wire[column]) != wanted and not (record.timed_out and column == "first_byte_ms"):
            return _wrong_mark(column, wanted, claim.cell)
    if claim.compressed and not (handshake and _is_compressed(handshake, wire)):
        return "The capture lacks a CompressedCertificate, which the mode compressed must have."
    for column, value in claim.exact:
        if wire[column] != value:
            return _wrong_value(column, wire[column], value, claim.cell)
    if record.early_data_refused not in (None, refused_early_data(wire)):
        return "The capture and the client disagree on whether the server took the early data."
    sent_bytes = wire["client_bytes"] and wire["client_bytes"] + (wire["early_data_bytes"] or 0)
    for source, seen, counted in (
        ("from the client", sent_bytes, record.sent_bytes),
        ("from the server", wire["server_bytes"], record.received_bytes),
        ("of response", record.response_bytes and wire["application_bytes"], record.response_bytes),
    ):
        if seen != counted:
            return f"The capture shows {seen} bytes {source}, but the client counted {counted}."
    # Behind a certificate or early data, a Finished that was written may wait for the window.
    queued = wire["client_certificate_bytes"] or wire["early_data_bytes"]
    own_us = record.total_us if queued else record.connect_us
    if not 0 < wire["connect_ms"] <= (own_us or 0) / 1e3 * 1.001 + CLOCK_MARGIN_MS:
        return "The capture's times disagree with the client's own: the host's clock was set."
    return ""
