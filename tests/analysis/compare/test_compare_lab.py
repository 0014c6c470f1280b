"""`pqtls compare` on real runs, whose links differ by far more than a busy host can hide."""

import io

import pandas as pd
import pytest

from tests.support.product import pqtls

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def runs(image, tmp_path_factory):
    folders = {}
    for name, rtt_ms in (("old", 100), ("again", 100), ("longer", 140)):
        folders[name] = out = tmp_path_factory.mktemp(name)
        pair = ("--kem", "x25519,mlkem768", "--sig", "ed25519")
        pqtls("run", *pair, "--link", f"rtt={rtt_ms}ms", "--out", out)
    return folders


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("old", "longer", "regression"),
        ("longer", "old", "improvement"),
        ("old", "again", "unchanged"),
    ],
)
def test_the_verdict_follows_the_link(runs, old, new, verdict):
    done = pqtls("compare", runs[old], runs[new], "--csv", status=int(verdict == "regression"))
    table = pd.read_csv(io.StringIO(done.stdout))
    assert list(table["verdict"]) == [verdict] * 2
    before, after = (
        pd.read_csv(runs[each] / "summary.csv")["connect_ms_p50"] for each in (old, new)
    )
    assert list(table["change_ms"]) == pytest.approx(list(after - before), abs=0.001)
    assert table["change_ms"].between(table["change_ms_low"], table["change_ms_high"]).all()
    assert list(table["change_bytes"]) == [0, 0]
    assert ("is compared with rtt=" in done.stderr) == (verdict != "unchanged")
