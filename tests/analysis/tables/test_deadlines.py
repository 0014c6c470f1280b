"""The share of connections over a deadline, its interval, and what is said of it."""

import shutil
from math import inf, nan
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binomtest

from pqtls.analysis.tables.latency.attempts import COLUMNS
from pqtls.analysis.tables.latency.deadlines import Times, share_over
from pqtls.analysis.tables.latency.summary import summarize
from pqtls.analysis.tables.statistics.shares import attempts_to_tell
from tests.support.command import pqtls
from tests.support.dashboard.runs import cell, write_run
from tests.support.manifests import cell_note
from tests.support.product import measured, rows

RUNS = Path(__file__).parents[2] / "fixtures/runs"
SHARES = ["share_over_deadline", "share_over_deadline_low", "share_over_deadline_high"]


def times(values_ms, span_s=60, computing_ms=1.0):
    values_ms = np.array(values_ms, dtype=float)
    return Times(values_ms, values_ms, np.linspace(0, span_s, len(values_ms)), computing_ms)


def shares(attempts, deadline_s, timeout_s=None, **axes):
    note = cell_note(cell_id="a", kem="k", sig="s", link="l", lossy=True, **axes)
    usual = {"cell_id": "a", "warmup": 0, "failure": "", "reason": ""}
    table = pd.DataFrame([usual | each for each in attempts]).reindex(columns=list(COLUMNS))
    return summarize([note], table, timeout_s, deadline_s=deadline_s).iloc[0][SHARES].tolist()


def timed_out(**reached):
    return {"failure": "timeout", "reason": "Timed out (the limit is 30.5 s).", **reached}


QUICK = {"connect_ms": 100, "first_byte_ms": 200}


@pytest.mark.parametrize(
    ("other", "share"),
    [
        ({"connect_ms": 2000}, 0),
        ({"connect_ms": 2000.001}, 0.5),
        ({"failure": "error", "connect_ms": 100}, 0.5),
        ({"failure": "proof"}, nan),
        (timed_out(), 0.5),
        (timed_out(connect_ms=100), 0),
        (timed_out(connect_ms=2500), 0.5),
        ({"warmup": 1, "connect_ms": 9000}, 0),
        ({"failure": "disturbed"}, 0),
        ({}, nan),
    ],
)
def test_which_attempts_miss_two_seconds(other, share):
    assert shares([QUICK, other], 2)[0] == pytest.approx(share, nan_ok=True)


def test_the_deadline_is_on_the_primary_time():
    attempts = [QUICK, timed_out(connect_ms=100), {"connect_ms": 100, "first_byte_ms": 3000}]
    assert shares(attempts, 2)[0] == 0
    assert shares(attempts, 2, mode="mutual")[0] == pytest.approx(2 / 3, abs=1e-6)


@pytest.mark.parametrize("timeout_s", [None, 30.5], ids=["automatic", "given"])
def test_a_timeout_before_the_deadline_leaves_the_share_unknown_but_bounded(timeout_s):
    attempts = [QUICK] * 9 + [timed_out()]
    assert shares(attempts, 30.5, timeout_s)[0] == 0.1
    bounds = 0, binomtest(1, 10).proportion_ci().high
    assert shares(attempts, 31, timeout_s) == pytest.approx([nan, *bounds], abs=1e-6, nan_ok=True)
    assert shares([QUICK] * 9, 31, timeout_s)[0] == 0


@given(
    st.lists(st.sampled_from((100, 999, 1001, 3000, inf)), min_size=1, max_size=80),
    st.sampled_from((1, 60)),
)
def test_the_interval_is_never_narrower_than_the_exact_one(values_ms, span_s):
    found = share_over(times(values_ms, span_s), 1000)
    missed = sum(value > 1000 for value in values_ms)
    exact = binomtest(missed, len(values_ms)).proportion_ci()
    assert found.value == pytest.approx(missed / len(values_ms))
    assert 0 <= found.low <= exact.low + 1e-9
    assert exact.high - 1e-9 <= found.high <= 1


