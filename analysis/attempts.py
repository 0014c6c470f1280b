"""A block's evidence as rows of `handshakes.csv`: the client's record joined with the capture."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from pqtls.analysis import evidence
from pqtls.analysis.capture import COLUMNS as WIRE_COLUMNS
from pqtls.analysis.capture import Tshark, decode
from pqtls.analysis.proofs import capture_fault, disproof
from pqtls.analysis.reasons import explain, nginx_words
from pqtls.analysis.run_folder import AXES, CellNote

_FIRST = (
    *("client_bytes", "server_bytes", "wire_bytes", "tcp_ms", "handshake_ms", "connect_ms"),
    *("first_byte_ms", "round_trips", "retransmissions"),
)
_LAST = ("client_port", "server_port", "start_s")
COLUMNS = (
    *(*AXES, "outcome", "reason", "block", "attempt", "warmup", "lanes", "failure"),
    *_FIRST,
    *(name for name in WIRE_COLUMNS if name not in (*_FIRST, *_LAST, "complete")),
    "client_cpu_ms",
    *_LAST,
)


def _wire(folder: Path, tshark: Tshark, initcwnd: int) -> dict[tuple[int, int], dict[Any, Any]]:
    """By client and server port. The client uses no port twice in a block."""
    table = decode(folder / evidence.CAPTURE, tshark, initial_window=initcwnd)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return {(row["client_port"], row["server_port"]): row for row in rows}


def tabulate_block(
    folder: Path, cells: Mapping[str, CellNote], before: Mapping[str, int], tshark: Tshark
) -> pd.DataFrame:
    """`before` is the number of attempts that each cell has in earlier blocks."""
    block = evidence.read_block(folder)
    wire = _wire(folder, tshark, cells[block.batches[0].cell_id].initcwnd)
    log = (folder / evidence.SERVER_LOG).read_text(encoding="utf-8")
    nginx_on = cache(lambda port: nginx_words(log, port))
    fault = capture_fault(block)
    counts: Counter[str] = Counter()
    rows = []
    for record in evidence.read_records(folder):
        batch = block.batches[record.batch]
        cell = cells[batch.cell_id]
        seen = wire.get((record.client_port or 0, batch.server_port))
        if record.stage:
            failure = "timeout" if record.timed_out else "error"
            reason = explain(record, cell, batch, nginx_on(batch.server_port))
        else:
            reason = fault or disproof(seen, record, cell)
            failure = "proof" if reason else ""
        counts[cell.cell_id] += 1
        rows.append(
            {
                # Figures that are not proved are not given.
                **(seen if seen and failure != "proof" and not fault else {}),
                **{axis: getattr(cell, axis) for axis in AXES},
                "outcome": "failed" if failure else "ok",
                "reason": reason,
                "block": int(folder.name),
                "attempt": before.get(cell.cell_id, 0) + counts[cell.cell_id],
                "warmup": int(record.warmup),
                "lanes": batch.lanes,
                "failure": failure,
                "client_cpu_ms": None if record.cpu_us is None else record.cpu_us / 1e3,
                "client_port": record.client_port,
                "server_port": batch.server_port,
            }
        )
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    times = [name for name in COLUMNS if name.endswith("_ms")]
    table[times] = table[times].astype(float).round(3)
    table["start_s"] = table["start_s"].astype(float).round(5)
    return table
