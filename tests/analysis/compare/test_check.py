"""`pqtls check` on stored runs."""

import json
import re
import shutil

import pandas as pd
import pytest

from tests.conftest import ROOT
from tests.support.command import pqtls
from tests.support.repeat.runs import note, write_run

RUNS = ROOT / "tests/fixtures/runs"
SHARDS = RUNS / "format-1-shard-1", RUNS / "format-1-shard-2"


def misses(*arguments):
    lines = pqtls("check", *arguments, status=1).stdout.splitlines()[1:]
    return [tuple(re.split(r" {2,}", line.strip())) for line in lines]


def changed(name, tmp_path, **changes):
    folder = shutil.copytree(RUNS / name, tmp_path / name)
    manifest = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(manifest | changes))
    return folder


def test_a_miss_names_the_cell_the_rule_and_the_value():
    found = misses(RUNS / "format-1", "--expect", "server_bytes<=8kB")
    assert [each[1] for each in found] == ["server_bytes<=8kB"] * 3
    assert {cell.partition("@")[0]: value for cell, _, value in found} == {
        "mlkem768-mldsa87": "13460",
        "mceliece348864-ecdsap256": "empty (the cell is unsupported)",
        "mceliece348864-mldsa87": "empty (the cell is unsupported)",
    }


@pytest.mark.parametrize(
    ("run", "rule", "why"),
    [
        ("format-2", "round_trips!=9", "too short to show round trips"),
        ("format-2", "connect_ms_p99>0", "too few attempts"),
        ("format-1-loss", "server_cpu_ms_p50<1s", "older than this column"),
        ("format-1", "failures=0", "unsupported"),
        ("format-1-own-server", "server_bytes>0", "unsupported"),
    ],
)
def test_a_rule_on_an_empty_value_is_missed_and_says_why(run, rule, why):
    found = misses(RUNS / run, "--expect", rule)
    assert found and all(value.startswith("empty") and why in value for _, _, value in found)


def test_an_unsupported_cell_can_be_allowed():
    done = pqtls("check", RUNS / "format-1-own-server", "--expect", "outcome=ok,unsupported")
    assert (done.stdout, done.stderr) == ("", "Met by all 2 cells: outcome=ok,unsupported.\n")


def test_a_failed_cell_fails_even_if_its_figures_meet_the_rules(tmp_path):
    attempts = pd.DataFrame({"connect_ms": [1, None], "failure": ["", "error"], "reason": "Reset."})
    run = write_run(tmp_path / "run", [(note("x25519"), attempts)])
    assert misses(run, "--expect", "server_bytes=1000") == [
        ("x25519-s@none", "outcome!=failed", "failed")
    ]
    assert "Reset." in pqtls("check", run, "--expect", "n>0", status=1).stderr
    pqtls("check", run, "--expect", "outcome=failed")


def test_with_no_rule_it_takes_the_runs_own(tmp_path):
    run = changed("format-2", tmp_path, expect=["client_bytes<1500"])
    assert {cell.partition("@")[0] for cell, *_ in misses(run)} >= {"mlkem768-ecdsap256+mutual"}
    pqtls("check", run, "--expect", "client_bytes<3000")
    assert "No rule" in pqtls("check", run, "--expect", "none", status=2).stderr
    assert "run with no rules" in pqtls("check", RUNS / "format-2", status=2).stderr


def test_it_passes_only_with_every_shard():
    assert "all 4 cells" in pqtls("check", *SHARDS, "--expect", "outcome=ok").stderr
    said = pqtls("check", SHARDS[0], SHARDS[0], "--expect", "outcome=ok", status=1).stderr
    assert "Never measured: x25519-ed25519, mlkem512-ed25519." in said and "2 shards" in said


def test_an_unfinished_run_does_not_pass(tmp_path):
    run = changed("format-1-modes", tmp_path, finished=None)
    assert "unfinished" in pqtls("check", run, "--expect", "outcome=ok", status=1).stderr
    lines = (run / "summary.csv").read_text().splitlines(keepends=True)
    (run / "summary.csv").write_text("".join(lines[:-1]))
    said = pqtls("check", run, "--expect", "outcome=ok", status=1).stderr
    assert "Never measured: mlkem768-ecdsap256+compressed." in said


def test_each_of_several_runs_must_pass():
    runs = RUNS / "format-1", RUNS / "format-2"
    pqtls("check", *runs, "--expect", "outcome=ok", status=1)
    pqtls("check", *runs, "--expect", "outcome!=failed")


def test_what_cannot_be_checked_is_bad_input():
    def refusal(*arguments):
        return pqtls("check", *arguments, status=2).stderr

    assert "only a bench" in refusal(RUNS / "format-1-bench", "--expect", "outcome=ok")
    assert "Did you mean server_bytes" in refusal(RUNS / "format-2", "--expect", "sever_bytes<1")
    assert "in quotes" in refusal(RUNS / "format-2", "--expect", "outcome", "=", "ok")
