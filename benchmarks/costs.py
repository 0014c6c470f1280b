"""Rewrites scenarios/typical-costs.csv, from which a run's time is estimated."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.support.timed_run import timed_run
from pqtls.analysis.model.algorithms import COSTS_FILE

PARTNERS = {"kem": "x25519", "sig": "ed25519"}
SCENARIO = "pairs: [{{kem: all, sig: {sig}}}, {{kem: {kem}, sig: all}}]\nbudget: 50ms\nmin_n: 1\n"
FIGURES = ["cpu_ms", "client_bytes", "server_bytes"]


def main() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "costs.yaml")).write_text(SCENARIO.format(**PARTNERS))
        cells = timed_run(str(file)).summary.rename(columns={"first_byte_ms_p50": "cpu_ms"})
    # Each algorithm ran beside a cheap partner. The partners' own pair is shared between them.
    base = cells[cells["cell_id"] == "-".join(PARTNERS.values())][FIGURES].iloc[0]
    parts = []
    for kind, other in (("kem", "sig"), ("sig", "kem")):
        own = cells[cells[other] == PARTNERS[other]].set_index(kind)[FIGURES]
        parts.append((own - base / 2).assign(kind=kind))
    table = pd.concat(parts).rename_axis("name").reset_index()[["kind", "name", *FIGURES]]
    table = table.round({"cpu_ms": 2}).astype({"client_bytes": int, "server_bytes": int})
    table.to_csv(COSTS_FILE, index=False)
    print(f"  Wrote {len(table)} algorithms to {COSTS_FILE}.")
    return True
