"""The two test hosts inside the virtual machine, whose kernel has netem, bonds and VLANs.

pqtls itself runs outside, at full speed. Both hosts are in one machine, so that they share its
clock, which counts instructions and therefore does not depend on how fast the real CPU is.
"""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.process import Program
from tests.support.hosts import rig
from tests.support.hosts.host import Host, Machine
from tests.support.product import wait_for
from tests.support.vm.machine import BOOT_S, BUSYBOX, inside
from tests.support.vm.system import booted_system, shared_image

# Runs in the machine, until its input closes.
_KEEP_HOSTS = """
import json, sys
sys.path.insert(0, "/mnt")
from hosts.rig import two_hosts
with two_hosts() as rig:
    machines = (rig.controller, rig.client, rig.server)
    print(json.dumps([str(rig.folder), *((m.pid, m.namespaces) for m in machines)]), flush=True)
    sys.stdin.read()
"""
# Plain arithmetic is what QEMU emulates fastest, so the clock then runs at about its real speed.
_SPIN = "chrt --idle 0 md5sum /dev/zero & echo; read -r _; kill $!"


@dataclass(frozen=True)
class VirtualRig(rig.Rig):
    system: Node  # The machine beneath the hosts.

    @contextlib.contextmanager
    def steady_clock(self):
        """Keeps the machine's CPU from idling, without taking time from any other process.

        An idle machine's clock follows the real one, and so a busy real CPU makes its timers late.
        """
        with contextlib.closing(Program(self.system, "sh", "-c", _SPIN)) as spinner:
            spinner.read_line()
            yield

    @contextlib.contextmanager
    def without_netem(self):
        """As on Fedora: the module is there, but the kernel does not load it when it is needed."""
        file = "/run/modprobe.d/sch_netem-blacklist.conf"
        self.system.run("sh", "-ec", f"echo blacklist sch_netem >{file}; rmmod sch_netem")
        try:
            yield
        finally:
            self.system.run("sh", "-ec", f"rm {file}; modprobe sch_netem")

    @contextlib.contextmanager
    def engine_of(self, host):
        """Yields the environment of a user whose `docker` talks to that host's engine."""
        socket = self.folder / "docker.sock"
        forward = ("ssh", "-N", "-L", f"{socket}:/run/docker.sock", host.name)
        with subprocess.Popen(forward, env=self.env, stdin=subprocess.DEVNULL) as ssh:
            try:
                wait_for(socket.exists)
                patience = {"COMPOSE_HTTP_TIMEOUT": str(BOOT_S)}
                yield {**os.environ, **patience, "DOCKER_HOST": f"unix://{socket}"}
            finally:
                ssh.terminate()
                socket.unlink(missing_ok=True)


@contextlib.contextmanager
def virtual_hosts(image):
    """Both hosts' engines hold `image` from the start."""
    with contextlib.ExitStack() as stack:
        scripts = f"--volume={Path(rig.__file__).parent}:/mnt/hosts:ro"
        container = stack.enter_context(booted_system("/engines/furnish", [scripts]))
        via = inside(container)
        system = Node("virtual machine", via)
        keeper = stack.enter_context(
            contextlib.closing(Program(system, "python3", "-c", _KEEP_HOSTS))
        )
        there, first, *others = json.loads(keeper.read_line(BOOT_S))
        here = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pqtls-hosts-")))
        controller = Machine(*first, via=via)
        hosts = [
            Host(*place, name, number, controller, here, via=via)
            for place, (name, number) in zip(others, rig.NUMBERS.items(), strict=True)
        ]
        _load(image, container, hosts)
        virtual = VirtualRig(*hosts, controller, here, system)
        _set_up_ssh(virtual, f"{there}/home/.ssh")
        yield virtual


def _load(image, container, hosts):
    with shared_image(image, container) as saved:
        for host in hosts:
            Node(host.name, inside(container)).run(
                *("sh", "-c", '"$@" docker load <"$0"', saved), *replace(host, via=()).prefix
            )


def _set_up_ssh(virtual, keys):
    """The real ssh runs outside, with the controller's keys, and its connection starts inside."""
    folder = virtual.ssh_folder
    folder.mkdir(parents=True)
    for name in ("id_ed25519", "known_hosts"):
        (folder / name).write_bytes(virtual.system.run("cat", f"{keys}/{name}"))
        (folder / name).chmod(0o600)
    proxy = shlex.join((*virtual.controller.prefix, BUSYBOX, "nc"))
    (folder / "config").write_text(
        f"{rig.SSH_CONFIG}    IdentityFile {folder}/id_ed25519\n"
        f"    UserKnownHostsFile {folder}/known_hosts\n    ProxyCommand {proxy} %h %p\n"
    )
    (ssh := virtual.folder / "bin" / "ssh").parent.mkdir()
    # Of two values for an option, ssh takes the first.
    options = f"-F {folder}/config -o ConnectTimeout={BOOT_S} -o ServerAliveInterval={BOOT_S}"
    ssh.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} {options} "$@"\n')
    ssh.chmod(0o755)
