"""The estimates for Merkle Tree Certificates, against sums from the draft and stored captures."""

import csv
import io
import shutil

import pytest
from asn1crypto import core, parser, pem, x509
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.predict.measured import measure
from pqtls.analysis.predict.merkle import message_bytes, size_profiles
from pqtls.analysis.predict.resized import with_certificate
from pqtls.analysis.predict.table import unshaped_cells
from pqtls.analysis.tables.results import read_run
from tests.conftest import ROOT
from tests.support.command import WIDE, pqtls

RUNS = ROOT / "tests/fixtures/runs"
MLDSA = RUNS / "format-1-rate"


def predicted(run, *flags):
    done = pqtls("predict", run, "--link", "rtt=100ms", "--csv", *flags)
    return list(csv.DictReader(io.StringIO(done.stdout)))


def sizes(run, *flags):
    return {row["certificate"]: int(row["certificate_bytes"]) for row in predicted(run, *flags)}


def sequence(*parts):
    return parser.emit(0, 1, 16, b"".join(parts))


def vector(length_bytes, content):
    return len(content).to_bytes(length_bytes) + content


def as_the_draft_encodes(run, hashes, signatures):
    """A Certificate message with every field of sections 5.1 and 6.2, and zeros for the proofs."""
    (path,) = (run / "evidence/certificates").glob("*-leaf.crt")
    old = x509.Certificate.load(pem.unarmor(path.read_bytes())[2])["tbs_certificate"]
    algorithm = sequence(core.ObjectIdentifier("1.3.6.1.4.1.44363.47.0").dump())
    name = core.ObjectIdentifier("1.3.6.1.4.1.44363.47.1").dump(), core.UTF8String("32473.1").dump()
    kept = [e.dump() for e in old["extensions"] if e["extn_id"].dotted != "1.3.6.1.4.1.32473.1.1"]
    signed = sequence(
        *(old["version"].dump(), core.Integer(1 << 48 | 12345).dump(), algorithm),
        sequence(parser.emit(0, 1, 17, sequence(*name))),
        *(old[field].dump() for field in ("validity", "subject", "subject_public_key_info")),
        parser.emit(2, 1, 3, sequence(*kept)),
    )
    cosigned = (vector(1, bytes.fromhex("81fd5901")) + vector(2, bytes(n)) for n in signatures)
    proof = (
        vector(2, b"") + bytes(12) + vector(2, bytes(32 * hashes)) + vector(2, b"".join(cosigned))
    )
    certificate = sequence(signed, algorithm, parser.emit(0, 0, 3, b"\0" + proof))
    return b"\x0b" + vector(3, vector(1, b"") + vector(3, vector(3, certificate) + vector(2, b"")))


@pytest.mark.parametrize(
    ("name", "flags", "signatures"),
    [
        ("format-1-rate", ["--mtc"], [2420] * 3),
        ("format-1-own-chain", ["--cosigners", "1"], [2420]),
        ("format-1-response", ["--cosigners", "ML-DSA-87, 2 x ed25519"], [4627, 64, 64]),
        ("format-1-rate", ["--cosigners=2:mldsa65", "--cosigners=rsa2048"], [3309, 3309, 256]),
    ],
)
def test_the_size_is_that_of_the_drafts_encoding(name, flags, signatures):
    found = sizes(RUNS / name, *flags)
    assert found["mtc-landmark"] == len(as_the_draft_encodes(RUNS / name, 23, []))
    assert found["mtc-standalone"] == len(as_the_draft_encodes(RUNS / name, 12, signatures))


def test_the_sizes_add_up_by_hand():
    found = sizes(MLDSA, "--mtc")
    # The proof and its 18 bytes of framing replace the signature. The serial number is 13 bytes
    # shorter, the issuer's name 10 longer, and each of two algorithm identifiers 1 longer.
    assert found["mtc-landmark"] == found["measured"] - 2420 + 736 + 18 - 13 + 10 + 2
    assert found["mtc-standalone"] == found["mtc-landmark"] - 736 + 384 + 3 * (7 + 2420)


