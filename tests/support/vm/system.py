"""The virtual machine with Debian's engines in it, on which the two hosts and the desktop run."""

import contextlib
import sys

from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.node import HOST
from tests.conftest import cannot_run
from tests.support.vm.machine import FOLDER, booted, built

PATIENT = (sys.executable, "-P", str(FOLDER / "patient.py"))


def system_image():
    return built(FOLDER / "engines", "engines")


def booted_system(guest, docker_options=()):
    if ensure_engine().architecture != "x86_64":
        cannot_run("the virtual machine needs an x86-64 host")
    # Go uses the SHA instructions, which shorten `docker load`, only beside AVX.
    qemu = ("-m", "3072", "-cpu", "SandyBridge,+sha-ni")
    return booted(system_image(), guest, qemu, docker_options)


@contextlib.contextmanager
def shared_image(image, container):
    """Yields its archive in the shared folder, which is much quicker than the machine's network."""
    keep = ("docker", "exec", "-i", container, "sh", "-c", "cat >/tmp/jobs/image.tar")
    HOST.run("sh", "-c", 'docker save "$0" | "$@"', image, *keep)
    yield "/run/jobs/image.tar"
    HOST.run("docker", "exec", container, "rm", "/tmp/jobs/image.tar")
