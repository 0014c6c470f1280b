"""Two cells of one run compared, paired by round. See docs/method/statistics.md."""

import math
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pqtls.analysis.model.link import UNSHAPED
from pqtls.analysis.store import samples
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.intervals import TimedSample, finite
from pqtls.analysis.tables.statistics.percentiles import Estimate, percentile

# Besides the time itself. A table of format 1 lacks some of them.
SERIES_COLUMNS = (
    *("cell_id", "link", "warmup", "failure", "round", "start_s"),
    *samples.HOST_PARTS,
)


class Turns(NamedTuple):
    """A cell's attempts in the order of their rounds, and where in them each turn starts."""

    values: Sample
    at_s: Sample
    rounds: Sample  # This and the rest have an entry for each turn.
    starts: NDArray[np.intp]
    sizes: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Series:
    """One time of a cell's attempts. Infinity is a time-out. In format 1 the rounds are NaN."""

    values: Sample
    rounds: Sample
    at_s: Sample
    computing_ms: float | None = None

    @cached_property
    def in_rounds(self) -> bool:
        return not np.isnan(self.rounds).all()

    @cached_property
    def sample(self) -> TimedSample:
        return TimedSample(self.values, self.at_s)

    @cached_property
    def median(self) -> Estimate:
        """As in `summary.csv`."""
        if self.in_rounds:
            return self.sample.estimate(50, self.computing_ms)
        return percentile(self.sample.ordered, 50)

    @cached_property
    def turns(self) -> Turns:
        known = np.flatnonzero(~np.isnan(self.values) & ~np.isnan(self.rounds))
        order = known[self.rounds[known].argsort(kind="stable")]
        turns = np.unique(self.rounds[order], return_index=True, return_counts=True)
        return Turns(self.values[order], np.asarray(self.at_s[order], dtype=float), *turns)


def series_of(
    handshakes: pd.DataFrame, time: str, unshaped: Container[str] = (UNSHAPED.name,)
) -> dict[str, Series]:
    """Of each cell that has this time, from one run's rows. `unshaped` names links."""
    values = samples.counted_times(
        samples.numbers(handshakes, time), samples.texts(handshakes, "failure")
    )
    counts = (samples.numbers(handshakes, "warmup") == 0) & ~np.isnan(values)
    rounds, at_s = (samples.numbers(handshakes, name) for name in ("round", "start_s"))
    links = samples.texts(handshakes, "link")
    host_parts = samples.host_parts_ms(handshakes)
    found = {}
    for cell_id, positions in handshakes.groupby("cell_id").indices.items():
        if len(rows := positions[counts[positions]]):
            computing_ms = samples.computing_ms(
                host_parts[rows], shaped=links[rows[0]] not in unshaped
            )
            found[str(cell_id)] = Series(values[rows], rounds[rows], at_s[rows], computing_ms)
    return found


def paired_ratio(a: Series, b: Series) -> Estimate:
    """`a` over `b`."""
    return combined(a, b, np.divide)


def paired_difference(a: Series, b: Series) -> Estimate:
    """`a` less `b`."""
    return combined(a, b, np.subtract)


def combined(a: Series, b: Series, combine: Callable[..., Sample]) -> Estimate:
    """The median over paired attempts; or with too few of those, from the cells' own medians."""
    own, other = _paired_attempts(a.turns, b.turns)
    with np.errstate(divide="ignore", invalid="ignore"):
        # A pair in which both timed out says nothing of which is faster, and is NaN.
        by_pair = combine(a.turns.values[own], b.turns.values[other])
        at_s = np.fmin(a.turns.at_s[own], b.turns.at_s[other])
        paired = TimedSample(by_pair, at_s, slow_drift=False).estimate()
    apart = unpaired(a.median, b.median, combine)
    # Pairing does not pay where chance outweighs drift, as in the few turns of a lossy link.
    return paired if apart.value is not None and _width(paired) < _width(apart) else apart


def unpaired(a: Estimate, b: Estimate, combine: Callable[..., Sample]) -> Estimate:
    """A ratio or a difference, with the widest interval that the two figures' own allow."""
    ends = np.array([[a.value, a.low, a.high], [b.value, b.high, b.low]], dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        return Estimate(*map(finite, combine(*ends).tolist()))


def _width(found: Estimate) -> float:
    return math.inf if found.low is None or found.high is None else found.high - found.low


def _paired_attempts(a: Turns, b: Turns) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first attempt of a turn with the first of its partner, the second with the second.

    A turn's own median would be the mean of two, which is too high for a skewed time like ML-DSA's.
    """
    own, other = _partners(a.rounds, b.rounds)
    sizes = np.minimum(a.sizes[own], b.sizes[other])
    within = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.repeat(a.starts[own], sizes) + within, np.repeat(b.starts[other], sizes) + within


def _partners(a: Sample, b: Sample) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The positions of the turns that are each other's nearest, while both cells took turns."""
    if not (len(a) and len(b)) or a[-1] < b[0] or b[-1] < a[0]:
        return np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)
    in_b, in_a = _nearest(a, b), _nearest(b, a)
    own = np.flatnonzero(in_a[in_b] == np.arange(len(a)))
    return own, in_b[own]


def _nearest(rounds: Sample, among: Sample) -> NDArray[np.intp]:
    return np.searchsorted((among[:-1] + among[1:]) / 2, rounds)
