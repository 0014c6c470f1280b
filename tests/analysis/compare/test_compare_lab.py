"""`pqtls compare` on real runs. A busy host moves the verdicts: benchmarks/why.py checks those."""

import io
import subprocess

import pandas as pd
import pytest

from tests.support.why.lab import PQTLS, quick_runs


def test_real_runs_are_compared_across_their_links(image, tmp_path):
    runs = quick_runs(tmp_path, old=50, new=56)
    done = subprocess.run([PQTLS, "compare", *runs, "--csv"], capture_output=True, text=True)
    table = pd.read_csv(io.StringIO(done.stdout))
    old, new = (pd.read_csv(run / "summary.csv")["connect_ms_p50"] for run in runs)
    assert len(table) == 6
    assert list(table["change_ms"]) == pytest.approx(list(new - old), abs=0.001)
    assert table["change_ms"].between(table["change_ms_low"], table["change_ms_high"]).all()
    assert (table["change_bytes"].abs() <= 2).all()  # ECDSA signatures vary by this much.
    assert done.returncode == (table["verdict"] == "regression").any()
    assert "rtt=50ms is compared with rtt=56ms" in done.stderr
