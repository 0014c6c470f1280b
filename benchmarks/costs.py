"""Rewrites scenarios/typical-costs.csv, behind the time estimates, from the `matrix` run."""

import pandas as pd

from benchmarks.matrix import FOLDER
from pqtls.analysis.csv_text import read_csv
from pqtls.testbed.estimate import COSTS_FILE

COLUMNS = {
    "first_byte_ms_p50": "cpu_ms",
    "client_bytes": "client_bytes",
    "server_bytes": "server_bytes",
}


def main() -> bool:
    cells = read_csv(FOLDER / "summary.csv").rename(columns=COLUMNS)
    figures = list(COLUMNS.values())
    # Each algorithm beside the cheapest partner. The cheapest pair's cost is shared between them.
    base = cells.sort_values("cpu_ms").iloc[0]
    parts = []
    for kind, partner in (("kem", "sig"), ("sig", "kem")):
        own = cells[cells[partner] == base[partner]].set_index(kind)[figures]
        parts.append((own - base[figures].astype(float) / 2).assign(kind=kind))
    table = pd.concat(parts).rename_axis("name").reset_index()[["kind", "name", *figures]]
    table = table.round({"cpu_ms": 2}).astype({"client_bytes": int, "server_bytes": int})
    table.to_csv(COSTS_FILE, index=False)
    print(f"  Wrote {len(table)} algorithms to {COSTS_FILE}.")
    return True
