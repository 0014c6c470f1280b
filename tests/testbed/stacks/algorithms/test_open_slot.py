"""Names that no table has, from a provider of the tests' own."""

import csv
import io
import shutil
import subprocess

import pytest

from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run
from tests.conftest import ROOT
from tests.support.product import docker, manifest, measured, pqtls, summary

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

KEMS = "perch-1.5,x25519_hqc3,kyber768,bream,cuckoo,x25519"


def table_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def tiny(compiler_image, path, flag=""):
    gcc = f"gcc -Wall -Wextra -Werror -O2 -shared -fPIC {flag} -x c - -o /tmp/m.so -lcrypto"
    command = ["docker", "run", "--rm", "-i", "--network=none", compiler_image]
    command += ["sh", "-c", f"{gcc} && cat /tmp/m.so"]
    source = (ROOT / "tests/support/provider/tiny.c").read_bytes()
    path.write_bytes(
        subprocess.run(command, input=source, stdout=subprocess.PIPE, check=True).stdout
    )
    return path


@pytest.fixture(scope="module")
def folder(compiler_image, tmp_path_factory):
    """It has two runs, with two versions of the provider."""
    folder = tmp_path_factory.mktemp("slot")
    for name, flag in (("old", ""), ("new", "-DMOVED")):
        module = tiny(compiler_image, folder / f"{name}.so", flag)
        arguments = ("--kem", KEMS, "--sig", "ed25519", "-n", 3, "--provider", module)
        done = pqtls("run", *arguments, "--out", folder / name)
        assert "bundled provider, not" not in done.stdout
    return folder


def test_list_has_the_modules_names_numbers_and_sizes_and_the_tables_facts(folder):
    done = pqtls("list", "--csv", "--provider", folder / "old.so")
    listed = {row["name"]: row for row in table_of(done) if row["implementation"] == "Tiny 4.2"}
    columns = ("code_point", "family", "nist_level", "status", "half_status")
    assert {name: [row[column] for column in columns] for name, row in listed.items()} == {
        "Perch-1.5": ["0xfe71", "unknown", "", "unknown", ""],
        "x25519_hqc3": ["0xfe73", "hqc", "3", "hybrid", "selected"],
        "kyber768": ["0xfe74", "kyber", "3", "superseded", ""],
        "bream": ["0xfe10", "unknown", "", "unknown", ""],
    }
    assert {(r["public_key_bytes"], r["output_bytes"]) for r in listed.values()} == {("77", "55")}
    assert "another code point" in listed["kyber768"]["note"]
    assert "a; b" in done.stderr


def test_they_are_measured_and_recorded(folder):
    cells, recorded = summary(folder / "old"), manifest(folder / "old")
    perch, classical = cells["Perch-1.5-ed25519"], cells["x25519-ed25519"]
    assert perch["outcome"] == cells["bream-ed25519"]["outcome"] == "ok"
    assert int(perch["server_bytes"]) - int(classical["server_bytes"]) == 55 - 32
    assert {r["group"] for r in measured(folder / "old") if r["kem"] == "Perch-1.5"} == {"65137"}
    assert recorded["providers"]["client"]["description"] == "Tiny 4.2"
    (row,) = (each for each in recorded["algorithms"] if each["name"] == "Perch-1.5")
    assert (row["code_point"], row["public_key_bytes"], row["output_bytes"]) == (0xFE71, 77, 55)


def test_a_number_that_openssl_has_taken_is_unsupported(folder):
    cell = summary(folder / "old")["cuckoo-ed25519"]
    assert cell["outcome"] == "unsupported"
    assert "0x001d, which libssl takes for x25519" in cell["reason"]


def test_inspect_never_gives_a_private_number_the_tables_name(folder, tmp_path):
    capture = folder / "old/evidence/000001/capture.pcapng"
    in_place = {row["kem"] for row in table_of(pqtls("inspect", capture, "--csv"))}
    assert in_place == {"Perch-1.5", "x25519_hqc3", "kyber768", "bream", "x25519"}
    copied = table_of(pqtls("inspect", shutil.copy(capture, tmp_path), "--csv"))
    assert {row["kem"] for row in copied} == {"0xfe71", "0xfe73", "0xfe74", "0xfe10", "x25519"}


