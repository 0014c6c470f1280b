"""Starts the test hosts.

    controller 192.0.2.1 --- management --- eth0  pi-client .11  eth1 --- measured
                                        `-- eth0  pi-server .12  eth1 --'  198.51.100.0/24

Each of the three is a set of namespaces that ends when its pipe from this process closes, so
nothing outlives even a killed test run. The real machine's network, firewall, Docker and ~/.ssh
stay as they are: in `Rig.env`, `ssh` is the real one, started inside the controller.

The hosts' users are `pi` (in the group docker), `guest` (not in it), `asks` (who gets a password
prompt) and `refuses` (whose key is refused). `pi-unknown` is the server without a known host key.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from .host import NETWORKS, SYSTEM_PATH, Host, Machine

NUMBERS = {"pi-client": 11, "pi-server": 12}
PROGRAMS = ("dockerd", "ethtool", "ip", "iptables-save", "nsenter", "ssh", "sshd", "unshare")
BOOT_S = 120
SSH_CONFIG = """\
Host pi-unknown
    HostName 192.0.2.12
    HostKeyAlias pi-unknown
    CheckHostIP no
Host pi-client
    HostName 192.0.2.11
Host pi-server
    HostName 192.0.2.12
Host pi-*
    User pi
"""


@dataclass(frozen=True)
class Rig:
    client: Host
    server: Host
    controller: Machine
    folder: Path

    @property
    def ssh_folder(self):
        return self.folder / "home" / ".ssh"

    @property
    def env(self):
        """The environment of a user whose ssh reaches the hosts."""
        kept = {name: value for name, value in os.environ.items() if name != "SSH_AUTH_SOCK"}
        return {**kept, "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}"}


def obstacle() -> str | None:
    """Why the hosts cannot run here, or None."""
    if os.geteuid() != 0:
        return "the test hosts need root"
    missing = [name for name in PROGRAMS if not shutil.which(name, path=SYSTEM_PATH)]
    return f"the test hosts need {', '.join(missing)}" if missing else None


@contextlib.contextmanager
def two_hosts():
    folder = Path(tempfile.mkdtemp(prefix="pqtls-hosts-"))
    (folder / "hosts").write_text(
        "127.0.0.1 localhost\n" + "".join(f"192.0.2.{n} {name}\n" for name, n in NUMBERS.items())
    )
    with contextlib.ExitStack() as stack:
        # The controller goes last, and takes the folder with it.
        controller = Machine(stack.enter_context(_boot(folder, "controller")), ("--net", "--mount"))
        for bridge in NETWORKS.values():
            controller.run("ip", "link", "add", bridge, "up", "type", "bridge")
        controller.run("ip", "address", "add", "192.0.2.1/24", "dev", "management")
        _make_keys(folder)
        hosts = []
        for name, number in NUMBERS.items():
            pid = stack.enter_context(_boot(folder, name))
            namespaces = ("--net", "--mount", "--uts", "--ipc", "--pid")
            hosts.append(Host(pid, namespaces, name, number, controller, folder))
            hosts[-1].plug_in()
        _write_commands(folder / "bin", controller, hosts)
        for host in hosts:
            _await_docker(host)
        yield Rig(*hosts, controller, folder)


@contextlib.contextmanager
def _boot(folder, name):
    argv = (Path(__file__).with_name("machine"), folder, name)
    pipe = subprocess.PIPE
    # In a session of its own, it is still there to tidy up when the test run's group is killed.
    with subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, env={"PATH": SYSTEM_PATH}, start_new_session=True
    ) as process:
        if not (pid := process.stdout.readline()):
            raise RuntimeError(f"{name} did not start; the reason is on standard error.")
        yield int(pid)


def _make_keys(folder):
    def generate(path):
        subprocess.run(("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path), check=True)
        return Path(f"{path}.pub").read_text()

    ssh = folder / "home" / ".ssh"
    ssh.mkdir(mode=0o700, parents=True)
    generate(ssh / "id_ed25519")
    (ssh / "config").write_text(SSH_CONFIG)
    (ssh / "config").chmod(0o600)
    with (ssh / "known_hosts").open("w") as known:
        for name, n in NUMBERS.items():
            known.write(f"{name},192.0.2.{n},198.51.100.{n} {generate(folder / f'{name}.key')}")


def _write_commands(folder, controller, hosts):
    def each_port(setting):
        return "\n".join(
            f'{shlex.join(controller.prefix)} ip link set "$1-{interface}" {setting.format(bridge)}'
            for interface, bridge in NETWORKS.items()
        )

    ssh = shutil.which("ssh", path=SYSTEM_PATH)
    scripts = {
        "ssh": f'exec {shlex.join(controller.prefix)} {ssh} "$@"',
        "cut-off": each_port("nomaster"),
        "reconnect": each_port("master {}"),
        **{
            f"on-{host.name}": f'PATH={SYSTEM_PATH} exec {shlex.join(host.prefix)} "$@"'
            for host in hosts
        },
    }
    folder.mkdir()
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh -e\n{script}\n")
        (folder / name).chmod(0o755)


def _await_docker(host):
    deadline = time.monotonic() + BOOT_S
    while True:
        with contextlib.suppress(RuntimeError):
            host.run("docker", "version")
            return
        log = (host.folder / f"{host.name}.docker.log").read_text()
        if "failed to start daemon" in log or time.monotonic() > deadline:
            raise RuntimeError(f"Docker did not start on {host.name}:\n{log[-3000:]}")
        time.sleep(0.2)
