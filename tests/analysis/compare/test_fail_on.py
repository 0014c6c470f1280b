"""`pqtls compare --fail-on`, on made-up and stored runs."""

import re

import pandas as pd
import pytest

from tests.conftest import ROOT
from tests.support.bench.invented import drifting, write_rounds
from tests.support.command import pqtls
from tests.support.repeat.runs import note, write_run

RUNS = ROOT / "tests/fixtures/runs"
ALL = ("bytes", "round-trips", "unsupported", "failures")


def cell(kem="k", failed=0, how="error", about=(), **columns):
    rows = pd.DataFrame({"connect_ms": [100.0] * 100, "round_trips": 1, "certificates": 1})
    rows["failure"] = [how] * failed + [""] * (100 - failed)
    about = dict(about)
    never_ran = about.keys() & {"failure", "unsupported"}
    return note(kem, lossy=True, **about), pd.DataFrame() if never_ran else rows.assign(**columns)


def losing(attempts, trips=1):
    """So many attempts lose a segment, which costs them a round trip."""
    lost = pd.Series([1] * attempts + [0] * (100 - attempts))
    return {"retransmissions": lost, "round_trips": trips + lost}


def mostly_late():
    """Every attempt loses a segment, which costs most of them a round trip."""
    return losing(70) | {"retransmissions": 1}


def runs(tmp_path, old, new, **changes):
    steady = cell("steady")
    return (
        write_run(tmp_path / "old", [steady, *old]),
        write_run(tmp_path / "new", [steady, *new], **changes),
    )


def runs_of(tmp_path, cases):
    """Each case is a cell, and begins with its arguments in the old run and in the new, or None."""
    old, new = (
        [cell(f"k{i}", **case[side]) for i, case in enumerate(cases) if case[side] is not None]
        for side in (0, 1)
    )
    return runs(tmp_path, old, new)


def failing(said):
    """The condition and the text, by the number of the case."""
    return {int(i): (name, text) for name, i, text in re.findall(FAILS, said)}


FAILS = r"Fails on (\S+): k(\d+)-s@none: (.*)"
UNSUPPORTED = {"about": {"unsupported": "No."}}
WORSE = [
    ({}, {"server_bytes": 1001}, "bytes", "server_bytes rose from 1,000 to 1,001"),
    ({}, {"client_bytes": 101, "server_bytes": 900}, "bytes", "client_bytes rose"),
    ({}, {"round_trips": 2}, "round-trips", "round_trips rose from 1 to 2"),
    (losing(60), losing(40, trips=2), "round-trips", "round_trips rose from 1 to 2"),
    (mostly_late(), {"round_trips": 2}, "round-trips", "round_trips rose from 1 to 2"),
    ({}, {"round_trips": None}, "round-trips", "is now empty"),
    ({}, UNSUPPORTED, "unsupported", "is now unsupported"),
    ({}, None, "unsupported", "the new run lacks it"),
    ({}, {"failed": 1}, "failures", "from 0 of 100 to 1 of 100"),
    ({}, {"failed": 9, "how": "timeout"}, "failures", "from 0 of 100 to 9 of 100"),
    ({"failed": 3, "how": "timeout"}, {"failed": 1}, "failures", "not a time-out"),
    ({"failed": 2}, {"failed": 15}, "failures", "from 2 of 100 to 15 of 100"),
    (None, {"about": {"failure": "Reset."}}, "failures", "It failed. Reset."),
]
NO_WORSE = [
    ({"round_trips": 2, "failed": 9}, {"server_bytes": 900}, ""),
    (UNSUPPORTED, UNSUPPORTED, ""),
    (losing(45), losing(55), ""),
    ({}, mostly_late(), ""),
    ({"failed": 2}, {"failed": 4}, "to 4 of 100. That may be chance."),
    ({}, {"failed": 1, "how": "timeout"}, "to 1 of 100. That may be chance."),
    ({"round_trips": None}, {"round_trips": None}, "not judged"),
    ({"chosen_group": "mlkem768"}, {"chosen_group": "x25519"}, "was mlkem768 and is x25519."),
    ({"http_status": 200}, {"http_status": 503}, "http_status was 200 and is 503."),
]
# A cell, a column, a rise that may be chance, and one that cannot.
VARYING = [
    # The certificate's signature and CertificateVerify's were 70 bytes each, and are now 72.
    ({"sig": "ecdsap256"}, "server_bytes", 4, 9),
    ({"sig": "falcon1024"}, "server_bytes", 20, 41),
    ({"sig": "mldsa44", "chain": "intermediate:ecdsap256"}, "server_bytes", 2, 9),
    ({"sig": "mldsa44", "mode": "mutual:falcon512"}, "client_bytes", 10, 41),
    ({"sig": "rsa2048", "chain": "own:shop"}, "server_bytes", 3, 13),
    ({"sig": "falcon1024", "mode": "mutual+resumed"}, "client_bytes", 16, 37),
    # With a host name of 21 characters, nginx's ticket is one block longer in some runs.
    ({"sig": "mldsa44", "mode": "resumed"}, "client_bytes", 16, 17),
    ({"sig": "mldsa44", "client_stack": "chromium"}, "client_bytes", 96, 97),
    ({"sig": "falcon512"}, "client_bytes", 0, 1),
    ({"sig": "falcon512", "mode": "resumed"}, "server_bytes", 0, 1),
    ({"sig": "falconpadded512"}, "server_bytes", 0, 1),
]


