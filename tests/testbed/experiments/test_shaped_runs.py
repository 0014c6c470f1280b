"""Real runs over shaped links, and real runs of the larger scenario features."""

import json

import pytest

from tests.conftest import ROOT
from tests.support.product import manifest, measured, pqtls, rows, summary

pytestmark = pytest.mark.slow


def run_file(tmp_path, scenario, *more):
    (file := tmp_path / "scenario.yaml").write_text(json.dumps(scenario))
    pqtls("run", file, "--out", tmp_path / "out", *more)
    return tmp_path / "out"


def test_round_trips_are_those_of_upstreams_captures(image, reference, tmp_path):
    expected = {
        f"{row['kem']}-{row['sig']}@rtt=50ms": row["round_trips"]
        for row in rows(reference / "captures/handshakes.csv")
        if row["capture"] == f"{row['kem']}-{row['sig']}"
    }
    pairs = [
        dict(zip(("kem", "sig"), key.split("@")[0].split("-"), strict=True)) for key in expected
    ]
    folder = run_file(tmp_path, {"pairs": pairs, "link": "rtt=50ms", "n": 9})
    assert len(expected) == 4
    assert {key: cell["round_trips"] for key, cell in summary(folder).items()} == expected
    assert all(float(row["tcp_ms"]) >= 49.5 for row in measured(folder))
    assert manifest(folder)["link_backend"] in ("netem", "emulator")


def test_slow_signing_adds_no_round_trip(image, tmp_path):
    links = ["rtt=50ms", "rtt=600ms"]
    folder = run_file(
        tmp_path, {"kem": "mlkem768", "sig": "sphincssha2128ssimple", "links": links, "n": 3}
    )
    # 17 kB is more than the initial window of ten segments, and less than three times that.
    assert [cell["round_trips"] for cell in summary(folder).values()] == ["2", "2"]


@pytest.mark.parametrize("lanes", [1, 8])
def test_lanes_bound_the_overlap_and_share_no_link_state(image, tmp_path, lanes):
    scenario = {"kem": "x25519", "sig": "ed25519", "link": "rtt=40ms", "n": 40}
    attempts = rows(run_file(tmp_path, scenario, "--lanes", lanes) / "handshakes.csv")
    spans = [
        (start := float(row["start_s"]), start + float(row["first_byte_ms"]) / 1e3, row)
        for row in attempts
    ]
    at_once = [[row for a, b, row in spans if a <= start < b] for start, _, _ in spans]
    assert lanes / 2 < max(map(len, at_once)) <= lanes
    assert all(
        len({int(row["client_port"]) % 128 for row in group}) == len(group) for group in at_once
    )
    assert {row["lanes"] for row in attempts} == {str(lanes)}


def test_under_loss_every_attempt_is_kept_and_proved(image, tmp_path):
    scenario = {"kem": "frodo640aes", "sig": "mldsa44", "link": "rtt=20ms,loss=4%", "n": 100}
    folder = run_file(tmp_path, scenario, "--seed", 1)
    attempts, (cell,) = measured(folder), summary(folder).values()
    assert (cell["outcome"], len(attempts), cell["failures"]) == ("ok", 100, "0")
    assert len({row["server_bytes"] for row in attempts}) == 1
    assert sum(int(row["retransmissions"]) for row in attempts) > 20
    slow = sum(float(row["connect_ms"]) > 1000 for row in attempts)
    assert float(cell["share_over_1s"]) == slow / 100


def test_fitzgibbons_bytes_are_reproduced(image, tmp_path):
    pqtls("run", "fitzgibbon-2024", "-n", 5, "--out", tmp_path)
    paper = rows(ROOT / "scenarios/published/fitzgibbon-2024-handshake-bytes.csv")
    ours = [summary(tmp_path)[f"{row['kem']}-{row['sig']}"] for row in paper]
    assert len(ours) == 9
    for theirs, cell in zip(paper, ours, strict=True):
        assert float(cell["server_bytes"]) == pytest.approx(int(theirs["server_bytes"]), rel=0.03)
    offsets = {
        int(a["client_bytes"]) - int(b["client_bytes"]) for a, b in zip(paper, ours, strict=True)
    }
    assert len(offsets) == 1


def test_a_budget_cuts_the_slow_cell_short(image, tmp_path):
    sigs = ["ed25519", "sphincsshake128ssimple"]
    folder = run_file(tmp_path, {"kem": "x25519", "sigs": sigs, "budget": "0.2s", "n": 5000})
    fast, slow = (int(cell["n"]) for cell in summary(folder).values())
    assert slow == 3
    assert 10 < fast < 5000


def test_a_precision_ends_a_cell_once_it_is_reached(image, tmp_path):
    scenario = {
        "kem": "x25519",
        "sig": "ed25519",
        "link": "rtt=60ms,jitter=20ms",
        "precision": "3%",
    }
    (cell,) = summary(run_file(tmp_path, scenario | {"n": 2000})).values()
    width = float(cell["connect_ms_p50_high"]) - float(cell["connect_ms_p50_low"])
    assert width / 2 <= 0.0301 * float(cell["connect_ms_p50"])
    assert 25 < int(cell["n"]) < 2000


def test_shards_split_a_matrix_and_report_takes_them_together(image, tmp_path):
    matrix = ("run", "--kem", "x25519,x448,mlkem512", "--sig", "ed25519,mldsa44", "-n", 60)
    for index in (1, 2):
        pqtls(*matrix, "--shard", f"{index}/2", "--out", tmp_path / str(index))
    pqtls("report", tmp_path / "2", tmp_path / "1", "--out", tmp_path / "all.csv")
    assert [(row["kem"], row["sig"], row["n"]) for row in rows(tmp_path / "all.csv")] == [
        (kem, sig, "60") for kem in ("x25519", "x448", "mlkem512") for sig in ("ed25519", "mldsa44")
    ]
