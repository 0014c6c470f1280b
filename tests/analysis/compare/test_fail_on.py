"""`pqtls compare --fail-on`, on made-up and stored runs."""

import pandas as pd
import pytest

from tests.conftest import ROOT
from tests.support.bench.invented import drifting, write_rounds
from tests.support.command import pqtls
from tests.support.repeat.runs import note, write_run

RUNS = ROOT / "tests/fixtures/runs"
ALL = ("bytes", "round-trips", "unsupported", "failures")


def cell(kem="k", failed=0, about=(), **columns):
    rows = pd.DataFrame({"connect_ms": [100.0] * 100, "round_trips": 1, "certificates": 1})
    rows["failure"] = ["error"] * failed + [""] * (100 - failed)
    about = dict(about)
    never_ran = about.keys() & {"failure", "unsupported"}
    return note(kem, lossy=True, **about), pd.DataFrame() if never_ran else rows.assign(**columns)


def runs(tmp_path, old, new, **changes):
    steady = cell("steady")
    return (
        write_run(tmp_path / "old", [steady, *old]),
        write_run(tmp_path / "new", [steady, *new], **changes),
    )


@pytest.mark.parametrize(
    ("old", "new", "condition", "words"),
    [
        ([cell()], [cell(server_bytes=1001)], "bytes", "server_bytes rose from 1,000 to 1,001"),
        ([cell()], [cell(client_bytes=101, server_bytes=900)], "bytes", "client_bytes rose"),
        ([cell()], [cell(round_trips=2)], "round-trips", "round_trips rose from 1 to 2"),
        ([cell()], [cell(round_trips=None)], "round-trips", "is now empty"),
        ([cell()], [cell(about={"unsupported": "No."})], "unsupported", "is now unsupported"),
        ([cell()], [], "unsupported", "the new run lacks it"),
        ([cell()], [cell(failed=1)], "failures", "from 0 of 100 to 1 of 100"),
        ([cell(failed=2)], [cell(failed=15)], "failures", "from 2 of 100 to 15 of 100"),
        ([], [cell(about={"failure": "Reset."})], "failures", "It failed. Reset."),
    ],
)
def test_each_change_fails_on_its_own_condition_alone(tmp_path, old, new, condition, words):
    folders = runs(tmp_path, old, new)
    pqtls("compare", *folders)
    pqtls("compare", *folders, "--fail-on", ",".join(set(ALL) - {condition}))
    done = pqtls("compare", *folders, "--fail-on", condition, "--csv", status=1)
    assert f"Fails on {condition}: k-s@none: " in done.stderr and words in done.stderr
    assert done.stdout == pqtls("compare", *folders, "--csv").stdout


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ([cell(round_trips=2, failed=9)], [cell(server_bytes=900)], ""),
        ([cell(about={"unsupported": "No."})], [cell(about={"unsupported": "No."})], ""),
        ([cell(failed=2)], [cell(failed=4)], "may be chance"),
        ([cell(round_trips=None)], [cell(round_trips=None)], "not judged"),
    ],
)
def test_what_is_no_worse_passes(tmp_path, old, new, warning):
    said = pqtls("compare", *runs(tmp_path, old, new), "--fail-on", ",".join(ALL)).stderr
    assert "Nothing fails" in said and warning in said


def test_a_cell_that_is_gone_is_not_passed_in_silence(tmp_path):
    said = pqtls("compare", *runs(tmp_path, [cell()], []), "--fail-on", "bytes").stderr
    assert "k-s@none: It is not judged" in said


@pytest.mark.parametrize(
    ("about", "column", "by_chance", "real"),
    [
        # The certificate's signature and CertificateVerify's were 70 bytes each, and are now 72.
        ({"sig": "ecdsap256"}, "server_bytes", 4, 9),
        ({"sig": "falcon1024"}, "server_bytes", 20, 41),
        ({"sig": "mldsa44", "chain": "intermediate:ecdsap256"}, "server_bytes", 2, 9),
        ({"sig": "mldsa44", "mode": "mutual:falcon512"}, "client_bytes", 10, 41),
        ({"sig": "rsa2048", "chain": "own:shop"}, "server_bytes", 3, 13),
        ({"sig": "falcon1024", "mode": "mutual+resumed"}, "client_bytes", 16, 37),
        ({"sig": "falcon512"}, "client_bytes", 0, 1),
        ({"sig": "falcon512", "mode": "resumed"}, "server_bytes", 0, 1),
        ({"sig": "falconpadded512"}, "server_bytes", 0, 1),
    ],
)
def test_signatures_that_vary_in_length_are_no_growth(tmp_path, about, column, by_chance, real):
    old, same, grown = (
        write_run(tmp_path / name, [cell(about=about, **{column: 5000 + more})])
        for name, more in (("old", 0), ("same", by_chance), ("grown", real))
    )
    pqtls("compare", old, same, "--fail-on", "bytes")
    pqtls("compare", old, grown, "--fail-on", "bytes", status=1)


def test_an_unknown_signature_may_vary_as_much_as_it_was_seen_to(tmp_path):
    old = cell(signature_bytes=[500, 530] * 50)
    pqtls("compare", *runs(tmp_path, [old], [cell(server_bytes=1040)]), "--fail-on", "bytes")


def test_an_unfinished_run_fails_only_when_asked(tmp_path):
    folders = runs(tmp_path, [], [], finished=None)
    pqtls("compare", *folders)
    assert "cannot be judged" in pqtls("compare", *folders, "--fail-on", "bytes", status=1).stderr


def test_a_regression_in_time_still_fails(tmp_path):
    folders = runs(tmp_path, [cell()], [cell(connect_ms=200.0)])
    pqtls("compare", *folders, "--fail-on", "bytes", status=1)


@pytest.mark.parametrize("name", ["format-1", "format-1-own-server", "format-2"])
def test_a_stored_run_is_no_worse_than_itself(name):
    flags = ("--fail-on", "Bytes, round_trips", "--fail-on", "unsupported,failures")
    pqtls("compare", RUNS / name, RUNS / name, *flags)


def test_benches_fail_on_what_they_can_show(tmp_path):
    old = write_rounds(tmp_path / "old", {"kyber512": 10, "bikel1": 300}, drifting(0))
    times = {"kyber512": 10, "bikel3": 900}
    new = write_rounds(tmp_path / "new", times, drifting(0), failed=["bikel3"])
    pqtls("compare", old, new)
    pqtls("compare", old, old, "--fail-on", "unsupported,failures")
    for condition, name in (("unsupported", "bikel1"), ("failures", "bikel3")):
        said = pqtls("compare", old, new, "--fail-on", condition, status=1).stderr
        assert f"Fails on {condition}: {name}" in said
    assert "a bench has none" in pqtls("compare", old, new, "--fail-on", "bytes", status=2).stderr


@pytest.mark.parametrize(("text", "words"), [("byte", "Did you mean bytes?"), ("", "is empty")])
def test_a_mistyped_condition_is_bad_input(text, words):
    run = RUNS / "format-2"
    assert words in pqtls("compare", run, run, "--fail-on", text, status=2).stderr
