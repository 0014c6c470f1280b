"""A capacity run's tables, kept up with its evidence."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pqtls.analysis.capture import Tshark
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.capacity import CapacityManifest
from pqtls.analysis.store.capacity_evidence import LoadTurn, read_turns
from pqtls.analysis.store.capacity_results import COLUMNS
from pqtls.analysis.store.csv_text import read_csv, to_csv
from pqtls.analysis.store.evidence import read_block
from pqtls.analysis.store.run_folder import EVIDENCE, block_folders, replacing
from pqtls.analysis.tables.capacity.samples import sample_rows
from pqtls.analysis.tables.capacity.summary import cell_row, load_rows
from pqtls.analysis.tables.capacity.turns import Row, turn_row


def _write(folder: Path, name: str, rows: Sequence[Row]) -> None:
    with replacing(folder / f"{name}.csv") as file:
        file.write(to_csv(pd.DataFrame(rows, columns=list(COLUMNS[name]))))


class CapacityTables:
    """Takes the blocks of `folder`, which is `capacity/`, in order. Each keeps its own rows."""

    def __init__(self, folder: Path, manifest: CapacityManifest, tshark: Tshark) -> None:
        self._folder, self._manifest, self._tshark = folder, manifest, tshark
        self.last_block = 0
        # Both by the cell's id.
        self.turns: defaultdict[str, list[Row]] = defaultdict(list)
        self.samples: defaultdict[str, list[Row]] = defaultdict(list)

    def row_of(self, turn: LoadTurn) -> Row:
        manifest = self._manifest
        cell = manifest.notes[turn.note.cell_id]
        link, limit_ms = manifest.scenario.links[cell.link], manifest.limit_ms(cell.link)
        return turn_row(turn, cell, link, limit_ms, manifest.capacity.cores)

    def catch_up(self, *, rebuild: bool = False) -> None:
        """With the blocks that it has not seen. It may be interrupted, and called again."""
        for block in block_folders(self._folder):
            if int(block.name) > self.last_block:
                turns, samples = self._rows(block, rebuild)
                self.last_block = int(block.name)
                for by_cell, rows in ((self.turns, turns), (self.samples, samples)):
                    for row in rows:
                        by_cell[row["cell_id"]].append(row)

    def write(self) -> None:
        self.catch_up()
        manifest = self._manifest
        begun = (cell for cell in manifest.cells if self.turns[cell.cell_id] or not cell.to_measure)
        rows = [
            cell_row(c, manifest, self.turns[c.cell_id], self.samples[c.cell_id]) for c in begun
        ]
        rated = (row for row in rows if "handshakes_per_s" in row)
        loads = [step for row in rated for step in load_rows(row, self.turns[row["cell_id"]])]
        turns = sorted((t for own in self.turns.values() for t in own), key=lambda t: t["start_s"])
        _write(self._folder, "turns", turns)
        samples = [each for cell in manifest.cells for each in self.samples[cell.cell_id]]
        _write(self._folder, "samples", samples)
        _write(self._folder, "load", loads)
        _write(self._folder, "capacity", rows)

    def _rows(self, block: Path, rebuild: bool) -> tuple[Sequence[Row], Sequence[Row]]:
        if read_block(block).disturbed:
            return [], []
        # The turns come last, because a block that has them counts as decoded.
        if rebuild or not (block / "turns.csv").exists():
            turns = [{**self.row_of(turn), "block": int(block.name)} for turn in read_turns(block)]
            _write(block, "samples", sample_rows(block, self._manifest, self._tshark))
            _write(block, "turns", turns)
        own_turns, own_samples = (read_csv(block / f"{name}.csv") for name in ("turns", "samples"))
        return own_turns.to_dict("records"), own_samples.to_dict("records")


def check_blocks(folder: Path, remedy: str) -> None:
    """Raises if tables made from the evidence would lack blocks that those in `folder` have."""
    present = {int(block.name) for block in block_folders(folder)}
    try:
        tabled = read_csv(folder / "turns.csv", {"block"}.__contains__).get("block", ())
    except PqtlsError:
        tabled = ()  # Making it again is the remedy for that.
    if absent := set(range(1, int(max((*present, *tabled), default=0)) + 1)) - present:
        raise PqtlsError(
            f"The evidence in {folder} is not whole: block {min(absent):06d} is missing. Tables "
            f"made from it would lose results, so nothing has been changed. {remedy}, or restore "
            f"{folder / EVIDENCE} from a copy."
        )
