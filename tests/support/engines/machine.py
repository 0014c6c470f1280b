"""A container that stands for a user's machine with today's engines, and has pqtls."""

import hashlib
import os
import secrets
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pqtls.testbed.engine.images.base import ensure_base
from pqtls.testbed.engine.images.build import proxy_options
from pqtls.testbed.engine.images.stages import make_context
from pqtls.testbed.engine.node import HOST
from tests.conftest import ROOT

FOLDER = Path(__file__).parent
SOURCES = ("analysis", "certs", "images", "scenarios", "testbed", "docker-compose.yml")
SOURCES += ("pyproject.toml", "README.md")
TIMEOUT_S = 600
# What an engine inside needs. `--privileged` fails where the daemon itself lacks a capability.
POWERS = (
    *("--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN", "--cap-add=SYS_PTRACE"),
    *(f"--security-opt={each}=unconfined" for each in ("seccomp", "apparmor", "systempaths")),
    "--device=/dev/net/tun",
)


@dataclass(frozen=True)
class Account:
    """A user of the machine, and the engine that this user's pqtls is told to take."""

    container: str
    user: str
    engine: str

    def run(self, *argv, status=0, stdin=subprocess.DEVNULL):
        where = (f"--user={self.user}", f"--env=PQTLS_ENGINE={self.engine}", "--workdir=/var/tmp")
        command = ("docker", "exec", "-i", *where, self.container, *map(str, argv))
        done = subprocess.run(
            command, stdin=stdin, capture_output=True, text=True, timeout=TIMEOUT_S
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def feed(self, source, *argv):
        """Runs `source` on the real machine, and `argv` here on its output."""
        with subprocess.Popen(source, stdout=subprocess.PIPE) as process:
            self.run(*argv, stdin=process.stdout)

    def fetch(self, name, into):
        HOST.run("docker", "cp", f"{self.container}:/var/tmp/{name}", str(into))
        return into / name


def engines_image():
    dockerfile, requirements = FOLDER / "Dockerfile", ROOT / "requirements.txt"
    digest = hashlib.sha256(dockerfile.read_bytes() + requirements.read_bytes()).hexdigest()
    tag = f"pqtls-engines:{digest[:12]}"
    if not HOST.run("docker", "images", "--quiet", tag):
        options = ("--network=host", f"--build-arg=BASE={ensure_base()}", f"--tag={tag}")
        files = {requirements.name: requirements.read_bytes()}
        context = make_context(dockerfile.read_text(), files)
        HOST.run("docker", "build", *options, *proxy_options(os.environ), "-", stdin=context)
    return tag


@contextmanager
def machine(image):
    """Yields Docker's user and rootless Podman's, by engine. Both hold `image` and its base."""
    name = f"engines-{secrets.token_hex(4)}"
    start = ("--detach", "--init", *POWERS, "--name", name, engines_image())
    try:
        HOST.run("docker", "run", *start, "sleep", "3600")
        root, user = Account(name, "root", "docker"), Account(name, "user", "podman")
        pack = ("tar", "-c", "-C", ROOT, "--exclude=__pycache__", "--mode=a+rX", *SOURCES)
        root.feed(pack, "tar", "-x", "--one-top-level=/checkout")
        root.run("pip", "install", "--no-deps", "--no-build-isolation", "--editable", "/checkout")
        root.run("chmod", "666", "/dev/net/tun")  # The container's own node, as udev would.
        root.feed(("cat", FOLDER / "start-docker"), "sh")
        for account in (root, user):
            account.feed(("docker", "save", image, ensure_base()), account.engine, "load")
        yield {account.engine: account for account in (root, user)}
    finally:
        HOST.run("docker", "rm", "--force", "--volumes", name)
