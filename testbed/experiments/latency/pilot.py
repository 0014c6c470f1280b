"""Chooses each cell's pace from its CPU cost, which a few unshaped handshakes measure."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.model.algorithms import Cost
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import UNSHAPED
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.store.evidence import Record, read_records
from pqtls.analysis.tables import warnings
from pqtls.testbed.console import say
from pqtls.testbed.experiments.latency.pacing import pace_for
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.stacks.pairing import overlaps
from pqtls.testbed.stacks.turns import Pace, Turn
from pqtls.testbed.topology.interface import Measurer, Running, measure_block, note_warning

ATTEMPTS = 40
LIMIT_S = 0.1


def _cost(records: list[Record]) -> Cost:
    # The lower quartile: cold caches and other work on the host only ever add to a time.
    times_us = sorted(record.total_us or 0 for record in records)
    return Cost(
        cpu_ms=times_us[len(times_us) // 4] / 1e3,
        client_bytes=records[0].sent_bytes or 0,
        server_bytes=(records[0].received_bytes or 0) + (records[0].response_bytes or 0),
    )


def _measure_costs(lab: Measurer, cells: Iterable[Cell]) -> dict[str, Cost]:
    """Of cells that the lab is serving. One that fails here has no cost, and will fail again."""
    pace = pace_for(UNSHAPED, None, 1, None)
    unshaped = dict.fromkeys(replace(cell, link=UNSHAPED) for cell in cells)
    waiting = [Turn(cell, pace, ATTEMPTS, needed=2, limit_s=LIMIT_S) for cell in unshaped]
    finished: defaultdict[str, list[Record]] = defaultdict(list)
    while plan := {turn.cell.id: turn.cell for turn in waiting}:
        with tempfile.TemporaryDirectory() as folder:
            # No warm-up: even of two attempts, the quicker one passes over a cold or a stalled one.
            block = measure_block(lab, waiting, 0, Path(folder), warm_up=False)
            records = read_records(Path(folder))
        for record in records:
            if not record.stage:
                finished[plan[block.batches[record.batch].cell_id].setup].append(record)
        waiting = waiting[len({record.batch for record in records}) :]
    return {setup: _cost(records) for setup, records in finished.items()}


class Paces(dict[str, Pace]):
    """By the cell's id. Costs are measured for one group of cells at a time, while it is served."""

    def __init__(self, running: Running, scenario: Scenario, manifest: Manifest) -> None:
        self._running, self._scenario, self._manifest = running, scenario, manifest

    def serve(self, cells: Sequence[Cell]) -> list[Cell]:
        """As `Measurer.serve`. Each cell that it returns has its pace."""
        group = self._running.measurer.serve(cells)
        new = [cell for cell in group if cell.id not in self]
        if fixed := self._running.pace:
            self.update((cell.id, fixed) for cell in new)
        else:
            self._choose(new)
        return group

    def _choose(self, cells: Sequence[Cell]) -> None:
        asked, timeout_s = self._scenario.lanes, self._scenario.timeout_s
        piloted = [cell for cell in cells if cell.link.shaped or (asked or 1) > 1]
        if len(piloted) > 100:
            say("Measuring each pair's CPU cost, to choose its lanes.")
        costs = _measure_costs(self._running.measurer, piloted)
        for cell in cells:
            cost, lanes = costs.get(cell.setup), asked if overlaps(cell) else 1
            self[cell.id] = pace_for(cell.link, cost, lanes, timeout_s)
            if lanes and cost and lanes > pace_for(cell.link, cost, None, None).lanes:
                note_warning(self._manifest, warnings.forced_lanes(lanes))
