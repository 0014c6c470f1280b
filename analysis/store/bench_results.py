"""The folder `bench/` of a run, and its tables. See docs/guides/bench-results.md."""

import json
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.bench_evidence import HANDSHAKE, SUITE, by_subject, read_records, sides_of
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import BENCH, without_user

SETUP = "bench.json"
EVIDENCE = "evidence.jsonl"
SAMPLES = "samples.csv.gz"

MEASURED, ESTIMATE = "measured", "estimate"  # The values of `energy_basis`.

_FIGURES = (
    *("outcome", "reason", "n", "mean_us", "median_us", "median_us_low", "median_us_high"),
    *("turns", "stretches", "span_s", "turn_spread", "yardstick_us", "stddev_us", "cv"),
    *("min_us", "max_us", "p25_us", "p75_us", "p95_us", "p99_us", "cycles", "instructions"),
    *("stack_bytes", "heap_bytes", "energy_uj", "dram_uj", "energy_basis", "energy_note"),
)
_STATE = ("throttled", "under_voltage", "emulated", "disturbed", "repeated_turns")
_TRAFFIC = ("sent_bytes", "received_bytes", "radio_estimate_uj")
_CODES = ("kem_implementation", "sig_implementation", "kem_code", "sig_code")
_OPERATION = ("algorithm", "implementation", "operation")
NAMES = ("host", "kind", *_OPERATION, "message_bytes")  # Of a row, among turns and samples.
TIMED = ("operations", "handshakes", "suites")
COLUMNS = {
    "operations": (
        *("host", "kind", *_OPERATION, "message_bytes", *_FIGURES),
        *("public_key_bytes", "secret_key_bytes", "ciphertext_bytes", "signature_bytes"),
        *("code", "in_tls", "family", "nist_level", "status", *_STATE),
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
SAMPLE_COLUMNS = (*NAMES, "time_us", "cycles", "instructions")
_SINCE_FORMAT_2 = {
    *("turns", "stretches", "span_s", "yardstick_us", "p25_us", "p75_us", "repeated_turns"),
}
_TEXTS = {
    *("host", "kind", *_OPERATION, "outcome", "reason", "energy_basis", "energy_note", "code"),
    *("family", "status", "kem", "sig", "aead", "side", "protocol", "part", "function", *_CODES),
}

_NOTHING = type(None)
_SETUP_KEYS = {"started": str, "finished": str | _NOTHING, "warnings": list, "hosts": dict}
_HOST_KEYS = {
    **dict.fromkeys(("cpu", "architecture", "meter_note"), str),
    **dict.fromkeys(("meter", "governor"), str | _NOTHING),
    **dict.fromkeys(("power_w", "radio_uj_per_byte"), int | float | _NOTHING),
    **{"emulated": bool, "cores": list, "channels": list, "image": dict, "versions": dict},
}
_IMAGE_KEYS = {"arch": str, "sources": str}
_REBUILD = "Restore it, or make it again from the evidence with `pqtls report DIR --rebuild`."
OLDER_INTERVALS = (
    "Older intervals: this bench is of format 1. Its intervals take the calls as independent, and "
    "so are too narrow on a host whose speed drifts; `turn_spread` shows by how much. Measure "
    "again into a new folder for intervals that allow for that."
)


@dataclass(frozen=True)
class Bench:
    """A table has its columns even if it has no rows."""

    folder: Path
    setup: dict[str, Any]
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
        try:
            table = _checked(path, SAMPLE_COLUMNS)
        except (EOFError, zlib.error) as error:
            raise PqtlsError(f"{path} is cut off or damaged ({error}). {_REBUILD}") from error
        _require_rows(path, table, self.setup.get("rows", {}).get(SAMPLES, 0))
        return table


def _require_keys(data: Any, kinds: dict[str, Any]) -> None:
    for key, kind in kinds.items():
        if key not in data:
            raise ValueError(f"it lacks `{key}`")
        if not isinstance(data[key], kind):
            raise ValueError(f"`{key}` cannot be {json.dumps(data[key])[:40]}")


def read_setup(run_folder: Path) -> dict[str, Any] | None:
    """With no SSH user in the hosts' names, which format 1 had."""
    path = run_folder / BENCH / SETUP
    remedy = f"Restore it, or move the folder {path.parent} away."
    try:
        setup: dict[str, Any] = json.loads(path.read_bytes())
        _require_keys(setup, _SETUP_KEYS)
        _require_keys(
            {"rows": {}, "evidence_lines": 0} | setup, {"rows": dict, "evidence_lines": int}
        )
        for name, host in setup["hosts"].items():
            _require_keys(host, _HOST_KEYS)
            _require_keys(host["image"], _IMAGE_KEYS)
            setup["warnings"] = [
                text.replace(name, without_user(name)) for text in setup["warnings"]
            ]
            host["name"] = without_user(name)
            if host.setdefault("rounds", None) is None and OLDER_INTERVALS not in setup["warnings"]:
                setup["warnings"].append(OLDER_INTERVALS)
    except FileNotFoundError as error:
        if any(each.suffix in (".csv", ".jsonl") for each in path.parent.glob("*")):
            raise PqtlsError(f"{path} is missing. {remedy}") from error
        return None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise PqtlsError(f"{path} is damaged ({error}). {remedy}") from error
    return setup | {"hosts": {host["name"]: host for host in setup["hosts"].values()}}


def is_only_a_bench(run_folder: Path) -> bool:
    return bool(read_setup(run_folder)) and not read_manifest(run_folder).scenario.cells


def _checked(path: Path, columns: tuple[str, ...]) -> pd.DataFrame:
    table = read_csv(path)
    for name in columns:
        if name not in table and name not in _SINCE_FORMAT_2:
            raise PqtlsError(f"{path} lacks the column {name}. {_REBUILD}")
        if (
            name in table
            and name not in _TEXTS
            and len(table)
            and table[name].dtype.kind not in "if"
        ):
            raise PqtlsError(f"{path} has text in its column {name}. {_REBUILD}")
    hosts = {name: without_user(name) for name in table["host"].unique()}
    return table.reindex(columns=list(columns)).assign(host=table["host"].map(hosts))


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """With every column of `COLUMNS`, also where it is of format 1."""
    return _checked(folder / f"{name}.csv", COLUMNS[name])


def _require_rows(path: Path, table: pd.DataFrame, rows: int) -> None:
    if len(table) < rows:
        raise PqtlsError(
            f"{path} is not whole: it has {len(table):,} of its {rows:,} rows. {_REBUILD}"
        )


def _rows_of_format_1(folder: Path) -> Counter[str]:
    """Its bench.json has no counts, but its evidence, if that is still there, gives them."""
    rows: Counter[str] = Counter()
    with suppress(PqtlsError, KeyError, TypeError):
        for (_, subject), turns in by_subject(read_records(folder / EVIDENCE)).items():
            exchanges = {HANDSHAKE: "handshakes", SUITE: "suites"}.get(subject.kind)
            if turns[0].error:
                rows[exchanges or "operations"] += 1
            elif subject.profiled:
                rows["profile"] += sum(map(len, turns[0].profile.values()))
            else:  # An exchange has a row for both sides too.
                rows[exchanges or "operations"] += len(sides_of(turns)) + bool(exchanges)
    return rows


def read_bench(run_folder: Path) -> Bench | None:
    """None for a run in which `pqtls bench` has measured nothing."""
    if (setup := read_setup(run_folder)) is None:
        return None
    folder = run_folder / BENCH
    tables = {"turns": pd.DataFrame(columns=list(COLUMNS["turns"]))}
    in_rounds = any(host["rounds"] for host in setup["hosts"].values())
    # The tables of a bench that was killed may lag behind its evidence.
    rows = setup.get("rows") or (_rows_of_format_1(folder) if setup["finished"] else {})
    for name in (name for name in COLUMNS if in_rounds or name != "turns"):
        tables[name] = table = read_table(folder, name)
        _require_rows(folder / f"{name}.csv", table, rows.get(name, 0))
        if strangers := set(table["host"]) - setup["hosts"].keys():
            raise PqtlsError(
                f"{folder / SETUP} lacks the host {min(strangers)}, which {name}.csv has. "
                "Restore both."
            )
    return Bench(folder, setup, **tables)
