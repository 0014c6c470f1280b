"""Decoding in several processes gives the same tables, and leaves no process behind."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import block_folders
from pqtls.analysis.tables import workers
from pqtls.analysis.tables.latency import tables
from pqtls.analysis.tables.workers import Workers
from pqtls.testbed.engine.node import HOST, CommandError
from tests.conftest import ROOT
from tests.support.decoding.captures import tshark_in
from tests.support.product import wait_for

pytestmark = pytest.mark.untimed


def beside_another(pool, job):
    """Runs the job while this process's own place is taken."""
    taken, done = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(pool.run, lambda: (taken.set(), done.wait()))
        taken.wait()
        try:
            return pool.run(job)
        finally:
            done.set()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def test_a_job_alone_starts_no_process():
    assert Workers(4).run(os.getpid) == os.getpid()


def test_a_worker_is_kept_for_the_next_job_and_ends_with_its_pool():
    pool = Workers(2)
    pid = beside_another(pool, os.getpid)
    assert pid != os.getpid()
    assert beside_another(pool, os.getpid) == pid
    del pool
    assert not is_running(pid)


def test_an_error_in_a_worker_is_raised_as_it_is():
    with pytest.raises(CommandError) as raised:
        beside_another(Workers(2), partial(HOST.run, "sh", "-c", "echo no >&2; exit 7"))
    assert (raised.value.status, raised.value.stderr) == (7, "no")


def test_a_killed_worker_loses_no_job_and_is_replaced():
    pool = Workers(2)
    pid = beside_another(pool, os.getpid)
    os.kill(pid, signal.SIGKILL)
    assert beside_another(pool, partial(pow, 2, 10)) == 1024
    assert beside_another(pool, os.getpid) not in (pid, os.getpid())


def test_a_worker_ends_after_kill_9_of_its_parent():
    script = (
        "import os, tests.analysis.tables.test_workers as t; pool = t.Workers(2); "
        "print(t.beside_another(pool, os.getpid), flush=True); os.kill(os.getpid(), 9)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGKILL, b"")
    assert wait_for(lambda: not is_running(int(done.stdout)), 30)


@pytest.mark.parametrize("name", ["format-1-rate", "format-1-own-server"])
def test_a_worker_decodes_to_the_same_bytes(image, name, tmp_path, monkeypatch):
    def decoded(folder, tshark):
        shutil.copytree(ROOT / "tests/fixtures/runs" / name, folder)
        kept = tables.Tables(folder, read_manifest(folder), tshark)
        kept.add(block_folders(folder), rebuild=True)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.?sv")}

    with tshark_in(image) as tshark:
        here = decoded(tmp_path / "here", tshark)
        # With no second try in this process, which would hide a worker that cannot decode.
        monkeypatch.setattr(Workers, "run", lambda _, job: workers._Worker().run(job))
        monkeypatch.setattr(tables, "WORKER_BYTES", 0)
        assert decoded(tmp_path / "there", tshark) == here
