"""The statistics of a row's samples, and its turns for comparisons that are paired by round."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from statistics import median as middle_of
from typing import Any, Self

import numpy as np
import pandas as pd

from pqtls.analysis.store.bench_evidence import Record
from pqtls.analysis.store.bench_results import NAMES, Name
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.intervals import HOST_FACTOR, TimedSample
from pqtls.analysis.tables.statistics.paired import Series
from pqtls.analysis.tables.statistics.percentiles import percentile

MIN_FOR_TURN = 6  # With fewer, a turn's median says more of chance than of the host.
_SUMMED = ("time_us", "cycles", "instructions", "made_bytes")


@dataclass(frozen=True)
class Samples:
    """Of all turns. What is unknown is NaN."""

    time_us: Sample
    cycles: Sample
    instructions: Sample
    made_bytes: Sample
    turn_sizes: tuple[int, ...]
    turns: tuple[Record, ...]

    @classmethod
    def of(cls, turns: Sequence[Mapping[str, Any]]) -> Self:
        def joined(name: str) -> Sample:
            values = np.concatenate([np.array(turn[name], dtype=float) for turn in turns])
            return np.where(values < 0, np.nan, values)

        sizes = tuple(len(turn["ns"]) for turn in turns)
        counts = joined("cycles"), joined("instructions"), joined("made_bytes")
        return cls(joined("ns") / 1e3, *counts, sizes, tuple(turn["record"] for turn in turns))

    def __add__(self, other: "Samples") -> "Samples":
        """Of two sides of the same exchanges."""
        sums = {name: getattr(self, name) + getattr(other, name) for name in _SUMMED}
        return replace(self, **sums)

    def by_turn(self) -> list[Sample]:
        return np.split(self.time_us, np.cumsum(self.turn_sizes)[:-1])


def median(values: Sample) -> float | None:
    """Unless most are unknown."""
    known = values[~np.isnan(values)]
    return float(np.median(known)) if 2 * len(known) > len(values) else None


def _yardstick_us(turn: Record) -> float:
    timings: list[int] = [*turn.result["yardstick_before_ns"], *turn.result["yardstick_after_ns"]]
    return middle_of(timings) / 1e3


def turn_figures(samples: Samples) -> Iterator[dict[str, float]]:
    """Of each turn that was taken in a round."""
    for turn, time_us in zip(samples.turns, samples.by_turn(), strict=True):
        if turn.round is not None:
            yield {
                **{"round": turn.round, "at_s": turn.at_s, "n": len(time_us)},
                **{"median_us": middle_of(time_us.tolist()), "yardstick_us": _yardstick_us(turn)},
            }


def _over_time(samples: Samples) -> dict[str, float | None]:
    """The median's interval by stretches of time. It replaces the kind that format 1 keeps."""
    if samples.turns[0].round is None:
        return {}
    at_s = [turn.at_s for turn in samples.turns]
    timed = TimedSample(samples.time_us, np.repeat(at_s, samples.turn_sizes))
    middle, low, high = timed.estimate(), None, None
    if middle.low is not None and middle.high is not None:
        # A stretch of a few calls that all waited for a core can send the bounds far past any call.
        low = max(middle.low, float(timed.ordered[0]) / HOST_FACTOR)
        high = min(middle.high, float(timed.ordered[-1]) * HOST_FACTOR)
    return {
        "median_us_low": low,
        "median_us_high": high,
        "stretches": timed.stretches,
        "span_s": max(at_s) - min(at_s),
        "yardstick_us": middle_of(map(_yardstick_us, samples.turns)),
    }


def _turn_spread(samples: Samples, middle: float) -> float | None:
    medians = [middle_of(turn.tolist()) for turn in samples.by_turn() if len(turn) >= MIN_FOR_TURN]
    return (max(medians) - min(medians)) / middle if len(medians) > 1 and middle else None


def figures(samples: Samples) -> dict[str, float | None]:
    ordered = np.sort(samples.time_us)
    middle, mean = percentile(ordered, 50), float(ordered.mean())
    deviation = float(ordered.std(ddof=1)) if len(ordered) > 1 else None
    return {
        "n": len(ordered),
        "mean_us": mean,
        "median_us": middle.value,
        "median_us_low": middle.low,
        "median_us_high": middle.high,
        **_over_time(samples),
        "turns": len(samples.turns),
        "turn_spread": _turn_spread(samples, middle.value or 0),
        "stddev_us": deviation,
        "cv": deviation / mean if deviation is not None and mean else None,
        "min_us": float(ordered[0]),
        "max_us": float(ordered[-1]),
        "p25_us": float(np.percentile(ordered, 25)),
        "p75_us": float(np.percentile(ordered, 75)),
        "p95_us": percentile(ordered, 95).value,
        "p99_us": percentile(ordered, 99).value,
        "cycles": median(samples.cycles),
        "instructions": median(samples.instructions),
    }


def series_by_name(turns: pd.DataFrame, column: str = "median_us") -> dict[Name, Series]:
    """From turns.csv: a value for each turn, in the order of the rounds."""
    table = turns.astype({"implementation": object, "message_bytes": float}).sort_values("round")
    table = table.fillna({"implementation": "", "message_bytes": 0})
    values, rounds, at_s = (table[name].to_numpy(float) for name in (column, "round", "at_s"))
    groups: dict[Any, Any] = table.groupby(list(NAMES)).indices
    return {name: Series(values[rows], rounds[rows], at_s[rows]) for name, rows in groups.items()}


def total(parts: Sequence[Series]) -> Series:
    """Round by round, of one job's operations."""
    rounds = reduce(np.intersect1d, (part.rounds for part in parts))
    places = [np.searchsorted(part.rounds, rounds) for part in parts]
    values = np.sum([part.values[own] for part, own in zip(parts, places, strict=True)], axis=0)
    return Series(values, rounds, parts[0].at_s[places[0]])
