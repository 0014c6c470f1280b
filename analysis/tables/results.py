"""Reads finished or partial runs, and takes several of them, or shards, together."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pqtls.analysis.capture import ip_bytes
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue, shipped_catalogue
from pqtls.analysis.model.capacity import CapacityManifest
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.model.user_files import user_path
from pqtls.analysis.store import link_numbers
from pqtls.analysis.store.archive.opening import opened
from pqtls.analysis.store.bench_results import BENCH_MANIFEST, read_bench_manifest
from pqtls.analysis.store.capacity_results import Capacity, read_capacity, read_capacity_manifest
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.store.link_numbers import with_link_numbers
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import BENCH, CAPACITY, HANDSHAKES
from pqtls.analysis.store.samples import counting, texts
from pqtls.analysis.store.younger_axes import with_every_axis
from pqtls.analysis.tables import warnings
from pqtls.analysis.tables.latency import connection_bytes, deadlines, size_ranges
from pqtls.analysis.tables.latency.summary import COLUMNS as SUMMARY_COLUMNS
from pqtls.analysis.tables.table_check import checked_summary


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    summary: pd.DataFrame  # As its format has it, and with what can be added without decoding.


class Results(NamedTuple):
    """Both frames end with a column `run`, the folder or archive that a row came from."""

    summary: pd.DataFrame
    handshakes: pd.DataFrame


def run_folder_of(folder: Path) -> Path:
    """Of what a user names: a run's folder, an archive, or the folder that a bench or a capacity
    run prints, which is within the run's.
    """
    folder = opened(folder)
    if not any((folder / name).exists() for name in (CapacityManifest.file, BENCH_MANIFEST)):
        return folder
    return folder.parent if folder.name in (CAPACITY, BENCH) else folder.resolve().parent


def distinct(folders: Iterable[Path]) -> list[Path]:
    return list({folder.resolve(): folder for folder in map(run_folder_of, folders)}.values())


def run_labels(folders: Iterable[Path]) -> dict[Path, str]:
    """A name for each folder that can be published: its own, without the path to it.

    Folders of one name are numbered in the order given: `run (1)`, `run (2)`.
    """
    places = {folder: folder.resolve() for folder in folders}
    names = Counter(place.name for place in set(places.values()))
    labels: dict[Path, str] = {}
    for place in dict.fromkeys(places.values()):
        numbered = (f"{place.name} ({number})" for number in count(1))
        free = (label for label in numbered if label not in names and label not in labels.values())
        labels[place] = place.name if names[place.name] == 1 else next(free)
    return {folder: labels[place] for folder, place in places.items()}


def read_run(folder: Path) -> Run:
    """Every command opens a run with this, which refuses one whose files are damaged."""
    folder = opened(folder)
    manifest = read_manifest(folder)
    run = Run(folder, manifest, with_link_numbers(checked_summary(folder, manifest), manifest))
    absent = [c for c in (*ip_bytes.COLUMNS, *size_ranges.COLUMNS) if c not in run.summary]
    return _with_younger_sizes(run, absent) if absent else run


def read_handshakes(run: Run, wanted: Collection[str] | None = None) -> pd.DataFrame:
    """`handshakes.csv`, or some of its columns. An older one gets the newer columns too."""
    path, key = run.folder / HANDSHAKES, list(connection_bytes.KEY)
    needed = (*key, "cell_id", "failure")
    table = read_csv(path, None if wanted is None else {*wanted, *needed}.__contains__)
    if any(c not in table and (wanted is None or c in wanted) for c in link_numbers.COLUMNS):
        table = with_link_numbers(table, run.manifest)
    absent = [c for c in ip_bytes.COLUMNS if c not in table and (wanted is None or c in wanted)]
    if not absent:
        return table
    found = connection_bytes.from_evidence(run.folder).set_index(key)[absent]
    if (server := run.manifest.server) and server.proxy:
        found = found[:0]
    own = found.reindex(pd.MultiIndex.from_frame(table[key].astype(float)))
    proved = own.set_axis(table.index)[table["failure"] != "proof"]
    return pd.concat([table, proved], axis=1)


def _with_younger_sizes(run: Run, absent: list[str]) -> Run:
    """They are empty if the run was passed on without its attempts, or their evidence."""
    found = {}
    if (run.folder / HANDSHAKES).exists():
        table = counting(read_handshakes(run, ("warmup", *ip_bytes.COLUMNS, *size_ranges.SIZES)))
        totals = table[list(ip_bytes.COLUMNS)].to_numpy(float)
        sizes = table[list(size_ranges.SIZES)].to_numpy(float)
        succeeded = texts(table, "failure") == ""
        for cell_id, rows in table.groupby("cell_id").indices.items():
            ranges = size_ranges.ranges(sizes[rows][succeeded[rows]])
            found[cell_id] = connection_bytes.means(totals[rows]) | ranges
    own = [found.get(cell_id, {}) for cell_id in run.summary["cell_id"]]
    added = pd.DataFrame(own, index=run.summary.index, columns=absent, dtype=float)
    return replace(run, summary=pd.concat([run.summary, added], axis=1))


def read_times(run: Run) -> dict[str, deadlines.Times]:
    """Each measured cell's primary times, as `deadlines.share_over` takes them."""
    if not (run.folder / HANDSHAKES).exists():
        raise PqtlsError(
            f"{run.folder} has no {HANDSHAKES}, and a deadline is held against each attempt's "
            "time. Restore that file, or leave the deadline out."
        )
    scenario, table = run.manifest.scenario, read_handshakes(run, deadlines.NEEDED)
    return deadlines.cell_times(table, run.manifest.cells, scenario.links, scenario.timeout_s)


