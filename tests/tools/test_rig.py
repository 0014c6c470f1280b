"""The test hosts are what other tests take them for."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.support.product import docker, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.untimed]


def ssh(rig, destination, *command):
    argv = ("ssh", "-oBatchMode=yes", "-oConnectTimeout=20", destination, *command)
    return subprocess.run(argv, env=rig.env, capture_output=True, text=True)


def test_each_host_has_its_own_sshd_and_engine(two_hosts):
    engines = {docker("info", "--format={{.ID}}").decode()}
    for host in (two_hosts.client, two_hosts.server):
        logins = host.logins()
        done = ssh(two_hosts, host.name, "whoami; hostname; docker info --format={{.ID}}")
        user, name, engine = done.stdout.splitlines(keepends=True)
        assert (user, name, host.logins()) == ("pi\n", f"{host.name}\n", logins + 1)
        engines.add(engine)
    assert len(engines) == 3


@pytest.mark.parametrize(
    ("destination", "said"),
    [
        ("guest@pi-server", "docker.sock: connect: permission denied"),
        ("asks@pi-server", "Permission denied (publickey,password)"),
        ("refuses@pi-server", "Permission denied (publickey)"),
        ("pi-unknown", "Host key verification failed"),
    ],
)
def test_the_faults_are_real(two_hosts, destination, said):
    assert said in ssh(two_hosts, destination, "docker", "ps").stderr


def test_a_host_that_is_cut_off_is_silent_on_both_networks(two_hosts):
    client, server = two_hosts.client, two_hosts.server

    def answers(address, seconds):
        script = f"timeout {seconds} bash -c 'head -c 4 </dev/tcp/{address}/22' || echo $?"
        return client.run("sh", "-c", script).strip()

    addresses = (server.address, server.measured_address)
    before = server.snapshot()
    with server.offline():
        assert [answers(address, 0.5) for address in addresses] == ["124", "124"]
    assert [answers(address, 30) for address in addresses] == ["SSH-", "SSH-"]
    assert server.snapshot() == before


def test_a_host_that_is_back_takes_the_very_next_login(two_hosts):
    controller, server = two_hosts.controller, two_hosts.server
    with server.offline():
        controller.run("ip", "neighbour", "flush", "to", server.address)
        controller.run("bash", "-c", f"echo >/dev/udp/{server.address}/9")
        time.sleep(2.2)  # Past the last of Linux's three ARP requests, a second apart.
    done = ssh(two_hosts, server.name, "true")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("part", "change", "undo"),
    [
        ("routes", "ip route add 203.0.113.1 dev eth1 table 7", "ip route flush table 7"),
        ("rules", "ip rule add dport 4433 table 7", "ip rule del dport 4433 table 7"),
        ("offloads", "ethtool -K eth1 gso off", "ethtool -K eth1 gso on"),
        ("qdiscs", "tc qdisc add dev eth1 root pfifo", "tc qdisc del dev eth1 root"),
    ],
)
def test_a_snapshot_sees_a_change(two_hosts, part, change, undo):
    host = two_hosts.client
    before = host.snapshot()
    host.run(*change.split())
    changed = host.snapshot()
    host.run(*undo.split())
    assert changed[part] != before[part]
    assert host.snapshot() == before


@pytest.mark.usefixtures("two_hosts")  # For its check that hosts can run here.
def test_nothing_outlives_a_killed_test_run():
    argv = (sys.executable, "-m", "tests.support.hosts")
    with subprocess.Popen(argv, cwd=ROOT, stdout=subprocess.PIPE, text=True) as run:
        try:
            folder = Path(run.stdout.readline().split('"')[1].partition("/bin:")[0])
            assert "dockerd" in processes_of(folder)
        finally:
            run.send_signal(signal.SIGKILL)
    wait_for(lambda: not processes_of(folder) and not folder.exists())
    assert list(Path("/sys/fs/cgroup").glob(f"**/{folder.name}*")) == []


def processes_of(folder):
    listing = subprocess.check_output(("ps", "-Aww", "-o", "args="), text=True)
    return "\n".join(line for line in listing.splitlines() if folder.name in line)
