"""Deployment and runs between two test hosts, each with its own sshd and its own Docker engine."""

import contextlib
import json
import os
import pty
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from tests.conftest import ROOT
from tests.support.hosts.runs import hosts_file, idle, left_as_found, states
from tests.support.product import COMMAND, manifest, measured, pqtls, rows, summary, wait_for
from tests.support.terminal import on_terminal, unfolded

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

MATRIX = ("--kem", "mlkem768,bikel1", "--sig", "mldsa87,mayo1", "-n", 5)
LINKS = ("--link", "none", "--link", "rtt=40ms")
ONE_CELL = ("--kem", "x25519", "--sig", "ed25519")
CPUFREQ = "/sys/devices/system/cpu/cpufreq"


def make(rig, *words):
    command = ("make", "--no-print-directory", "-C", ROOT, *words)
    # `make test` would hand its own state down.
    environment = {name: text for name, text in rig.env.items() if not name.startswith("MAKE")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def files_with_the_ssh_user(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if b"pi@pi-" in path.read_bytes()]


def logins(rig):
    return [rig.client.logins(), rig.server.logins()]


@contextlib.contextmanager
def running(rig, log, *arguments):
    with log.open("w") as said:
        command = (COMMAND, "run", *map(str, arguments))
        process = subprocess.Popen(
            command, env=rig.env, stdout=said, stderr=said, start_new_session=True
        )

    def until(condition):
        wait_for(lambda: process.poll() is not None or condition())
        assert condition(), log.read_text()

    try:
        yield process, until
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="module")
def deployed(two_hosts, image, arm64_image, tmp_path_factory):
    """The rig, the hosts file in which its server is emulated, and what the first deploy said."""
    file = hosts_file(two_hosts, tmp_path_factory.mktemp("deployed"), "arch: arm64")
    for host in (two_hosts.client, two_hosts.server):
        host.run("sh", "-c", "docker images --quiet | xargs -r docker rmi --force")
    before = logins(two_hosts)
    done = make(two_hosts, "deploy", f"HOSTS={file}")
    assert logins(two_hosts) == [count + 1 for count in before]
    return two_hosts, file, done


def test_deploy_sends_each_host_its_image_and_ends_with_a_handshake(deployed, image, arm64_image):
    rig, _, done = deployed
    listing = ("docker", "images", "--format={{.Repository}}:{{.Tag}}")
    assert rig.client.run(*listing).split() == [image]
    assert set(rig.server.run(*listing).split()) == {image, arm64_image}
    assert done.stderr.count("Sending pqtls:") == 3
    assert "handshake with pi-server (arm64, emulated)" in done.stdout


def test_a_second_deploy_sends_no_image_over_one_connection_a_host(deployed):
    rig, file, _ = deployed
    counter = ("cat", "/sys/class/net/eth0/statistics/rx_bytes")
    before, received = logins(rig), int(rig.server.run(*counter))
    assert "Deployed." in on_terminal("deploy", "--hosts", file, env=rig.env)
    assert int(rig.server.run(*counter)) - received < 2_000_000
    assert logins(rig) == [count + 1 for count in before]


@pytest.fixture(scope="module")
def matrix(deployed, tmp_path_factory):
    """All the while, the client talks to another port of the server, on the measured network."""
    rig, file, _ = deployed
    folder = tmp_path_factory.mktemp("matrix")
    talk = (
        f"while read -t 0.1; [ $? -gt 128 ]; do : </dev/tcp/{rig.server.measured_address}/9; done"
    )
    strict = "/proc/sys/net/ipv4/conf/all/rp_filter"
    rig.client.run("sh", "-c", f"echo 1 >{strict}")
    before = logins(rig)
    with (
        left_as_found(rig),
        subprocess.Popen(
            (*rig.client.prefix, "bash", "-c", talk),
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ),
    ):
        shown = on_terminal("run", *MATRIX, *LINKS, "--hosts", file, "--out", folder, env=rig.env)
    rig.client.run("sh", "-c", f"echo 0 >{strict}")
    assert logins(rig) == [count + 1 for count in before]
    return folder, unfolded(shown)


