"""Measures each pair's CPU cost with a few unshaped handshakes, to choose its lanes."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.evidence import Record, read_records
from pqtls.testbed.ends import Setup, setup_of
from pqtls.testbed.lab import Lab
from pqtls.testbed.link import UNSHAPED
from pqtls.testbed.nginx import MAX_SITES
from pqtls.testbed.pacing import Cost, pace_for
from pqtls.testbed.scenario import Cell
from pqtls.testbed.schedule import Batch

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
    """A pair that fails here has no cost; its own attempts will then record the failure."""
    pace = pace_for(UNSHAPED, None, 1, None)
    unshaped = dict.fromkeys(replace(cell, link=UNSHAPED) for cell in cells)
    # No warm-up: even of two attempts, the quicker one passes over a cold or a stalled one.
    waiting = [Batch(cell, ATTEMPTS, 2, LIMIT_S, pace, warmups=0) for cell in unshaped]
    finished: defaultdict[Setup, list[Record]] = defaultdict(list)
    for start in range(0, len(waiting), MAX_SITES):
        plan = waiting[start : start + MAX_SITES]
        while plan:
            with tempfile.TemporaryDirectory() as folder:
                block = lab.measure(plan, 0, Path(folder))
                for record in read_records(Path(folder)):
                    if not record.stage:
                        finished[setup_of(plan[record.batch].cell)].append(record)
            plan = plan[len(block.batches) :]
    return {pair: _cost(records) for pair, records in finished.items()}
