"""The loading loop: the cell that is furthest behind takes the next turn, until all are done."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.model.capacity import CapacityManifest
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.store.evidence import write_block
from pqtls.analysis.store.manifest_file import write_manifest
from pqtls.analysis.store.run_folder import commit_block, staging
from pqtls.analysis.tables.capacity.tables import CapacityTables
from pqtls.analysis.tables.capacity.turns import Row, of_kind
from pqtls.testbed.console import say, warn
from pqtls.testbed.experiments.capacity.search import Search
from pqtls.testbed.experiments.disturbances import Disturbances
from pqtls.testbed.progress import Progress
from pqtls.testbed.sensors.monitor import Monitor
from pqtls.testbed.stacks.generator import GeneratorCrashError
from pqtls.testbed.stacks.turns import BLOCK_S, draw
from pqtls.testbed.topology.interface import Running
from pqtls.testbed.topology.loaded_lab import LoadBlock, LoadedLab


class Campaign:
    """Picks up from whatever blocks `folder`, which is `capacity/`, already has."""

    def __init__(
        self,
        folder: Path,
        manifest: CapacityManifest,
        cells: Sequence[Cell],
        tables: CapacityTables,
    ) -> None:
        self._folder, self._manifest, self._cells, self._tables = folder, manifest, cells, tables
        self._in_flight: defaultdict[str, list[Row]] = defaultdict(list)  # The open block's turns.
        self._crashed: set[str] = set()
        tables.write()

    def waiting(self) -> list[Cell]:
        notes, samples = self._manifest.notes, self._tables.samples
        return [
            cell
            for cell in self._cells
            if notes[cell.id].to_measure
            and all(each["outcome"] == "ok" for each in samples[cell.id])
            and not self._search(cell).done
        ]

    def measure(self, running: Running, lab: LoadedLab) -> None:
        """After an error, call this again."""
        self._in_flight.clear()
        disturbances, total_s = Disturbances(), len(self._cells) * self._manifest.capacity.budget_s
        with Monitor(*running.boards) as monitor, Progress(total_s, self._work_done()) as progress:

            def block(cells: Sequence[Cell], needs: Callable[[Cell], bool]) -> None:
                with staging(self._folder) as staged:
                    with monitor.around_block(staged, progress) as devices:
                        closed = self._take_turns(lab, staged, cells, needs, progress).closed
                    self._in_flight.clear()
                    if closed:
                        running.check_block(staged)
                        if cause := disturbances.judge(closed, devices):
                            say(f"{cause} This block is marked as disturbed, and measured again.")
                        write_block(staged, replace(closed, disturbed=cause))
                        commit_block(staged, self._tables.last_block + 1)
                self._tables.catch_up()

            # A server that has been loaded has memory to spare, and would not grow.
            while unweighed := list(filter(self._lacks_memory, self.waiting())):
                block(lab.serve_anew(unweighed[:1]), self._lacks_memory)
            while waiting := self.waiting():
                group = lab.serve_anew(waiting)
                while lab.serves and (left := [cell for cell in self.waiting() if cell in group]):
                    block(left, lambda cell: not self._search(cell).done)

    def _lacks_memory(self, cell: Cell) -> bool:
        search = self._search(cell)
        return not (search.done or of_kind(search.turns, "memory"))

    def _search(self, cell: Cell) -> Search:
        manifest, turns = self._manifest, [*self._tables.turns[cell.id], *self._in_flight[cell.id]]
        return Search(cell, manifest.capacity, len(manifest.cpus.generator), manifest.seed, turns)

    def _take_turns(
        self,
        lab: LoadedLab,
        staged: Path,
        cells: Sequence[Cell],
        needs: Callable[[Cell], bool],
        progress: Progress,
    ) -> LoadBlock:
        """If the generator crashes, the block is lost. A second crash in a cell fails that cell."""

        def behind(search: Search) -> tuple[float, int, int]:
            count = len(search.turns)
            return search.effort, count, draw(search.seed, search.cell.id, count)

        ends_at, cell = time.monotonic() + BLOCK_S, cells[0]
        try:
            with lab.block(staged) as block:
                while time.monotonic() < ends_at and (left := list(filter(needs, cells))):
                    search = min(map(self._search, left), key=behind)
                    cell = search.cell
                    turn = lab.load(block, cell, *search.next_turn())
                    self._in_flight[cell.id].append(self._tables.row_of(turn))
                    made = sum(t["n"] for each in self._cells for t in self._search(each).turns)
                    progress.show(self._work_done(), made)
        except GeneratorCrashError as crash:
            warn(f"The generator crashed ({crash}) in {cell.id}. Its block is measured again.")
            if cell.id in self._crashed:
                why = f"The generator crashed on this pair ({crash}). Try another provider."
                self._manifest.amend({cell.id: {"failure": why}})
                write_manifest(self._folder, self._manifest)
            self._crashed.add(cell.id)
            lab.close()
        return block

    def _work_done(self) -> float:
        waiting = self.waiting()
        shares = len(self._cells) - len(waiting) + sum(self._search(c).share for c in waiting)
        return shares * self._manifest.capacity.budget_s
