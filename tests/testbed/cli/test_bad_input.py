"""Refused with the cause and exit status 2, before Docker is so much as looked for."""

import os

import pytest

from tests.support.product import pqtls

PAIR = ("--kem", "mlkem768", "--sig", "falcon1024")


def refused(folder, *arguments):
    environment = os.environ | {"DOCKER_HOST": f"unix://{folder}/no.sock"}
    done = pqtls(*arguments, status=2, cwd=folder, env=environment)
    assert done.stdout == ""
    return done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--kem", "mlkem786", "--sig", "falcon1024"), "mlkem768"),
        (("--kem", "falcon1024", "--sig", "falcon1024"), "is a signature"),
        (("--kem", "mceliece348864", "--sig", "falcon1024"), "cannot fit in a TLS key share"),
        ((*PAIR, "-n", "0"), "0"),
        ((*PAIR, "--shard", "0/4"), "from 1 to N"),
        ((*PAIR, "--shard", "5/4"), "from 1 to N"),
        ((*PAIR, "--provider", "absent.so"), "Cannot read the provider absent.so"),
        ((*PAIR, "--provider", "."), "Is a directory"),
    ],
)
def test_bad_flags_are_named_and_leave_no_folder(tmp_path, arguments, words):
    said = refused(tmp_path, "run", *arguments)
    assert words in said
    assert "Docker" not in said
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "content"),
    [("thesis.tex", "mine"), ("run.json", "{}"), ("run.json", "[1"), ("summary.csv", "a,b")],
)
def test_a_folder_with_other_data_is_never_written_to(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert "holds other data" in refused(tmp_path, "run", *PAIR, "--out", ".")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, content)]


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    assert "is a file" in refused(tmp_path, "run", *PAIR, "--out", "file")
    assert "Not a directory" in refused(tmp_path, "run", *PAIR, "--out", "file/below")


def test_a_run_from_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_text('{"tool": "pqtls", "format_version": 999}')
    assert "Upgrade pqtls" in refused(tmp_path, "report", ".")


def test_a_dry_run_needs_no_docker_and_writes_nothing(tmp_path):
    environment = os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/no.sock"}
    arguments = ("--kem", "x25519,x448", "--sig", "ed25519", "--link", "rtt=200ms", "--dry-run")
    shown = pqtls("run", *arguments, "--lanes", 1, cwd=tmp_path, env=environment).stdout
    assert "x448" in shown
    # 200 handshakes, each of three round trips: two minutes.
    assert "2 cells, 100 handshakes a cell. Estimated time: 2 min." in shown
    assert not list(tmp_path.iterdir())
