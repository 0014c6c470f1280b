"""The measuring loop: block after block until every cell is done. It decodes only in between."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from pqtls.analysis.csv_text import read_csv
from pqtls.analysis.evidence import Block, read_block, read_records, write_block
from pqtls.analysis.run_folder import HANDSHAKES, block_folders, commit_block, staging
from pqtls.analysis.stats import is_precise
from pqtls.analysis.summary import time_sample
from pqtls.analysis.tables import DECODERS, Tables
from pqtls.testbed.device.monitor import Monitor
from pqtls.testbed.estimate import cell_s
from pqtls.testbed.pacing import Pace
from pqtls.testbed.progress import Progress
from pqtls.testbed.scenario import Cell, Scenario
from pqtls.testbed.schedule import Batch, Tally, count_block, draw, next_plan

# summary.csv is rewritten during a run, but never for more than this share of its time.
SUMMARY_SHARE = 0.01
SUMMARY_EVERY_S = 60


class Measurer(Protocol):
    def measure(
        self, plan: Sequence[Batch], seed: int, folder: Path, progress: Callable[[int], None], /
    ) -> Block: ...


class Campaign:
    """Picks up from whatever blocks the folder already has."""

    def __init__(
        self, folder: Path, scenario: Scenario, cells: Sequence[Cell], tables: Tables
    ) -> None:
        self._folder = folder
        self._scenario = scenario
        self._cells = cells
        self._tables = tables
        self._tallies = {cell.id: Tally(cell.link.lossy) for cell in cells}
        self._weights = {cell.id: cell_s(cell, scenario) for cell in cells}
        self._connect_ms: defaultdict[str, list[float]] = defaultdict(list)
        self._undecoded: list[Path] = []
        self._last_block = 0
        for block in block_folders(folder):
            self._count(block)
        self._decode()
        self._tables.write_summary()
        self._summary_due = time.monotonic()

    def waiting(self) -> list[Cell]:
        sampling = self._scenario.sampling
        return [cell for cell in self._cells if not self._tallies[cell.id].done(sampling)]

    def measure(
        self,
        lab: Measurer,
        pace: Callable[[Cell], Pace],
        seed: int,
        monitor: Monitor | None = None,
        vet: Callable[[Path], None] = lambda _: None,
    ) -> None:
        """`vet` sees each block before it is committed. After an error, call this again."""
        sampling = self._scenario.sampling
        plan: list[Batch] = []
        with Progress(sum(self._weights.values()), self._work_done()) as progress:
            while plan := plan or next_plan(self._cells, self._tallies, sampling, seed, pace):
                number = self._last_block + 1
                with staging(self._folder) as staged:
                    link_seed = draw(seed, "link", number)
                    with monitor.around_block(staged, progress) if monitor else nullcontext():
                        block = lab.measure(plan, link_seed, staged, self._reporter(progress, plan))
                    vet(staged)
                    write_block(staged, block)
                    self._count(commit_block(staged, number))
                # What the block had no time for comes next: nginx is already serving it.
                plan = [
                    batch
                    for batch in plan[len(block.batches) :]
                    if not self._tallies[batch.cell.id].gave_up
                ]
                if len(self._undecoded) >= DECODERS or sampling.precision_percent:
                    self._decode()
                    self._summarize_if_due()

    def finish(self) -> pd.DataFrame:
        """Brings both tables up to date, and returns the summary."""
        # Ctrl-C can fall between a block's commit and its count.
        uncounted = [b for b in block_folders(self._folder) if int(b.name) > self._last_block]
        self._undecoded = list(dict.fromkeys([*self._undecoded, *uncounted]))
        self._decode()
        return self._tables.write_summary()

    def _count(self, block: Path) -> None:
        count_block(self._tallies, read_block(block), read_records(block))
        self._undecoded.append(block)
        self._last_block = int(block.name)

    def _decode(self) -> None:
        self._tables.add(self._undecoded)
        blocks, self._undecoded = self._undecoded, []
        if precision_percent := self._scenario.sampling.precision_percent:
            for block in blocks:
                rows = read_csv(block / HANDSHAKES)
                for cell_id, own in rows[rows["warmup"] == 0].groupby("cell_id"):
                    sample = self._connect_ms[str(cell_id)]
                    failure = own["failure"].fillna("").to_numpy(dtype=object)
                    sample += time_sample(own["connect_ms"].to_numpy(float), failure).tolist()
                    precise = is_precise(np.array(sample), precision_percent)
                    self._tallies[str(cell_id)].precise = precise

    def _summarize_if_due(self) -> None:
        if (start := time.monotonic()) >= self._summary_due:
            self._tables.write_summary()
            took_s = time.monotonic() - start
            self._summary_due = start + max(SUMMARY_EVERY_S, took_s / SUMMARY_SHARE)

    def _work_done(self) -> float:
        sampling = self._scenario.sampling
        return sum(self._weights[key] * t.share(sampling) for key, t in self._tallies.items())

    def _reporter(self, progress: Progress, plan: Sequence[Batch]) -> Callable[[int], None]:
        """Turns the client's count of attempts within a block into the run's progress."""
        done = self._work_done()
        measured = sum(tally.measured for tally in self._tallies.values())
        n = self._scenario.sampling.n
        weights = [self._weights[batch.cell.id] / n for batch in plan for _ in range(batch.count)]
        progress.show(done, measured)
        return lambda count: progress.show(done + sum(weights[:count]), measured + count)
