"""`summary.csv`: a row for every cell, from the rows of its attempts."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pqtls.analysis.capture import ip_bytes
from pqtls.analysis.capture.figures import QUIC_COLUMNS
from pqtls.analysis.model.axes import PRIMARY_TIMES
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.analysis.model.manifest import CellNote
from pqtls.analysis.store import devices, link_numbers, samples
from pqtls.analysis.store.run_folder import FIRST_COLUMNS, SETTING_COLUMNS
from pqtls.analysis.store.samples import DISTURBED, YARDSTICKS, Sample, counted_times
from pqtls.analysis.tables.latency import connection_bytes, deadlines, offer, size_ranges
from pqtls.analysis.tables.latency.attempts import COLUMNS as ATTEMPT_COLUMNS
from pqtls.analysis.tables.latency.own_server.http_status import summarize_statuses
from pqtls.analysis.tables.latency.quic_warnings import quic_warnings
from pqtls.analysis.tables.statistics.host_speed import host_share, usual_yardsticks_ms
from pqtls.analysis.tables.statistics.intervals import TimedSample, finite, stretches
from pqtls.analysis.tables.statistics.percentiles import percentile
from pqtls.analysis.tables.warnings import refused_early_data, sample_warnings
from pqtls.analysis.why.ladder import PART_COLUMNS

TIMES = ("tcp_ms", "handshake_ms", *PRIMARY_TIMES)
PERCENTS = (50, 95, 99)
QUARTILES = (25, 75)
DECIMALS = 4
# A cell's parts come from the middle fifth of its attempts by rank, less those so far from the
# median that they may have gone otherwise.
SHARE_EACH_SIDE = 0.1
NEAR = 0.05
# Readings beside an attempt. They are no moments of it, so a time-out says nothing of them.
_READINGS = ("server_cpu_ms", *YARDSTICKS)
_WAITS = ("client_wait_ms", "server_wait_ms")
PHASES = tuple(
    name
    for name in ATTEMPT_COLUMNS
    if name.endswith("_ms")
    and name not in (*TIMES, *PART_COLUMNS, *_READINGS, *_WAITS, *link_numbers.COLUMNS)
)
_MAIN_COUNTS = ("client_bytes", "server_bytes", "wire_bytes", "round_trips")
_MORE_COUNTS = (
    *(
        name
        for name in ATTEMPT_COLUMNS
        if name.endswith("_bytes")
        and name not in (*_MAIN_COUNTS, *SETTING_COLUMNS, *QUIC_COLUMNS, *ip_bytes.COLUMNS)
    ),
    *("certificates", "client_hello_segments", "server_segments", "retransmissions", "lanes"),
)
_IMPLEMENTATIONS = tuple(
    f"{end}_{kind}_implementation" for kind in ("kem", "sig") for end in ("client", "server")
)
QUIC_STACKS = (
    "client_quic_stack",
    "server_quic_stack",
    "client_window_bytes",
    "server_window_bytes",
)
_NOTED = (
    *(*FIRST_COLUMNS, *SETTING_COLUMNS, "compressed_estimate_bytes"),
    *(*_IMPLEMENTATIONS, *QUIC_STACKS),
)
COLUMNS = (
    *(*FIRST_COLUMNS, "outcome", "reason", *SETTING_COLUMNS),
    *("n", "failures", "failure_rate", "share_over_1s"),
    *_MAIN_COUNTS,
    *("primary_time", "stretches", "span_s"),
    *(f"{t}_p{p}{bound}" for t in TIMES for p in PERCENTS for bound in ("", "_low", "_high")),
    *(f"{t}_p{p}" for t in TIMES for p in QUARTILES),
    *(f"{name}_p50" for name in (*PHASES, *_READINGS)),
    *_MORE_COUNTS,
    "compressed_estimate_bytes",
    *offer.TEXTS,
    *PART_COLUMNS,
    "why",
    *_IMPLEMENTATIONS,
    *devices.SUMMARY_COLUMNS,
    *("disturbed", "early_data_refused"),
    "warnings",
    "http_status",
    *(*QUIC_COLUMNS, *QUIC_STACKS),
    *(*ip_bytes.COLUMNS, *deadlines.COLUMNS),
    *(*link_numbers.COLUMNS, *size_ranges.COLUMNS),
)
_COUNTS = (*_MAIN_COUNTS, *_MORE_COUNTS, *QUIC_COLUMNS)
_TEXTS = ("failure", "reason", "why", *offer.TEXTS)
_NUMBERS = (
    *("warmup", "round", "start_s", "gave_up", "early_data_refused", "http_status"),
    *devices.COLUMNS,
)
NEEDED = frozenset(
    ("cell_id", *_TEXTS, *_NUMBERS, *TIMES, *PHASES, *_READINGS, *_COUNTS, *PART_COLUMNS)
) | {*ip_bytes.COLUMNS}

Attempts = Mapping[str, NDArray[Any]]


def _only(attempts: Attempts, kept: NDArray[Any]) -> Attempts:
    return {name: column[kept] for name, column in attempts.items()}


def _in_rounds(attempts: Attempts) -> bool:
    return not np.isnan(attempts["round"]).all()


def _verdict(cell: CellNote, attempts: Attempts) -> str:
    """Why the cell has failed, or nothing. Warm-ups count here: they are attempts too."""
    failure, measured = attempts["failure"], attempts["warmup"] == 0
    telling = failure == "proof"
    if not telling.any() and (not cell.lossy or not (failure[measured] == "").any()):
        telling = failure != ""
    if telling.any():
        return str(attempts["reason"][telling][0])
    if (last := attempts["gave_up"] == 1).any():
        return f"Given up after {measured.sum()} attempts. {attempts['reason'][last][0]}".strip()
    return ""


def _medians(values: Sample) -> list[float]:
    """Of each column. Empty unless most attempts have the figure."""
    if not len(values):
        return [math.nan] * values.shape[1]
    ordered = np.sort(values, axis=0)  # What is unknown goes last.
    known, columns = (~np.isnan(values)).sum(axis=0), np.arange(values.shape[1])
    middles = (ordered[(known - 1) // 2, columns] + ordered[known // 2, columns]) / 2
    return list(np.where(2 * known > len(values), middles, math.nan).tolist())


def _commonest(texts: Iterable[str]) -> str | None:
    counts = Counter(filter(None, texts))
    return max(counts, key=counts.__getitem__, default=None)


def parts_at_median(
    times_ms: Sample, parts_ms: Sample, timeouts: int
) -> tuple[int, list[float]] | None:
    """The middle attempt's position, and parts that add up to the median, if there is one.

    They come from the attempts around it, because medians of the parts would not add up.
    `parts_ms` has a row for each attempt that reached the time, even if it timed out later.
    `timeouts` counts those that never did, which are slower than all of them. A part that is
    unknown in every attempt stays unknown.
    """
    n = len(times_ms) + timeouts
    low, high, reach = (n - 1) // 2, n // 2, int(n * SHARE_EACH_SIDE)
    if high >= len(times_ms):
        return None
    order = times_ms.argsort(kind="stable")
    below_ms, above_ms = float(times_ms[order[low]]), float(times_ms[order[high]])
    median_ms = (below_ms + above_ms) / 2
    band = order[low - reach : high + reach + 1]
    band_ms = times_ms[band]
    band = band[(band_ms >= below_ms * (1 - NEAR)) & (band_ms <= above_ms * (1 + NEAR))]
    sums_ms = np.nansum(parts_ms[band], axis=0)
    if not sums_ms.sum() > 0:
        return None
    parts = np.round(sums_ms * (median_ms / sums_ms.sum()), DECIMALS)
    parts[parts.argmax()] += median_ms - parts.sum()
    parts[np.isnan(parts_ms[band]).all(axis=0)] = np.nan
    return int(order[low]), parts.round(DECIMALS).tolist()


def _why(attempts: Attempts, times_ms: Sample) -> dict[str, object]:
    reached, timeouts = np.isfinite(times_ms), int(np.isinf(times_ms).sum())
    found = parts_at_median(times_ms[reached], attempts["parts"][reached], timeouts)
    if found is None:
        return {}
    middle, parts_ms = found
    words = attempts["why"][reached][middle]
    return dict(zip(PART_COLUMNS, parts_ms, strict=True)) | {"why": words}


def _share_over_1s(connect_ms: Sample, timeout_s: float | None) -> float | None:
    connect_ms = np.compress(~np.isnan(connect_ms), connect_ms)
    if not len(connect_ms) or (timeout_s and timeout_s < 1 and np.isinf(connect_ms).any()):
        return None
    return round(float((connect_ms > 1000).mean()), 6)


def _times(attempts: Attempts, shaped: bool) -> dict[str, object]:
    """Format 1 has no rounds, and keeps the intervals that take its attempts as independent."""
    at_s, in_rounds = attempts["start_s"], _in_rounds(attempts)
    computing_ms = samples.computing_ms(attempts["host_parts"], shaped=shaped)
    row: dict[str, object] = {"stretches": stretches(at_s) if in_rounds else None}
    if not np.isnan(at_s).all():
        row["span_s"] = round(np.nanmax(at_s) - np.nanmin(at_s), 3)
    for time in TIMES:
        sample = TimedSample(attempts[time], at_s)
        ordered = sample.ordered
        for percent in PERCENTS:
            name = f"{time}_p{percent}"
            found = (
                sample.estimate(percent, computing_ms)
                if in_rounds
                else percentile(ordered, percent)
            )
            row |= {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}
        row |= {f"{time}_p{percent}": percentile(ordered, percent).value for percent in QUARTILES}
    return row


def _shape_warnings(attempts: Attempts, time: str) -> list[str]:
    known = _only(attempts, ~np.isnan(attempts[time]))
    without_host_ms = known[time] - known["host_ms"] if _in_rounds(attempts) else None
    return list(sample_warnings(time, known[time], without_host_ms))


def _figures(
    cell: CellNote, attempts: Attempts, timeout_s: float | None, shaped: bool
) -> dict[str, object]:
    """Of the attempts that count."""
    failure, primary = attempts["failure"], cell.primary_time
    n, failures = len(failure), int((failure != "").sum())
    row: dict[str, object] = {"n": n, "failures": failures}
    row["failure_rate"] = round(failures / n, 6) if n else None
    row.update(zip(_COUNTS, _medians(attempts["figures"][failure == ""]), strict=True))
    row |= size_ranges.ranges(attempts["sizes"][failure == ""])
    for name, median in zip(_READINGS, _medians(attempts["readings"]), strict=True):
        row[f"{name}_p50"] = median
    for name in offer.TEXTS:
        row[name] = _commonest(attempts[name])
    row |= _times(attempts, shaped)
    timed = (failure == "") | (failure == "timeout")
    for name, median in zip(PHASES, _medians(attempts["phases"][timed]), strict=True):
        row[f"{name}_p50"] = finite(median)
    row |= _why(attempts, attempts[primary])
    found = [] if cell.lossy or failures else _shape_warnings(attempts, primary)
    if not np.isnan(attempts["early_data_refused"]).all():
        row["early_data_refused"] = refused = int(np.nansum(attempts["early_data_refused"]))
        found += [refused_early_data(refused, n)] * bool(refused)
    row["http_status"], doubts = summarize_statuses(attempts["http_status"])
    row |= connection_bytes.means(attempts["ip_bytes"])
    row["warnings"] = " ".join((*found, *doubts))
    row["share_over_1s"] = _share_over_1s(attempts["connect_ms"], timeout_s)
    return row | devices.cell_columns(attempts)


def _measured(
    cell: CellNote, columns: Attempts, rows: NDArray[np.intp], timeout_s: float | None, shaped: bool
) -> dict[str, object]:
    disturbed, measured = columns["failure"][rows] == DISTURBED, columns["warmup"][rows] == 0
    told = {name: columns[name] for name in ("failure", "reason", "warmup", "gave_up")}
    reason = _verdict(cell, _only(told, rows[~disturbed]))
    row: dict[str, object] = {"outcome": "failed" if reason else "ok", "reason": reason}
    row["disturbed"] = int((disturbed & measured).sum())
    return row | _figures(cell, _only(columns, rows[measured & ~disturbed]), timeout_s, shaped)


def _columns(handshakes: pd.DataFrame) -> Attempts:
    """In the times and the phases, a time-out is infinity."""
    columns = {name: samples.numbers(handshakes, name) for name in _NUMBERS}
    columns |= {name: samples.texts(handshakes, name) for name in _TEXTS}
    groups = {"figures": _COUNTS, "parts": PART_COLUMNS, "readings": _READINGS, "phases": PHASES}
    groups |= {"ip_bytes": ip_bytes.COLUMNS, "sizes": size_ranges.SIZES}
    for group, names in groups.items():
        columns[group] = np.column_stack([samples.numbers(handshakes, name) for name in names])
    columns["phases"] = counted_times(columns["phases"], columns["failure"][:, np.newaxis])
    for time in TIMES:
        columns[time] = counted_times(samples.numbers(handshakes, time), columns["failure"])
    host = host_share(handshakes, usual_yardsticks_ms(handshakes))
    columns["host_ms"] = host.speed_ms + host.wait_ms
    return columns | {"host_parts": samples.host_parts_ms(handshakes)}


def summarize(
    cells: Iterable[CellNote],
    handshakes: pd.DataFrame,
    timeout_s: float | None = None,
    links: Mapping[str, Link] = {UNSHAPED.name: UNSHAPED},
    deadline_s: float | None = None,
) -> pd.DataFrame:
    """A cell that has had no undisturbed turn yet has no row. `timeout_s` is the scenario's own."""
    columns, positions = _columns(handshakes), handshakes.groupby("cell_id").indices
    rows, cells = [], list(cells)
    for cell in cells:
        noted = cell.columns
        row: dict[str, Any] = {name: noted[name] for name in _NOTED}
        row["primary_time"] = cell.primary_time
        if cell.unsupported:
            row |= {"outcome": "unsupported", "reason": cell.unsupported, "n": 0, "failures": 0}
        elif cell.failure:
            row |= {"outcome": "failed", "reason": cell.failure, "n": 0, "failures": 0}
        elif (columns["failure"][positions.get(cell.cell_id, [])] != DISTURBED).any():
            own = np.asarray(positions[cell.cell_id])
            link = links.get(cell.link)
            row |= _measured(cell, columns, own, timeout_s, not link or link.shaped)
            if cell.over_quic and link:
                row["warnings"] = " ".join(
                    [row["warnings"], *quic_warnings(cell, link, row)]
                ).strip()
        else:
            continue
        rows.append(row)
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    times = [name for name in COLUMNS if "_ms_" in name]
    table[times] = table[times].astype(float).round(DECIMALS)
    table[["why", "warnings"]] = table[["why", "warnings"]].astype(object).fillna("")
    if deadline_s:
        times_by_cell = deadlines.cell_times(handshakes, cells, links, timeout_s)
        table = deadlines.judged(table, times_by_cell, deadline_s)
    return table
