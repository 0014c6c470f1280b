"""One lossy run over TCP and QUIC: its connections' bytes, and the share that misses a deadline."""

import shutil
from statistics import fmean

import pandas as pd
import pytest
from scipy.stats import binomtest

from pqtls.analysis import load
from tests.support import command
from tests.support.bytes.plain_tshark import BYTES, expected, given, ip_bytes_in, of_run
from tests.support.inspect.tools import parse
from tests.support.product import measured, pqtls, rows, summary

pytestmark = pytest.mark.untimed

# A lost first packet is repeated after a second, so this timeout ends many an attempt.
FLAGS = (
    *("--kem", "mlkem768", "--sig", "mldsa44", "--transport", "tcp,quic"),
    *("--link", "rtt=60ms,loss=15%", "-n", "30", "--lanes", "15", "--seed", "1"),
    *("--timeout", "1200ms"),
)


@pytest.fixture(scope="module")
def run(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lossy")
    return folder, pqtls("run", *FLAGS, "--deadline", "500ms", "--out", folder).stdout


def counted(folder, cell_id):
    own = (row for row in measured(folder) if row["cell_id"] == cell_id)
    return [row for row in own if row["outcome"] != "disturbed"]


def check_shares(folder, deadline_ms):
    for cell_id, cell in summary(folder).items():
        own = counted(folder, cell_id)
        missed = sum(
            row["failure"] not in ("", "timeout") or float(row["connect_ms"] or "inf") > deadline_ms
            for row in own
        )
        exact = binomtest(missed, len(own)).proportion_ci()
        assert float(cell["deadline_ms"]) == deadline_ms
        assert float(cell["share_over_deadline"]) == pytest.approx(missed / len(own), abs=1e-6)
        if cell["share_over_deadline_low"]:  # A busy host may leave so short a run without one.
            assert float(cell["share_over_deadline_low"]) <= exact.low + 1e-6
            assert float(cell["share_over_deadline_high"]) >= exact.high - 1e-6


def test_every_attempt_has_the_sum_of_ip_len_that_plain_tshark_gives(image, run):
    folder, _ = run
    sums = of_run(image, folder)
    attempts = [row for row in rows(folder / "handshakes.csv") if row["outcome"] != "disturbed"]
    for row in attempts:
        assert given(row) == expected(sums, row["block"], row), row
    if len(attempts) == len(rows(folder / "handshakes.csv")):  # No packet is nobody's.
        assert sum(given(row)[0] for row in attempts) == sums.total()
    for transport in ("tcp", "quic"):
        assert any(int(r["retransmissions"] or 0) for r in attempts if r["transport"] == transport)
    assert any(row["failure"] == "timeout" for row in attempts)


def test_the_summary_and_the_terminal_have_the_mean_of_failed_attempts_too(run):
    folder, shown = run
    for cell_id, cell in summary(folder).items():
        means = [fmean(int(row[name]) for row in counted(folder, cell_id)) for name in BYTES]
        assert [float(cell[name]) for name in BYTES] == pytest.approx(means, abs=0.006)
        assert f"{float(cell['connection_bytes']):,.0f}" in shown


def test_inspect_gives_the_same_sums_from_the_capture_alone(image, run):
    capture = max(run[0].glob("evidence/0*/capture.pcapng"), key=lambda path: path.stat().st_size)
    sums = ip_bytes_in(image, {"capture": capture})
    found = parse(pqtls("inspect", capture, "--csv").stdout)
    finished = [row for row in found if row["outcome"] == "ok" and row["wire_bytes"]]
    assert finished
    for row in finished:
        assert given(row) == expected(sums, "capture", row)


def test_tables_without_the_columns_get_the_same_ones_from_the_evidence(run, tmp_path):
    older = shutil.copytree(run[0], tmp_path / "older")
    for name in ("summary.csv", "handshakes.csv"):
        table = pd.read_csv(older / name, dtype=str, keep_default_na=False)
        table.drop(columns=list(BYTES)).to_csv(older / name, index=False)
    for old, new in zip(load(older), load(run[0]), strict=True):
        pd.testing.assert_frame_equal(old[list(BYTES)], new[list(BYTES)], check_dtype=False)


def test_the_share_is_that_of_the_attempts_and_a_resume_may_change_the_deadline(run, tmp_path):
    folder, shown = run
    check_shares(folder, 500)
    assert "of 500 ms" in shown
    again = shutil.copytree(folder, tmp_path / "again")
    rule = "share_over_deadline<=100%"
    pqtls("run", *FLAGS, "--deadline", "1200ms", "--expect", rule, "--out", again)
    check_shares(again, 1200)
    assert (again / "handshakes.csv").read_bytes() == (folder / "handshakes.csv").read_bytes()
    done = command.pqtls("check", folder, "--expect", "connection_bytes<=3000", status=1)
    assert "Not met by 2 of 2 cells" in done.stderr
