"""`pqtls doctor --hosts`, against hosts that really have the faults, where a namespace can."""

import contextlib
import re
import shutil
import socket
import subprocess
import sys
import time
from collections import defaultdict

import pytest

from pqtls.testbed.engine.node import HOST, Node
from pqtls.testbed.topology.two_hosts.checks.hosts import (
    judge_clock,
    judge_modules,
    judge_system,
)
from pqtls.testbed.topology.two_hosts.checks.ports import check_ports
from tests.support.device import trees
from tests.support.product import pqtls

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

SQUATTER = (
    "import socket, sys; s = socket.create_server(('', 4435)); print(flush=True); sys.stdin.read()"
)


def examine(rig, hosts, status):
    """The lines of each section, by subject."""
    sections = {}
    for part in pqtls("doctor", "--hosts", hosts, env=rig.env, status=status).stdout.split("\n\n"):
        heading, *lines = part.splitlines()
        found = sections[heading.split()[1]] = defaultdict(str)
        for line in lines:
            found[line[9:20].strip()] += f"{line[:8].strip()}: {line[21:]}\n"
    return sections


@contextlib.contextmanager
def mounted(host, *arguments):
    host.run("mount", *arguments)
    try:
        yield
    finally:
        host.run("umount", arguments[-1])


@contextlib.contextmanager
def firewall(host, rule):
    host.run("iptables", "-I", "INPUT", *rule.split())
    try:
        yield
    finally:
        host.run("iptables", "-D", "INPUT", *rule.split())


def answering(host, folder, program, answer):
    """A namespace has no clock or word size of its own, so there a program must stand in."""
    (folder / program).write_text(f"#!/bin/sh\necho {answer}\n")
    (folder / program).chmod(0o755)
    return mounted(host, "--bind", folder / program, shutil.which(program, path="/usr/bin:/bin"))


def test_sound_hosts_pass_and_are_left_as_they_were(two_hosts, tmp_path):
    client, server = two_hosts.client, two_hosts.server
    file = tmp_path / "hosts.yaml"
    file.write_text(
        f"client: {{ssh: pi-client, address: {client.measured_address}}}\n"
        f"server: {{ssh: pi-server, address: {server.measured_address}}}\n"
    )
    before = [host.snapshot() for host in (client, server)]
    found = examine(two_hosts, file, 0)
    assert [host.snapshot() for host in (client, server)] == before
    for end in ("client", "server"):
        assert all(found[end][name].startswith("ok") for name in ("System", "Clock", "Docker"))
    assert f"{server.measured_address} (eth1)" in found["them"]["Network"]
    assert "ok: the client reaches ports 4433-4689/tcp, 4689/udp" in found["them"]["Ports"]

    trial = ("unshare", "--net", "tc", "qdisc", "add", "dev", "lo", "root", "netem")
    has_netem = "yes" in client.run("sh", "-c", '"$@" && echo yes; true', "sh", *trial)
    assert ("lacks sch_netem" in found["client"]["Links"]) == (not has_netem)


@pytest.fixture(scope="module")
def faults(two_hosts, tmp_path_factory):
    """One look at two hosts with many faults at once."""
    client, server, folder = two_hosts.client, two_hosts.server, tmp_path_factory.mktemp("faults")
    board = trees.plant(folder, trees.PI4 | {trees.ALARM: "1\n"})
    pipe = subprocess.PIPE
    with (
        answering(client, folder, "getconf", 32),
        answering(client, folder, "date", 86400),
        mounted(server, "-t", "tmpfs", "-o", "size=20m", "tmpfs", "/var/lib/docker"),
        mounted(server, "--bind", board / "proc/cpuinfo", "/proc/cpuinfo"),
        mounted(server, "--bind", board / "sys/class", "/sys/class"),
        firewall(server, "-p tcp --dport 4440:4442 -j DROP"),
        firewall(server, "-p tcp --dport 4500 -j REJECT"),
        firewall(server, "-p udp --dport 4689 -j DROP"),
        subprocess.Popen(
            (*server.prefix, sys.executable, "-c", SQUATTER), stdin=pipe, stdout=pipe
        ) as squatter,
    ):
        squatter.stdout.readline()
        return examine(two_hosts, "pi-client,guest@pi-server", 2)


