"""`pqtls predict`, against what the lab then measures."""

import csv
import io
import shutil

import pytest

from tests.conftest import ROOT
from tests.support.product import measured, pqtls, summary

pytestmark = pytest.mark.slow

PAIR = ("--kem", "mlkem768", "--sig", "mldsa87")
LINK = "rtt=120ms,rate=4mbit,mtu=1200"


@pytest.fixture(scope="module")
def run(image, tmp_path_factory):
    """The prediction reads only its unshaped cells."""
    folder = tmp_path_factory.mktemp("predict")
    modes = ("--mode", "full,mutual,early-data,hello-retry")
    pqtls("run", *PAIR, *modes, "--link", "none", "--link", LINK, "-n", "5", "--out", folder)
    return folder


def predicted(folder, *links):
    done = pqtls("predict", folder, *(f"--link={link}" for link in links), "--csv")
    return list(csv.DictReader(io.StringIO(done.stdout))), done.stderr


def test_round_trips_segments_and_times_are_those_of_the_link(run):
    rows, _ = predicted(run, LINK)
    assert len(rows) == 4
    for row in rows:
        cell_id = f"{row['measured_cell_id']}@{LINK}"
        assert row["predicted_round_trips"] == summary(run)[cell_id]["round_trips"]
        # A busy host only ever adds time, to the measurement or to the prediction's computing.
        attempts = [each for each in measured(run) if each["cell_id"] == cell_id]
        assert row["primary_time"] == summary(run)[cell_id]["primary_time"]
        for time in {"connect_ms", row["primary_time"]}:
            quickest_ms = min(float(each[time]) for each in attempts)
            computing_ms = float(
                summary(run)[row["measured_cell_id"]][f"{row['primary_time']}_p50"]
            )
            off_ms = float(row[f"predicted_{time}"]) - quickest_ms
            assert -0.1 * quickest_ms < off_ms < 0.02 * quickest_ms + computing_ms


def test_the_whole_connections_bytes_are_near_those_measured_on_the_link(run):
    for row in predicted(run, LINK)[0]:
        cell_id = f"{row['measured_cell_id']}@{LINK}"
        sizes = [int(r["connection_bytes"]) for r in measured(run) if r["cell_id"] == cell_id]
        assert 0.95 * min(sizes) <= int(row["predicted_connection_bytes"]) <= 1.05 * max(sizes)


def test_the_window_that_it_names_is_the_least_that_removes_the_extra_round_trip(run, tmp_path):
    plain = {row["mode"]: row for row in predicted(run, "rtt=100ms")[0]}["full"]
    assert plain["predicted_round_trips"] == "2"
    window = int(plain["initcwnd_to_save_one"])
    links = [f"--link=rtt=100ms,initcwnd={each}" for each in (window - 1, window)]
    pqtls("run", *PAIR, *links, "-n", "3", "--out", tmp_path)
    assert [row["round_trips"] for row in summary(tmp_path).values()] == ["2", "1"]


def test_it_is_labelled_and_says_what_it_ignores(run):
    rows, said = predicted(run, "leo", "name==1+1,rtt=5ms")
    assert {row["basis"] for row in rows} == {"prediction"}
    assert {(row["link"], row["ignores"]) for row in rows} == {
        ("leo", "loss and jitter"),
        ("'=1+1", ""),
    }
    assert "not measurements" in said and "leo has loss and jitter" in said
    assert "Predicted for link geo" in pqtls("predict", run, "--link", "geo").stdout


def test_a_cell_that_would_overflow_the_queue_gets_no_figure(run):
    rows = {row["mode"]: row for row in predicted(run, "rtt=50ms,rate=1mbit,queue=4")[0]}
    assert (rows["full"]["outcome"], rows["full"]["predicted_connect_ms"]) == ("not predicted", "")
    assert "overflow" in rows["full"]["reason"]
    assert rows["early-data"]["outcome"] == "predicted"


def test_what_cannot_be_predicted_is_refused_with_a_remedy(run, tmp_path):
    def refusal(folder, link="4g"):
        return pqtls("predict", folder, "--link", link, status=2).stderr

    assert "Measure it" in refusal(run, "rtt=50ms,congestion=bbr")
    assert "--link none" in refusal(ROOT / "tests/fixtures/runs/format-1")
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("evidence"))
    assert "lacks the evidence" in refusal(copy)
    assert "your own server" in refusal(ROOT / "tests/fixtures/runs/format-1-own-server")
