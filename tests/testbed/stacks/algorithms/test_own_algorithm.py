"""--algorithm, with PQClean's sources and with a toy that can be given faults."""

import csv
import io
import shutil

import pytest

from pqtls.testbed.stacks.algorithms import trial
from pqtls.testbed.stacks.algorithms.supplies import Supplies, on_this_machine
from pqtls.testbed.stacks.provider import load_provider
from tests.support.product import manifest, measured, pqtls, rows, summary
from tests.support.toy.folders import pqclean, toy

pytestmark = [pytest.mark.slow, pytest.mark.untimed]


def given(folders):
    return [word for folder in folders for word in ("--algorithm", folder)]


@pytest.fixture(scope="module")
def standards(compiler_image, tmp_path_factory):
    schemes = ("crypto_kem/ml-kem-768", "crypto_sign/ml-dsa-44")
    found = pqclean(compiler_image, tmp_path_factory.mktemp("pqclean"), *schemes)
    return [each / "clean" for each in found]


@pytest.fixture(scope="module")
def run(standards, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    kems = "mlkem768,own_mlkem768,p384_mlkem768,p384_own_mlkem768"
    sigs = "mldsa44,own_mldsa44,rsa3072_mldsa44,rsa3072_own_mldsa44"
    pqtls("run", *given(standards), "--kem", kems, "--sig", sigs, "-n", 2, "--out", out)
    return out


def test_pqcleans_sources_put_the_shipped_sizes_on_the_wire(run):
    cells = summary(run)
    assert {cell["outcome"] for cell in cells.values()} == {"ok"}
    columns = ("client_hello_bytes", "server_hello_bytes", "certificate_verify_bytes")
    for cell_id, cell in cells.items():
        shipped = cells[cell_id.replace("own_", "")]
        assert [cell[column] for column in columns] == [shipped[column] for column in columns]
    # FIPS 203, table 3, and FIPS 204, table 2.
    row = next(row for row in measured(run) if row["cell_id"] == "own_mlkem768-own_mldsa44")
    sizes = ("client_key_share_bytes", "server_key_share_bytes", "signature_bytes")
    assert [int(row[column]) for column in sizes] == [1184, 1088, 2420]
    assert min(int(row["group"]), int(row["signature_scheme"])) >= 0xFE00  # RFC 8446: private.


def test_the_run_records_the_sources_and_their_level(run):
    known = {row["name"]: row for row in manifest(run)["algorithms"]}
    digest = known["own_mlkem768"]["sources_sha256"]
    assert len(digest) == 64
    assert digest != known["own_mldsa44"]["sources_sha256"]
    assert digest[:12] in summary(run)["own_mlkem768-mldsa44"]["server_kem_implementation"]
    assert (known["own_mlkem768"]["nist_level"], known["own_mldsa44"]["nist_level"]) == (3, 2)


def test_predict_needs_no_sources(run):
    done = pqtls("predict", run, "--link", "rtt=100ms", "--csv")
    table = {(r["kem"], r["sig"]): r for r in csv.DictReader(io.StringIO(done.stdout))}
    assert table["own_mlkem768", "own_mldsa44"]["predicted_round_trips"] == "1"


def test_a_scenario_file_names_them_and_they_work_in_chains_and_modes(standards, tmp_path):
    shutil.copytree(standards[1], tmp_path / "my sig")
    (file := tmp_path / "s.yaml").write_text(
        f"algorithms: [{standards[0]}, my sig]\nchains: [web, 'leaf:ecdsap256']\n"
        "modes: [full, mutual+resumed, hello-retry]\nlinks: rtt=5ms\nn: 2\n"
    )
    pqtls("run", file, "--out", tmp_path / "out")
    cells = summary(tmp_path / "out").values()
    assert [(c["kem"], c["sig"], c["outcome"]) for c in cells] == [
        ("own_mlkem768", "own_mldsa44", "ok")
    ] * 6


def test_a_chain_from_certs_serves_in_a_later_run(standards, tmp_path):
    pqtls("certs", *given(standards[1:]), "--sig", "own_mldsa44", "--out", tmp_path / "chain")
    chain = ("--chain", tmp_path / "chain")
    pqtls("run", *given(standards), *chain, "-n", 1, "--out", tmp_path / "out")
    (cell,) = summary(tmp_path / "out").values()
    assert (cell["sig"], cell["outcome"]) == ("own_mldsa44", "ok")


def test_the_bench_measures_them_alone_as_hybrids_and_in_handshakes(
    standards, bench_image, tmp_path
):
    names = ("--kem", "own_mlkem768,x25519_own_mlkem768", "--aead", "aes256gcm")
    pqtls("bench", *given(standards), *names, "--budget", "20ms", "--out", tmp_path)
    table = rows(tmp_path / "bench/operations.csv")
    assert {row["outcome"] for row in table} == {"ok"}
    made = {(r["algorithm"], r["operation"]): r for r in table}
    assert made["own_mlkem768", "encaps"]["ciphertext_bytes"] == "1088"
    assert made["x25519_own_mlkem768", "encaps"]["ciphertext_bytes"] == "1120"
    assert made["own_mldsa44", "sign"]["signature_bytes"] == "2420"
    assert made["own_mldsa44", "sign"]["code"].startswith("sources ")
    for name in ("handshakes", "suites"):
        assert {row["outcome"] for row in rows(tmp_path / f"bench/{name}.csv")} == {"ok"}


KEM_FAULTS = {
    "wrong": (["-DWRONG"], "failed", "own_wrong is refused: its two shared secrets differ."),
    "crash": (["-DCRASH"], "failed", "own_crash is refused: it crashed (SIGSEGV) in encapsulation"),
    "chatter": (["-DCHATTER"], "failed", "It printed: debug: here"),
    "quit": (["-DQUIT"], "failed", "it ended its process with status 0 in encapsulation"),
    "typo": (["-Dmix=1"], "failed", "own_typo does not compile: "),
    "lacking": (["-Dshake256=k12"], "failed", "undefined reference to `k12'"),
    "huge": (["-DKEY_BYTES_OF_TOY=65301"], "unsupported", "has 65,301 bytes"),
    "largest": (["-DKEY_BYTES_OF_TOY=65300", "-DOUTPUT_BYTES_OF_TOY=65300"], "ok", ""),
    # These pass their trial.
    "stall": (["-DLOOP", r"-DONLY_IN=\"nginx\""], "failed", "signal 26"),
    "spin": (["-DLOOP", r"-DONLY_IN=\"client\""], "failed", "a call did not return"),
}
SIG_FAULTS = {
    "trusting": (["-DWRONG"], "failed", "own_trusting is refused: it accepts a tampered signature"),
    "long": (["-DOUTPUT_BYTES_OF_TOY=65536"], "unsupported", "has 65,536 bytes"),
    "cramped": (["-DLONGEST_MESSAGE=200"], "failed", "cannot make a certificate: it crashed"),
    "last": ([], "ok", ""),
    "falconlike": (["-DHEADER=42"], "ok", ""),
}


@pytest.fixture(scope="module")
def faulty(compiler_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    faults = KEM_FAULTS | {k: (["-DSIGNATURE", *v[0]],) for k, v in SIG_FAULTS.items()}
    named = [f"{name}={toy(folder / name, *fault[0])}" for name, fault in faults.items()]
    kems, sigs = (", ".join(f"own_{name}" for name in each) for each in (KEM_FAULTS, SIG_FAULTS))
    pairs = f"{{kem: [{kems}, x25519], sig: ed25519}}, {{kem: x25519, sig: [{sigs}]}}"
    (folder / "s.yaml").write_text(f"pairs: [{pairs}]\nn: 2\n")
    pqtls("run", folder / "s.yaml", *given(named), "--out", folder / "out", status=1)
    return summary(folder / "out")


@pytest.mark.parametrize("name", [*KEM_FAULTS, *SIG_FAULTS])
def test_a_fault_is_named_in_its_own_cell(faulty, name):
    _, outcome, words = (KEM_FAULTS | SIG_FAULTS)[name]
    cell = faulty[f"own_{name}-ed25519" if name in KEM_FAULTS else f"x25519-own_{name}"]
    assert cell["outcome"] == outcome, cell["reason"]
    assert words in cell["reason"]


def test_the_faults_cost_no_other_cell(faulty):
    cell = faulty["x25519-ed25519"]
    assert (cell["outcome"], cell["n"], cell["failures"]) == ("ok", "2", "0")


def test_a_signed_message_goes_on_the_wire_without_its_message(faulty):
    for name in ("last", "falconlike"):  # RFC 8446, 4.4.3: 8 bytes stand before the signature.
        assert faulty[f"x25519-own_{name}"]["certificate_verify_bytes"] == str(8 + 203)


def test_a_refused_kem_with_no_other_cell_leaves_no_run(compiler_image, tmp_path):
    folder = toy(tmp_path / "wrong", "-DWRONG")
    arguments = ("--algorithm", f"wrong={folder}", "--sig", "ed25519", "--out", tmp_path / "out")
    assert "own_wrong is refused: its two" in pqtls("run", *arguments, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_an_endless_loop_is_stopped_and_named(compiler_image, tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "LIMIT_S", 5)
    supplies = Supplies()
    row = supplies.catalogue([str(toy(tmp_path / "loop", "-DLOOP"))])["kem"]["own_toykem"]
    with on_this_machine() as node:
        found = load_provider(node, None).tried([row], supplies.own).trial(row)
    assert found.failure == (
        "own_toykem is refused: it had not finished after 5 s, and was stopped in encapsulation."
    )


def test_a_loop_in_one_lane_is_stopped_while_other_lanes_and_cells_go_on(compiler_image, tmp_path):
    folder = toy(tmp_path / "rare", "-DLOOP", r"-DONLY_IN=\"client\"", "-DONLY_CALL=3")
    cells = ("--algorithm", folder, "--kem", "own_toykem,x25519", "--sig", "ed25519", "-n", 12)
    link = ("--link", "rtt=20ms,loss=0.01%", "--lanes", 4)
    pqtls("run", *cells, *link, "--out", tmp_path / "out", status=1)
    found = {cell["kem"]: cell for cell in summary(tmp_path / "out").values()}
    assert "a call did not return" in found["own_toykem"]["reason"]
    assert (found["x25519"]["outcome"], found["x25519"]["n"]) == ("ok", "12")


def test_two_variants_of_a_function_are_refused_by_their_files(compiler_image, tmp_path):
    folder = toy(tmp_path / "twice")
    for name in ("thash robust.c", "thash_simple.c"):
        (folder / name).write_text("int thash(void) { return 0; }\n")
    arguments = ("--algorithm", folder, "--sig", "ed25519", "--out", tmp_path / "out")
    said = pqtls("run", *arguments, status=2).stderr
    assert "multiple definition of thash in thash robust.c and thash_simple.c" in said


@pytest.mark.parametrize("flag", ["\N{EN DASH}O2", "-mavx22", "-march=pi", "CFLAGS=-O2"])
def test_a_mistyped_flag_is_blamed_on_its_file(compiler_image, tmp_path, flag):
    arguments = ("--algorithm", toy(tmp_path / "typed", flag), "--sig", "ed25519")
    said = pqtls("run", *arguments, "--out", tmp_path / "out", status=2).stderr
    assert "Correct that flag in compile_flags.txt" in said


def test_the_order_of_the_flags_changes_no_code_point(compiler_image, tmp_path):
    named = [f"{name}={toy(tmp_path / name)}" for name in ("ref", "kyber768")]  # They collide.
    one, other = (Supplies().catalogue(each)["kem"] for each in (named, named[::-1]))
    assert (
        one["own_ref"].code_point == other["own_ref"].code_point != one["own_kyber768"].code_point
    )


def test_a_submission_as_nist_got_it_runs_and_other_sources_do_not_resume_it(
    compiler_image, tmp_path
):
    """With a test program, test vectors, CRLF, and a generator that nobody has seeded."""
    folder = toy(tmp_path / "Reference Implementation/toy 1")
    (folder / "PQCgenKAT_kem.c").write_text("#include <none.h>\nint\nmain()\n{ }\n")
    (folder / "PQCkemKAT_32.rsp").write_text("count = 0\n")
    (folder / "rng.c").write_text("int randombytes(char *x, long n) { __builtin_trap(); }\n")
    source = folder / "toy.c"
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
    command = ("run", "--algorithm", folder.parent, "--sig", "ed25519", "-n", 1)
    pqtls(*command, "--out", tmp_path / "old")
    assert summary(tmp_path / "old")["own_toykem-ed25519"]["outcome"] == "ok"

    source.write_bytes(source.read_bytes() + b"/* Faster. */\n")
    refusal = pqtls(*command, "--out", tmp_path / "old", status=2).stderr
    assert "the sources, flags or NIST level of own_toykem" in refusal
    pqtls(*command, "--out", tmp_path / "new")
    said = pqtls("compare", tmp_path / "old", tmp_path / "new").stderr
    assert "own_toykem was compiled from different sources" in said


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("#define CRYPTO_PUBLICKEYBYTES 1\n", "does not define CRYPTO_SECRETKEYBYTES"),
        ('#include "params.h"\n', "params.h: No such file"),
    ],
)
def test_an_api_h_that_is_not_nists_is_bad_input(compiler_image, tmp_path, header, words):
    (tmp_path / "api.h").write_text(header)
    assert words in pqtls("list", "--algorithm", tmp_path, status=2).stderr


def test_two_of_one_name_must_be_named(compiler_image, tmp_path):
    folders = [toy(tmp_path / name) for name in ("a", "b")]
    said = pqtls("list", *given(folders), status=2).stderr
    assert "would both be called own_toykem" in said