def test_misses_in_one_spell_widen_the_interval_and_even_ones_do_not():
    even, exact = ([100] * 9 + [3000]) * 20, binomtest(20, 200).proportion_ci()
    found = share_over(times(even), 1000)
    assert (found.low, found.high) == pytest.approx(exact)
    # The stretches' shares are 0, 0, 0, 0 and 0.5, so the mean's variance is 0.01, as with nine
    # independent attempts. Student's t is 2.776.
    n, found = 9 * (1.96 / 2.776) ** 2, share_over(times(sorted(even)), 1000)
    bounds = beta.ppf(0.025, 0.1 * n, 0.9 * n + 1), beta.ppf(0.975, 0.1 * n + 1, 0.9 * n)
    assert (found.low, found.high) == pytest.approx(bounds, rel=0.02)
    assert found.low > 0


def test_independent_misses_mostly_keep_the_exact_interval():
    random, kept = np.random.default_rng(1), 0
    for _ in range(200):
        missed = random.random(300) < 0.05
        found = share_over(times(np.where(missed, 3000, 100)), 1000)
        kept += found.high == pytest.approx(binomtest(missed.sum(), 300).proportion_ci().high)
    assert kept >= 170


def test_times_that_the_hosts_speed_could_take_over_the_deadline_are_not_called_safe():
    assert share_over(times([995] * 400, computing_ms=10), 1000).high < 0.01  # It never drifted.
    assert share_over(times([995] * 400, span_s=1, computing_ms=10), 1000).high == 1
    assert share_over(times([6] * 400, span_s=1, computing_ms=None), 10).high is None
    assert share_over(times([4] * 400, span_s=1, computing_ms=None), 10).high < 0.01


@pytest.mark.parametrize(("share", "spell"), [(0.003, 1), (0.05, 1), (0.1, 10)])
def test_the_interval_holds_the_true_share(share, spell):
    random, held = np.random.default_rng(1), 0
    for _ in range(200):
        missed = np.repeat(random.random(400 // spell) < share, spell)
        found = share_over(times(np.where(missed, 3000, 100)), 1000)
        held += found.low <= share <= found.high
    assert held >= 180


def test_the_n_that_would_tell_is_the_least_that_does():
    assert 1 - 0.025 ** (1 / attempts_to_tell(0)) <= 0.01 < 1 - 0.025 ** (1 / 367)
    assert attempts_to_tell(0) == 368
    n = attempts_to_tell(0.05)
    exact = binomtest(round(0.05 * (n + 20)), n + 20).proportion_ci()
    assert 0.025 <= exact.low < 0.028


def test_report_judges_an_old_run_and_leaves_its_files_alone(tmp_path):
    folder = shutil.copytree(RUNS / "format-1-loss", tmp_path / "run")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    missed = sum(float(row["connect_ms"]) > 100 for row in measured(folder))
    shown = pqtls("report", folder, "--deadline", "100ms", "--out", tmp_path / "table.csv").stdout
    assert f"{missed} of 12 connections missed the deadline of 100 ms to connect" in shown
    assert "n is too small to tell" in shown
    (row,) = rows(tmp_path / "table.csv")
    assert float(row["share_over_deadline"]) == pytest.approx(missed / 12, abs=1e-6)
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("n", "says"), [(367, True), (368, False)])
def test_the_tables_say_when_n_is_too_small_and_name_one_that_is_not(tmp_path, n, says):
    cells = [cell("x25519", sig, [100] * n) for sig in ("ecdsap256", "mldsa44")]
    write_run(tmp_path / "run", cells)
    shown = pqtls("report", tmp_path / "run", "--deadline", "2s", "--out", tmp_path / "t.md").stdout
    for text in (shown, (tmp_path / "t.md").read_text()):
        assert "of 2 s" in text
        assert ("at least -n 368" in text) == says


def test_what_cannot_be_judged_is_refused_with_its_cause(tmp_path):
    folder = shutil.copytree(RUNS / "format-1-loss", tmp_path / "run")
    rule = ("--expect", "share_over_deadline<=5%")
    assert "the run has no deadline" in pqtls("check", folder, *rule, status=1).stdout
    pair = ("--kem", "x25519", "--sig", "ed25519", "--out", tmp_path / "new")
    assert "needs a deadline" in pqtls("run", *pair, *rule, status=2).stderr
    assert "--deadline" in pqtls("report", folder, "--deadline", "soon", status=2).stderr
    (folder / "handshakes.csv").unlink()
    assert "has no handshakes.csv" in pqtls("report", folder, "--deadline", "2s", status=2).stderr
