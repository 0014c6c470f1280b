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
BOOT_S = 300
BUSYBOX = "/vm/usr/bin/busybox"
GUESTS = {
    "amd64": {"KERNEL": "linux-image-amd64", "QEMU": "qemu-system-x86"},
    # With 16 kB pages, like a Raspberry Pi 5's.
    "arm64": {"KERNEL": "linux-image-arm64-16k", "QEMU": "qemu-system-arm"},
}
# Each node has a /tmp of its own.
_ENTER = ("sh", "-c", 'mount --bind "/run/$0" /tmp && cd /tmp && exec env "$@"')


def built(folder, label, **arguments):
    """The tag of the image that the folder's Dockerfile makes."""
    sources = sorted(path for path in folder.iterdir() if path.is_file() and not path.suffix)
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources)))
    tag = f"pqtls-vm:{digest.hexdigest()[:12]}-{label}"
    if not HOST.run("docker", "images", "--quiet", tag):
        arguments = {"BASE": ensure_base(), **arguments}
        options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        options += ["--network=host", f"--tag={tag}"]
        HOST.run("docker", "build", *options, *proxy_options(os.environ), str(folder))
    return tag


def tools_image(arch):
    return built(FOLDER, arch, ARCH=arch, **GUESTS[arch])


@contextlib.contextmanager
def booted(image, guest, qemu_options, docker_options=()):
    """Yields the name of the container in which the machine runs, with `image` as its root."""
    name = f"shaping-vm-{secrets.token_hex(4)}"
    arch = HOST.run("docker", "inspect", "--format={{.Architecture}}", image).decode().strip()
    with contextlib.ExitStack() as stack:
        HOST.run("docker", "create", "--name", f"{name}-tools", tools_image(arch), "true")
        stack.callback(HOST.run, "docker", "rm", "--volumes", f"{name}-tools")
        HOST.run(
            *("docker", "run", "--detach", "--name", name, "--network=none", "--cap-drop=ALL"),
            *("--user=root", "--read-only", "--tmpfs=/tmp", f"--volumes-from={name}-tools:ro"),
            "--cpu-shares=4096",  # Its one thread does the work of many containers.
            *(*docker_options, image, "/vm/boot", guest, *qemu_options),
        )
        stack.callback(HOST.run, "docker", "rm", "--force", name)
        _await_boot(name)
        yield name


def inside(container):
    """Before an argument list, this runs it as root in the machine."""
    return ("docker", "exec", "-i", container, "/vm/remote")


@contextlib.contextmanager
def machine(image):
    """Yields nodes that run the programs of `image`."""
    with booted(image, "/vm/nodes", ("-m", "1024")) as name:
        listing = HOST.run("docker", "exec", name, "env").decode().splitlines()
        variables = [line for line in listing if line.startswith(("OPENSSL_", "PQTLS_"))]
        nodes = []
        for number, role in enumerate(("client", "server", "link"), 1):
            enter = ("ip", "netns", "exec", role, *_ENTER, role, *variables)
            node = Node(role, (*inside(name), *enter))
            sysctls = LINK_SYSCTLS if role == "link" else END_SYSCTLS
            node.run(BUSYBOX, "sysctl", "-w", *(f"{key}={value}" for key, value in sysctls.items()))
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
