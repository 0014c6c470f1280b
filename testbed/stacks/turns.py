"""The work that a client is given: turns of a few attempts, each with its pace."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from pqtls.analysis.model.cell import Cell

# A block is what an interruption can lose. No turn starts after BLOCK_S, or on a lossy link, where
# a block's end must wait for the stragglers, after LOSSY_BLOCK_S.
BLOCK_S = 20
LOSSY_BLOCK_S = 30


@dataclass(frozen=True)
class Pace:
    lanes: int
    gap_ms: float  # Attempts start on a grid of this step; 0 for back to back.
    timeout_s: float
    # An attempt older than this is a straggler, and holds up nobody. 0: each is waited for.
    patience_ms: float = 0.0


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
