"""Other work on the host: a process that takes a core in random bursts."""

import multiprocessing
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Bursts and pauses are as long as each other, from a few handshakes to a few rounds.
SHORTEST_S, LONGEST_S = 0.05, 2.0


def _bursts(seed: int) -> None:
    draw, parent = random.Random(seed), multiprocessing.parent_process()
    while parent and parent.is_alive():
        end_s = time.monotonic() + draw.uniform(SHORTEST_S, LONGEST_S)
        while time.monotonic() < end_s:
            pass
        time.sleep(draw.uniform(SHORTEST_S, LONGEST_S))


@contextmanager
def neighbour(seed: int) -> Iterator[None]:
    """It runs for as long as the block does, and ends by itself if this process is killed."""
    process = multiprocessing.get_context("spawn").Process(target=_bursts, args=(seed,))
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()
