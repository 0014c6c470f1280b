"""`pqtls compare` of two benches, on invented hosts."""

import csv
import io
import shutil

import pytest

from pqtls.analysis.compare.benches import compare_rows
from pqtls.analysis.errors import PqtlsError
from tests.conftest import ROOT
from tests.support.bench.invented import drifting, write_rounds
from tests.support.command import pqtls
from tests.support.dashboard.runs import mixed, write_run

TIMES = {"kyber512": 10, "kyber768": 20, "bikel1": 300, "hqc128": 4000}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return write_rounds(tmp_path_factory.mktemp("old") / "run", TIMES, drifting(0))


def verdicts(old, new):
    found = {}
    for row in compare_rows(old, new, 5).rows:
        found.setdefault(str(row.verdict), set()).add(row.name[2])
    return found


@pytest.mark.parametrize("level", [0.7, 1, 1.5])
def test_a_host_of_another_speed_is_no_change(old, tmp_path, level):
    new = write_rounds(tmp_path / "new", TIMES, drifting(1, level=level), seed=1)
    assert verdicts(old, new) == {"unchanged": set(TIMES)}


def test_software_that_is_slower_in_every_row_is_not_put_down_to_the_host(old, tmp_path):
    slower = {name: 1.2 * time_us for name, time_us in TIMES.items()}
    new = write_rounds(tmp_path / "new", slower, drifting(1), seed=1)
    assert verdicts(old, new) == {"regression": set(TIMES)}
    assert verdicts(new, old) == {"improvement": set(TIMES)}


def test_the_command_names_the_slower_algorithm_and_the_hosts_part(old, tmp_path):
    new = write_rounds(tmp_path / "new", TIMES | {"bikel1": 450}, 1.3 * drifting(0), seed=1)
    done = pqtls("compare", old, new, "--csv", status=1)
    assert "The yardstick's time changed by +30 %" in done.stderr
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert len(rows) == 12
    for row in rows:
        left, verdict = (50, "regression") if row["algorithm"] == "bikel1" else (0, "unchanged")
        assert (float(row["left_percent"]), row["verdict"]) == (pytest.approx(left, abs=2), verdict)
        assert float(row["host_percent"]) == pytest.approx(30, abs=4)
    assert pqtls("compare", old, new, status=1).stdout.count("regression") == 3


def test_long_calls_that_waited_for_a_core_are_no_regression(old, tmp_path):
    new = write_rounds(tmp_path / "new", TIMES | {"hqc128": 8000}, drifting(0), wait_ms=10)
    assert verdicts(old, new)["uncertain"] == {"hqc128"}


def test_a_short_bench_shows_only_a_gross_change(old, tmp_path):
    new = write_rounds(tmp_path / "new", TIMES | {"kyber512": 14, "bikel1": 3000}, [1, 1])
    assert verdicts(old, new) == {
        "regression": {"bikel1"},
        "too few attempts": set(TIMES) - {"bikel1"},
    }


def test_a_job_that_now_fails_fails_the_comparison(old, tmp_path):
    times = {"kyber512": 10, "bikel1": 300, "bikel3": 900}
    new = write_rounds(tmp_path / "new", times, drifting(0), failed=["bikel1"])
    assert not compare_rows(old, new, 5).passed
    assert verdicts(old, new) == {
        **{"unchanged": {"kyber512"}, "now fails": {"bikel1"}},
        **{"only in old": {"kyber768", "hqc128"}, "only in new": {"bikel3"}},
    }
    assert verdicts(new, old)["now ok"] == {"bikel1"}
    assert verdicts(new, new)["ok in neither"] == {"bikel1"}


def test_benches_of_format_1_compare_and_say_that_they_have_no_yardstick(tmp_path):
    stored = shutil.copytree(ROOT / "tests/fixtures/runs/format-1-bench", tmp_path / "run")
    done = pqtls("compare", stored, stored)
    assert "unchanged" in done.stderr and "no yardstick" in done.stderr


def test_what_cannot_be_compared_is_refused(old, tmp_path):
    with pytest.raises(PqtlsError, match="has no bench"):
        compare_rows(old, write_run(tmp_path / "run", mixed()), 5)
    with pytest.raises(PqtlsError, match="nothing in common"):
        compare_rows(old, write_rounds(tmp_path / "new", {"bikel3": 9}, [1]), 5)


def test_benches_beside_two_runs_are_compared_too():
    both = ROOT / "tests/fixtures/runs/format-2"
    shown = pqtls("compare", both, both).stdout
    assert "mlkem768-ecdsap256" in shown
    assert "encaps" in shown
    assert "also hold a bench" in pqtls("compare", both, both, "--csv").stderr
