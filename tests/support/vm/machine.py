"""A QEMU machine with Debian's kernel, whose network namespaces stand in for the containers."""

import contextlib
import hashlib
import os
import secrets
import time
from pathlib import Path

from pqtls.testbed.engine.images.base import ensure_base
from pqtls.testbed.engine.images.build import proxy_options
from pqtls.testbed.engine.node import HOST, Node
from pqtls.testbed.engine.process import NetworkNode
from pqtls.testbed.link import END_SYSCTLS, LINK_SYSCTLS
from pqtls.testbed.topology.lab_topology import LabNodes

FOLDER = Path(__file__).parent
SOURCES = ("Dockerfile", "boot", "guest", "init", "job", "remote")
BOOT_S = 300
GUESTS = {
    "amd64": {"KERNEL": "linux-image-amd64", "QEMU": "qemu-system-x86"},
    # With 16 kB pages, like a Raspberry Pi 5's.
    "arm64": {"KERNEL": "linux-image-arm64-16k", "QEMU": "qemu-system-arm"},
}


def tools_image(arch):
    digest = hashlib.sha256(b"".join((FOLDER / name).read_bytes() for name in SOURCES))
    tag = f"pqtls-vm:{digest.hexdigest()[:12]}-{arch}"
    if not HOST.run("docker", "images", "--quiet", tag):
        arguments = {"BASE": ensure_base(), "ARCH": arch, **GUESTS[arch]}
        options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        options += ["--network=host", f"--tag={tag}"]
        HOST.run("docker", "build", *options, *proxy_options(os.environ), str(FOLDER))
    return tag


@contextlib.contextmanager
def machine(image):
    """Yields nodes that run the programs of `image`."""
    name = f"shaping-vm-{secrets.token_hex(4)}"
    arch = HOST.run("docker", "inspect", "--format={{.Architecture}}", image).decode().strip()
    with contextlib.ExitStack() as stack:
        HOST.run("docker", "create", "--name", f"{name}-tools", tools_image(arch), "true")
        stack.callback(HOST.run, "docker", "rm", "--volumes", f"{name}-tools")
        HOST.run(
            *("docker", "run", "--detach", "--name", name, "--network=none", "--cap-drop=ALL"),
            *("--user=root", "--read-only", "--tmpfs=/tmp", f"--volumes-from={name}-tools:ro"),
            *(image, "/vm/boot"),
        )
        stack.callback(HOST.run, "docker", "rm", "--force", name)
        _await_boot(name)
        nodes = []
        for number, role in enumerate(("client", "server", "link"), 1):
            node = Node(role, ("docker", "exec", "-i", name, "/vm/remote", role))
            sysctls = LINK_SYSCTLS if role == "link" else END_SYSCTLS
            settings = (f"{key}={value}" for key, value in sysctls.items())
            node.run("/vm/usr/bin/busybox", "sysctl", "-w", *settings)
            nodes.append(NetworkNode(node, f"192.168.77.{number}"))
        nobody = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")
        yield LabNodes(*nodes, Node("server", (*nodes[1].node.prefix, *nobody)))


def _await_boot(name):
    deadline = time.monotonic() + BOOT_S
    # The guest's console is standard output; QEMU's own complaints are standard error.
    while b"machine ready" not in (log := HOST.run("sh", "-c", 'docker logs "$0" 2>&1', name)):
        running = HOST.run("docker", "ps", "--quiet", f"--filter=name=^{name}$")
        if not running or time.monotonic() > deadline:
            raise RuntimeError(f"The machine did not boot:\n{log.decode(errors='replace')[-3000:]}")
        time.sleep(0.5)