def test_two_hosts_give_the_bytes_of_one_machine(matrix, tmp_path):
    pqtls("run", *MATRIX, *LINKS, "--out", tmp_path)
    here, there = summary(tmp_path), summary(matrix[0])
    assert len(there) == 8
    for column in ("outcome", "n", "failures", "client_bytes", "server_bytes", "server_segments"):
        assert {key: there[key][column] for key in there} == {k: here[k][column] for k in here}


def test_other_stacks_run_between_two_hosts(deployed, stack_images, tmp_path):
    rig, stacks = deployed[0], ("--client", "go", "--server-stack", "rustls")
    hosts = ("--hosts", hosts_file(rig, tmp_path), "--link", "rtt=20ms")
    with left_as_found(rig):
        pqtls("run", *ONE_CELL, *stacks, *hosts, "-n", 3, "--out", tmp_path / "run", env=rig.env)
    (cell,) = summary(tmp_path / "run").values()
    assert (cell["outcome"], cell["server"], cell["round_trips"]) == ("ok", "rustls", "1")


def test_a_server_on_another_host_is_loaded_through_a_shared_link(deployed, tmp_path):
    rig, folder = deployed[0], tmp_path / "run"
    load = ("--link", "rate=2mbit", "--budget", "1s", "--hosts", hosts_file(rig, tmp_path))
    with left_as_found(rig):
        pqtls("capacity", *ONE_CELL, *load, "--out", folder, env=rig.env)
    (cell,) = rows(folder / "capacity/capacity.csv")
    assert cell["outcome"] == "ok" and 0 < 8 * float(cell["down_bytes_per_s"]) < 2e6 * 1.15
    assert files_with_the_ssh_user(folder) == []


def test_quic_meets_its_amplification_limit_between_two_hosts(deployed, tmp_path):
    rig, cell = deployed[0], ("--kem", "x25519", "--sig", "mldsa44", "--transport", "quic")
    hosts = ("--hosts", hosts_file(rig, tmp_path), "--link", "rtt=100ms", "--padding", "0B,2400B")
    with left_as_found(rig):
        pqtls("run", *cell, *hosts, "-n", 3, "--out", tmp_path / "run", env=rig.env)
    cells = summary(tmp_path / "run").values()
    assert [(c["outcome"], c["round_trips"]) for c in cells] == [("ok", "2"), ("ok", "1")]
    assert [float(c["connect_ms_p50"]) >= 100 * int(c["round_trips"]) for c in cells] == [True] * 2


def test_the_link_is_added_to_the_real_path_and_both_are_recorded(matrix):
    recorded = manifest(matrix[0])
    (bare,), (shaped,) = (recorded["calibration"][name] for name in ("none", "rtt=40ms"))
    assert bare["backend"] is None
    assert 0 < shaped["bare_rtt_ms"] < shaped["asked_rtt_ms"] == 40 < shaped["rtt_ms"]
    assert {host["interface"] for host in recorded["hosts"].values()} == {"eth1"}
    quickest = {
        link: min(float(row["tcp_ms"]) for row in measured(matrix[0]) if row["link"] == link)
        for link in ("none", "rtt=40ms")
    }
    assert quickest["none"] < 20 < 40 <= quickest["rtt=40ms"] < 60


def test_captures_hold_the_hosts_own_addresses_and_only_the_tests_ports(deployed, matrix, image):
    rig = deployed[0]
    fields = ("-Y", "tcp.flags == 0x002", "-T", "fields", "-e", "ip.src", "-e", "ip.dst")
    seen = set()
    for capture in matrix[0].glob("evidence/0*/capture.pcapng"):
        command = ("docker", "run", "--rm", "-i", "--network=none", image, "tshark", "-r", "-")
        with capture.open("rb") as file:
            listing = subprocess.check_output((*command, *fields, "-e", "tcp.dstport"), stdin=file)
        seen |= {tuple(line.split()) for line in listing.decode().splitlines()}
    ends = (rig.client.measured_address, rig.server.measured_address)
    assert seen == {(*ends, str(port)) for port in range(4433, 4437)}


def test_results_from_an_emulated_host_are_marked(matrix):
    folder, shown = matrix
    recorded = manifest(folder)
    assert [host["emulated"] for host in recorded["hosts"].values()] == [False, True]
    assert recorded["images"]["server"]["arch"] == "arm64"
    for table in ("summary.csv", "handshakes.csv"):
        assert {row["emulated"] for row in rows(folder / table)} == {"1"}
    for text in (shown, (folder / "report.html").read_text()):
        assert "the server (pi-server) ran under CPU emulation" in text


