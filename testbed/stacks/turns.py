"""The work that a client is given: turns of a few attempts, each with its pace."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import LINK_STATES, Link

# A block is what an interruption can lose. No turn starts after this.
BLOCK_S = 20
FIRST_PORT, PORTS = 10240, 20480  # The client's, as in images/client/flows.h.
MAX_IN_FLIGHT = LINK_STATES // 8 * 7  # As in images/client/lanes.h.


@dataclass(frozen=True)
class Pace:
    lanes: int
    gap_ms: float  # Attempts start on a grid of this step; 0 for back to back.
    timeout_s: float
    # An attempt older than this is a straggler, and holds up nobody. 0: each is waited for.
    patience_ms: float = 0.0
    cost_class: int = 0  # Rises with the CPU time that a straggler may take from other attempts.
    wave_ms: float = 0.0  # With a patience: about how long the next turn waits for this one.


class Company(NamedTuple):
    """What cells have in common that run beside each other's stragglers."""

    cost_class: int
    path: tuple[object, ...]  # What a link sets for all connections at once.

    def may_follow(self, other: "Company") -> bool:
        return self.path == other.path and self.cost_class >= other.cost_class


def company_of(link: Link, pace: Pace) -> Company | None:
    """None for a cell that leaves no straggler behind, and suffers none."""
    path = link.up.mtu_bytes, link.down.mtu_bytes, link.initcwnd, link.congestion
    return Company(pace.cost_class, path) if pace.patience_ms else None


@dataclass(frozen=True)
class Turn:
    """Consecutive attempts of one cell."""

    cell: Cell
    pace: Pace
    count: int
    round: int = 0
    made: int = 0  # The cell's measured attempts before this turn.
    needed: int = 0  # Those of `count` that are made even when `limit_s` is spent.
    limit_s: float | None = None  # The cell's time in the whole block.
    failures: int = 0  # In a row, when the block began.


class Headway(NamedTuple):
    """What a cell has had of a block, by the end of the block's turns."""

    started: int  # Attempts, less warm-ups.
    seconds: float
    gave_up: bool


def draw(*key: object) -> int:
    """A random 31-bit number that depends on the key alone, so that a resumed run agrees."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:4]) >> 1


@dataclass(frozen=True)
class Order:
    """A turn, as the client takes it."""

    turn: Turn
    setup: int  # Its place in what the client was started with.
    batch: int  # Its cell's place in the block's notes.
    warmups: int = 0
    seed: int = 0  # For the emulator's draws in its first attempt; 0 for none.


def orders_for(
    turns: Iterable[Turn],
    setup: Callable[[Cell], int],
    batches: Mapping[str, int],
    warm: Collection[str],
    seed: int | None = None,
) -> list[Order]:
    """A cell that is not `warm` yet gets one warm-up. Each attempt gets a seed of its own."""
    orders, warmed = [], set(warm)
    for turn in turns:
        cell = turn.cell
        own_seed = 0 if seed is None else (draw(seed, cell.id) << 24) + turn.made + 1
        warmups = int(cell.id not in warmed)
        orders.append(Order(turn, setup(cell), batches[cell.id], warmups, own_seed))
        warmed.add(cell.id)
    return orders
