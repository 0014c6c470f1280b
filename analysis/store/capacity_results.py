"""The folder `capacity/` of a run, and its tables. See docs/guides/capacity.md."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import DEFAULTS
from pqtls.analysis.model.capacity import CapacityManifest
from pqtls.analysis.store import link_numbers
from pqtls.analysis.store.csv_text import damaged, read_csv
from pqtls.analysis.store.manifest_file import read_manifest_as
from pqtls.analysis.store.run_folder import CAPACITY, FIRST_COLUMNS, SETTING_COLUMNS
from pqtls.analysis.store.younger_axes import with_every_axis

IMPLEMENTATIONS = ("server_kem_implementation", "server_sig_implementation")
COLUMNS = {
    "capacity": (
        *(*FIRST_COLUMNS, "outcome", "reason", *SETTING_COLUMNS),
        *("cores", "p99_limit_ms", "primary_time"),
        *("handshakes_per_s", "handshakes_per_s_low", "handshakes_per_s_high", "limited_by"),
        *("server_cpu_ms", "server_cpu_ms_low", "server_cpu_ms_high", "cpu_estimate_per_s"),
        *("cores_needed", "server_memory_bytes", "client_bytes", "server_bytes"),
        *("up_bytes_per_s", "down_bytes_per_s", "idle_ms", "client_cpu_ms"),
        *("server_busy_share", "client_busy_share", "link_busy_share", "server_yardstick_ms"),
        *("n", "proved", "turns", "disturbed", "stretches", *IMPLEMENTATIONS, "warnings"),
        *link_numbers.COLUMNS,
    ),
    "load": (
        *("cell_id", "load_share", "offered_per_s", "turns", "n", "failures"),
        *("latency_ms_p50", "latency_ms_p99"),
    ),
    "turns": (
        *("cell_id", "block", "kind", "start_s", "span_s", "n", "offered_per_s", "failures"),
        *("latency_ms_p50", "latency_ms_p99", "over_limit", "kept_up", "passed", "broken"),
        *("late_share", "connection_ms", "server_cpu_ms", "client_cpu_ms"),
        *("server_busy_share", "server_other_share", "client_busy_share", "stolen_share"),
        *("server_yardstick_ms", "client_bytes", "server_bytes", "server_memory_bytes"),
    ),
    "samples": (
        *("cell_id", "block", "outcome", "reason", "group", "signature_scheme", "cipher_suite"),
        *("client_bytes", "server_bytes", "up_bytes", "down_bytes", "client_port", "server_port"),
    ),
}


@dataclass(frozen=True)
class Capacity:
    """A cell that has had no turn yet has no row."""

    folder: Path  # Its own, within the run's.
    manifest: CapacityManifest
    capacity: pd.DataFrame
    load: pd.DataFrame
    turns: pd.DataFrame
    samples: pd.DataFrame


def read_capacity_manifest(run_folder: Path) -> CapacityManifest | None:
    folder = run_folder / CAPACITY
    if (folder / CapacityManifest.file).exists():
        return read_manifest_as(CapacityManifest, folder)
    if any(not path.name.startswith(".") for path in folder.glob("*")):
        raise PqtlsError(
            f"{folder / CapacityManifest.file} is missing. Restore it, or move {folder} away."
        )
    return None


def _read_table(folder: Path, name: str, manifest: CapacityManifest) -> pd.DataFrame:
    path = folder / f"{name}.csv"
    if not (manifest.finished or path.exists()):  # It was killed before its first tables.
        return pd.DataFrame(columns=list(COLUMNS[name]))
    table = read_csv(path)
    if "cell_id" in table and DEFAULTS.keys() <= set(COLUMNS[name]):
        table = link_numbers.with_link_numbers(with_every_axis(table, manifest), manifest)
    if absent := [column for column in COLUMNS[name] if column not in table]:
        raise damaged(path, f"lacks the column `{absent[0]}`")
    if strangers := set(table["cell_id"].fillna("")) - manifest.notes.keys():
        raise damaged(path, f"has the unknown cell_id {min(strangers)!r}")
    return table


def read_capacity(run_folder: Path) -> Capacity | None:
    """None for a run in which `pqtls capacity` has measured nothing."""
    if (manifest := read_capacity_manifest(run_folder)) is None:
        return None
    folder = run_folder / CAPACITY
    found = Capacity(folder, manifest, *(_read_table(folder, name, manifest) for name in COLUMNS))
    ids, cells = found.capacity["cell_id"], len(manifest.cells)
    if ids.duplicated().any() or (manifest.finished and len(ids) < cells):
        fault = f"does not have each cell once: it has {len(ids)} rows for {cells} cells"
        raise damaged(folder / "capacity.csv", fault)
    counts = found.turns.groupby("cell_id")["n"].sum()
    for cell_id, n in zip(ids, found.capacity["n"], strict=True):
        if counts.get(cell_id, 0) < n:
            raise damaged(
                folder / "turns.csv", f"is cut off or filtered: it lacks turns of {cell_id}"
            )
    return found