def test_no_file_of_a_run_names_the_ssh_user(matrix):
    assert files_with_the_ssh_user(matrix[0]) == []


def test_a_run_of_two_hosts_is_not_resumed_on_one(matrix):
    said = pqtls("run", *MATRIX, *LINKS, "--out", matrix[0], status=2).stderr
    assert "the hosts (client: pi-client there, local here)" in said


def test_the_command_can_run_on_the_client_itself_with_every_mode(deployed, tmp_path):
    rig = deployed[0]
    modes = ("--mode", "mutual,resumed,compressed", "--chain", "web", "--link", "rtt=10ms")
    with left_as_found(rig):
        arguments = (*ONE_CELL, *modes, "-n", 2, "--hosts", "local,pi-server", "--out", tmp_path)
        rig.client.run(COMMAND, "run", *arguments)
    assert [cell["outcome"] for cell in summary(tmp_path).values()] == ["ok"] * 3
    assert manifest(tmp_path)["hosts"]["server"]["address"] == rig.server.address


@contextlib.contextmanager
def cpufreq_on(host):
    """A namespace has no CPUs of its own, so there these files are plain ones."""
    parent = os.path.dirname(CPUFREQ)  # noqa: PTH120
    online = host.run("cat", f"{parent}/online")
    host.run("mount", "-t", "tmpfs", "tmpfs", parent)
    try:
        script = """echo $1 >$0/../online; cd $0/policy0; echo ondemand >scaling_governor
            echo ondemand performance >scaling_available_governors"""
        host.run("mkdir", "-p", f"{CPUFREQ}/policy0")
        host.run("sh", "-ec", script, CPUFREQ, online)
        yield lambda: host.run("cat", f"{CPUFREQ}/policy0/scaling_governor").strip()
    finally:
        host.run("umount", parent)


def keys_on(host):
    """In all of its containers. Their files are in memory: `docker diff` would show any other."""
    keys = 0
    for name in host.run("docker", "ps", "--quiet").split():
        search = "grep -rh 'BEGIN.*PRIVATE KEY' /tmp; true"
        keys += host.run("docker", "exec", name, "sh", "-c", search).count("\n")
        assert "/tmp/" not in host.run("docker", "diff", name)
    return keys


def test_a_live_run_keeps_to_its_own_and_kill_9_undoes_it_all(deployed, tmp_path):
    rig = deployed[0]
    client, server = rig.client, rig.server
    file = hosts_file(rig, tmp_path, "governor: performance, cores: 0")
    slow = (*ONE_CELL, "--link", "rtt=300ms", "--lanes", 1, "-n", 5000, "--hosts", file)
    with cpufreq_on(server) as governor, left_as_found(rig):
        before = states(rig)
        with running(rig, tmp_path / "log", *slow, "--out", tmp_path / "out") as (process, until):
            until((tmp_path / "out/evidence/.partial").exists)
            for was, now in zip(before, states(rig), strict=True):
                assert all(now[part] != was[part] for part in ("rules", "offloads", "sysctls"))
            assert governor() == "performance"
            nginx = server.run("pgrep", "-f", "^nginx: worker").strip()
            assert "Cpus_allowed_list:\t0\n" in server.run("cat", f"/proc/{nginx}/status")
            assert (keys_on(client), keys_on(server)) == (0, 1)

            # SSH between the same two addresses: the kernel's least round trip is not the link's.
            ask = 'exec 3</dev/tcp/$0/22; read <&3; ss -Hti dst "$0:22"'
            info = client.run("bash", "-c", ask, server.measured_address)
            assert float(info.partition("minrtt:")[2].split()[0]) < 150

            second = ("run", *slow, "--out", tmp_path / "second")
            assert "Another pqtls run is using" in pqtls(*second, env=rig.env, status=2).stderr
            assert process.poll() is None
            process.send_signal(signal.SIGKILL)
        wait_for(lambda: governor() == "ondemand")


