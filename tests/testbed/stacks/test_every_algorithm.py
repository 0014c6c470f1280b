"""Every algorithm completes a handshake with nginx."""

import csv
import io
import re

import pytest

from tests.conftest import ROOT
from tests.support.product import measured, pqtls, rows, summary

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

TABLE = rows(ROOT / "scenarios/algorithms.csv")
QUICK = {"sphincs": "sphincssha2128fsimple", "slhdsa": "slhdsasha2128f"}


def runnable(kind):
    return {row["name"] for row in TABLE if row["kind"] == kind and not row["unsupported"]}


@pytest.fixture(scope="module")
def every_kem(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kems")
    kems = "all,mceliece348864"
    pqtls("run", "--kem", kems, "--sig", "ed25519", "-n", 2, "--out", folder)
    return folder


def test_every_kem_completes(every_kem):
    assert {c["kem"] for c in summary(every_kem).values() if c["outcome"] == "ok"} == runnable(
        "kem"
    )


def test_the_table_has_the_sizes_of_the_key_shares_on_the_wire(every_kem):
    columns = ("client_key_share_bytes", "server_key_share_bytes")
    assert {row["kem"]: [row[column] for column in columns] for row in measured(every_kem)} == {
        row["name"]: [row["public_key_bytes"], row["output_bytes"]]
        for row in TABLE
        if row["kind"] == "kem" and not row["unsupported"]
    }


def test_key_shares_grow_the_hellos_by_the_sizes_in_fips_203(every_kem):
    cells = summary(every_kem)
    base = cells["mlkem512-ed25519"]
    # FIPS 203, table 3: encapsulation key and ciphertext, less those of ML-KEM-512.
    for kem, key, ciphertext in (("mlkem768", 1184, 1088), ("mlkem1024", 1568, 1568)):
        cell = cells[f"{kem}-ed25519"]
        assert int(cell["client_bytes"]) - int(base["client_bytes"]) == key - 800
        assert int(cell["server_bytes"]) - int(base["server_bytes"]) == ciphertext - 768


def test_a_kem_that_cannot_fit_is_unsupported_and_the_run_goes_on(every_kem):
    cell = summary(every_kem)["mceliece348864-ed25519"]
    assert (cell["outcome"], cell["n"], cell["client_bytes"]) == ("unsupported", "0", "")
    assert "key share" in cell["reason"]


def test_every_signature_completes_with_its_own_code_point(image, tmp_path):
    pqtls("run", "--kem", "x25519", "--sig", "all", "-n", 1, "--out", tmp_path)
    seen = {row["sig"]: int(row["signature_scheme"]) for row in measured(tmp_path)}
    table = [row for row in TABLE if row["kind"] == "sig" and not row["unsupported"]]
    assert seen == {row["name"]: int(row["code_point"], 16) for row in table}
    largest = {row["name"]: int(row["output_bytes"]) for row in table if row["output_bytes"]}
    for row in (row for row in measured(tmp_path) if row["sig"] in largest):
        size, varies = int(row["signature_bytes"]), re.search(r"^p\d|falcon\d", row["sig"])
        assert 0.8 * largest[row["sig"]] < size <= largest[row["sig"]]
        assert varies or size == largest[row["sig"]], row["sig"]


@pytest.mark.parametrize(("kind", "other"), [("kem", "--sig=ed25519"), ("sig", "--kem=x25519")])
def test_every_family_completes_over_quic(image, tmp_path, kind, other):
    """Each family's largest member, but for SPHINCS+ and SLH-DSA, whose largest are slow."""
    table = [row for row in TABLE if row["kind"] == kind and row["name"] in runnable(kind)]
    table.sort(key=lambda row: int(row["output_bytes"] or 0) + int(row["public_key_bytes"] or 0))
    chosen = {row["family"]: row["name"] for row in table}
    chosen |= {family: name for family, name in QUICK.items() if family in chosen}
    names = ",".join(chosen.values())
    pqtls("run", f"--{kind}={names}", other, "--transport=quic", "-n", 1, "--out", tmp_path)
    outcomes = {cell[kind]: cell["outcome"] for cell in summary(tmp_path).values()}
    assert outcomes == dict.fromkeys(chosen.values(), "ok")


def test_list_names_exactly_what_runs(image):
    listed = list(csv.DictReader(io.StringIO(pqtls("list", "--csv").stdout)))
    for kind in ("kem", "sig"):
        assert {row["name"] for row in listed if row["kind"] == kind} == runnable(kind)
    assert "nb-iot" in pqtls("list").stdout
