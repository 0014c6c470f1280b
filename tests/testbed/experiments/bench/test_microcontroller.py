"""`pqtls bench --target`, against a paper that measured the real chip."""

import csv
import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.testbed.experiments.bench.microcontroller.firmware import (
    firmware_files,
    implementation_of,
)
from pqtls.testbed.scenario.values.targets import read_targets
from tests.support.product import docker, pqtls, rows, start, wait_for
from tests.support.terminal import on_terminal, unfolded
from tests.support.toy.folders import toy

pytestmark = [pytest.mark.untimed, pytest.mark.usefixtures("microcontroller_image")]

PUBLISHED = Path(__file__).parents[4] / "scenarios/published"
RAM_BYTES = 264 * 1024
ATTEMPTS = {"mldsa44": 4.25, "mldsa65": 5.1, "mldsa87": 3.85}  # FIPS 204, table 1.


def operations(folder, host="rp2040"):
    own = (row for row in rows(folder / "bench/operations.csv") if row["host"] == host)
    return {(row["algorithm"], row["operation"]): row for row in own}


@pytest.fixture(scope="module")
def paper(microcontroller_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    kems = ("--kem", "mlkem512,mlkem768,mlkem1024", "--budget", "10s", "--out", folder)
    pqtls("bench", "--target", "rp2040", *kems, "--sig", "mldsa44,mldsa65,mldsa87")
    pqtls("bench", "--target", "cortex-m4", *kems)
    return folder


def test_the_times_are_those_that_chhetri_measured(paper):
    ours = operations(paper)
    theirs = [
        row for row in rows(PUBLISHED / "rp2040-primitives.csv") if row["algorithm"][:2] == "ml"
    ]
    assert len(theirs) == 18
    for row in (row for row in theirs if row["operation"] != "sign"):
        share = 0.05 if "kem" in row["algorithm"] else 0.1
        own = ours[row["algorithm"], row["operation"]]
        assert float(own["mean_us"]) / 1000 == pytest.approx(float(row["ms"]), rel=share), row
        assert (own["emulated"], own["fits"], own["energy_basis"]) == ("1", "1", "estimate")
        assert float(own["energy_uj"]) == pytest.approx(0.0792 * float(own["mean_us"]))


def test_signing_takes_about_the_time_that_chhetri_measured(paper):
    """The mean of so few calls is left to chance. Their time at the expected attempts is not."""
    calls = pd.read_csv(paper / "bench/samples.csv.gz").dropna(subset="rejections")
    theirs = rows(PUBLISHED / "rp2040-signing.csv")
    assert len(theirs) == 3
    for row in theirs:
        own = calls[calls["algorithm"] == row["algorithm"]]
        line = np.polyfit(own["rejections"] + 1, own["time_us"] / 1000, 1)
        mean_ms = np.polyval(line, ATTEMPTS[row["algorithm"]])
        assert mean_ms == pytest.approx(float(row["mean_ms"]), rel=0.25)


def test_the_stacks_are_those_that_chhetri_measured(paper):
    ours, theirs = operations(paper), rows(PUBLISHED / "rp2040-memory.csv")
    assert len(theirs) == 6
    for row in theirs:
        stack_kib = int(ours[row["algorithm"], row["operation"]]["stack_bytes"]) / 1024
        assert stack_kib == pytest.approx(float(row["stack_kib"]), rel=0.03), row


def test_the_cortex_m4_takes_the_cycles_that_pqm4_measured(paper):
    ours = operations(paper, "cortex-m4")
    for row in rows(PUBLISHED / "cortex-m4-mlkem.csv"):
        cycles = sum(
            float(own["cycles"]) for (name, _), own in ours.items() if name == row["algorithm"]
        )
        assert cycles / 1000 == pytest.approx(float(row["kilocycles"]), rel=0.15)


def test_signing_is_repeated_about_as_often_as_fips_204_expects(paper):
    ours = operations(paper)
    for name, attempts in ATTEMPTS.items():
        own = ours[name, "sign"]
        assert int(own["n"]) == 100  # Though the budget allows fewer.
        three_errors = 3 * attempts / int(own["n"]) ** 0.5
        assert float(own["rejections_mean"]) + 1 == pytest.approx(attempts, abs=three_errors)
        assert not ours[name, "verify"]["rejections_mean"]


def test_the_ram_holds_the_keys_too(paper):
    own = operations(paper)["mlkem768", "decaps"]
    assert int(own["buffer_bytes"]) == 2400 + 1088 + 32  # FIPS 203, table 3.
    parts = ("stack_bytes", "heap_bytes", "static_bytes", "buffer_bytes")
    assert int(own["ram_bytes"]) == sum(int(own[part]) for part in parts)
    assert 0 < int(own["flash_bytes"]) < int(own["all_flash_bytes"])


def test_each_other_family_and_a_hybrid_agree_with_the_host(tmp_path):
    kems, sigs = (
        "hqc128,mceliece348864f,rsa2048,X25519MLKEM768",
        "p256_falcon512,sphincssha2128fsimple,rsa2048",
    )
    flags = ("--kem", kems, "--sig", sigs, "--budget", "1ms", "--out", tmp_path)
    shown = on_terminal("bench", "--target", "cortex-m4,flags=-Os -flto,name=m4", *flags)
    assert "encaps, p256_falcon512 keygen. A longer --budget" in unfolded(shown)
    found = rows(tmp_path / "bench/operations.csv")
    assert {row["outcome"] for row in found} == {"ok"}
    assert len(found) == 7 * 3 - 2  # An RSA key comes from the host.
    sizes = {row["algorithm"]: (row["public_key_bytes"], row["ciphertext_bytes"]) for row in found}
    assert sizes["X25519MLKEM768"] == ("1216", "1120")
    assert sizes["rsa2048"][0] == "270"  # PKCS #1: the modulus, the exponent and their headers.
    assert sizes["hqc128"] == ("2249", "4433")


@pytest.fixture(scope="module")
def toys(microcontroller_image, compiler_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    flags = {
        "plain": (),
        "unoptimised": ("-O0",),
        "quitter": ("-DQUIT",),
        "large": ("-DFRAME_BYTES=300000",),
        "endless": ("-DLOOP_ON_32_BITS",),
        "other": ("-DWRONG_ON_32_BITS",),
        "signer": ("-DSIGNATURE",),
    }
    given = [f"--algorithm={name}={toy(folder / name, *own)}" for name, own in flags.items()]
    more = ("--message", "100kB", "--budget", "10ms", "--out", folder / "out")
    done = pqtls("bench", "--target", "rp2040,flags=-O1,name=chip", *given, *more, status=1)
    return folder / "out", done.stdout


def test_an_algorithm_that_overflows_the_ram_does_not_fit_and_says_by_how_much(toys):
    folder, printed = toys
    found = operations(folder, "chip")
    large, over = found["own_large", "encaps"], int(found["own_large", "encaps"]["ram_over_bytes"])
    assert (large["outcome"], large["fits"]) == ("ok", "0")
    assert 300_000 - RAM_BYTES < over < 302_000 - RAM_BYTES
    assert f"{over:,} more than the chip has" in large["reason"]
    assert f"{over:,} B more RAM" in printed
    assert found["own_large", "keygen"]["fits"] == found["own_plain", "encaps"]["fits"] == "1"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("own_endless", "Its encaps had not returned after 1"),
        ("own_quitter", "Its encaps ended its program on the host."),
        ("own_other", "Its decaps gave another output than the same code on the host."),
    ],
)
def test_an_algorithm_that_goes_wrong_is_named_and_has_no_figures(toys, name, words):
    folder, printed = toys
    (row,) = (row for row in rows(folder / "bench/operations.csv") if row["algorithm"] == name)
    assert (row["outcome"], row["mean_us"]) == ("failed", "")
    assert words in row["reason"]
    assert name in printed and words in printed


