"""A run's cells as `compare` needs them: each one's time, as measured and without the host."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pqtls.analysis.compare.slack import slack_bytes
from pqtls.analysis.model.algorithms import Kind
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.manifest import End
from pqtls.analysis.store import samples
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.store.run_folder import HANDSHAKES
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.latency.summary import TIMES
from pqtls.analysis.tables.results import Run
from pqtls.analysis.tables.rules import Value, value_in
from pqtls.analysis.tables.statistics.host_speed import CPU_TIMES, WAITS, HostShare, host_share
from pqtls.analysis.tables.statistics.paired import SERIES_COLUMNS, Series

_BYTES = ("client_bytes", "server_bytes")
_WANTED = frozenset((*WAITS, *CPU_TIMES, *_BYTES, *SERIES_COLUMNS, *TIMES, *samples.YARDSTICKS))
_WANTED |= {"signature_bytes", "round_trips", "retransmissions"}


@dataclass(frozen=True)
class Measured:
    """A cell in one run."""

    axes: Mapping[str, str]
    code_points: Mapping[tuple[Kind, str], int]
    outcome: str
    reason: str
    in_lab: bool
    lossy: bool
    metric: str
    times: Series
    host: HostShare | None  # For each of `times`, where it is known.
    tls_bytes: Sample  # Sorted.
    summary: Mapping[Any, Any]  # Its row.
    slack_bytes: Mapping[End, float]
    round_trips: Value | None  # On a lossy link, without those that loss added.
    has_errors: bool  # Whether an attempt failed otherwise than by a time-out.


def read_attempts(run: Run) -> pd.DataFrame:
    """Those that count: no warm-ups, and none that was disturbed."""
    table = read_csv(run.folder / HANDSHAKES, _WANTED.__contains__)
    return table[(table["warmup"] == 0) & (table["failure"] != samples.DISTURBED)]


def _trips_without_loss(finished: pd.DataFrame) -> dict[Any, Any]:
    """By the cell's id. Loss adds round trips, so if every attempt met it, the fewest stand in."""
    whole = finished[finished["retransmissions"] == 0].groupby("cell_id")["round_trips"]
    fewest = finished.groupby("cell_id")["round_trips"].min()
    return fewest.dropna().to_dict() | whole.median().dropna().to_dict()


def measured_cells(
    run: Run, attempts: pd.DataFrame, metric: str | None, reference_ms: Sample | None
) -> list[Measured]:
    """With no `metric`, each cell has its primary time. With no reference, the host stays in."""
    failure = samples.texts(attempts, "failure")
    times = {t: samples.counted_times(samples.numbers(attempts, t), failure) for t in TIMES}
    rounds, at_s = (samples.numbers(attempts, name) for name in ("round", "start_s"))
    tls_bytes = np.where(failure == "", attempts[list(_BYTES)].to_numpy(float).sum(axis=1), np.nan)
    host_parts = samples.host_parts_ms(attempts)
    host = np.zeros((len(HostShare._fields), len(attempts)))
    # A TCP connection holds none of the computing that the parts are about.
    if reference_ms is not None and metric != "tcp_ms":
        host = np.array(host_share(attempts, reference_ms, one_machine=run.manifest.one_machine))
    positions = attempts.groupby("cell_id").indices
    unshaped = run.manifest.unshaped_links
    notes, in_lab, cells = run.manifest.notes, not run.manifest.server, []
    finished = attempts[failure == ""]
    signatures = finished.groupby("cell_id")["signature_bytes"]
    ranges_bytes = (signatures.max() - signatures.min()).dropna().to_dict()
    trips_without_loss = _trips_without_loss(finished)
    with_errors = set(attempts["cell_id"][(failure != "") & (failure != "timeout")])
    catalogue = run.manifest.catalogue
    for row in run.summary.to_dict("records"):
        cell_id, outcome, reason = row["cell_id"], row["outcome"], row["reason"]
        note = notes[cell_id]
        noted = note.columns
        axes = {name: noted[name] for name in ("cell_id", *AXES)}
        primary = note.primary_time
        time = metric or primary
        rows = np.asarray(positions.get(cell_id, ()), dtype=int)
        sizes = np.sort(tls_bytes[rows][~np.isnan(tls_bytes[rows])])
        rows = rows[~np.isnan(times[time][rows])]
        computing_ms = samples.computing_ms(host_parts[rows], shaped=note.link not in unshaped)
        series = Series(times[time][rows], rounds[rows], at_s[rows], computing_ms)
        # The parts are those of the primary time. A time that is shorter than them gets its share.
        share = np.fmin(1, series.values / np.maximum(host_parts[rows], np.finfo(float).eps))
        # In an earlier time than a first or last byte, the parts do not tell what was computed.
        covered = time == "tcp_ms" or primary == "connect_ms" or time in (primary, "last_byte_ms")
        known = reference_ms is not None and covered
        own = HostShare(*(host[:, rows] * share)) if known else None
        about = (axes, run.manifest.identities(note), outcome, reason, in_lab, note.lossy)
        certificates = int(np.fmax(row.get("certificates", 1), 1))
        seen_bytes = ranges_bytes.get(cell_id, 0)
        slack = slack_bytes(note, catalogue, certificates, seen_bytes, in_lab=in_lab)
        trips = value_in(row, "round_trips")
        trips = trips_without_loss.get(cell_id, trips) if note.lossy else trips
        for_gates = (row, slack, trips, cell_id in with_errors)
        cells.append(Measured(*about, time, series, own, sizes, *for_gates))
    return cells
