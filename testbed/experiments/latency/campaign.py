"""The measuring loop: block after block until every cell is done. It decodes only in between."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import pandas as pd

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.store.devices import Devices
from pqtls.analysis.store.evidence import Block, read_block, read_records, write_block
from pqtls.analysis.store.run_folder import block_folders, commit_block, staging
from pqtls.analysis.tables.latency.tables import DECODERS, Tables
from pqtls.testbed.console import say, warn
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
MOST_IN_A_ROW = 8  # Paused blocks, or blocks with a drop. Then the run stops, and can be resumed.
THROTTLED_IN_A_ROW = 3
RECOVERY_S = 2.0  # A short block would otherwise meet the same moment of throttling again.


class Disturbances:
    """Decides whether a block must be measured again, from the instruments and not from its times.

    The whole block goes, since a long attempt is likelier than a short one to meet a disturbance.
    It must see every block of one sitting, in order.
    """

    def __init__(self) -> None:
        self._in_a_row: Counter[str] = Counter()
        self._throttled_less_clean = 0

    def judge(self, block: Block, devices: Devices) -> str:
        """Why this block does not count, or nothing."""
        throttled = any(each.throttled or each.under_voltage for each in devices.values())
        self._throttled_less_clean += 1 if throttled else -1
        seen = {"pause": block.paused_s, "drop": block.dropped, "throttling": throttled}
        self._in_a_row = Counter({name: self._in_a_row[name] + 1 for name in seen if seen[name]})
        if block.paused_s:
            cause = f"The lab was paused for {block.paused_s:.1f} s."
            return self._again("pause", cause, "Stop whatever freezes it or this machine.")
        if block.dropped:
            cause = f"The capture dropped {block.dropped:,} of the block's packets."
            return self._again("drop", cause, "Use fewer lanes, or a quieter host.")
        # A host that has throttled for most of the run, and still does, is itself the result.
        lasting = self._in_a_row["throttling"] >= THROTTLED_IN_A_ROW
        if throttled and not (lasting and self._throttled_less_clean >= 0):
            time.sleep(RECOVERY_S)
            return "A host was throttled, or short of power."
        return ""

    def _again(self, kind: str, cause: str, remedy: str) -> str:
        if self._in_a_row[kind] >= MOST_IN_A_ROW:
            raise PqtlsError(f"{cause} That has spoilt {MOST_IN_A_ROW} blocks in a row. {remedy}")
        return cause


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
