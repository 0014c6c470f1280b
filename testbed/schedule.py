"""Which handshakes come next: batches of every cell in turn, in a seeded, shuffled order."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pqtls.analysis.evidence import Block, Record
from pqtls.testbed.nginx import MAX_SITES
from pqtls.testbed.pacing import Pace
from pqtls.testbed.scenario import Cell, Sampling

# A block is what an interruption can lose. No batch starts after BLOCK_S, and none runs on past
# BATCH_S. The count bounds tshark's memory.
BLOCK_S = 10
BATCH_S = 20
BLOCK_ATTEMPTS = 2600
# A cell's batches double in size: small ones interleave well, large ones keep the lanes full.
FIRST_BATCH = 25
LARGEST_BATCH = 250
FAILURES_IN_A_ROW = 3  # As in images/client/lanes.c.


@dataclass(frozen=True)
class Batch:
    """Consecutive attempts of one cell. It ends at `count`, or from `min_count` on at `limit_s`."""

    cell: Cell
    count: int
    min_count: int
    limit_s: float
    pace: Pace
    warmups: int = 1


@dataclass
class Tally:
    """How far a cell has got."""

    lossy: bool = False
    measured: int = 0  # Attempts, less warm-ups.
    batches: int = 0
    seconds: float = 0.0
    failures_in_a_row: int = 0
    gave_up: bool = False
    precise: bool = False

    def done(self, sampling: Sampling) -> bool:
        spent = sampling.budget_s is not None and self.seconds >= sampling.budget_s
        enough = self.measured >= sampling.min_n and (spent or self.precise)
        return self.gave_up or enough or self.measured >= sampling.n

    def share(self, sampling: Sampling) -> float:
        """From 0 to 1, for the progress bar."""
        if self.done(sampling):
            return 1.0
        by_time = self.seconds / sampling.budget_s if sampling.budget_s else 0.0
        return max(self.measured / sampling.n, min(by_time, self.measured / sampling.min_n))


def count_block(tallies: Mapping[str, Tally], block: Block, records: Iterable[Record]) -> None:
    ends_us: dict[int, int] = {}
    for record in records:
        tally = tallies[block.batches[record.batch].cell_id]
        tally.measured += not record.warmup
        # The client counts within a batch, which a few long time-outs can outlast.
        if not record.stage:
            tally.failures_in_a_row = 0
        elif not (record.timed_out and tally.lossy):
            tally.failures_in_a_row += 1
        tally.gave_up |= record.gave_up or tally.failures_in_a_row >= FAILURES_IN_A_ROW
        end_us = record.start_us + (record.total_us or 0)
        ends_us[record.batch] = max(end_us, ends_us.get(record.batch, 0))
    for batch, end_us in ends_us.items():
        tally = tallies[block.batches[batch].cell_id]
        tally.batches += 1
        tally.seconds += (end_us + 1) / 1e6  # The extra microsecond outweighs any rounding.


def draw(*key: object) -> int:
    """A random 31-bit number that depends on the key alone, so that a resumed run agrees."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:4]) >> 1


def shard_of(cells: Sequence[Cell], index: int, count: int) -> tuple[Cell, ...]:
    """Shard `index`, from 1. Dealt in a fixed shuffle, so that slow cells spread evenly."""
    dealt = sorted(cells, key=lambda cell: (draw(cell.id), cell.id))[index - 1 :: count]
    chosen = {cell.id for cell in dealt}
    return tuple(cell for cell in cells if cell.id in chosen)


def _batch(cell: Cell, measured: int, seconds: float, sampling: Sampling, pace: Pace) -> Batch:
    size = min(max(FIRST_BATCH, measured), LARGEST_BATCH, sampling.n - measured)
    limit_s: float = BATCH_S
    if sampling.budget_s is not None:
        # A quarter of the budget at a time, unless that is too little to pay for its warm-up.
        left_s = max(0.0, sampling.budget_s - seconds)
        limit_s = min(limit_s, left_s, max(1.0, sampling.budget_s / 4))
    owed = sampling.min_n - measured if sampling.budget_s is not None else 1
    return Batch(cell, size, min(size, max(1, owed)), limit_s, pace)


def next_plan(
    cells: Sequence[Cell],
    tallies: Mapping[str, Tally],
    sampling: Sampling,
    seed: int,
    pace: Callable[[Cell], Pace],
) -> list[Batch]:
    """The next batches, all on one link. No cell gets a turn until all have had the one before."""

    def turn(index: int, number: int, measured: int) -> tuple[int, int, int, int]:
        return number, draw(seed, number, cells[index].id), index, measured

    queue = [
        turn(index, tally.batches, tally.measured)
        for index, cell in enumerate(cells)
        if not (tally := tallies[cell.id]).done(sampling)
    ]
    if not queue:
        return []
    link = cells[min(queue)[2]].link
    # Another link's cells wait for their turn; a budget or a precision needs this turn's result.
    last_turn = min(queue)[0]
    plain = sampling.budget_s is None and sampling.precision_percent is None
    plans_ahead = plain and all(cells[entry[2]].link == link for entry in queue)
    queue = [entry for entry in queue if cells[entry[2]].link == link]
    heapq.heapify(queue)
    plan: list[Batch] = []
    attempts = 0
    while queue and len(plan) < MAX_SITES:
        number, _, index, measured = heapq.heappop(queue)
        cell = cells[index]
        batch = _batch(cell, measured, tallies[cell.id].seconds, sampling, pace(cell))
        attempts += batch.warmups + batch.count
        if attempts > BLOCK_ATTEMPTS or (number > last_turn and not plans_ahead):
            break
        plan.append(batch)
        if measured + batch.count < sampling.n:
            heapq.heappush(queue, turn(index, number + 1, measured + batch.count))
    return plan
