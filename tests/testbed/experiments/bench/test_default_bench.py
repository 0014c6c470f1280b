"""`pqtls bench` with no names, and with a budget so short that no time in it means much."""

from collections import defaultdict

import pytest

from pqtls.analysis import load, load_bench
from tests.conftest import ROOT
from tests.support.product import manifest, pqtls, rows

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

TABLE = rows(ROOT / "scenarios/algorithms.csv")
# Public key, secret key, and ciphertext or signature: FIPS 203, table 3; FIPS 204, table 2; and
# FIPS 205, table 2, whose secret key is twice the public one (section 9.1).
FIPS_BYTES = {
    "mlkem512": (800, 1632, 768),
    "mlkem768": (1184, 2400, 1088),
    "mlkem1024": (1568, 3168, 1568),
    "mldsa44": (1312, 2560, 2420),
    "mldsa65": (1952, 4032, 3309),
    "mldsa87": (2592, 4896, 4627),
    **{
        f"slhdsa{hashing}{size}": (key, 2 * key, signature)
        for hashing in ("sha2", "shake")
        for size, key, signature in (
            *(("128s", 32, 7856), ("128f", 32, 17088), ("192s", 48, 16224)),
            *(("192f", 48, 35664), ("256s", 64, 29792), ("256f", 64, 49856)),
        )
    },
}


def table(folder, name):
    return rows(folder / "bench" / f"{name}.csv")


@pytest.fixture(scope="module")
def everything(bench_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    pqtls("bench", "--budget", "1ms", "--meter", "none", "--out", folder)
    return folder


def test_with_no_names_every_algorithm_has_every_operation(everything):
    found = defaultdict(set)
    for row in table(everything, "operations"):
        assert (row["outcome"], float(row["median_us"]) > 0) == ("ok", True), row
        if row["in_tls"] == "1" and row["operation"] != "import":
            found[row["kind"], row["algorithm"]].add((row["operation"], row["message_bytes"]))
    ends = {size: {("sign", size), ("verify", size)} for size in ("32", "1000000")}
    for row in TABLE:
        kem = {("encaps", ""), ("decaps", "")}
        wanted = {("keygen", "")} | (kem if row["kind"] == "kem" else ends["32"] | ends["1000000"])
        assert found.pop((row["kind"], row["name"])) >= wanted
    assert {name for _, name in found} == {"aes256gcm", "chacha20poly1305", "asconaead128"}


def test_sizes_are_those_of_the_standards_in_every_implementation(everything):
    found = defaultdict(set)
    for row in table(everything, "operations"):
        made = row["ciphertext_bytes"] or row["signature_bytes"]
        found[row["algorithm"]].add((row["public_key_bytes"], row["secret_key_bytes"], made))
    for name, sizes in FIPS_BYTES.items():
        assert found[name] == {tuple(map(str, sizes))}
    # RFC 7748 and RFC 8032; and the Classic McEliece submission of 2022.
    assert found["x25519"] == {("32", "32", "32")}
    assert found["ed25519"] == {("32", "32", "64")}
    assert found["mceliece6688128"] == {("1044992", "13932", "208")}


@pytest.mark.parametrize("bits", [2048, 3072, 4096])
def test_rsa_key_transport_sends_a_modulus_each_way(everything, bits):
    rows = [r for r in table(everything, "operations") if r["algorithm"] == f"rsa{bits}"]
    sizes = {(r["public_key_bytes"], r["ciphertext_bytes"]) for r in rows if r["kind"] == "kem"}
    # RFC 8017, appendix A.1.1: DER adds two headers of 4 bytes, a sign byte, and 5 for 65537.
    assert sizes == {(str(bits // 8 + 14), str(bits // 8))}


def test_a_suite_sends_its_parts_and_is_labelled_as_not_tls(everything):
    suites = [row for row in table(everything, "suites") if row["sig"] == "mldsa44"]
    assert {row["protocol"] for row in suites} == {"not TLS"}
    sent = {r["side"]: int(r["sent_bytes"]) for r in suites if r["kem"] == "mceliece348864f"}
    server = 96 + 2420 + 1000 + 16
    assert sent == {"client": 261120, "server": server, "both": 261120 + server}


def test_the_folder_opens_as_a_run_with_no_cells(everything, tmp_path):
    assert manifest(everything)["cells"] == []
    assert {row["name"] for row in manifest(everything)["algorithms"]} == {r["name"] for r in TABLE}
    assert len(load(everything).summary) == 0
    assert len(load_bench(everything).operations) == len(table(everything, "operations"))
    assert "Classic McEliece 8192128" in (everything / "report.html").read_text()