def test_a_key_of_any_length_is_counted():
    """The library takes a length that ends in 0x80 for an indefinite one."""
    (path,) = (MLDSA / "evidence/certificates").glob("*-leaf.crt")
    leaf = pem.unarmor(path.read_bytes())[2]
    whole, profile = x509.Certificate.load(leaf), size_profiles()[0]
    signed = whole["tbs_certificate"]
    key, signature = signed["subject_public_key_info"], whole.contents[len(signed.dump()) :]
    algorithm = key.contents[: parser.peek(key.contents)]
    for more in range(256):
        new = sequence(algorithm, parser.emit(0, 0, 3, bytes(1 + 1312 + more)))
        longer = sequence(sequence(signed.contents.replace(key.dump(), new)), signature)
        assert message_bytes(longer, profile) == message_bytes(leaf, profile) + more


def test_cosigners_that_outgrow_the_window_cost_a_round_trip():
    trips = [predicted(MLDSA, "--cosigners", n)[2]["predicted_round_trips"] for n in (3, 4)]
    assert trips == ["1", "2"]  # About 13.0 and 15.5 kB, where ten segments hold 14.5.


@pytest.fixture(scope="module")
def captured():
    runs = [read_run(ROOT / "tests/fixtures/predict" / name) for name in ("pairs", "modes")]
    cells = {k: v for run in runs for k, v in measure(run.folder, unshaped_cells(run)).items()}
    return {name: own for name, own in cells.items() if own.attempt["certificate_bytes"]}


def test_the_model_of_openssls_buffer_gives_the_writes_of_every_capture(captured):
    assert len(captured) == 12
    for name, (script, _, attempt) in captured.items():
        again = with_certificate(script, attempt, attempt["certificate_bytes"])
        written = ([w.size_bytes for w in each.flights[-2]] for each in (again, script))
        assert next(written) == next(written), name


@given(st.integers(100, 70_000))
def test_another_size_changes_the_bytes_and_not_the_computing(captured, size_bytes):
    script, _, attempt = captured["mlkem768-mldsa87"]
    old, new = script.flights[1], with_certificate(script, attempt, size_bytes).flights[1]
    more_bytes = size_bytes - 7486 + 22 * ((size_bytes - 1) // 16384)
    assert sum(w.size_bytes for w in new) == 13460 + more_bytes
    assert sum(w.after_ms for w in new) == pytest.approx(sum(w.after_ms for w in old))


def test_every_estimate_is_labelled_and_the_other_rows_stay():
    run = RUNS / "format-1-modes"
    rows = predicted(run, "--mtc")
    assert [row for row in rows if row["basis"] == "prediction"] == predicted(run)
    added = [row for row in rows if row["certificate"] != "measured"]
    assert all(row["basis"] == "estimate" and "certs-05" in row["assumes"] for row in added)
    assert {row["mode"]: row["outcome"] for row in added} == {
        **dict.fromkeys(("full", "mutual", "hello-retry"), "predicted"),
        "compressed": "not predicted",
    }
    shown = pqtls("predict", run, "--link", "geo", "--mtc", columns=WIDE)
    assert shown.stdout.count("mtc-") == shown.stdout.count(" (estimate)") == 6
    assert "3 mldsa44 cosignatures of 2,420 bytes" in shown.stderr


def test_without_the_leaf_there_is_no_estimate(tmp_path):
    run = shutil.copytree(MLDSA, tmp_path / "run", ignore=shutil.ignore_patterns("*-leaf.crt"))
    measured, *estimates = predicted(run, "--mtc")
    assert measured["outcome"] == "predicted"
    assert ["lacks its leaf" in row["reason"] for row in estimates] == [True, True]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--cosigners", "0"], "from 1 to 100"),
        (["--cosigners", "1.5"], "from 1 to 100"),
        (["--cosigners", "2:mldsa45"], "Did you mean"),
        (["--cosigners", "mlkem768"], "is a KEM"),
        (["--cosigners", "?"], "2:mldsa65"),
        (["--cosigners", "28"], "holds 65,535"),
        (["--mtc", "--device", RUNS / "format-2-chip"], "one at a time"),
    ],
)
def test_wrong_cosigners_are_bad_input(flags, words):
    assert words in pqtls("predict", MLDSA, "--link", "geo", *flags, status=2).stderr
