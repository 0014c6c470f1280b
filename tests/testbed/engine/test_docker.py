"""Finding Docker and Compose. States that this machine is not in are played by small scripts."""

import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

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
TOO_NEW = "client version 1.53 is too new. Maximum supported API version is 1.41"
# The keys that pqtls reads of Podman 5.4's `info`.
PODMAN_HOST = {
    **{"arch": "amd64", "buildahVersion": "1.39.3", "cgroupControllers": [], "cpus": 2},
    **{"hostname": "pc", "kernel": "6.12", "memTotal": 2**32, "os": "linux"},
    "distribution": {"distribution": "debian", "version": "13"},
    "idMappings": {"uidmap": [{"size": 1}, {"size": 65536}]},
    "security": {"rootless": True},
    **{"rootlessNetworkCmd": "pasta", "pasta": {"executable": "/usr/bin/pasta"}},
}
PODMAN = {"host": PODMAN_HOST, "store": {"graphRoot": "/s"}, "version": {"Version": "5.4.2"}}
uncached_engine = engine.ensure_engine.__wrapped__


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """Makes commands in an otherwise empty PATH, on a system where pqtls installs nothing."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ("DOCKER_HOST", "DOCKER_API_VERSION", "PQTLS_ENGINE"):
        monkeypatch.setenv(name, "")  # So that what pqtls sets is undone too.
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


@pytest.mark.parametrize(
    "docker", [None, (PODMAN, ""), ("", STOPPED)], ids=["absent", "is-podman", "has-no-daemon"]
)
def test_podman_is_taken_where_there_is_no_docker_engine(fake, docker, monkeypatch):
    monkeypatch.setattr(install, "lacks_daemon", lambda: True)
    fake("podman", PODMAN)
    if docker:
        fake("docker", *docker)
    found = uncached_engine()
    assert (found.product, found.version, found.architecture) == ("Podman", "5.4.2", "x86_64")
    assert (found.rootless, found.compose, found.cpu_shares) == (True, (), False)
    assert json.loads(engine.HOST.run("docker", "info")) == PODMAN


def test_docker_comes_first_unless_podman_is_asked_for(fake, monkeypatch):
    fake("podman", PODMAN)
    fake("docker", INFO | PLUGIN)
    assert uncached_engine().product == "Docker"
    monkeypatch.setenv("PQTLS_ENGINE", "podman")
    assert uncached_engine().product == "Podman"
    monkeypatch.setenv("PQTLS_ENGINE", "lxc")
    with pytest.raises(PqtlsError, match="Set it to docker or podman"):
        uncached_engine()


def test_podman_behind_dockers_client_is_not_taken_for_an_old_docker(fake):
    # The one answer serves `info` and `version`.
    fake("docker", INFO | {"ServerVersion": "5.4.2", "Components": [{"Name": "Podman Engine"}]})
    assert uncached_engine().product == "Podman"


@pytest.mark.parametrize(
    ("stdout", "stderr", "message"),
    [
        (PODMAN | {"version": {"Version": "3.4.4"}}, "", "Podman 3.4.4 is too old"),
        (PODMAN | {"host": PODMAN_HOST | {"idMappings": {"uidmap": [{}]}}}, "", "--add-subuids"),
        (PODMAN | {"host": PODMAN_HOST | {"pasta": {"executable": ""}}}, "", "needs pasta.*passt"),
        ("", "Cannot connect to Podman. Try `podman machine init`", "podman machine start"),
        ("nonsense", "", "not Podman's"),
    ],
)
def test_each_fault_of_podman_gets_its_own_remedy(fake, stdout, stderr, message, monkeypatch):
    monkeypatch.setenv("PQTLS_ENGINE", "podman")
    fake("podman", stdout, stderr)
    with pytest.raises(PqtlsError, match=message):
        uncached_engine()


def test_a_client_that_is_too_new_is_told_its_daemons_api(fake, tmp_path, monkeypatch):
    fake("fitting", INFO | PLUGIN)
    fake("refusing", {"ServerErrors": [TOO_NEW]})
    fake("docker")
    (tmp_path / "docker").write_text(
        '#!/bin/sh\n[ "$DOCKER_API_VERSION" = 1.41 ] && exec fitting\nexec refusing\n'
    )
    assert uncached_engine().version == "20.10.0"
    assert os.environ["DOCKER_API_VERSION"] == "1.41"
    monkeypatch.setenv("DOCKER_API_VERSION", "1.53")
    with pytest.raises(PqtlsError, match="Unset DOCKER_API_VERSION"):
        uncached_engine()


def test_debian_12s_podman_does_not_keep_docker_from_being_installed(fake, monkeypatch):
    fake("podman", PODMAN | {"version": {"Version": "4.3.1"}})
    monkeypatch.setattr(install, "lacks_daemon", lambda: True)
    monkeypatch.setattr(install, "install_docker", lambda: fake("docker", INFO | PLUGIN))
    assert uncached_engine().product == "Docker"


def test_two_threads_may_ask_a_client_that_is_too_new(fake, tmp_path):
    fake("fitting", INFO | PLUGIN)
    fake("refusing", {"ServerErrors": [TOO_NEW]})
    fake("docker")
    (tmp_path / "docker").write_text(
        '#!/bin/sh\n[ "$DOCKER_API_VERSION" = 1.41 ] && exec fitting\n'
        "/bin/sleep 0.2\nexec refusing\n"
    )
    with ThreadPoolExecutor(2) as pool:
        asked = [pool.submit(engine.docker_info) for _ in range(2)]
    assert [each.result()["ServerVersion"] for each in asked] == ["20.10.0"] * 2
