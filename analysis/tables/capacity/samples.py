"""The captured sample of a block's handshakes, proved from the wire, as rows of `samples.csv`."""

from pathlib import Path
from typing import Any

from pqtls.analysis.capture import Tshark, read_handshakes
from pqtls.analysis.capture.figures import figures_of
from pqtls.analysis.capture.tcp.slow_start import DEFAULT_INITIAL_WINDOW
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.store import evidence
from pqtls.analysis.tables.latency import proofs
from pqtls.analysis.tables.latency.attempts import UNKNOWN
from pqtls.analysis.tables.latency.reasons import explain, nginx_words

_FROM_THE_WIRE = ("group", "signature_scheme", "cipher_suite", "client_bytes", "server_bytes")


def sample_rows(folder: Path, manifest: Manifest, tshark: Tshark) -> list[dict[str, Any]]:
    """A sample that an overload has cut off proves nothing, and disproves nothing."""
    block, cells, catalogue = evidence.read_block(folder), manifest.notes, manifest.catalogue
    records = [r for r in evidence.read_records(folder) if r.gave_up or not (r.warmup or r.stage)]
    any_whole = not all(record.gave_up for record in records)
    captured = (
        read_handshakes(folder / evidence.CAPTURE, tshark, no_delay=True) if any_whole else []
    )
    traces = {(each.client_port, each.server_port): each for each in captured}
    issuers = {ticket: each for each in traces.values() for ticket in each.tickets}
    interface, rows = manifest.hosts["client"].interface, []
    for record in records:
        batch = block.batches[record.batch]
        cell, trace = cells[batch.cell_id], traces.get((record.client_port or 0, batch.server_port))
        row: dict[str, Any] = {"cell_id": cell.cell_id, "block": int(folder.name)}
        row |= {"client_port": record.client_port, "server_port": batch.server_port}
        seen = (
            UNKNOWN | figures_of(trace, cell.initcwnd or DEFAULT_INITIAL_WINDOW) if trace else None
        )
        if record.gave_up:
            log = (folder / evidence.SERVER_LOG).read_text(encoding="utf-8")
            reason = explain(record, cell, batch, nginx_words(log, batch.server_port))
        else:
            claim = proofs.claim_of(cell, batch, catalogue)
            reason = (
                proofs.capture_fault(block, interface)
                or proofs.disproof(trace, seen, record, claim)
                or proofs.ticket_fault(trace, issuers, claim)
                or proofs.oversize(trace, manifest.scenario.links[cell.link], interface)
            )
        if trace and seen and not reason:
            row |= {name: seen[name] for name in _FROM_THE_WIRE}
            for name, up in (("up_bytes", True), ("down_bytes", False)):
                row[name] = sum(each.ip_bytes for each in trace.packets if each.from_client == up)
        rows.append(row | {"outcome": "failed" if reason else "ok", "reason": reason})
    return rows
