"""The change in each cell between two runs. docs/compare.md gives the method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pqtls.analysis import warnings
from pqtls.analysis.axes import DEFAULTS
from pqtls.analysis.bench.results import is_only_a_bench
from pqtls.analysis.change import Change, attempts_needed, change_in_median
from pqtls.analysis.csv_text import read_csv
from pqtls.analysis.differences import device_differences, differences
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.cells import completed
from pqtls.analysis.run_folder import AXES, HANDSHAKES, SUMMARY, read_manifest
from pqtls.analysis.stats import Sample
from pqtls.analysis.summary import time_sample

_ATTEMPTS = ("cell_id", "warmup", "failure", "connect_ms", "client_bytes", "server_bytes")
_AXES = tuple(dict.fromkeys((*AXES, *DEFAULTS)))
_CELLS = (*_AXES, "outcome", "reason")


class Verdict(StrEnum):
    REGRESSION = "regression"
    NOW_FAILS = "now fails"
    IMPROVEMENT = "improvement"
    UNCHANGED = "unchanged"
    UNCERTAIN = "uncertain"
    TOO_FEW = "too few attempts"
    NOW_OK = "now ok"
    NOW_UNSUPPORTED = "now unsupported"
    NEVER_OK = "ok in neither"
    ONLY_OLD = "only in old"
    ONLY_NEW = "only in new"


@dataclass(frozen=True)
class Threshold:
    """A change must pass both."""

    percent: float = 5.0
    ms: float = 0.5

    def __post_init__(self) -> None:
        if not (0 <= self.percent < math.inf and 0 <= self.ms < math.inf):
            raise PqtlsError("A threshold must be a number from 0 up, such as 5 or 0.5.")


class Measured(NamedTuple):
    """A cell in one run. The samples are sorted."""

    axes: Mapping[str, str]
    outcome: str
    reason: str
    connect_ms: Sample
    tls_bytes: Sample


@dataclass(frozen=True)
class CellChange:
    old: Measured | None
    new: Measured | None
    verdict: Verdict
    connect_ms: Change | None = None
    tls_bytes: Change | None = None


@dataclass(frozen=True)
class Comparison:
    cells: tuple[CellChange, ...]
    compared: int  # The cells over which the intervals hold together.
    warnings: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not any(c.verdict in (Verdict.REGRESSION, Verdict.NOW_FAILS) for c in self.cells)


def judge(change: Change, threshold: Threshold) -> Verdict:
    """A change must pass the threshold, and its interval must leave out zero."""
    if math.isinf(change.old) or math.isinf(change.new):
        material = True
    else:
        material = abs(change.value) > max(threshold.ms, change.old * threshold.percent / 100)
    if not material:
        return Verdict.UNCHANGED
    if change.low > 0:
        return Verdict.REGRESSION
    return Verdict.IMPROVEMENT if change.high < 0 else Verdict.UNCERTAIN


def compare_runs(old: Path, new: Path, threshold: Threshold) -> Comparison:
    manifests = read_manifest(old), read_manifest(new)
    if folder := next(filter(is_only_a_bench, (old, new)), None):
        raise PqtlsError(
            f"A bench has no cells to compare, and {folder} holds only a bench. "
            "`pqtls report OLD NEW` draws the ratios between two benches."
        )
    across_links = all(len(manifest["scenario"]["links"]) == 1 for manifest in manifests)
    before, after = (_read_cells(folder, across_links) for folder in (old, new))
    if not before.keys() & after.keys():
        raise PqtlsError(
            f"{old} and {new} have no cell in common. Run the same algorithms and settings in "
            "both, and either the same links or one link in each."
        )
    pairs = [(before.get(key), after.get(key)) for key in before | after]
    compared = sum(bool(a and b and a.outcome == b.outcome == "ok") for a, b in pairs)
    cells = tuple(_compare_cell(a, b, compared, threshold) for a, b in pairs)
    found = list(differences(*manifests, across_links))
    for folder, manifest in zip((old, new), manifests, strict=True):
        if not manifest["finished"]:
            found.append(warnings.unfinished(folder))
    found += device_differences(old, new)
    return Comparison(cells, compared, tuple(found))


def _compare_cell(
    old: Measured | None, new: Measured | None, cells: int, threshold: Threshold
) -> CellChange:
    if not (old and new):
        return CellChange(old, new, Verdict.ONLY_OLD if old else Verdict.ONLY_NEW)
    if old.outcome != "ok":
        return CellChange(old, new, Verdict.NOW_OK if new.outcome == "ok" else Verdict.NEVER_OK)
    if new.outcome != "ok":
        failed = new.outcome == "failed"
        return CellChange(old, new, Verdict.NOW_FAILS if failed else Verdict.NOW_UNSUPPORTED)
    if not (len(old.tls_bytes) and len(new.tls_bytes)):
        return CellChange(old, new, Verdict.TOO_FEW)
    time = change_in_median(old.connect_ms, new.connect_ms, cells)
    enough = min(len(old.connect_ms), len(new.connect_ms)) >= attempts_needed(cells)
    verdict = judge(time, threshold) if enough else Verdict.TOO_FEW
    return CellChange(
        old, new, verdict, time, change_in_median(old.tls_bytes, new.tls_bytes, cells)
    )


def _read_cells(folder: Path, across_links: bool) -> dict[tuple[str, ...], Measured]:
    try:
        summary = completed(read_csv(folder / SUMMARY, _CELLS.__contains__))[list(_CELLS)]
        table = read_csv(folder / HANDSHAKES, _ATTEMPTS.__contains__)[list(_ATTEMPTS)]
        table = table[table["warmup"] == 0]
        connect_ms = table["connect_ms"].to_numpy(dtype=float)
        tls_bytes = table[["client_bytes", "server_bytes"]].to_numpy(dtype=float).sum(axis=1)
    except (KeyError, ValueError) as error:
        raise PqtlsError(
            f"The tables in {folder} are damaged ({error}). `pqtls report --rebuild` makes them "
            "again from the evidence."
        ) from error
    failure = table["failure"].fillna("").to_numpy(dtype=object)
    positions = table.groupby("cell_id").indices
    matched = [axis for axis in _AXES[1:] if not (across_links and axis == "link")]
    cells = {}
    for *values, outcome, reason in summary.itertuples(index=False, name=None):
        axes = dict(zip(_AXES, values, strict=True))
        rows = np.asarray(positions.get(axes["cell_id"], ()), dtype=int)
        samples = time_sample(connect_ms[rows], failure[rows]), tls_bytes[rows][failure[rows] == ""]
        times, sizes = (np.sort(sample[~np.isnan(sample)]) for sample in samples)
        cells[tuple(axes[axis] for axis in matched)] = Measured(axes, outcome, reason, times, sizes)
    return cells
