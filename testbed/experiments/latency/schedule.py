"""Which handshakes come next: the cells take short turns, in rounds whose order the seed shuffles.

The host's speed drifts within seconds, so only cells that meet the same moments compare fairly.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import Sampling
from pqtls.analysis.store.evidence import Block, Record
from pqtls.testbed.experiments.latency.stragglers import plan_visits
from pqtls.testbed.stacks.turns import Company, Headway, Pace, Turn, company_of, draw

BLOCK_ATTEMPTS = 2600  # This bounds tshark's memory.
TURN_ATTEMPTS = 2  # With more lanes than this, a turn is one wave of them.
# `precision` is checked between blocks: first after this many attempts, then as they double.
FIRST_CHECK = 25
# Changing the link takes as long as ten unshaped handshakes, so a long run changes no more often,
MOST_LEGS = 100
LONGEST_LEG_ATTEMPTS = 128  # unless a leg would then have more than these.


@dataclass
class Tally:
    """How far a cell has got."""

    lossy: bool = False
    measured: int = 0  # Attempts, less warm-ups.
    seconds: float = 0.0  # With any of its attempts in flight.
    until_s: float = 0.0  # When the last of them ended, by the wall clock.
    round: int = 0  # Of its latest turn.
    failures_in_a_row: int = 0
    gave_up: bool = False
    precise: bool = False

    def done(self, sampling: Sampling) -> bool:
        spent = sampling.budget_s is not None and self.seconds >= sampling.budget_s
        enough = self.measured >= sampling.min_n and (spent or self.precise)
        return self.gave_up or enough or self.measured >= sampling.n

    def ahead(self, headway: Headway) -> "Tally":
        """With a block that still waits for its stragglers."""
        return replace(
            self,
            measured=self.measured + headway.started,
            seconds=self.seconds + headway.seconds + 1e-6,
            gave_up=self.gave_up or headway.gave_up,
        )

    def share(self, sampling: Sampling) -> float:
        """From 0 to 1, for the progress bar."""
        if self.done(sampling):
            return 1.0
        by_time = self.seconds / sampling.budget_s if sampling.budget_s else 0.0
        return max(self.measured / sampling.n, min(by_time, self.measured / sampling.min_n))


def count_block(tallies: Mapping[str, Tally], block: Block, records: Iterable[Record]) -> None:
    """A disturbed block counts for nothing, so its turns come again."""
    ends_us: dict[int, int] = {}
    started_s = datetime.fromisoformat(block.started).timestamp()
    for record in () if block.disturbed else records:
        tally = tallies[block.batches[record.batch].cell_id]
        tally.measured += not record.warmup
        tally.round = max(tally.round, record.round or 0)
        if not record.stage:
            tally.failures_in_a_row = 0
        elif not (record.timed_out and tally.lossy):
            tally.failures_in_a_row += 1
        tally.gave_up |= record.gave_up
        # Only stragglers make blocks overlap. A block's start is known to a second.
        before_us = round((tally.until_s - started_s - 1) * 1e6) if tally.lossy else 0
        counted_us = max(record.start_us, ends_us.get(record.batch, before_us))
        ends_us[record.batch] = max(counted_us, record.start_us + (record.total_us or 0))
        # The extra microsecond outweighs any rounding.
        tally.seconds += (ends_us[record.batch] - counted_us + 1) / 1e6
    for batch, end_us in ends_us.items():
        tally = tallies[block.batches[batch].cell_id]
        tally.until_s = max(tally.until_s, started_s + end_us / 1e6)


def with_headway(
    tallies: Mapping[str, Tally], ahead: Iterable[Mapping[str, Headway]]
) -> dict[str, Tally]:
    result = dict(tallies)
    for block in ahead:
        result |= {cell_id: result[cell_id].ahead(own) for cell_id, own in block.items()}
    return result


def shard_of(cells: Sequence[Cell], index: int, count: int) -> tuple[Cell, ...]:
    """Shard `index`, from 1. Dealt in a fixed shuffle, so that slow cells spread evenly."""
    dealt = sorted(cells, key=lambda cell: (draw(cell.id), cell.id))[index - 1 :: count]
    chosen = {cell.id for cell in dealt}
    return tuple(cell for cell in cells if cell.id in chosen)


class Rounds:
    """The turns of cells that the lab serves together.

    A leg is the turns on one link, or of one company, that follow each other. It is one round's,
    unless leaving it costs so much that it takes several rounds at a stretch.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        tallies: Mapping[str, Tally],
        sampling: Sampling,
        seed: int,
        paces: Mapping[str, Pace],
    ) -> None:
        self._cells, self._tallies, self._sampling, self._seed = cells, tallies, sampling, seed
        self._paces = paces
        # Where a budget or a precision will end the cells, nobody knows how many turns each has.
        self._spread = sampling.budget_s is None and sampling.precision_percent is None
        self._rounds = max(map(self._turns, cells))
        self._strides = self._strides_of_legs()
        first = min(self._round(cell, tallies[cell.id].measured) for cell in cells)
        self._offset = max(tally.round for tally in tallies.values()) + 1 - first

    def next_plan(self, ahead: Iterable[Mapping[str, Headway]] = ()) -> list[Turn]:
        """The next block's turns. What the block has no time for is planned again.

        `ahead` has the blocks that the tallies do not count yet.
        """
        tallies = with_headway(self._tallies, ahead)
        waiting = (cell for cell in self._cells if not tallies[cell.id].done(self._sampling))
        left = (self._turns_left(cell, tallies[cell.id]) for cell in waiting)
        plan: list[Turn] = []
        attempts = 0
        for _, turn in heapq.merge(*left, key=lambda entry: entry[0]):
            attempts += turn.count
            measured = tallies[turn.cell.id].measured
            check_due = turn.made - measured >= max(FIRST_CHECK, measured)
            if attempts > BLOCK_ATTEMPTS or (self._sampling.precision_percent and check_due):
                break
            plan.append(turn)
        return plan

    def _size(self, cell: Cell) -> int:
        return max(TURN_ATTEMPTS, self._paces[cell.id].lanes)

    def _turns(self, cell: Cell) -> int:
        return math.ceil(self._sampling.n / self._size(cell))

    def _round(self, cell: Cell, made: int) -> int:
        """A cell with fewer turns than there are rounds has them evenly spread."""
        number = made // self._size(cell)
        if not self._spread:
            return number
        return (2 * number + 1) * self._rounds // (2 * self._turns(cell))

    def _leg(self, cell: Cell) -> Company | Link:
        return company_of(cell.link, self._paces[cell.id]) or cell.link

    def _strides_of_legs(self) -> dict[Company | Link, int]:
        members = defaultdict(list)
        for cell in self._cells:
            members[self._leg(cell)].append(cell)
        strides = dict.fromkeys(members, 1)
        if len(members) == 1:
            return strides
        n = self._sampling.n
        visits = plan_visits(self._cells, self._paces, {cell.id: n for cell in self._cells})
        for leg, cells in members.items():
            total = len(cells) * n
            a_round = total / self._rounds if self._spread else sum(map(self._size, cells))
            if isinstance(leg, Company):
                strides[leg] = math.ceil(total / visits[leg].count / a_round)
            elif not leg.shaped:
                strides[leg] = math.ceil(min(LONGEST_LEG_ATTEMPTS, total / MOST_LEGS) / a_round)
        return strides

    def _turns_left(self, cell: Cell, tally: Tally) -> Iterator[tuple[tuple[int, ...], Turn]]:
        """Each with its place in the run."""
        sampling, made = self._sampling, tally.measured
        leg, size = self._leg(cell), self._size(cell)
        stride, link = self._strides[leg], cell.link.name
        # Companies on one path come in the order in which none waits for the one before.
        name, rank = (leg.path, leg.cost_class) if isinstance(leg, Company) else (link, 0)
        limit_s = None if sampling.budget_s is None else max(0.0, sampling.budget_s - tally.seconds)
        while made < sampling.n:
            number = self._round(cell, made)
            middle = number - number % stride + stride // 2
            place = (
                middle,
                draw(self._seed, middle, name),
                rank,
                number,
                draw(self._seed, number, link),
            )
            count = min(size - made % size, sampling.n - made)
            needed = min(count, max(0, sampling.min_n - made))
            details = (number + self._offset, made, needed, limit_s, tally.failures_in_a_row)
            turn = Turn(cell, self._paces[cell.id], count, *details)
            yield (*place, draw(self._seed, number, cell.id)), turn
            made += count
