"""The statistics of one operation's samples, or of one side's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pqtls.analysis.stats import Sample, percentile

MIN_FOR_TURN = 6  # With fewer, a turn's median says more of chance than of the host.


@dataclass(frozen=True)
class Samples:
    """Of all turns. What is unknown is NaN."""

    time_us: Sample
    cycles: Sample
    instructions: Sample
    made_bytes: Sample
    turn_sizes: tuple[int, ...]

    @classmethod
    def of(cls, turns: Sequence[Mapping[str, Any]]) -> Self:
        def joined(name: str) -> Sample:
            values = np.concatenate([np.array(turn[name], dtype=float) for turn in turns])
            return np.where(values < 0, np.nan, values)

        sizes = tuple(len(turn["ns"]) for turn in turns)
        counts = joined("cycles"), joined("instructions"), joined("made_bytes")
        return cls(joined("ns") / 1e3, *counts, sizes)

    def __add__(self, other: "Samples") -> "Samples":
        """Of two sides of the same exchanges."""
        return Samples(
            self.time_us + other.time_us,
            self.cycles + other.cycles,
            self.instructions + other.instructions,
            self.made_bytes + other.made_bytes,
            self.turn_sizes,
        )


def median(values: Sample) -> float | None:
    """Unless most are unknown."""
    known = values[~np.isnan(values)]
    return float(np.median(known)) if 2 * len(known) > len(values) else None


def _turn_spread(samples: Samples, middle: float) -> float | None:
    turns = np.split(samples.time_us, np.cumsum(samples.turn_sizes)[:-1])
    medians = [float(np.median(turn)) for turn in turns if len(turn) >= MIN_FOR_TURN]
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
        "turn_spread": _turn_spread(samples, middle.value or 0),
        "stddev_us": deviation,
        "cv": deviation / mean if deviation is not None and mean else None,
        "min_us": float(ordered[0]),
        "max_us": float(ordered[-1]),
        "p95_us": percentile(ordered, 95).value,
        "p99_us": percentile(ordered, 99).value,
        "cycles": median(samples.cycles),
        "instructions": median(samples.instructions),
    }
