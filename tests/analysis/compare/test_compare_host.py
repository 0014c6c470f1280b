"""`pqtls compare` tells the host from the software, and judges each cell by its own time."""

import io

import numpy as np
import pandas as pd
import pytest

from pqtls.analysis.compare.runs import Threshold, compare_runs
from pqtls.analysis.errors import PqtlsError
from tests.support.command import pqtls
from tests.support.repeat.runs import note, simulated_run, write_run

WORK_MS = {"light": (0.8, 0.6), "usual": (1, 1), "checks": (4, 1), "signs": (2, 12)}
SEEDS = range(3)


def verdicts(old, new, metric=None):
    cells = compare_runs(old, new, Threshold(), metric).cells
    return {cell.new.axes["kem"]: str(cell.verdict) for cell in cells}


def regressions(old, new):
    return [kem for kem, verdict in verdicts(old, new).items() if verdict == "regression"]


@pytest.fixture
def pair(tmp_path):
    def make(seed, work_ms=WORK_MS, both=None, **new):
        old = simulated_run(tmp_path / "old", seed, WORK_MS, **both or {})
        return old, simulated_run(tmp_path / "new", 100 + seed, work_ms, **(both or {}) | new)

    return make


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("host", [{"host": 1.6}, {"waits": 0.8}], ids=["slower", "busier"])
def test_a_worse_host_is_no_regression_and_is_said_to_explain_the_change(pair, seed, host):
    found = compare_runs(*pair(seed, **host), Threshold())
    assert found.passed
    signs = found.cells[-1]
    assert signs.time.value > 3
    assert signs.host_ms == pytest.approx(signs.time.value, abs=0.1 * signs.time.old)


@pytest.mark.parametrize("host", [0.7, 1.5])
@pytest.mark.parametrize("power", [1, 1.6])
def test_no_way_in_which_computing_follows_the_yardstick_makes_a_regression(pair, power, host):
    assert regressions(*pair(0, both={"power": power}, host=host)) == []


