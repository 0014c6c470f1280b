"""The folder `bench/` of a run, and its tables. docs/bench-results.md describes every column."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pqtls.analysis.csv_text import read_csv
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.run_folder import BENCH, read_manifest

SETUP = "bench.json"
EVIDENCE = "evidence.jsonl"
SAMPLES = "samples.csv.gz"

MEASURED, ESTIMATE = "measured", "estimate"  # The values of `energy_basis`.

_FIGURES = (
    *("outcome", "reason", "n", "mean_us", "median_us", "median_us_low", "median_us_high"),
    "turn_spread",
    *("stddev_us", "cv", "min_us", "max_us", "p95_us", "p99_us", "cycles", "instructions"),
    *("stack_bytes", "heap_bytes", "energy_uj", "dram_uj", "energy_basis", "energy_note"),
)
_STATE = ("throttled", "under_voltage", "emulated", "disturbed")
_TRAFFIC = ("sent_bytes", "received_bytes", "radio_estimate_uj")
_CODES = ("kem_implementation", "sig_implementation", "kem_code", "sig_code")
_OPERATION = ("algorithm", "implementation", "operation")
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
}
SAMPLE_COLUMNS = (
    *("host", "kind", *_OPERATION, "message_bytes"),
    *("time_us", "cycles", "instructions"),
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

    def samples(self) -> pd.DataFrame:
        """Every timed call. It has no rows if the run was passed on without that large file."""
        path = self.folder / SAMPLES
        return read_csv(path) if path.exists() else pd.DataFrame(columns=list(SAMPLE_COLUMNS))


def read_setup(run_folder: Path) -> dict[str, Any] | None:
    path = run_folder / BENCH / SETUP
    try:
        setup: dict[str, Any] = json.loads(path.read_bytes())
        setup["hosts"].items()
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise PqtlsError(
            f"{path} is damaged ({error}). Restore it, or remove the folder {path.parent}."
        ) from error
    return setup


def is_only_a_bench(run_folder: Path) -> bool:
    return bool(read_setup(run_folder)) and not read_manifest(run_folder)["scenario"]["cells"]


def read_bench(run_folder: Path) -> Bench | None:
    """None for a run in which `pqtls bench` has measured nothing."""
    if (setup := read_setup(run_folder)) is None:
        return None
    folder = run_folder / BENCH
    return Bench(folder, setup, **{name: read_csv(folder / f"{name}.csv") for name in COLUMNS})
