"""The measuring loop: block after block until every cell is done. It decodes only between turns."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import pandas as pd

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.store.devices import Device, write_devices
from pqtls.analysis.store.evidence import read_block, read_records, write_block
from pqtls.analysis.store.run_folder import block_folders, commit_block, staging
from pqtls.analysis.tables.latency.tables import DECODERS, Tables
from pqtls.testbed.console import say, warn
from pqtls.testbed.experiments.disturbances import Disturbances
from pqtls.testbed.experiments.latency.estimate import cell_s, waiting_s
from pqtls.testbed.experiments.latency.pilot import Paces
from pqtls.testbed.experiments.latency.schedule import Rounds, Tally, count_block, with_headway
from pqtls.testbed.progress import Progress
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.sensors.monitor import Monitor
from pqtls.testbed.stacks.turns import BLOCK_S, Headway, Turn
from pqtls.testbed.topology.interface import Running
from pqtls.testbed.topology.lab import BlocksLostError

# summary.csv is rewritten during a run, but never for more than this share of its time.
SUMMARY_SHARE = 0.01
SUMMARY_EVERY_S = 60
# `precision` is judged by that table, each time that the run has grown by this factor.
PRECISION_GROWTH = 1.1


@dataclass
class _Ahead:
    """A block whose turns are over, and that is not committed yet."""

    headway: Mapping[str, Headway]
    devices: dict[str, Device]
    disturbed: str = ""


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
        if sum(self._weights.values()) - self._work_done(self._tallies) > BLOCK_S:
            tables.load_workers()  # The lab is still starting.

    def waiting(self) -> list[Cell]:
        sampling = self._scenario.sampling
        return [cell for cell in self._cells if not self._tallies[cell.id].done(sampling)]

    def measure(self, running: Running, paces: Paces, seed: int) -> None:
        """After an error, call this again."""
        sampling, disturbances = self._scenario.sampling, Disturbances()
        total, last_s = sum(self._weights.values()), waiting_s(self.waiting(), self._scenario)
        with (
            Monitor(*running.boards) as monitor,
            Progress(total, self._work_done(self._tallies), last_s) as progress,
        ):
            while waiting := self.waiting():
                group = paces.serve(waiting)
                rounds = Rounds(group, self._tallies, sampling, seed, paces)
                ahead: deque[_Ahead] = deque()
                while ahead or not all(self._tallies[c.id].done(sampling) for c in group):
                    try:
                        with staging(self._folder) as staged:
                            self._close_oldest(running, rounds, seed, ahead, monitor, progress)
                            self._commit_oldest(running, ahead, disturbances, staged)
                    except BlocksLostError:
                        ahead.clear()
                    self._catch_up()

    def _close_oldest(
        self,
        running: Running,
        rounds: Rounds,
        seed: int,
        ahead: deque[_Ahead],
        monitor: Monitor,
        progress: Progress,
    ) -> None:
        """Measures further blocks for as long as the oldest one waits for its stragglers."""
        measurer, plan = running.measurer, None
        spoilt = any(each.disturbed for each in ahead)
        while not (status := measurer.status).closed_blocks:
            headway = [each.headway for each in ahead]
            if plan is None and not spoilt and (status.has_room or not ahead):
                plan = rounds.next_plan(headway)
            if plan and measurer.admits(plan[0]):
                report = self._reporter(progress, plan, with_headway(self._tallies, headway))
                with monitor.watching(progress) as devices:
                    ahead.append(_Ahead(measurer.take(plan, seed, report), devices))
                plan = None
            else:
                done = self._work_done(with_headway(self._tallies, headway))
                progress.show_waiting(done, status.running)
                measurer.wait()

    def _commit_oldest(
        self, running: Running, ahead: deque[_Ahead], disturbances: Disturbances, staged: Path
    ) -> None:
        """Blocks are committed whole and in order, so an interruption favours no fast attempt."""
        block, oldest = running.measurer.collect(staged), ahead.popleft()
        write_devices(staged, oldest.devices)
        running.check_block(staged)
        cause = oldest.disturbed
        if not cause and (cause := disturbances.judge(block, oldest.devices)):
            say(f"{cause} This block is marked as disturbed, and measured again.")
            # Its attempts come again with their seeds, and so must those that followed them.
            for later in ahead:
                later.disturbed = f"The block that this one overlapped was disturbed. {cause}"
        write_block(staged, replace(block, disturbed=cause))
        self._count(commit_block(staged, self._last_block + 1))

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

    def _work_done(self, tallies: Mapping[str, Tally]) -> float:
        sampling = self._scenario.sampling
        return sum(self._weights[key] * t.share(sampling) for key, t in tallies.items())

    def _reporter(
        self, progress: Progress, plan: Sequence[Turn], tallies: Mapping[str, Tally]
    ) -> Callable[[int], None]:
        """Turns the client's count of attempts within a block into the run's progress."""
        done, n = self._work_done(tallies), self._scenario.sampling.n
        measured = sum(tally.measured for tally in tallies.values())
        weights = (self._weights[turn.cell.id] / n for turn in plan for _ in range(turn.count))
        work = list(accumulate(weights, initial=done))
        progress.show(done, measured)
        return lambda count: progress.show(work[count], measured + count)
