"""`connection_bytes`: each attempt's from the capture, and a cell's mean. It needs no tshark."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from pqtls.analysis.capture.ip_bytes import COLUMNS, IpBytes, Ports, bytes_by_ports
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store import evidence
from pqtls.analysis.store.run_folder import block_folders
from pqtls.analysis.store.samples import Sample

KEY = ("block", "client_port", "server_port")


def block_bytes(
    folder: Path, block: evidence.Block, records: Sequence[evidence.Record]
) -> dict[Ports, IpBytes]:
    """By the client's and the server's port. Nothing, if the block does not count."""
    if block.dropped or block.disturbed:
        return {}
    by_ports = {(r.client_port or 0, block.batches[r.batch].server_port): r for r in records}
    found = bytes_by_ports(Capture(folder / evidence.CAPTURE), set(by_ports), block.packets)
    silent = (ports for ports, record in by_ports.items() if record.stage == "setup")
    return dict.fromkeys(silent, IpBytes(0, 0)) | found


def means(sizes: Sample) -> dict[str, float]:
    """`sizes` has a row of the three columns for each attempt that counts.

    One unknown attempt leaves the mean unknown: it may be just the one that cost most.
    """
    found = sizes.mean(axis=0).round(2) if len(sizes) else np.full(len(COLUMNS), np.nan)
    return dict(zip(COLUMNS, found.tolist(), strict=True))


def from_evidence(folder: Path) -> pd.DataFrame:
    """`KEY` and the three columns, for a run whose tables are older than they are.

    A block that is absent or damaged has no rows.
    """
    stamps = []
    for block in block_folders(folder):
        with suppress(OSError):
            file = (block / evidence.CAPTURE).stat()
            stamps.append((block.resolve(), file.st_mtime_ns, file.st_size))
    return _summed(tuple(stamps))


@lru_cache(maxsize=16)  # A command asks once for the summary, and again for the attempts.
def _summed(stamps: tuple[tuple[Path, int, int], ...]) -> pd.DataFrame:
    rows = []
    for path, *_ in stamps:
        with suppress(PqtlsError, IndexError):  # The tables are still good without this block.
            block = evidence.read_block(path)
            found = block_bytes(path, block, evidence.read_records(path))
            rows += [(int(path.name), *key, *own.columns.values()) for key, own in found.items()]
    return pd.DataFrame(rows, columns=[*KEY, *COLUMNS], dtype=float)
