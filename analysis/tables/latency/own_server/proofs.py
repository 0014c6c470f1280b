"""What the wire must show of the user's own server, besides what it must of the lab's."""

from pqtls.analysis.capture import COLUMNS
from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.store.evidence import Record
from pqtls.analysis.tables.connections import Finding
from pqtls.analysis.tables.latency import proofs
from pqtls.analysis.tables.latency.own_server.wire import Wire


def other_rsa_bits(sig: Algorithm | None, wire: Wire) -> int | None:
    """The size of the server's key, if `sig` names another: all sizes share one code point."""
    if not sig or sig.family != "rsa" or not wire.get("signature_bytes"):
        return None
    bits: int = 8 * wire["signature_bytes"]  # As long as the modulus: RFC 8017, 8.1.
    return None if sig.name == f"rsa{bits}" else bits


def disproof(finding: Finding, record: Record, claim: proofs.Claim) -> str:
    """What speaks against an attempt that the client completed, or nothing."""
    complete = finding.row.get("outcome") == "ok" and "connect_ms" in finding.row
    wire = dict.fromkeys(COLUMNS) | finding.row | {"complete": complete}
    if reason := proofs.disproof(None, wire, record, claim):
        return reason if complete else " ".join((reason, *finding.notes[:1]))
    # Behind one address there may be several servers, with different keys.
    if bits := other_rsa_bits(claim.catalogue["sig"].get(claim.cell.sig), wire):
        return f"The signature on the wire is rsa{bits}, not {claim.cell.sig}."
    return ""
