"""The folder `bench/` of a run, and its tables. See docs/guides/bench-results.md."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.bench import BenchManifest
from pqtls.analysis.store.bench_evidence import HANDSHAKE, SUITE, by_subject, read_records, sides_of
from pqtls.analysis.store.csv_text import damaged, read_csv
from pqtls.analysis.store.manifest_file import from_data, read_manifest, to_data, write_json
from pqtls.analysis.store.run_folder import BENCH, without_user

BENCH_MANIFEST = BenchManifest.file
EVIDENCE = "evidence.jsonl"
SAMPLES = "samples.csv.gz"

MEASURED, ESTIMATE = "measured", "estimate"  # The values of `energy_basis`.

_FIGURES = (
    *("outcome", "reason", "n", "mean_us", "median_us", "median_us_low", "median_us_high"),
    *("turns", "stretches", "span_s", "turn_spread", "yardstick_us", "stddev_us", "cv"),
    *("min_us", "max_us", "p25_us", "p75_us", "p95_us", "p99_us", "cycles", "instructions"),
    *("stack_bytes", "heap_bytes", "energy_uj", "dram_uj", "energy_basis", "energy_note"),
    *("power_w", "idle_w", "energy_with_idle_uj"),
)
# Only a microcontroller's operations have these.
_OF_A_CHIP = (
    *("ram_bytes", "buffer_bytes", "static_bytes", "flash_bytes", "all_flash_bytes"),
    *("fits", "ram_over_bytes", "flash_over_bytes", "rejections_mean", "rejections_max"),
)
_STATE = ("throttled", "under_voltage", "emulated", "disturbed", "repeated_turns")
_TRAFFIC = ("sent_bytes", "received_bytes", "radio_estimate_uj")
_CODES = ("kem_implementation", "sig_implementation", "kem_code", "sig_code")
_OPERATION = ("algorithm", "implementation", "operation")
NAMES = ("host", "kind", *_OPERATION, "message_bytes")  # Of a row, among turns and samples.
# The values of `NAMES`. What a row lacks is "", or 0 for its message.
Name = tuple[Any, ...]
TIMED = {"operations": "", "handshakes": HANDSHAKE, "suites": SUITE}  # With its kind of exchange.
TABLE_OF_KIND = {kind: table for table, kind in TIMED.items()}
COLUMNS = {
    "operations": (
        *("host", "kind", *_OPERATION, "message_bytes", *_FIGURES),
        *("public_key_bytes", "secret_key_bytes", "ciphertext_bytes", "signature_bytes"),
        *("code", "in_tls", "family", "nist_level", "status", *_STATE, *_OF_A_CHIP),
    ),
    "handshakes": (
        *("host", "kem", "sig", "side"),
        *(*_FIGURES, *_TRAFFIC, "kem_us", "sig_us", *_CODES, *_STATE),
    ),
    "suites": (
        *("host", "protocol", "kem", "sig", "aead", "side", "message_bytes"),
        *(*_FIGURES, *_TRAFFIC, *_CODES, *_STATE),
    ),
    "profile": ("host", "kind", *_OPERATION, "part", "function", "samples", "share", "code"),
    "turns": (*NAMES, "round", "at_s", "n", "median_us", "yardstick_us"),
}
SAMPLE_COLUMNS = (*NAMES, "time_us", "cycles", "instructions", "rejections")
_SINCE_FORMAT_2 = {
    *("turns", "stretches", "span_s", "yardstick_us", "p25_us", "p75_us", "repeated_turns"),
    *("power_w", "idle_w", "energy_with_idle_uj", *_OF_A_CHIP, "rejections"),
}

# What a host's note can say of the path between two hosts. A bench has no such path.
_OF_THE_PATH = ("address", "interface", "gateway", "mtu_bytes")
OLDER_INTERVALS = (
    "Older intervals: this bench is of format 1. Its intervals take the calls as independent, and "
    "so are too narrow on a host whose speed drifts; `turn_spread` shows by how much. Measure "
    "again into a new folder for intervals that allow for that."
)


@dataclass(frozen=True)
class Bench:
    """A table has its columns even if it has no rows."""

    folder: Path
    manifest: BenchManifest
    catalogue: Catalogue  # That of run.json.
    operations: pd.DataFrame
    handshakes: pd.DataFrame
    suites: pd.DataFrame
    profile: pd.DataFrame
    turns: pd.DataFrame

    def samples(self) -> pd.DataFrame:
        """Every timed call. It has no rows if the run was passed on without that large file."""
        path = self.folder / SAMPLES
        if not path.exists():
            return pd.DataFrame(columns=list(SAMPLE_COLUMNS))
        return _checked(path, SAMPLE_COLUMNS, self.manifest.rows.get(SAMPLES, 0))


def write_bench_manifest(run_folder: Path, manifest: BenchManifest) -> None:
    data = to_data(manifest)
    for host, key in product(data["hosts"].values(), _OF_THE_PATH):
        del host[key]
    if not manifest.repeat_of:
        del data["repeat_of"]
    write_json(run_folder / BENCH / BENCH_MANIFEST, data)


def read_bench_manifest(run_folder: Path) -> BenchManifest | None:
    path = run_folder / BENCH / BENCH_MANIFEST
    remedy = f"Restore it, or move the folder {path.parent} away."
    try:
        return _migrated(from_data(BenchManifest, json.loads(path.read_bytes())))
    except FileNotFoundError as error:
        if any(each.suffix in (".csv", ".jsonl") for each in path.parent.glob("*")):
            raise PqtlsError(f"{path} is missing. {remedy}") from error
        return None
    except (OSError, ValueError) as error:
        raise PqtlsError(f"{path} is damaged ({error}). {remedy}") from error


def _migrated(manifest: BenchManifest) -> BenchManifest:
    """Format 1 had the SSH user in the hosts' names, and no warning about its intervals."""
    hosts, warnings = {}, manifest.warnings
    for name, host in manifest.hosts.items():
        public = without_user(name)
        hosts[public] = replace(host, name=public)
        warnings = [text.replace(name, public) for text in warnings]
        if host.rounds is None and OLDER_INTERVALS not in warnings:
            warnings.append(OLDER_INTERVALS)
    return replace(manifest, hosts=hosts, warnings=warnings)


