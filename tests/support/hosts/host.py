"""What a test can do to a test host, behind the product's back."""

import contextlib
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from . import state

TIMEOUT_S = 300
RETURN_S = 30
# The bridge on the controller that each of a host's interfaces is plugged into.
NETWORKS = {"eth0": "management", "eth1": "measured"}
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Machine:
    pid: int
    namespaces: tuple[str, ...]
    # The way into the virtual machine, if that is where it runs.
    via: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def prefix(self):
        """Before an argument list, this runs it as root on the machine, in the present folder."""
        enter = f"nsenter --target={self.pid} {' '.join(self.namespaces)}"
        return (*self.via, "sh", "-c", f'exec {enter} env -C "$PWD" "$@"', "sh")

    def run(self, *argv, stdin=subprocess.DEVNULL):
        done = subprocess.run(
            (*self.prefix, *map(str, argv)),
            stdin=stdin,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
            env={"PATH": SYSTEM_PATH},
        )
        if done.returncode != 0:
            raise RuntimeError(f"{argv} ended with status {done.returncode}: {done.stderr}")
        return done.stdout


@dataclass(frozen=True)
class Host(Machine):
    name: str
    number: int
    controller: Machine
    folder: Path

    @property
    def address(self):
        return f"192.0.2.{self.number}"

    @property
    def measured_address(self):
        return f"198.51.100.{self.number}"

    @property
    def measured_address6(self):
        return f"2001:db8::{self.number}"

    def plug_in(self):
        for interface in NETWORKS:
            peer = ("peer", "name", interface, "netns", self.pid)
            port = f"{self.name}-{interface}"
            self.controller.run("ip", "link", "add", port, "up", "type", "veth", *peer)
            self.run("ip", "link", "set", interface, "up")
        self.run("ip", "address", "add", f"{self.address}/24", "dev", "eth0")
        self.run("ip", "address", "add", f"{self.measured_address}/24", "dev", "eth1")
        if Path("/proc/sys/net/ipv6").is_dir():
            self.run("ip", "address", "add", f"{self.measured_address6}/64", "dev", "eth1", "nodad")
        self.run("ip", "route", "add", "default", "via", "192.0.2.1")
        self.reconnect()

    def cut_off(self):
        """Both networks fall silent. The host keeps its carrier, and nobody gets a reset."""
        for interface in NETWORKS:
            self.controller.run("ip", "link", "set", f"{self.name}-{interface}", "nomaster")

    def reconnect(self):
        for interface, bridge in NETWORKS.items():
            self.controller.run("ip", "link", "set", f"{self.name}-{interface}", "master", bridge)

    @contextlib.contextmanager
    def offline(self):
        self.cut_off()
        try:
            yield
        finally:
            self.reconnect()
        # An ARP lookup whose last request went unheard fails up to a second later, and every new
        # connection fails with it: "No route to host". So the host is back only once it answers.
        greeting = f"until head -c 4 </dev/tcp/{self.address}/22; do sleep 0.1; done"
        self.controller.run("timeout", RETURN_S, "bash", "-c", greeting)

    def snapshot(self):
        """All that a run may change here and must restore."""
        return state.snapshot(self.run)

    def logins(self):
        return (self.folder / f"{self.name}.sshd.log").read_text().count("Accepted publickey")

    def load(self, tag):
        """Copy an image from the real machine's engine."""
        with subprocess.Popen(("docker", "save", tag), stdout=subprocess.PIPE) as save:
            self.run("docker", "load", stdin=save.stdout)