@pytest.mark.parametrize(("cpu_ms", "verdict"), [(7, "uncertain"), (8, "regression")])
def test_ends_that_shared_a_core_are_slower_only_if_they_computed_more(tmp_path, cpu_ms, verdict):
    def run(name, time_ms, cpu_ms, wait_ms):
        at_s = np.linspace(0, 30, 100)
        rows = pd.DataFrame({"round": np.arange(100) // 2 + 1, "start_s": at_s})
        rows["connect_ms"] = rows["why_client_ms"] = time_ms
        rows["client_cpu_ms"], rows["client_wait_ms"] = cpu_ms, wait_ms
        rows["client_yardstick_ms"] = rows["server_yardstick_ms"] = 0.05
        return write_run(tmp_path / name, [(note("k"), rows)])

    assert verdicts(run("old", 6, 7, 0), run("new", 7, cpu_ms, 1)) == {"k": verdict}


@pytest.mark.parametrize("seed", SEEDS)
def test_one_slower_cell_is_named_and_no_other(pair, seed):
    assert regressions(*pair(seed, WORK_MS | {"usual": (1, 2)})) == ["usual"]


@pytest.mark.parametrize("seed", SEEDS)
def test_software_that_is_slower_in_every_cell_does_not_excuse_itself(pair, seed):
    slower = {kem: (1.6 * client, 1.6 * server) for kem, (client, server) in WORK_MS.items()}
    assert regressions(*pair(seed, slower)) == list(WORK_MS)


def test_a_faster_host_does_not_hide_slower_software(pair):
    slower = {kem: (2 * client, 2 * server) for kem, (client, server) in WORK_MS.items()}
    assert regressions(*pair(0, slower, host=0.5)) == list(WORK_MS)


def test_a_slower_host_does_not_excuse_a_longer_link_even_in_a_short_run(pair):
    short = {"n": 30, "span_s": 3, "rtt_ms": 50}
    assert {"light", "usual", "checks"} <= set(regressions(*pair(0, both=short, rtt_ms=56, host=2)))


def test_a_short_run_shows_a_gross_slowdown_and_asks_for_more_attempts_otherwise(pair):
    runs = pair(0, WORK_MS | {"usual": (1, 6)}, both={"span_s": 1})
    done = pqtls("compare", *runs, "--csv", status=1)
    table = pd.read_csv(io.StringIO(done.stdout), index_col="kem")
    assert table["verdict"].to_dict() == dict.fromkeys(WORK_MS, "too few attempts") | {
        "usual": "regression"
    }
    bounds = ["change_ms_low", "change_ms_high", "left_ms_low", "left_ms_high"]
    assert table[bounds].isna().all(axis=None)
    assert "Run both with -n 2600 or more" in done.stderr  # 100 attempts took just under 1 s.


def test_the_command_says_what_the_host_explains(pair):
    runs = pair(0, host=2)
    assert "The host alone would have changed it by +" in pqtls("compare", *runs).stderr
    table = pd.read_csv(io.StringIO(pqtls("compare", *runs, "--csv").stdout))
    # The host is twice as slow, give or take its drift, and the software has not changed.
    assert (table["host_ms"] / table["old_ms"]).between(0.5, 1.5).all()
    assert (table["left_ms"].abs() < 0.1 * table["old_ms"]).all()
    assert ((table["left_ms_low"] < 0) & (table["left_ms_high"] > 0)).all()
    assert list(table["host_ms"] + table["left_ms"]) == pytest.approx(table["change_ms"], abs=1e-3)


def one_cell(folder, mode="full", failure="", format_version=2, **times_ms):
    rows = pd.DataFrame({time: ms * np.linspace(0.999, 1.001, 21) for time, ms in times_ms.items()})
    rows["failure"] = ["", *[failure] * 20]
    cell = note("k", mode=mode, lossy=True)
    return write_run(folder, [(cell, rows)], format_version=format_version)


def test_mutual_tls_is_judged_by_its_first_byte_unless_another_time_is_named(tmp_path):
    old = one_cell(tmp_path / "a", "mutual", connect_ms=100, first_byte_ms=150)
    new = one_cell(tmp_path / "b", "mutual", connect_ms=100, first_byte_ms=330)
    done = pqtls("compare", old, new, "--csv", status=1)
    row = pd.read_csv(io.StringIO(done.stdout)).iloc[0]
    assert list(row[["metric", "old_ms", "new_ms"]]) == ["first_byte_ms", 150, 330]
    assert "Median first_byte_ms" in done.stderr
    assert "Median connect_ms" in pqtls("compare", old, new, "--metric", "connect_ms").stderr
    for metric, words in (("connect", "takes tcp_ms, "), ("last_byte_ms", "No cell has last_byte")):
        with pytest.raises(PqtlsError, match=words):
            verdicts(old, new, metric)


def test_the_responses_computing_is_not_taken_out_of_the_time_to_connect(tmp_path):
    def run(name, host):
        at_s = np.linspace(0, 30, 100)
        rows = pd.DataFrame({"round": np.arange(100) // 2 + 1, "start_s": at_s})
        rows["connect_ms"], rows["last_byte_ms"] = 40 + 2 * host, 60 + 30 * host
        rows["why_link_ms"], rows["why_client_ms"] = 60, 30 * host
        rows["client_yardstick_ms"] = rows["server_yardstick_ms"] = 0.05 * host
        return write_run(tmp_path / name, [(note("k", "rtt=20ms", response_bytes=10**7), rows)])

    old, new = run("old", 1.3), run("new", 1)
    assert verdicts(old, new) == verdicts(old, new, "connect_ms") == {"k": "unchanged"}


def test_a_time_out_after_connecting_is_no_slower_connection(tmp_path):
    old = one_cell(tmp_path / "a", connect_ms=100)
    assert verdicts(old, one_cell(tmp_path / "b", failure="timeout", connect_ms=100)) == {
        "k": "unchanged"
    }


def test_format_1_is_compared_with_format_2_with_the_host_left_in(tmp_path):
    old = one_cell(tmp_path / "a", format_version=1, connect_ms=2)
    found = compare_runs(old, simulated_run(tmp_path / "b", 0, {"k": (4, 4)}), Threshold())
    assert [(cell.verdict, cell.left) for cell in found.cells] == [("regression", None)]
    assert "no yardstick" in found.warnings[0]