def with_deadline(run: Run, deadline_s: float) -> Run:
    """The run as if it had been given this deadline. Its files stay as they are."""
    summary = deadlines.judged(run.summary, read_times(run), deadline_s)
    return Run(run.folder, replace(run.manifest, deadline_s=deadline_s), summary)


def as_run(capacity: Capacity) -> Run:
    """With capacity.csv as its summary."""
    return Run(capacity.folder, capacity.manifest, capacity.capacity)


def read_capacity_run(folder: Path) -> Run | None:
    return as_run(found) if (found := read_capacity(folder)) else None


def stands_alone(folder: Path) -> str:
    """`bench` or `capacity`, if the folder has that and no latency run; or else nothing."""
    other = (
        BENCH if read_bench_manifest(folder) else CAPACITY * bool(read_capacity_manifest(folder))
    )
    return "" if not other or read_manifest(folder).scenario.cells else other


def catalogue_of(runs: Iterable[Run]) -> Catalogue:
    return shipped_catalogue().with_rows(row for run in runs for row in run.manifest.algorithms)


def load_results(folders: Iterable[str | PathLike[str]]) -> Results:
    runs = [read_run(folder) for folder in distinct(map(user_path, folders))]
    attempts = [
        with_every_axis(read_handshakes(run), run.manifest).assign(run=f"{run.folder}")
        for run in runs
    ]
    summary = _merged(runs, {run.folder: f"{run.folder}" for run in runs})
    return Results(summary, pd.concat(attempts, ignore_index=True))


def _same_split(one: Run, other: Run) -> bool:
    a, b = one.manifest, other.manifest
    return bool(a.shards) and a.shards == b.shards and a.scenario == b.scenario


def whole_runs(runs: Sequence[Run]) -> list[list[Run]]:
    """Each set of shards together, and every other run by itself."""
    wholes: list[list[Run]] = []
    for run in runs:
        for whole in wholes:
            taken = [each.manifest.shard for each in whole]
            if _same_split(whole[0], run) and run.manifest.shard not in taken:
                whole.append(run)
                break
        else:
            wholes.append([run])
    return wholes


