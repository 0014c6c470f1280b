"""`summary.csv`: a row for every cell, from the rows of its attempts."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pqtls.analysis import devices
from pqtls.analysis.attempts import COLUMNS as ATTEMPT_COLUMNS
from pqtls.analysis.run_folder import AXES, SETTINGS, CellNote
from pqtls.analysis.stats import Sample, percentile
from pqtls.analysis.warnings import sample_warnings
from pqtls.analysis.why.ladder import PART_COLUMNS
from pqtls.analysis.why.middle import parts_at_median

TIMES = ("tcp_ms", "handshake_ms", "connect_ms", "first_byte_ms", "last_byte_ms")
PERCENTS = (50, 95, 99)
PHASES = tuple(
    name for name in ATTEMPT_COLUMNS if name.endswith("_ms") and name not in (*TIMES, *PART_COLUMNS)
)
_MAIN_COUNTS = ("client_bytes", "server_bytes", "wire_bytes", "round_trips")
_MORE_COUNTS = (
    *(
        name
        for name in ATTEMPT_COLUMNS
        if name.endswith("_bytes") and name not in (*_MAIN_COUNTS, *SETTINGS)
    ),
    *("certificates", "server_segments", "retransmissions", "lanes"),
)
_IMPLEMENTATIONS = tuple(
    f"{end}_{kind}_implementation" for kind in ("kem", "sig") for end in ("client", "server")
)
_NOTED = (*AXES, *SETTINGS, "compressed_estimate_bytes", *_IMPLEMENTATIONS)
COLUMNS = (
    *(*AXES, "outcome", "reason", *SETTINGS, "n", "failures", "failure_rate", "share_over_1s"),
    *_MAIN_COUNTS,
    *(f"{t}_p{p}{bound}" for t in TIMES for p in PERCENTS for bound in ("", "_low", "_high")),
    *(f"{name}_p50" for name in PHASES),
    *_MORE_COUNTS,
    "compressed_estimate_bytes",
    *PART_COLUMNS,
    "why",
    *_IMPLEMENTATIONS,
    *devices.SUMMARY_COLUMNS,
    "warnings",
)
_COUNTS = (*_MAIN_COUNTS, *_MORE_COUNTS)
_TEXTS = ("failure", "reason", "why")
NEEDED = frozenset(
    ("cell_id", "warmup", *_TEXTS, *TIMES, *PHASES, *_COUNTS, *PART_COLUMNS, *devices.COLUMNS)
)

Attempts = Mapping[str, NDArray[Any]]


def time_sample(times_ms: Sample, failure: NDArray[Any]) -> Sample:
    """Time-outs count as slower than all else. Other failures have no time."""
    timed_out = failure == "timeout"
    return np.compress(timed_out | (failure == ""), np.where(timed_out, math.inf, times_ms))


def _verdict(cell: CellNote, attempts: Attempts) -> str:
    """Why the cell has failed, or nothing. Warm-ups count here: they are attempts too."""
    failure = attempts["failure"]
    telling = failure == "proof"
    measured_ok = (failure == "") & (attempts["warmup"] == 0)
    if not telling.any() and (not cell.lossy or not measured_ok.any()):
        telling = failure != ""
    return str(attempts["reason"][telling][0]) if telling.any() else ""


def _medians(values: Sample) -> list[float]:
    """Of each column. Empty unless most attempts have the figure."""
    if not len(values):
        return [math.nan] * values.shape[1]
    ordered = np.sort(values, axis=0)  # What is unknown goes last.
    known, columns = (~np.isnan(values)).sum(axis=0), np.arange(values.shape[1])
    middles = (ordered[(known - 1) // 2, columns] + ordered[known // 2, columns]) / 2
    return list(np.where(2 * known > len(values), middles, math.nan).tolist())


def _why(attempts: Attempts, ok: NDArray[np.bool_], timeouts: int) -> dict[str, object]:
    found = parts_at_median(attempts["connect_ms"][ok], attempts["parts"][ok], timeouts)
    if found is None:
        return {}
    middle, parts_ms = found
    return dict(zip(PART_COLUMNS, parts_ms, strict=True)) | {"why": attempts["why"][ok][middle]}


def _share_over_1s(
    connect_ms: Sample, failure: NDArray[Any], timeout_s: float | None
) -> float | None:
    # An attempt that timed out waiting for the response had connected, at a known time.
    sample = time_sample(connect_ms, np.where(np.isnan(connect_ms), failure, ""))
    if not len(sample) or (timeout_s and timeout_s < 1 and np.isinf(sample).any()):
        return None
    return round(float((sample > 1000).mean()), 6)


def _figures(cell: CellNote, attempts: Attempts, timeout_s: float | None) -> dict[str, object]:
    measured = attempts["warmup"] == 0
    failure = attempts["failure"][measured]
    ok = measured & (attempts["failure"] == "")
    n, failures = len(failure), int((failure != "").sum())
    row: dict[str, object] = {"n": n, "failures": failures}
    row["failure_rate"] = round(failures / n, 6) if n else None
    row.update(zip(_COUNTS, _medians(attempts["figures"][ok]), strict=True))
    row |= _why(attempts, ok, int((failure == "timeout").sum()))
    for time in TIMES:
        sample = time_sample(attempts[time][measured], failure)
        ordered = np.sort(sample)
        for percent in PERCENTS:
            found, name = percentile(ordered, percent), f"{time}_p{percent}"
            row |= {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}
        if time == "connect_ms" and not cell.lossy and not failures:
            row["warnings"] = " ".join(sample_warnings(sample))
    for phase in PHASES:
        ordered = np.sort(time_sample(attempts[phase][measured], failure))
        row[f"{phase}_p50"] = percentile(ordered, 50).value
    row["share_over_1s"] = _share_over_1s(attempts["connect_ms"][measured], failure, timeout_s)
    return row | devices.cell_columns({name: attempts[name][measured] for name in devices.COLUMNS})


def summarize(
    cells: Iterable[CellNote], handshakes: pd.DataFrame, timeout_s: float | None = None
) -> pd.DataFrame:
    """A cell that has not had its first turn yet has no row. `timeout_s` is the scenario's own."""
    numbers = (*TIMES, *PHASES, *devices.COLUMNS)
    columns = {name: handshakes[name].to_numpy(dtype=float) for name in numbers}
    columns["figures"] = np.ascontiguousarray(handshakes[list(_COUNTS)].to_numpy(dtype=float))
    columns["parts"] = np.ascontiguousarray(handshakes[list(PART_COLUMNS)].to_numpy(dtype=float))
    columns["warmup"] = handshakes["warmup"].to_numpy()
    for name in _TEXTS:
        columns[name] = handshakes[name].to_numpy(dtype=object, na_value="")
    positions = handshakes.groupby("cell_id").indices
    rows = []
    for cell in cells:
        row: dict[str, object] = {name: getattr(cell, name) for name in _NOTED}
        if cell.unsupported:
            row |= {"outcome": "unsupported", "reason": cell.unsupported, "n": 0, "failures": 0}
        elif cell.failure:
            row |= {"outcome": "failed", "reason": cell.failure, "n": 0, "failures": 0}
        elif cell.cell_id in positions:
            attempts = {name: column[positions[cell.cell_id]] for name, column in columns.items()}
            reason = _verdict(cell, attempts)
            row |= {"outcome": "failed" if reason else "ok", "reason": reason}
            row |= _figures(cell, attempts, timeout_s)
        else:
            continue
        rows.append(row)
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    times = [name for name in COLUMNS if "_ms_" in name]
    table[times] = table[times].astype(float).round(4)
    table[["why", "warnings"]] = table[["why", "warnings"]].astype(object).fillna("")
    return table