def test_the_targets_level_is_measured_and_not_that_of_the_sources(toys):
    found = operations(toys[0], "chip")
    assert found["own_unoptimised", "encaps"]["cycles"] == found["own_plain", "encaps"]["cycles"]


def test_a_larger_message_takes_longer_to_sign(toys):
    own = [row for row in rows(toys[0] / "bench/operations.csv") if row["operation"] == "sign"]
    assert [(row["message_bytes"], row["signature_bytes"]) for row in own] == [
        ("32", "203"),
        ("100000", "203"),
    ]
    assert int(own[1]["ram_bytes"]) > 100_000  # Its signed message holds a copy.
    # SHAKE256 permutes once for each 136 bytes, and this signer twice besides.
    assert float(own[1]["cycles"]) / float(own[0]["cycles"]) == pytest.approx(738 / 3, rel=0.2)


def test_a_bench_that_was_interrupted_resumes_to_the_same_figures(paper, tmp_path):
    command = ("bench", "--target", "rp2040", "--sig", "mldsa44", "--budget", "10s")
    evidence = tmp_path / "bench/evidence.jsonl"
    with start(*command, "--out", tmp_path) as process:
        wait_for(lambda: evidence.exists() and evidence.read_text().count("\n") >= 2)
        os.killpg(process.pid, signal.SIGINT)
        assert "To resume" in process.communicate(timeout=60)[1]
    before = evidence.read_text()
    assert json.loads((tmp_path / "bench/bench.json").read_text())["finished"] is None
    assert "1 of 1 jobs were in the folder" in pqtls(*command, "--out", tmp_path).stderr
    assert evidence.read_text().startswith(before)
    whole = operations(paper)
    assert all(row == whole[key] for key, row in operations(tmp_path).items())


def test_a_comparison_finds_what_a_slow_multiplier_costs(tmp_path):
    old, new = tmp_path / "1", tmp_path / "32"
    for folder in (old, new):
        target = f"rp2040,multiplier={folder.name}"
        pqtls("bench", "--target", target, "--kem", "mlkem512", "--budget", "1s", "--out", folder)
    for pair, status, verdict in (((old, new), 1, "regression"), ((new, old), 0, "improvement")):
        shown = pqtls("compare", *pair, "--csv", status=status).stdout
        assert [row["verdict"] for row in csv.DictReader(shown.splitlines())] == [verdict] * 3


def test_every_algorithm_that_is_offered_has_its_sources_in_the_image(microcontroller_image):
    chip = read_targets(["rp2040"])["rp2040"]
    offered = [
        firmware_files(row, chip, ()) for row in shipped_catalogue() if implementation_of(row)
    ]
    folders = {files["pqclean"].decode() for files in offered if "pqclean" in files}
    headers = ("find", "/src/pqclean", "-name", "api.h")
    present = docker("run", "--rm", microcontroller_image, *headers).decode().split()
    assert {f"/src/pqclean/{folder}/clean/api.h" for folder in folders} == set(present)


def test_flags_that_gcc_refuses_are_bad_input(tmp_path):
    done = pqtls("bench", "--target", "rp2040,flags=-O2 -fspeed", "--out", tmp_path, status=2)
    assert "-fspeed" in done.stderr
    assert not list(tmp_path.iterdir())