def _check_shards(runs: Sequence[Run]) -> None:
    """They must be different shards of one scenario."""
    first, seen = runs[0], dict[str | None, Path]()
    for run in runs:
        shard = run.manifest.shard
        if not _same_split(first, run):
            raise PqtlsError(
                f"{first.folder} and {run.folder} are shards of different scenarios or splits. "
                "Report each set of shards by itself."
            )
        if shard in seen:
            raise PqtlsError(f"{seen[shard]} and {run.folder} are both shard {shard}. Name one.")
        seen[shard] = run.folder


def with_every_column(summary: pd.DataFrame) -> pd.DataFrame:
    """The columns that its format lacks are empty."""
    return summary.reindex(columns=list(dict.fromkeys((*summary.columns, *SUMMARY_COLUMNS))))


def merged_summary(runs: Sequence[Run]) -> pd.DataFrame:
    """Shards go back into their scenario's order. A last column, `run`, has `run_labels`."""
    return _merged(runs, run_labels(run.folder for run in runs))


def _merged(runs: Sequence[Run], names: Mapping[Path, str]) -> pd.DataFrame:
    table = pd.concat(
        [run.summary.assign(run=names[run.folder]) for run in runs], ignore_index=True
    )
    if all(run.manifest.shard for run in runs):
        _check_shards(runs)
        order = {cell_id: i for i, cell_id in enumerate(runs[0].manifest.scenario.cells)}
        table = table.sort_values("cell_id", key=lambda ids: ids.map(order), ignore_index=True)
    return table


def about_the_set(runs: Sequence[Run]) -> Iterator[str]:
    for shards in (whole for whole in whole_runs(runs) if whole[0].manifest.shard):
        total = shards[0].manifest.shards
        present = {run.manifest.shard for run in shards}
        missing = [f"{i}/{total}" for i in range(1, total + 1) if f"{i}/{total}" not in present]
        if missing:
            yield warnings.missing_shards(missing)
    manifests = [run.manifest for run in runs]
    if len({tuple(host.cpu for host in each.hosts.values()) for each in manifests}) > 1:
        yield warnings.mixed_runs("CPUs")
    if len({repr((each.versions, each.providers)) for each in manifests}) > 1:
        yield warnings.mixed_runs("software versions")
    yield from warnings.shared_names(manifests)
    yield from warnings.shared_link_names(manifests)


def _lacks_headers(run: Run) -> bool:
    """Against the user's own server, it is an offload that leaves `wire_bytes` empty."""
    if not run.manifest.server:
        return False
    good = run.summary[run.summary["outcome"] == "ok"]
    return bool((good["wire_bytes"].isna() & good["connection_bytes"].notna()).any())


def run_warnings(runs: Sequence[Run]) -> list[str]:
    """Those about whole runs. Each cell's own are in its row of the summary."""
    found = list(about_the_set(runs))
    labels = run_labels(run.folder for run in runs)
    for run in runs:
        label = labels[run.folder]  # Not the path: warnings go into the report.
        unfinished = warnings.unfinished(label)
        if run.manifest.format_version == 1 and run.manifest.cells:
            found.append(warnings.older_intervals(label if len(runs) > 1 else "This run"))
        if not run.manifest.finished:
            found.append(unfinished)
        found += run.manifest.warnings
        found += warnings.host_warnings(run.folder, run.manifest)
        found += warnings.caveats(run.manifest)
        found += [warnings.CUT_CLOSES] * (run.manifest.format_version == 1 and len(run.summary) > 0)
        found += [warnings.MERGED] * _lacks_headers(run)
        if bench := read_bench_manifest(run.folder):
            found += [unfinished] * (not bench.finished) + bench.warnings
        if loaded := read_capacity_manifest(run.folder):
            found += [unfinished] * (not loaded.finished) + loaded.warnings
            found += warnings.host_warnings(run.folder / CAPACITY, loaded)
            found += warnings.caveats(loaded)
    return list(dict.fromkeys(found))
