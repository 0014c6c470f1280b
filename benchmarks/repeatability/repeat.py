"""Whether a second run of the 100-cell matrix says the same, on a quiet host and on a busy one."""

from itertools import combinations, permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.repeatability import repeat_bench
from benchmarks.support.kept_runs import matrices
from benchmarks.support.timed_run import verdict
from pqtls.analysis import load
from pqtls.analysis.compare.runs import Threshold, compare_runs
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.paired import paired_ratio, series_of

MAX_REVERSED = 2
MAX_DISJOINT_SHARE = 0.1
MAX_HALF_WIDTH = 0.1


class Figures(NamedTuple):
    """Each has three rows: the values, their lower bounds and their upper ones."""

    medians: Sample  # A column for each cell.
    ratios: Sample  # A column for each pair of cells.


def figures_of(folder: Path) -> Figures:
    summary, handshakes = load(folder)
    series = series_of(handshakes, "connect_ms")
    ratios = [paired_ratio(series[a], series[b]) for a, b in combinations(summary["cell_id"], 2)]
    medians = summary[[f"connect_ms_p50{bound}" for bound in ("", "_low", "_high")]]
    return Figures(
        medians.to_numpy(dtype=float).T,
        np.array([(each.value, each.low, each.high) for each in ratios], dtype=float).T,
    )


def reversed_pairs(one: Figures, other: Figures) -> int:
    """Those whose order both runs are sure of, and disagree on."""
    a, b = ((run.ratios[1] > 1).astype(int) - (run.ratios[2] < 1) for run in (one, other))
    return int((a * b < 0).sum())


def disjoint_share(one: Figures, other: Figures) -> float:
    """Once the runs' common factor is taken out. A cell with no interval counts as disjoint."""
    a, b = one.medians, other.medians / np.median(other.medians[0] / one.medians[0])
    return float(1 - ((a[1] <= b[2]) & (b[1] <= a[2])).mean())


def half_width(run: Figures) -> float:
    value, low, high = run.ratios
    return float(np.median((high - low) / 2 / value))


def repeats(beside_neighbour: bool) -> list[bool]:
    print(f"  {'Beside a neighbour' if beside_neighbour else 'On a quiet host'}", flush=True)
    folders = matrices(beside_neighbour)
    runs = list(map(figures_of, folders))
    reversals = [reversed_pairs(*pair) for pair in combinations(runs, 2)]
    shares = [disjoint_share(*pair) for pair in combinations(runs, 2)]
    passed = [compare_runs(a, b, Threshold()).passed for a, b in permutations(folders, 2)]
    widths = list(map(half_width, runs))
    return [
        verdict(
            "pairs of cells in opposite orders, with both runs sure",
            ", ".join(map(str, reversals)),
            max(reversals) <= MAX_REVERSED,
            f"at most {MAX_REVERSED}",
        ),
        verdict(
            "cells with disjoint intervals, less the common factor",
            ", ".join(f"{share:.0%}" for share in shares),
            max(shares) <= MAX_DISJOINT_SHARE,
            f"at most {MAX_DISJOINT_SHARE:.0%}",
        ),
        verdict("comparisons that pass", f"{sum(passed)} of {len(passed)}", all(passed), "all"),
        verdict(
            "median half-width of the paired ratios",
            ", ".join(f"{width:.1%}" for width in widths),
            beside_neighbour or all(width <= MAX_HALF_WIDTH for width in widths),
            "no target" if beside_neighbour else f"at most {MAX_HALF_WIDTH:.0%}",
        ),
    ]


def main() -> bool:
    held = [*repeats(beside_neighbour=False), *repeats(beside_neighbour=True)]
    return repeat_bench.main() and all(held)
