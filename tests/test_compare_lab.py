"""`pqtls compare` on real runs."""

import io

import pandas as pd
import pytest
from why.lab import pqtls


@pytest.fixture(scope="module")
def runs(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    for name, rtt_ms in (("first", 50), ("second", 50), ("slower", 56)):
        pqtls("run", "quick", "--link", f"rtt={rtt_ms}ms", "--out", folder / name)
    return folder


def verdicts(done):
    return list(pd.read_csv(io.StringIO(done.stdout))["verdict"])


def test_two_runs_on_one_link_compare_as_unchanged(runs):
    done = pqtls("compare", runs / "first", runs / "second", "--csv")
    assert verdicts(done) == ["unchanged"] * 6
    assert "differ" not in done.stderr


def test_6_ms_more_round_trip_make_every_cell_a_regression(runs):
    done = pqtls("compare", runs / "first", runs / "slower", "--csv", status=1)
    assert verdicts(done) == ["regression"] * 6
    assert "rtt=50ms is compared with rtt=56ms" in done.stderr
