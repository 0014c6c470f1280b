"""Who is asked before the system changes. The commands here change only a temporary folder."""

import os
import pty
import subprocess
import sys

import pytest

from pqtls.testbed.engine import install

DRIVER = """
import os, sys
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine import install
os.geteuid = lambda: int(sys.argv[1])
try:
    install.run_as_root("X is missing.", [("sh", "-c", sys.argv[2])])
except PqtlsError as error:
    sys.exit(str(error))
"""
SUDO = '#!/bin/sh\ntouch used-sudo\nshift\nexec "$@"\n'


def attempt(folder, uid, answer, script="touch changed; echo noise"):
    """Run the policy, in a terminal if there is an answer. Returns (status, stdout, messages)."""
    (folder / "sudo").write_text(SUDO)
    (folder / "sudo").chmod(0o755)
    argv = (sys.executable, "-c", DRIVER, str(uid), script)
    options = {"cwd": folder, "env": {"PATH": f"{folder}:{os.defpath}"}, "timeout": 120}
    if answer is None:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, **options)
        return done.returncode, done.stdout, done.stderr.decode()
    ours, theirs = pty.openpty()
    try:
        os.write(ours, answer)
        done = subprocess.run(argv, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, **options)
        os.write(theirs, b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(ours, 4096)
        return done.returncode, done.stdout, shown.decode()
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize(
    ("uid", "answer", "goes_ahead"),
    [
        (0, None, True),
        (0, b"y\n", True),
        (0, b"n\n", False),
        (1000, None, False),
        (1000, b"YES\n", True),
        (1000, b"\n", False),
        (1000, b"\x04", False),
    ],
)
def test_only_a_yes_or_root_without_a_terminal_changes_anything(tmp_path, uid, answer, goes_ahead):
    status, stdout, messages = attempt(tmp_path, uid, answer)
    assert (tmp_path / "changed").exists() == goes_ahead
    assert (status == 0) == goes_ahead
    assert (tmp_path / "used-sudo").exists() == (goes_ahead and uid != 0)
    assert "X is missing." in messages
    assert "sh -c 'touch changed; echo noise'" in messages
    assert ("Go ahead?" in messages) == (answer is not None)
    assert stdout == b""


def test_a_failed_command_is_named(tmp_path):
    assert "`sh -c 'exit 7'` ended with status 7" in attempt(tmp_path, 0, None, "exit 7")[2]


@pytest.mark.parametrize(
    ("release", "packages"),
    [
        ({"ID": "debian", "VERSION_ID": "12"}, {"docker.io", "docker-compose"}),
        ({"ID": "debian", "VERSION_ID": "13"}, {"docker.io", "docker-cli", "docker-compose"}),
        ({"ID": "raspbian", "VERSION_ID": "12"}, {"docker.io", "docker-compose"}),
        ({"ID": "ubuntu", "VERSION_ID": "24.04"}, {"docker.io", "docker-compose-v2"}),
        ({"ID": "linuxmint", "ID_LIKE": "ubuntu debian"}, {"docker.io", "docker-compose-v2"}),
    ],
)
def test_each_distribution_gets_its_own_package_names(release, packages):
    assert {name for name in install.docker_packages(release) if "docker" in name} == packages
