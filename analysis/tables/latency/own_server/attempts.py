"""A block that was measured against the user's own server, as rows of `handshakes.csv`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.capture import COLUMNS, Tshark, ip_bytes
from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.manifest import CellNote
from pqtls.analysis.store import evidence
from pqtls.analysis.store.evidence import Record
from pqtls.analysis.store.link_numbers import Numbers
from pqtls.analysis.tables.connections import Finding
from pqtls.analysis.tables.latency import proofs
from pqtls.analysis.tables.latency.attempts import as_csv, failed, plain_rows
from pqtls.analysis.tables.latency.own_server.reasons import trouble
from pqtls.analysis.tables.latency.own_server.wire import Wire, client_wait_ms, read_wire
from pqtls.analysis.why import PART_COLUMNS
from pqtls.analysis.why.store import ladder_line

# A finding has these too, but in a run they say what was asked for, and how the attempt ended.
_NOT_OF_IT = ("kem", "sig", "server", "outcome")
# What the capture says of TCP. Behind a proxy, that is the connection to the proxy.
_OF_THE_PATH = (
    *("tcp_ms", "wire_bytes", "round_trips", "retransmissions", "server_segments"),
    *("client_hello_segments", "why", *PART_COLUMNS),
)


def other_rsa_bits(sig: Algorithm | None, wire: Wire) -> int | None:
    """The size of the server's key, if `sig` names another: all sizes share one code point."""
    if not sig or sig.family != "rsa" or not wire.get("signature_bytes"):
        return None
    bits: int = 8 * wire["signature_bytes"]  # As long as the modulus: RFC 8017, 8.1.
    return None if sig.name == f"rsa{bits}" else bits


def disproof(
    finding: Finding, record: Record, claim: proofs.Claim, client_chain_bytes: int | None = None
) -> str:
    """What speaks against an attempt that the client completed, or nothing."""
    complete = finding.row.get("outcome") == "ok" and "connect_ms" in finding.row
    wire = dict.fromkeys(COLUMNS) | finding.row | {"complete": complete}
    if reason := proofs.disproof(None, wire, record, claim):
        return reason if complete else " ".join((reason, *finding.notes[:1]))
    if client_chain_bytes not in (None, sent_bytes := wire["client_certificate_bytes"]):
        return (
            f"The client's certificates take {sent_bytes} bytes on the wire, but its chain has "
            f"{client_chain_bytes}."
        )
    # Behind one address there may be several servers, with different keys.
    if bits := other_rsa_bits(claim.catalogue["sig"].get(claim.cell.sig), wire):
        return f"The signature on the wire is rsa{bits}, not {claim.cell.sig}."
    return ""


def tabulate_own_block(
    folder: Path,
    links: Mapping[str, Numbers],
    cells: Mapping[str, CellNote],
    catalogue: Catalogue,
    before: Mapping[str, int],
    tshark: Tshark,
    behind_proxy: bool = False,
) -> tuple[str, str]:
    """As `tabulate_block` does for the lab."""
    block = evidence.read_block(folder)
    records = evidence.read_records(folder)
    rows = plain_rows(folder, block, records, cells, before, links, behind_proxy=behind_proxy)
    if block.disturbed:
        return as_csv(rows), ""
    left_out = _NOT_OF_IT + ip_bytes.COLUMNS + (_OF_THE_PATH if behind_proxy else ())
    fault, ladders = proofs.capture_fault(block), []
    claims = [proofs.claim_of(cells[batch.cell_id], batch, catalogue) for batch in block.batches]
    findings = read_wire(folder, tshark, catalogue, [each.cell.primary_time for each in claims])
    for (record, finding), row in zip(findings, rows, strict=True):
        batch, claim = block.batches[record.batch], claims[record.batch]
        mutual = "mutual" in claim.cell.mode
        reason = trouble(record, finding.row, batch.host_name, batch.timeout_s, mutual=mutual)
        # The times that a timed-out attempt did reach count, so they need the proofs too.
        reached = record.timed_out and record.connect_us and "connect_ms" in finding.row
        if (not reason or reached) and (
            doubt := fault or disproof(finding, record, claim, batch.client_certificate_bytes)
        ):
            row |= failed("proof", doubt)
            continue  # Figures that are not proved are not given.
        if finding.ladder and not fault:
            row |= {name: value for name, value in finding.row.items() if name not in left_out}
            row |= {name: round(row[name], 3) for name in PART_COLUMNS if name in row}
            row["client_wait_ms"] = client_wait_ms(record, finding, claim.cell.primary_time)
            row["http_status"] = record.http_status
            if not behind_proxy:
                ladder = replace(finding.ladder, attempt=row["attempt"]).to_json()
                ladders.append(ladder_line(row["client_port"], row["server_port"], ladder))
        if reason:
            row |= failed("timeout" if record.timed_out else "error", reason)
    return as_csv(rows), "".join(ladders)
