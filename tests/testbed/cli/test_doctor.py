import os
import subprocess
import uuid
from pathlib import Path

import pytest

from pqtls.testbed.cli import doctor
from pqtls.testbed.engine import install
from pqtls.testbed.engine.docker import Engine
from pqtls.testbed.topology.findings import judge_governor
from pqtls.testbed.topology.two_hosts.checks import hosts
from tests.support.terminal import on_terminal

GB = 10**9


def findings():
    return {finding.subject: finding for finding in doctor.examine()}


def test_a_working_machine_passes_with_a_line_for_each_check(image, capsys):
    assert doctor.doctor()
    lines = capsys.readouterr().out.splitlines()
    assert {line.split()[0] for line in lines} <= {"ok", "warning"}
    for subject in ("Python", "Docker", "Compose", "Image", "Links", "Disk", "Load", "Governor"):
        assert any(line.split()[1] == subject for line in lines)


def test_its_lines_fit_a_terminal_and_hang_beneath_their_text(image):
    lines = on_terminal("doctor").splitlines()
    assert any(line.startswith("ok       Image       pqtls:") for line in lines)
    assert all(line.startswith(("ok ", "warning ", " " * 21)) for line in lines)


def test_the_network_of_another_run_is_reported(image):
    run = f"doctortest{uuid.uuid4().hex[:8]}"
    subprocess.run(("docker", "network", "create", "--label", f"pqtls.run={run}", run), check=True)
    try:
        found = findings()["Other runs"]
    finally:
        subprocess.run(("docker", "network", "rm", run), check=False)
    assert found.level == "warning"
    assert run in found.text


def test_a_stale_image_is_reported_and_not_built(image, monkeypatch):
    monkeypatch.setattr("pqtls.testbed.engine.images.image.hash_sources", lambda name: "0" * 12)
    for _ in range(2):
        assert "make images" in findings()["Image"].text


def test_missing_docker_is_a_problem_and_is_not_installed(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(install, "run_as_root", lambda *_: pytest.fail("doctor installs"))
    monkeypatch.setattr(install, "apt_release", lambda: {"ID": "debian", "VERSION_ID": "13"})
    assert not doctor.doctor()
    said = capsys.readouterr().out
    assert (
        "Docker is not installed. Install it with `sudo apt-get install docker.io docker-cli"
        in said
    )


def test_fedora_is_told_of_podman(tmp_path, monkeypatch):
    (tmp_path / "dnf").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(install, "apt_release", lambda: None)
    assert "`sudo dnf install podman`" in install.engine_remedy()


def test_links_are_judged_alike_with_the_image_and_before_it(image, monkeypatch):
    probed = findings()["Links"]
    monkeypatch.setattr(doctor, "find_image", lambda: None)
    assert findings()["Links"] == probed


def test_a_blacklisted_netem_gets_the_command_that_loads_it(tmp_path, monkeypatch):
    # No module is loaded, whatever this kernel has.
    (script := tmp_path / "facts.sh").write_text(hosts.SCRIPT.read_text().replace("/sys/", "/no/"))
    monkeypatch.setattr(hosts, "SCRIPT", script)
    for name, line in {
        "modprobe": '[ "$1" = --dry-run ] || echo blacklist sch_netem',
        "modinfo": "echo net-sch-netem",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    found = findings()["Links"]
    assert "userspace emulator" in found.text
    assert "`sudo modprobe -a sch_netem`" in found.text


@pytest.mark.parametrize(
    ("finding", "level", "words"),
    [
        (doctor.judge_disk("Disk", Path("/x"), 5 * GB, 4 * GB), "ok", "5.0 GB"),
        (doctor.judge_disk("Disk", Path("/x"), 3 * GB, 4 * GB), "warning", "room for 4 GB"),
        (doctor.judge_disk("Disk", Path("/x"), 0, 4 * GB), "problem", "room for 4 GB"),
        (doctor.judge_load(1.5, 8), "ok", "1.5 on 8"),
        (doctor.judge_load(1.5, 2), "warning", "stop other work"),
        (judge_governor("performance", "pin it"), "ok", "performance"),
        (judge_governor("ondemand, performance", "pin it"), "warning", "pin it"),
        (doctor.judge_shaping(has_netem=True, has_tun=True), "ok", "tc netem"),
        (doctor.judge_shaping(has_netem=False, has_tun=True), "ok", "emulator"),
        (doctor.judge_shaping(has_netem=False, has_tun=False), "warning", "modprobe tun"),
    ],
)
def test_each_state_gets_its_level_and_remedy(finding, level, words):
    assert finding.level == level
    assert words in finding.text


@pytest.mark.parametrize(
    ("client", "builder"), [({}, "the classic builder"), ({"Version": "29.2.1"}, "BuildKit")]
)
def test_a_new_client_with_buildx_takes_buildkit_on_an_old_engine(monkeypatch, client, builder):
    monkeypatch.delenv("DOCKER_BUILDKIT", raising=False)
    engine = Engine("20.10.24", (), "", 2, GB, "", "", "")
    info = {"ClientInfo": {"Plugins": [{"Name": "buildx"}], **client}}
    assert doctor.describe_builder(engine, info).startswith(builder)
