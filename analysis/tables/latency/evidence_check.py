"""Makes sure that a run's evidence can give its tables again, before they are replaced."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd

from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.store import evidence
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.store.devices import DEVICES, read_devices
from pqtls.analysis.store.run_folder import EVIDENCE, HANDSHAKES, SUMMARY, block_folders, kept_leaf
from pqtls.analysis.why.certificates import certificate_sizes

# What the tables say of the evidence that made them.
_TELLING = (
    *("cell_id", "block", "n", "client_port"),
    *("emulated", "certificate_key_bytes", "server_wait_ms"),  # From files that may be absent.
)


class _GapError(Exception):
    """What the evidence lacks, in words."""


def check_evidence(
    folder: Path, manifest: Manifest, *, resuming: bool = False, remedy: str = "Leave --rebuild out"
) -> None:
    """Raises if tables made from the evidence would be poorer than those in the folder."""
    try:
        _check(folder, manifest)
    except _GapError as gap:
        other = "Choose a new folder for OUT" if resuming else remedy
        raise PqtlsError(
            f"The evidence in {folder} is not whole: {gap}. Tables made from it would lose "
            f"results, so nothing has been changed. {other}, or restore {folder / EVIDENCE} from "
            "a copy."
        ) from None
    if resuming:  # It copies each block's own rows, and does not decode the block again.
        for block in block_folders(folder):
            if (block / HANDSHAKES).exists():
                _check_own_rows(block)


def _table(path: Path) -> pd.DataFrame:
    """With no rows if it is absent or damaged, which is what a rebuild is there to mend."""
    with suppress(PqtlsError):
        return read_csv(path, _TELLING.__contains__).reindex(columns=list(_TELLING))
    return pd.DataFrame(columns=list(_TELLING))


def _check(folder: Path, manifest: Manifest) -> None:
    attempts, summary = _table(folder / HANDSHAKES), _table(folder / SUMMARY)
    rows = Counter(attempts["block"].dropna().astype(int).tolist())
    blocks = {int(block.name): block for block in block_folders(folder)}
    for number in range(1, max((*rows, *blocks), default=0) + 1):
        if number not in blocks:
            raise _GapError(f"block {number:06d} is missing" if blocks else "it has no blocks")
    notes = manifest.notes
    read_at_hosts = set(attempts["block"][attempts["emulated"].notna()])
    served = attempts[attempts["server_wait_ms"].notna()].groupby("block")["client_port"].agg(set)
    both = pd.concat([attempts, summary])
    with_sizes = set(both["cell_id"][both["certificate_key_bytes"].notna()])
    measured, tried = Counter[str](), Counter[str]()
    for number, path in blocks.items():
        block, records = _read(path, in_lab=not manifest.server)
        if len(records) < rows[number]:
            found = f"{len(records):,} of {rows[number]:,} attempts"
            raise _GapError(f"{path / evidence.CLIENT_RECORD} has {found}")
        if number in read_at_hosts and not (path / DEVICES).exists():
            raise _GapError(f"{path / DEVICES} is missing")
        if not manifest.server and manifest.format_version > 1 and not block.disturbed:
            _check_served(path, served.get(number, set()))
        for batch in block.batches:
            if batch.certificate and batch.cell_id in with_sizes and batch.cell_id in notes:
                leaf = kept_leaf(path, notes[batch.cell_id].sig, batch.certificate)
                if not certificate_sizes(leaf):
                    raise _GapError(f"{leaf} is missing or damaged")
        for record in records:
            cell_id = block.batches[record.batch].cell_id
            tried[cell_id] += 1
            # The tables of format 1 count a failed fetch of a ticket as measured.
            measured[cell_id] += not record.warmup or record.stage == "ticket"
    if strange := tried.keys() - notes.keys():
        raise _GapError(f"it holds the cell {min(strange)}, which is another run's")
    # These find the last blocks' absence where handshakes.csv cannot.
    for cell_id, n in zip(summary["cell_id"], summary["n"], strict=True):
        if measured[cell_id] < n:
            raise _GapError(f"it has {measured[cell_id]:,} of the {n:,.0f} attempts of {cell_id}")
    for note in notes.values():
        if manifest.finished and note.to_measure and not tried[note.cell_id]:
            raise _GapError(f"it has no attempt of {note.cell_id}")
    if attempts.empty and summary.empty and (folder / HANDSHAKES).exists():
        with (folder / HANDSHAKES).open("rb") as file:
            if (lines := sum(1 for _ in file) - 1) > tried.total():
                raise _GapError(f"it has {tried.total():,} attempts for a table of {lines:,} rows")


def _read(path: Path, *, in_lab: bool) -> tuple[evidence.Block, list[evidence.Record]]:
    names = (evidence.BLOCK, evidence.CLIENT_RECORD, evidence.CAPTURE)
    for name in (*names, *[evidence.SERVER_LOG] * in_lab):
        if not (path / name).is_file():
            raise _GapError(f"{path / name} is missing")
    name = evidence.BLOCK
    try:
        block = evidence.read_block(path)
        name = DEVICES
        read_devices(path)
        name = evidence.CLIENT_RECORD
        records = evidence.read_records(path)
        name = evidence.CAPTURE
        capture = Capture(path / name)
        packets = sum(1 for _ in capture.frames())
    except PqtlsError:
        raise _GapError(f"{path / name} is cut off or damaged") from None
    ended = (path / evidence.CLIENT_RECORD).read_bytes().endswith(b"\n")
    if not ended or any(not 0 <= record.batch < len(block.batches) for record in records):
        raise _GapError(f"{path / evidence.CLIENT_RECORD} is cut off or damaged")
    if packets != block.packets and not block.disturbed:
        raise _GapError(f"{capture.path} has {packets:,} packets, not {block.packets:,}")
    if not (any(capture.secrets) or block.disturbed) and any(
        not record.stage for record in records
    ):
        raise _GapError(f"{capture.path} has lost its secrets")
    return block, records


def _check_served(block: Path, ports: set[int]) -> None:
    """`ports` are those of the attempts whose rows have the server's figures."""
    path = block / evidence.SERVER_RECORD
    with suppress(PqtlsError):
        if ports <= evidence.read_served(block).keys() and path.read_bytes().endswith(b"\n"):
            return
    raise _GapError(f"{path} is missing or cut off")


def _check_own_rows(block: Path) -> None:
    rows = read_csv(block / HANDSHAKES, {"cell_id"}.__contains__)
    if len(rows) != len(evidence.read_records(block)):
        raise PqtlsError(
            f"{block / HANDSHAKES} does not have a row for each attempt. Nothing has been changed. "
            "Run `pqtls report --rebuild` on the run's folder first."
        )