def test_compare_does_not_pair_two_algorithms_of_one_name(folder):
    done = pqtls("compare", folder / "old", folder / "new", "--csv", "--threshold-ms", 9999)
    others = [row for row in table_of(done) if row["verdict"] == "another algorithm"]
    assert [(row["kem"], row["old_ms"]) for row in others] == [("Perch-1.5", "")]
    assert "Perch-1.5 (0xfe71 and 0xfe72)" in done.stderr


def test_the_dashboard_neither_pairs_them_nor_takes_them_for_classical(folder):
    report = build([read_run(folder / "old"), read_run(folder / "new")])
    twins = {cell["kem"] for cell in report.cells if cell["twin"] is not None}
    assert twins == {"x25519_hqc3", "kyber768", "bream", "x25519"}
    assert any("0xfe71 and 0xfe72" in text for text in report.warnings)
    perch = next(cell for cell in report.cells if cell["kem"] == "Perch-1.5")
    assert (perch["level"], perch["status"], perch["standard"]) == ("unknown", "unknown", False)


def test_a_bench_does_not_take_the_modules_algorithm_for_the_bundled_one(
    folder, bench_image, tmp_path
):
    out = shutil.copytree(folder / "old", tmp_path / "out")
    said = pqtls("bench", "--kem", "kyber768", "--out", out, status=2).stderr
    assert "the code point of kyber768 (0xfe74 there, 0x23c here)" in said
    said = pqtls("bench", "--only", "operations", "--budget", "5ms", "--out", out).stderr
    assert "The bench lacks the run's Perch-1.5, bream, cuckoo, kyber768, x25519_hqc3" in said


def test_a_bench_that_lacks_every_pair_of_the_run_asks_for_names(folder, tmp_path):
    pair = ("--kem", "bream", "--sig", "ed25519", "--provider", folder / "old.so")
    pqtls("run", *pair, "-n", 1, "--out", tmp_path)
    assert "No pair is left" in pqtls("bench", "--out", tmp_path, status=2).stderr
    assert not (tmp_path / "bench").exists()
    assert summary(tmp_path)["bream-ed25519"]["outcome"] == "ok"


def test_a_signature_of_an_unknown_name_runs_in_a_chain_and_at_the_client(image, tmp_path):
    bundled = docker(
        "run", "--rm", "--network=none", image, "cat", "/usr/local/lib/pqtls/bundled.so"
    )
    (module := tmp_path / "m.so").write_bytes(bundled.replace(b"falcon512", b"heron9999"))
    arguments = ("--kem", "x25519", "--sig", "heron9999", "--chain", "web", "--mode", "mutual")
    pqtls("run", *arguments, "-n", 2, "--provider", module, "--out", tmp_path / "out")
    (row, _) = measured(tmp_path / "out")
    assert (row["failure"], int(row["signature_scheme"])) == ("", 0xFED7)


def test_the_server_alone_can_keep_the_bundled_provider(folder, tmp_path):
    ends = ("--provider", folder / "old.so", "--server-provider", "bundled")
    pqtls("run", "--kem", "kyber768,x25519", "--sig", "ed25519", "-n", 1, *ends, "--out", tmp_path)
    assert "0xfe74 on the client, 0x023c on" in summary(tmp_path)["kyber768-ed25519"]["reason"]


def test_a_run_names_the_bundled_provider_even_if_only_an_issuer_needs_it(image, tmp_path):
    cell = ("--kem", "x25519", "--sig", "ed25519", "--chain", "leaf:falcon512", "-n", 1)
    said = pqtls("run", *cell, "--out", tmp_path).stdout
    assert "falcon512 ran in pqtls's bundled provider" in said


def test_a_dry_run_needs_neither_the_hosts_nor_a_module_that_loads_here(image, tmp_path):
    (module := tmp_path / "other.so").write_bytes(b"for another machine")
    cell = ("--kem", "x25519", "--sig", "ed25519", "--provider", module)
    done = pqtls("run", *cell, "--hosts", "127.0.0.1,127.0.0.2", "--dry-run")
    assert "knows only the bundled algorithms" in done.stderr
