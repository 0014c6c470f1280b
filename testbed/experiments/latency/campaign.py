"""The measuring loop: block after block until every cell is done. It decodes only in between."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import pandas as pd

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.store.evidence import read_block, read_records, write_block
from pqtls.analysis.store.run_folder import block_folders, commit_block, staging
from pqtls.analysis.tables.latency.tables import DECODERS, Tables
from pqtls.testbed.console import say, warn
from pqtls.testbed.experiments.disturbances import Disturbances
from pqtls.testbed.experiments.latency.estimate import cell_s
from pqtls.testbed.experiments.latency.pilot import Paces
from pqtls.testbed.experiments.latency.schedule import Rounds, Tally, count_block
from pqtls.testbed.progress import Progress
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.sensors.monitor import Monitor
from pqtls.testbed.stacks.turns import BLOCK_S, Turn
from pqtls.testbed.topology.interface import Running

# summary.csv is rewritten during a run, but never for more than this share of its time.
SUMMARY_SHARE = 0.01
SUMMARY_EVERY_S = 60
# `precision` is judged by that table, each time that the run has grown by this factor.
PRECISION_GROWTH = 1.1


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
        self._undecoded: list[Path] = []
        self._last_block = 0
        for block in block_folders(folder):
            self._count(block)
        self._decode()
        self._summarize()
        self._summary_due = time.monotonic() + SUMMARY_EVERY_S
        if sum(self._weights.values()) - self._work_done() > BLOCK_S:
            tables.load_workers()  # The lab is still starting.

    def waiting(self) -> list[Cell]:
        sampling = self._scenario.sampling
        return [cell for cell in self._cells if not self._tallies[cell.id].done(sampling)]

    def measure(self, running: Running, paces: Paces, seed: int) -> None:
        """After an error, call this again."""
        sampling, disturbances = self._scenario.sampling, Disturbances()
        with (
            Monitor(*running.boards) as monitor,
            Progress(sum(self._weights.values()), self._work_done()) as progress,
        ):
            while waiting := self.waiting():
                rounds = Rounds(paces.serve(waiting), self._tallies, sampling, seed, paces)
                while plan := rounds.next_plan():
                    with staging(self._folder) as staged:
                        with monitor.around_block(staged, progress) as devices:
                            report = self._reporter(progress, plan)
                            block = running.measurer.measure(plan, seed, staged, report)
                        running.check_block(staged)
                        if cause := disturbances.judge(block, devices):
                            say(f"{cause} This block is marked as disturbed, and measured again.")
                        write_block(staged, replace(block, disturbed=cause))
                        self._count(commit_block(staged, self._last_block + 1))
                    self._catch_up()

    def finish(self) -> pd.DataFrame:
        """Brings both tables up to date, and returns the summary."""
        # Ctrl-C can fall between a block's commit and its count.
        uncounted = [b for b in block_folders(self._folder) if int(b.name) > self._last_block]
        self._undecoded = list(dict.fromkeys([*self._undecoded, *uncounted]))
        self._decode()
        summary = self._summarize()
        percent, tallies = self._scenario.sampling.precision_percent, self._tallies.values()
        rough = sum(not (tally.precise or tally.gave_up) for tally in tallies)
        if percent and rough and not self.waiting():
            warn(
                f"{rough:,} of {len(tallies):,} cells ended before they reached a precision of "
                f"{percent:g} %. Raise `n` or `budget`, or use a quieter host."
            )
        return summary

    def _count(self, block: Path) -> None:
        count_block(self._tallies, read_block(block), read_records(block))
        self._undecoded.append(block)
        self._last_block = int(block.name)

    def _decode(self) -> None:
        self._tables.add(self._undecoded)
        self._undecoded = []

    def _catch_up(self) -> None:
        """Decodes and summarizes, where that is due."""
        precision = self._scenario.sampling.precision_percent
        judge = precision and self._measured() >= PRECISION_GROWTH * self._summarized
        if judge or len(self._undecoded) >= DECODERS:
            self._decode()
            # The run's end writes the table anyway.
            if judge or (time.monotonic() >= self._summary_due and self.waiting()):
                start = time.monotonic()
                self._summarize()
                took_s = time.monotonic() - start
                self._summary_due = start + max(SUMMARY_EVERY_S, took_s / SUMMARY_SHARE)

    def _summarize(self) -> pd.DataFrame:
        summary = self._tables.write_summary()
        self._summarized = self._measured()
        if percent := self._scenario.sampling.precision_percent:
            for row in summary.to_dict("records"):
                if row["outcome"] == "ok" and (tally := self._tallies.get(row["cell_id"])):
                    median = f"{row['primary_time']}_p50"
                    half_width_ms = (row[f"{median}_high"] - row[f"{median}_low"]) / 2
                    tally.precise = half_width_ms <= row[median] * percent / 100  # NaN is not.
        return summary

    def _measured(self) -> int:
        return sum(tally.measured for tally in self._tallies.values())

    def _work_done(self) -> float:
        sampling = self._scenario.sampling
        return sum(self._weights[key] * t.share(sampling) for key, t in self._tallies.items())

    def _reporter(self, progress: Progress, plan: Sequence[Turn]) -> Callable[[int], None]:
        """Turns the client's count of attempts within a block into the run's progress."""
        done, measured, n = self._work_done(), self._measured(), self._scenario.sampling.n
        weights = (self._weights[turn.cell.id] / n for turn in plan for _ in range(turn.count))
        work = list(accumulate(weights, initial=done))
        progress.show(done, measured)
        return lambda count: progress.show(work[count], measured + count)