def test_bench_runs_on_each_host_and_marks_the_emulated_one(deployed, tmp_path):
    rig, _, _ = deployed
    file = hosts_file(rig, tmp_path, "arch: arm64, governor: performance, cores: 0")
    pair = ("--kem", "mlkem768,mceliece348864f", "--sig", "falcon512", "--budget", "20ms")
    with cpufreq_on(rig.server) as governor, left_as_found(rig):
        done = pqtls("bench", *pair, "--hosts", file, "--out", tmp_path / "out", env=rig.env)
        wait_for(lambda: governor() == "ondemand")
    assert "Emulated: pi-server (arm64) ran under CPU emulation" in done.stderr
    assert files_with_the_ssh_user(tmp_path / "out") == []
    found = {"pi-client": set(), "pi-server (arm64)": set()}
    for row in rows(tmp_path / "out/bench/operations.csv"):
        assert row["emulated"] == str(int(row["host"] != "pi-client"))
        found[row["host"]].add((row["algorithm"], row["implementation"], row["code"][-4:]))
    # liboqs has NEON code for these two, and only portable code for Classic McEliece.
    on_arm = found["pi-server (arm64)"]
    assert on_arm >= {("mlkem768", "liboqs", "NEON"), ("falcon512", "liboqs", "NEON")}
    assert {row for row in on_arm if row[0] == "mceliece348864f"} == {
        ("mceliece348864f", "liboqs", "le C")
    }
    for name in ("handshakes", "suites", "profile"):
        assert {row["host"] for row in rows(tmp_path / f"out/bench/{name}.csv")} == set(found)


def test_a_bench_whose_host_is_cut_off_keeps_its_jobs_and_resumes(deployed, tmp_path):
    rig, _, _ = deployed
    evidence = tmp_path / "out/bench/evidence.jsonl"
    words = ("--kem", "family=ecdh", "--budget", "1s", "--hosts", "pi-server", "--out", "out")
    command = (COMMAND, "bench", *words)
    with subprocess.Popen(command, cwd=tmp_path, env=rig.env, stderr=subprocess.PIPE) as process:
        wait_for(lambda: process.poll() is not None or evidence.exists())
        with rig.server.offline():
            said = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 2
    assert "pi-server dropped out" in said
    assert "To resume" in said
    assert {row["outcome"] for row in rows(tmp_path / "out/bench/operations.csv")} == {"ok"}
    kept = evidence.read_text()
    wait_for(lambda: idle(rig.server))
    pqtls("bench", *words, cwd=tmp_path, env=rig.env)
    assert evidence.read_text().startswith(kept)


def test_a_server_that_is_cut_off_costs_no_count_and_doubles_no_row(deployed, tmp_path):
    rig, out, log = deployed[0], tmp_path / "out", tmp_path / "log"
    server, wire = rig.server, f"{rig.server.name}-eth1"
    scenario = tmp_path / "cut.yaml"
    # Three cuts need four blocks of 20 s. In one lane, the link alone makes the run last 72 s.
    scenario.write_text(
        "kems: [x25519, mlkem512]\nsigs: [ed25519]\nlinks: [none, rtt=30ms]\nn: 400\ntimeout: 3s\n"
        "lanes: 1\n"
    )

    def command(retry):
        return (
            scenario,
            "--hosts",
            hosts_file(rig, tmp_path, both=f"retry: {retry}"),
            "--out",
            out,
        )

    def in_a_later_block():
        count = len(list(out.glob("evidence/0*")))
        return lambda: len(list(out.glob("evidence/0*"))) > count

    with left_as_found(rig):
        before = server.snapshot()
        with running(rig, log, *command("1s")) as (process, until):
            until(in_a_later_block())
            with server.offline():
                assert process.wait(120) == 2
                assert "The server pi-server dropped out. It is not back." in log.read_text()
                assert "To resume" in log.read_text()
                # Nothing has told it that the run is over.
                wait_for(lambda: idle(server), 90)
                assert server.snapshot() == before
        kept = (out / "handshakes.csv").read_text()
        assert 0 < len(measured(out)) < 1600

        with running(rig, log, *command("2min")) as (process, until):
            until(in_a_later_block())
            with server.offline():
                until(lambda: "The server pi-server dropped out." in log.read_text())
            until(in_a_later_block())
            rig.controller.run("ip", "link", "set", wire, "nomaster")  # SSH goes on working.
            try:
                until(lambda: "dropped out of the client's reach" in log.read_text())
            finally:
                server.reconnect()
            assert process.wait(240) == 0, log.read_text()

    assert (out / "handshakes.csv").read_text().startswith(kept)
    assert Counter(row["cell_id"] for row in measured(out)) == dict.fromkeys(summary(out), 400)
    attempts = [(row["cell_id"], row["attempt"]) for row in rows(out / "handshakes.csv")]
    assert len(attempts) == len(set(attempts))
    assert [cell["failures"] for cell in summary(out).values()] == ["0"] * 4
    assert "dropped out" in json.dumps(manifest(out)["warnings"])
    assert files_with_the_ssh_user(out) == []


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ("pi@192.0.2.99", "it does not answer"),
        ("pi-server:2222", "nothing listens for SSH"),
        ("refuses@pi-server", "it refuses your key"),
        ("asks@pi-server", "asks for a password"),
        ("pi-unknown", "its host key is not known yet"),
        ("guest@pi-server", "sudo usermod -aG docker"),
    ],
)
def test_a_host_that_cannot_be_used_is_named_and_nothing_waits(two_hosts, tmp_path, server, words):
    hosts = ("--hosts", f"pi-client,{server}")
    said = pqtls("run", *ONE_CELL, *hosts, env=two_hosts.env, cwd=tmp_path, status=2).stderr
    assert f"the server {server}" in said
    assert words in said
    assert list(tmp_path.glob("results/*")) == []