def test_each_change_fails_on_its_own_condition_alone(tmp_path):
    folders = runs_of(tmp_path, WORSE)
    unasked = pqtls("compare", *folders, "--csv")
    for condition in ALL:
        done = pqtls("compare", *folders, "--fail-on", condition, "--csv", status=1)
        assert done.stdout == unasked.stdout
        expected = {i: case[3] for i, case in enumerate(WORSE) if case[2] == condition}
        found = failing(done.stderr)
        assert found.keys() == expected.keys()
        assert all(name == condition and expected[i] in text for i, (name, text) in found.items())


def test_what_is_no_worse_passes(tmp_path):
    said = pqtls("compare", *runs_of(tmp_path, NO_WORSE), "--fail-on", ",".join(ALL)).stderr
    assert "Nothing fails" in said
    for i, (*_, words) in enumerate(NO_WORSE):
        own = [line for line in said.splitlines() if f"k{i}-s@none" in line]
        assert [words in line for line in own] == [True] * bool(words), i


def test_a_cell_that_is_gone_is_not_passed_in_silence(tmp_path):
    said = pqtls("compare", *runs(tmp_path, [cell()], []), "--fail-on", "bytes").stderr
    assert "k-s@none: It is not judged" in said


def test_signatures_that_vary_in_length_are_no_growth(tmp_path):
    cases = [
        ({"about": about, column: 5000}, {"about": about, column: 5000 + more})
        for about, column, *rises in VARYING
        for more in rises
    ]
    said = pqtls("compare", *runs_of(tmp_path, cases), "--fail-on", "bytes", status=1).stderr
    assert list(failing(said)) == list(range(1, len(cases), 2))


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


def test_the_csv_keeps_the_verdict_in_its_place_and_ends_with_the_later_axes():
    done = pqtls("compare", RUNS / "format-1-modes", RUNS / "format-2", "--csv")
    header, row = (line.split(",") for line in done.stdout.splitlines()[:2])
    assert header[7:9] == ["response_bytes", "verdict"]
    later = ["client_stack", "server_stack", "transport", "padded_to_bytes", "retry"]
    assert header[-7:] == [*later, "client_chain", "sessions"]
    assert row[-7:] == ["openssl", "nginx", "tcp", "0", "off", "leaf", "none"]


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
