"""Every pair, unshaped. The run is kept, for the `report` benchmark."""

import os
from pathlib import Path

from benchmarks.support.timed_run import timed_run, verdict
from pqtls.analysis.errors import PqtlsError

FOLDER = Path(os.environ.get("PQTLS_FULL_MATRIX", "results/full-matrix"))


def main() -> bool:
    if FOLDER.exists():
        raise PqtlsError(f"{FOLDER} exists, and a resumed run cannot be timed. Move it away.")
    run = timed_run("full-matrix", out=FOLDER)
    cells, minutes = run.summary, run.seconds / 60
    good = int(((cells["outcome"] == "ok") & (cells["n"] >= 3)).sum())
    print(f"  {len(run.measured):,} handshakes, in {FOLDER}")
    return all(
        [
            verdict(
                "ok cells with 3 handshakes or more",
                f"{good:,} / {len(cells):,}",
                good == len(cells),
                "all",
            ),
            verdict(
                "time / 90 min",
                f"{minutes:.1f} / 90 = {minutes / 90:.2f}",
                minutes <= 90,
                "at most 1",
            ),
        ]
    )
