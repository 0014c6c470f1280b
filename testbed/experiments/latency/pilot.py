"""Measures each pair's CPU cost with a few unshaped handshakes, to choose its lanes."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.model.link import UNSHAPED
from pqtls.analysis.store.evidence import Record, read_records
from pqtls.testbed.experiments.latency.pacing import Cost, pace_for
from pqtls.testbed.experiments.latency.schedule import Turn
from pqtls.testbed.scenario.scenario import Cell
from pqtls.testbed.stacks.config import Setup, setup_of
from pqtls.testbed.topology.lab import Lab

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


def measure_costs(lab: Lab, cells: Iterable[Cell]) -> dict[Setup, Cost]:
    """Of cells that the lab is serving. One that fails here has no cost, and will fail again."""
    pace = pace_for(UNSHAPED, None, 1, None)
    unshaped = dict.fromkeys(replace(cell, link=UNSHAPED) for cell in cells)
    waiting = [Turn(cell, pace, ATTEMPTS, needed=2, limit_s=LIMIT_S) for cell in unshaped]
    finished: defaultdict[Setup, list[Record]] = defaultdict(list)
    while plan := {turn.cell.id: turn.cell for turn in waiting}:
        with tempfile.TemporaryDirectory() as folder:
            # No warm-up: even of two attempts, the quicker one passes over a cold or a stalled one.
            block = lab.measure(waiting, 0, Path(folder), warm_up=False)
            records = read_records(Path(folder))
        for record in records:
            if not record.stage:
                finished[setup_of(plan[block.batches[record.batch].cell_id])].append(record)
        waiting = waiting[len({record.batch for record in records}) :]
    return {pair: _cost(records) for pair, records in finished.items()}
