"""The tables that a figure can come from, as rows with the derived columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import AS_SHIPPED, Catalogue
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.report.cells import about_pair, waited_for_a_cpu
from pqtls.analysis.report.paper import samples
from pqtls.analysis.report.paper.quantities import COSTS, Row
from pqtls.analysis.store.bench_results import Bench, read_bench
from pqtls.analysis.store.capacity_results import read_capacity
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.tables.results import (
    Run,
    catalogue_of,
    merged_summary,
    run_labels,
    with_every_column,
)

PAIR = ("kem", "sig")
_OF_A_CELL = (*AXES, "run")
_OF_AN_OPERATION = ("operation", "algorithm", "kind", "message_bytes", "implementation", "host")
# By the name that --from takes: its file, and the columns that tell its rows apart.
TABLES = {
    "summary": ("summary.csv", _OF_A_CELL),
    "handshakes": ("handshakes.csv", _OF_A_CELL),
    "capacity": ("capacity.csv", (*AXES, "cores", "run")),
    "load": ("load.csv", (*AXES, "cores", "load_share", "offered_per_s", "run")),
    "operations": ("operations.csv", (*_OF_AN_OPERATION, "run")),
    "samples": ("samples.csv.gz", (*_OF_AN_OPERATION, "run")),
    "bench-handshakes": ("bench/handshakes.csv", ("side", *PAIR, "host", "run")),
    "suites": ("suites.csv", ("side", *PAIR, "aead", "message_bytes", "host", "run")),
}
_OF_A_FILE = (
    *(*AXES, "certificate", "cores", "side", "aead", *_OF_AN_OPERATION),
    *("every_s", "resumed_share", "connection", "run"),
)


@dataclass(frozen=True)
class Source:
    name: str
    file: str
    axes: tuple[str, ...]
    rows: list[Row]  # A field that begins with `_` is no column.
    # Where each row stands for many attempts or calls: their columns, and how to read one.
    sampled: tuple[str, ...] = ()
    read: samples.Reader | None = None

    @cached_property
    def columns(self) -> list[str]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in (*names, *self.sampled) if not name.startswith("_")]

    @property
    def subject(self) -> tuple[str, ...]:
        """What a point stands for, where both of its coordinates were measured."""
        if self.name == "load":
            return ("offered_per_s",)
        return ("algorithm",) if "algorithm" in self.columns else PAIR

    @cached_property
    def _texts(self) -> set[str]:
        found = {name for row in self.rows for name, value in row.items() if isinstance(value, str)}
        return found | {"level", "reason", "why", "warnings"}

    def is_number(self, column: str) -> bool:
        """An empty column may be one."""
        return column not in self._texts


def _records(table: pd.DataFrame) -> list[Row]:
    known = table.astype(object).where(table.notna() & (table != ""), None)
    names = list(map(str, known.columns))
    return [dict(zip(names, values, strict=True)) for values in known.to_numpy().tolist()]


def _sum(row: Row, end: str) -> float | None:
    sizes = row.get(f"client_bytes{end}"), row.get(f"server_bytes{end}")
    return None if None in sizes else sum(filter(None, sizes))


def _derive(row: Row, catalogue: Catalogue) -> None:
    if row.get("kem") and row.get("sig"):
        chosen = row["kem"] == AS_SHIPPED.name and row.get("chosen_group")
        about = about_pair(catalogue, chosen or row["kem"], row["sig"])
        row |= {name: about[name] for name in ("level", "status", "kem_family", "sig_family")}
        row["pair"] = f"{row['kem']} × {row['sig']}"
    elif "nist_level" in row:
        level = row["nist_level"] and f"{row['nist_level']:.0f}"
        row["level"] = level or ("classical" if row.get("status") == "classical" else "unknown")
    if "client_bytes" in row:
        ends = ("", "_min", "_max") if "client_bytes_min" in row else ("",)
        row |= {f"total_bytes{end}": _sum(row, end) for end in ends}
    if "round_trips" in row and "transport" in row:
        trips = row["round_trips"]
        row["all_round_trips"] = None if trips is None else trips + (row["transport"] != "quic")


def _of_link(row: Row, manifest: Manifest) -> Row:
    """The parameters that the tables have no column for. They hold towards the client."""
    link = manifest.scenario.links.get(row["link"])
    names = ("jitter_ms", "burst_packets", "burst_ms", "queue_packets", "mtu_bytes")
    real = manifest.two_hosts or bool(manifest.server)
    shaped = link and (link.shaped or not manifest.server)
    over_tcp = link and not manifest.server and row["transport"] != "quic"
    found = {name: getattr(link.down, name) if link and shaped else None for name in names}
    found |= {n: getattr(link, n) if over_tcp else None for n in ("initcwnd", "congestion")}
    return found | {"_real_path": real}


def _emulated(manifest: Manifest) -> int:
    return int(any(host.emulated for host in manifest.hosts.values()))


def _cells(runs: Sequence[Run], labels: dict[Path, str]) -> list[Row]:
    manifests = {labels[run.folder]: run.manifest for run in runs}
    rows = _records(with_every_column(merged_summary(runs)))
    for row in rows:
        manifest = manifests[row["run"]]
        row |= _of_link(row, manifest) | dict.fromkeys(COSTS)
        row["_older"] = row["stretches"] is None
        row["emulated"] = row["emulated"] or _emulated(manifest)
        row["_busy"] = waited_for_a_cpu(row)
        row["_cut_closes"] = manifest.format_version == 1
        row["_merged"] = bool(manifest.server) and row["wire_bytes"] is None
    return rows


def _of_capacity(folder: Path, run: str) -> Iterator[tuple[str, list[Row]]]:
    if (found := read_capacity(folder)) is None:
        return
    rows = _records(found.capacity.assign(run=run, emulated=_emulated(found.manifest)))
    rows = [row | _of_link(row, found.manifest) for row in rows]
    yield "capacity", rows
    # A step has its cell's names, and none of its cell's figures.
    figures = found.capacity.loc[:, "handshakes_per_s":"stretches"].columns
    cells = {row["cell_id"]: {k: v for k, v in row.items() if k not in figures} for row in rows}
    yield "load", [cells[step["cell_id"]] | step for step in _records(found.load)]


def _of_bench(bench: Bench, run: str) -> Iterator[tuple[str, list[Row]]]:
    hosts = bench.manifest.hosts
    tables = bench.operations, bench.handshakes, bench.suites
    for name, table in zip(("operations", "bench-handshakes", "suites"), tables, strict=True):
        rows = _records(table.assign(run=run))
        for row in rows:
            host = hosts[row["host"]]
            row |= {"_chip": bool(host.chip), "_older": not host.chip and host.rounds is None}
            row["_slowed"] = row["disturbed"]
        yield name, rows


def _source(
    name: str, rows: list[Row], sampled: Sequence[str] = (), read: samples.Reader | None = None
) -> Source:
    return Source(name, *TABLES[name], rows, tuple(sampled), read)


def sources_of(runs: Sequence[Run]) -> list[Source]:
    """Those that have rows, in the order of `TABLES`."""
    labels, catalogue = run_labels(run.folder for run in runs), catalogue_of(runs)
    rows: dict[str, list[Row]] = {name: [] for name in TABLES}
    rows["summary"], benches = _cells(runs, labels), {}
    for folder, run in labels.items():
        tables = list(_of_capacity(folder, run))
        if bench := read_bench(folder):
            benches[run] = bench
            tables += _of_bench(bench, run)
        for name, own in tables:
            rows[name] += own
    for row in (row for own in rows.values() for row in own):
        _derive(row, catalogue)
    by_label = {labels[run.folder]: run for run in runs}
    found = {name: _source(name, own) for name, own in rows.items()}
    attempts, calls = partial(samples.attempts, by_label), partial(samples.calls, benches)
    found["handshakes"] = _source("handshakes", rows["summary"], samples.OF_ATTEMPTS, attempts)
    found["samples"] = _source("samples", rows["operations"], samples.OF_CALLS, calls)
    return [source for source in found.values() if source.rows]


def _checked(path: Path) -> pd.DataFrame:
    table = read_csv(path)
    numbers = table.select_dtypes("number")
    endless = [name for name in numbers if np.isinf(numbers[name]).any()]
    ends = [n for n in table.filter(regex="_(low|high|min|max)$") if n not in numbers]
    if bad := endless + [name for name in ends if (table[name].dropna() != "").any()]:
        raise PqtlsError(
            f"{path} has something other than a finite number in `{bad[0]}`. Leave an unknown "
            "figure empty."
        )
    return table


def source_of_files(paths: Sequence[Path], catalogue: Catalogue) -> Source:
    """Of what a command printed with --csv, such as a budget or a prediction."""
    tables = []
    for path, name in run_labels(paths).items():
        table = _checked(path)
        run = Path(name).stem if name == path.name else name
        tables.append(table if "run" in table else table.assign(run=run))
    rows = _records(pd.concat(tables, ignore_index=True))
    for row in rows:
        _derive(row, catalogue)
    axes = tuple(axis for axis in dict.fromkeys(_OF_A_FILE) if rows and axis in rows[0])
    return Source("file", paths[0].name, axes, rows)