@pytest.mark.parametrize(
    ("section", "subject", "pattern"),
    [
        ("client", "System", r"problem: .* 32-bit system, though its kernel is 64-bit.*Imager"),
        ("client", "Clock", r"problem: It is [\d,]+ days behind .* timedatectl set-ntp true"),
        ("server", "Docker", r"problem: .*sudo usermod -aG docker"),
        ("server", "Disk", r"problem: Only 0.0 GB free in /var/lib/docker. Make room"),
        ("server", "Device", r"ok: Raspberry Pi 4 Model B Rev 1.5, Cortex-A72"),
        ("server", "Sensors", r"warning: 49 °C. Under-voltage now. .* power supply"),
        ("them", "Ports", r"problem: .* already uses port 4435/tcp\. .* another first `port`"),
        ("them", "Ports", r"problem: .* reach ports 4440-4442/tcp, 4500/tcp, 4689/udp of .*ufw"),
    ],
)
def test_each_fault_gets_its_remedy(faults, section, subject, pattern):
    assert re.search(pattern, faults[section][subject]), faults[section][subject]


def test_a_silent_host_hides_nothing_of_a_fresh_one_without_docker(two_hosts):
    server = two_hosts.server
    with contextlib.ExitStack() as stack:
        for program in set(server.run("sh", "-c", "realpath $(which -a docker dockerd)").split()):
            stack.enter_context(mounted(server, "--bind", "/dev/null", program))
        found = examine(two_hosts, "pi@192.0.2.99,pi-server", 2)
    assert re.match(r"problem: .*192\.0\.2\.99: it does not answer", found["client"]["SSH"])
    assert re.match(r"problem: .*not installed.*make deploy", found["server"]["Docker"])
    assert all(found["server"][name].startswith("ok") for name in ("System", "Clock", "Disk"))
    assert "them" not in found


def test_without_python_the_ports_are_said_to_be_unchecked(tmp_path):
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    bare = Node("server", ("env", f"PATH={tmp_path}"))
    (finding,) = check_ports(HOST, bare, "127.0.0.1", range(4433, 4434))
    assert (finding.level, "python3 on the server" in finding.text) == ("warning", True)


def test_a_busy_udp_port_is_found():
    with socket.socket(type=socket.SOCK_DGRAM) as squatter:
        squatter.bind(("127.0.0.1", 0))
        port = squatter.getsockname()[1]
        (finding,) = check_ports(HOST, HOST, "127.0.0.1", range(port, port + 1))
    assert f"{port}/udp. Stop it" in finding.text


@pytest.mark.parametrize(
    ("machine", "bits", "words"),
    [
        ("aarch64", "64", None),
        ("x86_64", "64", None),
        ("aarch64", "32", "though its kernel is 64-bit"),
        ("armv7l", "32", "32-bit system (armv7l)"),
        ("i686", "32", "32-bit system (i686)"),
        ("riscv64", "64", "no image for riscv64"),
    ],
)
def test_only_a_64_bit_system_passes(machine, bits, words):
    finding = judge_system({"os": "Some OS", "machine": machine, "bits": bits})
    assert finding.level == ("problem" if words else "ok")
    assert (words or machine) in finding.text


@pytest.mark.parametrize(
    ("skew_s", "level", "words"),
    [
        (0, "ok", "agrees"),
        (95, "ok", "agrees"),  # The answer took 40 s.
        (-3600, "warning", "60 min behind"),
        (40 + 3 * 86400, "warning", "3 days ahead of"),
        (40 * 365 * 86400, "problem", "no certificate is valid"),
    ],
)
def test_a_clock_is_a_problem_only_outside_the_certificates_years(skew_s, level, words):
    now_s = int(time.time())
    finding = judge_clock(now_s + skew_s, now_s, now_s + 40)
    assert (finding.level, words in finding.text) == (level, True)


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({}, "shaped by tc netem"),
        ({"lacks": "sch_netem", "distribution": "ubuntu"}, "apt install linux-modules-extra-"),
        ({"lacks": "sch_netem", "distribution": "fedora"}, "dnf install kernel-modules-extra"),
        ({"lacks": "sch_netem", "distribution": "fedora"}, "&& sudo modprobe -a sch_netem"),
        ({"lacks": "sch_netem", "some_modules": "1"}, "emulator, which costs CPU time. Reboot"),
        ({"lacks": "sch_netem act_mirred"}, "only the link `none` works"),
    ],
)
def test_a_missing_module_gets_its_distributions_remedy(facts, words):
    assert words in judge_modules(facts | {"tun": "1"}).text
