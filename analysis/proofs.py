"""Proof from the wire that a handshake was the one asked for, and that its figures are whole."""

from collections.abc import Mapping
from typing import Any

from pqtls.analysis.algorithms import Kind, name_of
from pqtls.analysis.evidence import Block, Record
from pqtls.analysis.run_folder import CellNote

# The capture's clock is the wall clock, which can be stepped; the client's own cannot. The client
# times a span that encloses the capture's, so only rounding can make the capture's the longer.
CLOCK_MARGIN_MS = 1.0
_NOT_IN_A_FULL_HANDSHAKE = {
    "hello_retry_bytes": "a HelloRetryRequest",
    "certificate_request_bytes": "a CertificateRequest",
    "ticket_bytes": "a session ticket",
}


def capture_fault(block: Block) -> str:
    if block.dropped:
        return (
            f"The capture dropped {block.dropped} of its block's packets. "
            "Use fewer lanes, or a quieter host."
        )
    if block.truncated:
        return f"{block.truncated} captured packets exceed the MTU: an offload is still on."
    return ""


def disproof(wire: Mapping[str, Any] | None, record: Record, cell: CellNote) -> str:
    """What speaks against an attempt that the client completed, or nothing."""
    if wire is None or not wire["complete"] or wire["first_byte_ms"] is None:
        return "The client completed the handshake, but the capture does not show all of it."
    choices: tuple[tuple[Kind, str, int | None, str], ...] = (
        ("kem", "group", cell.group, cell.kem),
        ("sig", "signature_scheme", cell.signature_scheme, cell.sig),
    )
    for kind, column, code_point, name in choices:
        if wire[column] != code_point:
            seen = "none" if wire[column] is None else name_of(kind, wire[column])
            return f"The {column.replace('_', ' ')} on the wire is {seen}, not {name}."
    for end, counted in (("client", record.sent_bytes), ("server", record.received_bytes)):
        if wire[f"{end}_bytes"] != counted:
            return (
                f"The capture shows {wire[f'{end}_bytes']} bytes from the {end}, "
                f"but the client's socket counted {counted}."
            )
    for column, message in _NOT_IN_A_FULL_HANDSHAKE.items():
        if wire[column]:
            return f"The capture shows {message}, which a full handshake does not have."
    if not 0 < wire["connect_ms"] <= (record.connect_us or 0) / 1e3 * 1.001 + CLOCK_MARGIN_MS:
        return "The capture's times disagree with the client's own: the host's clock was set."
    return ""
