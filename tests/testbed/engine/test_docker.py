"""Finding Docker and Compose. States that this machine is not in are played by small scripts."""

import json
import shlex
import subprocess

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine import docker as engine
from pqtls.testbed.engine import install

INFO = {
    "ServerVersion": "20.10.0",
    "OSType": "linux",
    "NCPU": 4,
    "MemTotal": 2**32,
    "KernelVersion": "6.6",
    "Architecture": "aarch64",
    "OperatingSystem": "Raspberry Pi OS",
}
PLUGIN = {"ClientInfo": {"Plugins": [{"Name": "compose", "Version": "v2.26.1"}]}}
STOPPED = "Cannot connect to the Docker daemon at unix:///var/run/docker.sock."
STOPPED_29 = "failed to connect to the docker API at unix:///var/run/docker.sock; check the path"
DENIED = "permission denied while trying to connect to the Docker daemon socket"
uncached_engine = engine.ensure_engine.__wrapped__


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """Makes commands in an otherwise empty PATH, on a system where pqtls installs nothing."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setattr(install, "apt_release", lambda: None)

    def command(name, stdout="", stderr=""):
        text = json.dumps(stdout) if isinstance(stdout, dict) else stdout
        calls = tmp_path / f"{name}.calls"
        (tmp_path / name).write_text(
            f"#!/bin/sh\necho >> {shlex.quote(str(calls))}\necho {shlex.quote(text)}\n"
            f"echo {shlex.quote(stderr)} >&2\nexit {int(bool(stderr))}\n"
        )
        (tmp_path / name).chmod(0o755)
        return calls

    return command


def test_the_real_engine_is_described_as_its_own_commands_describe_it():
    found = engine.ensure_engine()
    server = subprocess.check_output(("docker", "version", "--format", "{{.Server.Version}}"))
    assert found.version == server.decode().strip()
    assert found.compose_version in subprocess.check_output((*found.compose, "version")).decode()


def test_the_plugin_is_found_in_one_call(fake):
    calls = fake("docker", INFO | PLUGIN)
    assert uncached_engine() == engine.Engine(
        "20.10.0", ("docker", "compose"), "2.26.1", 4, 2**32, "6.6", "aarch64", "Raspberry Pi OS"
    )
    assert calls.read_text() == "\n"


def test_standalone_compose_is_asked_once_until_it_is_replaced(fake):
    fake("docker", INFO)
    calls = fake("docker-compose", "1.29.2")
    assert uncached_engine().compose == ("docker-compose",)
    assert uncached_engine().compose_version == "1.29.2"
    assert calls.read_text() == "\n"
    fake("docker-compose", "v2.40.10")
    assert uncached_engine().compose_version == "2.40.10"


@pytest.mark.parametrize(
    ("stdout", "stderr", "message"),
    [
        (INFO | {"ServerVersion": "19.03.15"}, "", "Docker 19.03.15 is too old"),
        (INFO | {"ServerVersion": "20.9.0"}, "", "too old"),
        (INFO | {"OSType": "windows"}, "", "Switch it to Linux containers"),
        ({"host": {}}, "", "not Docker's"),
        (INFO, "", "Compose is not installed"),
        ("", STOPPED, "not running. Start"),
        ("", STOPPED_29, "not running. Start"),
        ({"ServerErrors": [STOPPED]}, "", "not running. Start"),
        ("", DENIED, "usermod -aG docker"),
        ("", "Cannot connect to unix:///home/u/.docker/desktop/docker.sock", "docker context ls"),
    ],
)
def test_each_fault_gets_its_own_remedy(fake, stdout, stderr, message):
    fake("docker", stdout, stderr)
    fake("dockerd")
    with pytest.raises(PqtlsError, match=message):
        uncached_engine()


@pytest.mark.parametrize(
    ("stdout", "stderr", "message"),
    [("1.25.0", "", "Compose 1.25.0 is too old"), ("", "No module named x", "does not work")],
)
def test_an_unfit_compose_is_refused(fake, stdout, stderr, message):
    fake("docker", INFO)
    fake("docker-compose", stdout, stderr)
    with pytest.raises(PqtlsError, match=message):
        uncached_engine()


def test_a_docker_host_that_points_nowhere_is_named(tmp_path, monkeypatch):
    engine.ensure_engine()
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(PqtlsError, match="No Docker daemon answers at DOCKER_HOST=unix://"):
        engine.docker_info()


def test_another_system_is_told_what_to_install(fake):
    with pytest.raises(PqtlsError, match=r"not installed\. Install Docker Engine 20\.10"):
        uncached_engine()


def test_the_command_carries_on_after_installing(fake, monkeypatch):
    monkeypatch.setattr(install, "install_docker", lambda: fake("docker", INFO))
    monkeypatch.setattr(install, "install_compose", lambda: fake("docker-compose", "1.29.2"))
    assert uncached_engine().compose_version == "1.29.2"