def _checked(path: Path, columns: tuple[str, ...], least_rows: int) -> pd.DataFrame:
    table = read_csv(path)
    if absent := [name for name in columns if name not in table and name not in _SINCE_FORMAT_2]:
        raise damaged(path, f"lacks the column `{absent[0]}`")
    if len(table) < least_rows:
        raise damaged(path, f"is not whole: it has {len(table):,} of its {least_rows:,} rows")
    hosts = {name: without_user(name) for name in table["host"].unique()}
    return table.reindex(columns=list(columns)).assign(host=table["host"].map(hosts))


def read_table(folder: Path, name: str, least_rows: int = 0) -> pd.DataFrame:
    """With every column of `COLUMNS`, also where it is of format 1."""
    return _checked(folder / f"{name}.csv", COLUMNS[name], least_rows)


def named_rows(table: pd.DataFrame, kind: str) -> Iterator[tuple[Name, dict[Any, Any]]]:
    """`kind` is that of the table's exchanges, as in `TIMED`."""
    for row in table.to_dict("records"):
        known = {name: value for name, value in row.items() if pd.notna(value)}
        if kind:
            parts = (known[part] for part in ("kem", "sig", "aead") if part in known)
            known |= {"kind": kind, "algorithm": "+".join(parts), "operation": row["side"]}
        yield (*(known.get(name, "") for name in NAMES[:-1]), known.get(NAMES[-1], 0)), row


def _rows_of_format_1(folder: Path) -> Counter[str]:
    """Its bench.json has no counts, but its evidence, if that is still there, gives them."""
    rows: Counter[str] = Counter()
    with suppress(PqtlsError, KeyError, TypeError):
        for (_, subject), turns in by_subject(read_records(folder / EVIDENCE)).items():
            table = TABLE_OF_KIND.get(subject.kind, "operations")
            if turns[0].error:
                rows[table] += 1
            elif subject.profiled:
                rows["profile"] += sum(map(len, turns[0].profile.values()))
            else:  # An exchange has a row for both sides too.
                rows[table] += len(sides_of(turns)) + bool(TIMED[table])
    return rows


def read_bench(run_folder: Path) -> Bench | None:
    """None for a run in which `pqtls bench` has measured nothing."""
    if (manifest := read_bench_manifest(run_folder)) is None:
        return None
    folder = run_folder / BENCH
    tables = {"turns": pd.DataFrame(columns=list(COLUMNS["turns"]))}
    in_rounds = any(host.rounds for host in manifest.hosts.values())
    # The tables of a bench that was killed may lag behind its evidence.
    rows = manifest.rows or (_rows_of_format_1(folder) if manifest.finished else {})
    for name in (name for name in COLUMNS if in_rounds or name != "turns"):
        tables[name] = table = read_table(folder, name, rows.get(name, 0))
        if strangers := set(table["host"]) - manifest.hosts.keys():
            raise PqtlsError(
                f"{folder / BENCH_MANIFEST} lacks the host {min(strangers)}, which {name}.csv has. "
                "Restore both."
            )
    return Bench(folder, manifest, read_manifest(run_folder).catalogue, **tables)
