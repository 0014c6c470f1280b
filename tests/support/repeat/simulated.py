"""Simulated hosts, driven by a recorded trace: tests/fixtures/trace/README.md."""

from pathlib import Path

import numpy as np
import pandas as pd

TICK_S = 0.1
TRACE = pd.read_csv(Path(__file__).parents[2] / "fixtures/trace/host-speed.csv") / 100
# Other work on the machine began in earnest after this many ticks.
QUIET_TICKS = 2850
# A simulated host plays pieces of the trace, each from a random place and this long on average.
PIECE_S = 12
NOISE = 0.05  # Between one attempt and the next.


def ticks(draw, at_s, length, piece_s=PIECE_S):
    """Where in the trace's first `length` ticks each moment falls."""
    tick = (at_s / TICK_S).astype(int)
    piece = np.cumsum(draw.random(tick.max() + 1) < TICK_S / piece_s)
    return (tick + draw.integers(length, size=piece[-1] + 1)[piece[tick]]) % length


def noisy(draw, values):
    return values * draw.lognormal(0, NOISE, np.shape(values))


def turns(n, span_s):
    """The moments of a cell's attempts in a matrix, two in each round."""
    return np.repeat(np.linspace(0, span_s, n // 2), 2)
