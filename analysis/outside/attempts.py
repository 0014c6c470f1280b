"""A block that was measured against the user's own server, as rows of `handshakes.csv`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pqtls.analysis import devices, evidence
from pqtls.analysis.attempts import Row, as_csv, shared_columns
from pqtls.analysis.capture import Tshark
from pqtls.analysis.csv_text import guarded
from pqtls.analysis.outside.proofs import disproof
from pqtls.analysis.outside.reasons import trouble
from pqtls.analysis.outside.wire import read_wire
from pqtls.analysis.proofs import capture_fault, claim_of
from pqtls.analysis.run_folder import CellNote
from pqtls.analysis.why import PART_COLUMNS
from pqtls.analysis.why.store import ladder_line


def tabulate_own_block(
    folder: Path, cells: Mapping[str, CellNote], before: Mapping[str, int], tshark: Tshark
) -> tuple[str, str]:
    """As `tabulate_block` does for the lab."""
    block = evidence.read_block(folder)
    fault, readings = capture_fault(block), devices.block_columns(folder)
    counts = Counter(before)
    rows, ladders = [], []
    for record, finding in read_wire(folder, tshark):
        batch = block.batches[record.batch]
        cell = cells[batch.cell_id]
        counts[cell.cell_id] += 1
        if reason := trouble(record, finding.row, batch.host_name, batch.timeout_s):
            failure = "timeout" if record.timed_out else "error"
        else:
            reason = fault or disproof(finding, record, claim_of(cell, batch))
            failure = "proof" if reason else ""
        row: Row = {}
        # Figures that are not proved are not given.
        if finding.ladder and failure != "proof" and not fault:
            row |= finding.row
            row |= {name: round(row[name], 3) for name in PART_COLUMNS if name in row}
            ladder = replace(finding.ladder, attempt=counts[cell.cell_id]).to_json()
            ladders.append(ladder_line(row["client_port"], row["server_port"], ladder))
        row |= shared_columns(cell, batch) | readings
        row |= {
            "outcome": "failed" if failure else "ok",
            "reason": guarded(reason),
            "block": int(folder.name),
            "attempt": counts[cell.cell_id],
            "warmup": int(record.warmup),
            "failure": failure,
            "client_cpu_ms": None if record.cpu_us is None else record.cpu_us / 1e3,
            "client_port": record.client_port,
        }
        rows.append(row)
    return as_csv(rows), "".join(ladders)
