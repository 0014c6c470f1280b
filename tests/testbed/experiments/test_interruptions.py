"""Ctrl-C, kill -9, a full disk and a second run: nothing is left behind, and nothing is lost."""

import json
import os
import shutil
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.conftest import cannot_run
from tests.support.product import (
    manifest,
    measured,
    pqtls,
    remains_of,
    rows,
    run_id_of,
    start,
    summary,
    wait_for,
)

pytestmark = pytest.mark.slow

N = 3000
LONG = ("run", "--kem", "x25519,mlkem512", "--sig", "ed25519", "-n", N)
SHORT = ("run", "--kem", "x25519", "--sig", "ed25519", "-n", 3)


@contextmanager
def running(*arguments):
    process = start(*arguments)
    try:
        yield process, wait_for(lambda: run_id_of(process))
    finally:
        process.terminate()
        process.communicate()


def assert_whole(folder):
    assert Counter(row["cell_id"] for row in measured(folder)) == dict.fromkeys(summary(folder), N)
    attempts = [(row["cell_id"], row["attempt"]) for row in rows(folder / "handshakes.csv")]
    assert len(attempts) == len(set(attempts))
    assert manifest(folder)["finished"]


def test_ctrl_c_during_start_up_leaves_nothing(image, tmp_path):
    with running(*LONG, "--out", tmp_path / "out") as (process, run_id):
        wait_for(lambda: len(remains_of(run_id)) > 1)
        os.killpg(process.pid, signal.SIGINT)
        _, said = process.communicate()
    assert (process.returncode, remains_of(run_id)) == (130, [])
    assert "Traceback" not in said


def test_a_run_resumes_after_ctrl_c_and_after_kill_9(image, tmp_path):
    command = (*LONG, "--out", tmp_path)
    with running(*command) as (process, run_id):
        wait_for((tmp_path / "evidence/000001").exists)
        os.killpg(process.pid, signal.SIGINT)
        _, said = process.communicate()
    assert (process.returncode, remains_of(run_id)) == (130, [])
    assert "To resume" in said
    kept = (tmp_path / "handshakes.csv").read_text()
    assert 0 < sum(int(cell["n"]) for cell in summary(tmp_path).values()) < 2 * N
    assert "unfinished" in pqtls("report", tmp_path).stderr

    with running(*command) as (process, run_id):
        wait_for((tmp_path / "evidence/.partial").exists)
        os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: not any("toolbox" in name for name in remains_of(run_id)))
    with (tmp_path / "handshakes.csv").open("a") as table:
        table.write("x25519-ed25519,a row cut sh")

    pqtls(*command)
    assert remains_of(run_id) == []
    assert (tmp_path / "handshakes.csv").read_text().startswith(kept)
    assert_whole(tmp_path)


def test_a_run_resumes_after_a_full_disk(image, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=14m", "tmpfs", tmp_path]).returncode:
        cannot_run("mounting a small file system needs root")
    try:
        said = pqtls(*LONG, "--out", tmp_path, status=2).stderr
        assert "No space left" in said
        assert "To resume" in said
        first = (tmp_path / "evidence/000001/client.csv").read_bytes()
        subprocess.run(["mount", "-o", "remount,size=200m", tmp_path], check=True)
        pqtls(*LONG, "--out", tmp_path)
        assert (tmp_path / "evidence/000001/client.csv").read_bytes() == first
        assert_whole(tmp_path)
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_a_second_run_warns_and_leaves_the_first_alone(image, tmp_path):
    slow = ("run", "--kem", "x25519", "--sig", "ed25519", "--link", "rtt=200ms", "--lanes", 1)
    command = (*slow, "-n", 5000, "--out", tmp_path / "first")
    with running(*command) as (process, run_id):
        wait_for((tmp_path / "first/evidence/.partial").exists)
        before = remains_of(run_id)
        assert "which slows both" in pqtls(*SHORT, "--out", tmp_path / "second").stderr
        assert "Another pqtls is writing" in pqtls(*command, status=2).stderr
        assert (process.poll(), remains_of(run_id)) == (None, before)
    assert remains_of(run_id) == []


@pytest.fixture(scope="module")
def finished(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    pqtls(*SHORT, "--seed", 7, "--out", folder)
    return folder


def test_a_finished_run_is_not_measured_again(finished):
    before = (finished / "handshakes.csv").read_bytes()
    pqtls(*SHORT, "--out", finished)
    assert (finished / "handshakes.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (("-n", 4), "n: 3 there, 4 here"),
        (("--kem", "x448"), "it lacks x448-ed25519"),
        (("--link", "rtt=5ms"), "the scenario"),
        (("--seed", 8), "the seed"),
        (("--shard", "1/2"), "the shard"),
    ],
)
def test_another_scenario_does_not_resume_a_run(finished, more, words):
    before = (finished / "run.json").read_bytes()
    assert words in pqtls(*SHORT, *more, "--out", finished, status=2).stderr
    assert (finished / "run.json").read_bytes() == before


def test_another_image_does_not_resume_a_run(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "copy")
    recorded = manifest(copy)
    recorded["images"]["server"]["sources"] = "0" * 12
    recorded["packages"]["libc6"] = "1.0"
    (copy / "run.json").write_text(json.dumps(recorded))
    said = pqtls(*SHORT, "--out", copy, status=2).stderr
    assert "the image's sources" in said
    assert "libc6: 1.0 there" in said
    assert manifest(copy) == recorded