@pytest.mark.parametrize(
    ("setting", "words"),
    [("cores: 4000", "has no core 4000"), ("governor: fastest", "has no governor fastest")],
)
def test_a_setting_that_a_host_lacks_is_refused(two_hosts, tmp_path, setting, words):
    hosts = ("--hosts", hosts_file(two_hosts, tmp_path, setting))
    assert (
        words in pqtls("run", *ONE_CELL, *hosts, env=two_hosts.env, cwd=tmp_path, status=2).stderr
    )


@contextlib.contextmanager
def without_docker(host):
    """`sudo` stands in for an installation, which has no network here: it notes its arguments, and
    brings `docker` back."""
    real = shutil.which("docker", path="/usr/local/bin:/usr/bin")
    script = f"""cp {real} /run/docker-kept; mount -t tmpfs -o mode=777 tmpfs /usr/local/bin
        [ ! -e /usr/bin/docker ] || mount --bind /dev/null /usr/bin/docker
        cd /usr/local/bin; printf '%s\\n' '#!/bin/sh' "$0" >sudo; chmod 755 sudo"""
    sudo = 'echo "$*" >/usr/local/bin/asked; ln -s /run/docker-kept /usr/local/bin/docker'
    host.run("sh", "-ec", script, sudo)
    try:
        yield lambda: host.run("sh", "-c", "cat /usr/local/bin/asked; true")
    finally:
        host.run(
            "sh", "-c", "umount /usr/bin/docker; umount -l /usr/local/bin; rm /run/docker-kept"
        )


def deploy_at_a_terminal(rig, answer):
    ours, theirs = pty.openpty()
    try:
        os.write(ours, answer)
        command = (COMMAND, "deploy", "--hosts", "pi-client,pi-server")
        with subprocess.Popen(
            command, env=rig.env, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL
        ) as process:
            os.close(theirs)
            said = b""
            with contextlib.suppress(OSError):  # The terminal's last user has gone.
                while chunk := os.read(ours, 4096):
                    said += chunk
        return process.returncode, said.decode()
    finally:
        os.close(ours)


def test_docker_is_installed_only_after_a_yes(deployed):
    rig = deployed[0]
    with without_docker(rig.server) as asked:
        said = pqtls("deploy", "--hosts", "pi-client,pi-server", env=rig.env, status=2).stderr
        assert "Docker is not installed on the server pi-server" in said
        assert "sudo apt-get install" in said
        status, said = deploy_at_a_terminal(rig, b"n\n")
        assert (status, "Nothing was changed" in said, asked()) == (2, True, "")
        status, said = deploy_at_a_terminal(rig, b"y\n")
        assert status == 0, said
        assert "docker.io" in asked()
        assert asked().endswith("&& usermod -aG docker pi\n")
