"""Whatever becomes of what a command prints, it writes its report and keeps its exit status."""

import os
import shutil
import subprocess

import pytest

from tests.conftest import ROOT
from tests.support.product import COMMAND

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

STORED = ROOT / "tests/fixtures/runs/format-1-modes"


def unread(*arguments, **options):
    """As `pqtls .. 2>&1 | head`, once head has left."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = [COMMAND, *map(str, arguments)]
        return subprocess.run(command, stdout=pipe, stderr=pipe, **options).returncode


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


def test_a_run_whose_reader_has_left_is_measured_and_reported(image, tmp_path):
    assert unread("run", "--kem", "x25519", "--sig", "ed25519", "-n", 2, "--out", tmp_path) == 0
    assert (tmp_path / "report.html").exists()


def test_other_commands_keep_their_status_without_a_reader(run):
    assert unread("compare", run, run, "--csv") == 0
    assert unread("report", run / "absent") == 2


@pytest.mark.parametrize("encoding", ["latin-1", "ascii"])
def test_a_terminal_that_is_not_utf_8_gets_the_table(tmp_path, encoding):
    run = shutil.copytree(STORED, tmp_path / "Łódź")
    env = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run(
        [COMMAND, "report", run, STORED], capture_output=True, env=env, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert "mlkem768" in done.stdout.decode(encoding)
    assert (tmp_path / "report.html").exists()


def test_closed_streams_put_no_message_into_a_file(run):
    script = 'exec "$0" report "$1" >&- 2>&-'
    assert subprocess.run(["sh", "-c", script, COMMAND, run]).returncode == 0
    assert (run / "report.html").read_text().lower().startswith("<!doctype html>")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="only Linux has /dev/full")  # noqa: PTH110
def test_a_table_that_does_not_fit_on_the_disk_is_an_error(run):
    script = 'exec "$0" compare "$1" "$1" --csv >/dev/full'
    done = subprocess.run(["sh", "-c", script, COMMAND, run], capture_output=True, text=True)
    assert (done.returncode, "No space left" in done.stderr) == (2, True)
    assert "Exception" not in done.stderr
