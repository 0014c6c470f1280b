"""Reads finished or partial runs, and takes several of them, or shards, together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pqtls.analysis import warnings
from pqtls.analysis.csv_text import read_csv
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.evidence import read_block
from pqtls.analysis.run_folder import SUMMARY, Manifest, block_folders, cells_of, read_manifest


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    summary: pd.DataFrame


def read_run(folder: Path) -> Run:
    return Run(folder, read_manifest(folder), read_csv(folder / SUMMARY))


def _shards(runs: Sequence[Run]) -> list[Run]:
    """The runs, if they are shards, which must then be different shards of one scenario."""
    if not all(run.manifest["shard"] for run in runs):
        return []
    first, seen = runs[0], dict[str, Path]()
    for run in runs:
        shard = run.manifest["shard"]
        same_split = shard.partition("/")[2] == first.manifest["shard"].partition("/")[2]
        if run.manifest["scenario"] != first.manifest["scenario"] or not same_split:
            raise PqtlsError(
                f"{first.folder} and {run.folder} are shards of different scenarios or splits. "
                "Report each set of shards by itself."
            )
        if shard in seen:
            raise PqtlsError(f"{seen[shard]} and {run.folder} are both shard {shard}. Name one.")
        seen[shard] = run.folder
    return list(runs)


def merged_summary(runs: Sequence[Run]) -> pd.DataFrame:
    """Shards go back into their scenario's order. A last column, `run`, names each row's folder."""
    table = pd.concat([run.summary.assign(run=str(run.folder)) for run in runs], ignore_index=True)
    if _shards(runs):
        order = {cell_id: i for i, cell_id in enumerate(runs[0].manifest["scenario"]["cells"])}
        table = table.sort_values("cell_id", key=lambda ids: ids.map(order), ignore_index=True)
    return table


def _about_the_set(runs: Sequence[Run]) -> Iterator[str]:
    if shards := _shards(runs):
        count = int(shards[0].manifest["shard"].partition("/")[2])
        present = {run.manifest["shard"] for run in shards}
        missing = [f"{i}/{count}" for i in range(1, count + 1) if f"{i}/{count}" not in present]
        if missing and len(shards) > 1:
            yield warnings.missing_shards(missing)
    manifests = [run.manifest for run in runs]
    if len({tuple(host["cpu"] for host in each["hosts"].values()) for each in manifests}) > 1:
        yield warnings.mixed_runs("CPUs")
    if len({repr((each["versions"], each["providers"])) for each in manifests}) > 1:
        yield warnings.mixed_runs("software versions")


def run_warnings(runs: Sequence[Run]) -> list[str]:
    """Those about whole runs. Each cell's own are in its row of the summary."""
    found = list(_about_the_set(runs))
    for run in runs:
        if not run.manifest["finished"]:
            found.append(warnings.unfinished(run.folder))
        found += run.manifest["warnings"]
        found += warnings.busy_host([read_block(block) for block in block_folders(run.folder)])
        found += warnings.caveats(cells_of(run.manifest).values())
    return list(dict.fromkeys(found))
