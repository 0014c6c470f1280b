"""A user's machine with today's engines: Docker with the containerd store, and rootless Podman.

An engine changes the control groups and kernel settings of the machine that it runs on, so these
two get a kernel of their own. pqtls runs outside, and its `docker` or `podman` runs inside.
"""

import contextlib
import os
import shutil
from dataclasses import dataclass

from pqtls.testbed.engine.images.base import BOOTSTRAPPED
from pqtls.testbed.engine.node import Node
from tests.support.product import pqtls
from tests.support.vm.machine import FOLDER, inside
from tests.support.vm.system import PATIENT, booted_system, shared_image

USERS = {
    "docker": ("env", "HOME=/root"),
    "podman": (
        *("setpriv", "--reuid=user", "--regid=user", "--init-groups"),
        *("env", "HOME=/home/user", "XDG_RUNTIME_DIR=/run/user/1000"),
    ),
}


@dataclass(frozen=True)
class Account:
    """A user of the machine, and the engine that this user's pqtls is told to take."""

    engine: str
    node: Node
    env: dict

    def ask(self, *arguments):
        return self.node.run(self.engine, *arguments).decode()

    def pqtls(self, *arguments, command=PATIENT, **options):
        return pqtls(*arguments, command=command, env=self.env, **options)


@contextlib.contextmanager
def desktop(image, folder):
    """Yields an account by engine. Podman alone holds `image`, as loading it takes minutes."""
    with booted_system("/engines/desktop") as container, shared_image(image, container) as saved:
        _, *way_in = inside(container)
        accounts = {}
        for engine, user in USERS.items():
            node = Node(engine, (shutil.which("docker"), *way_in, *user))
            (command := folder / engine / engine).parent.mkdir()
            command.symlink_to(FOLDER / "client.sh")
            command.with_name("way-in").write_text("\n".join(node.prefix))
            path = f"{command.parent}:{os.environ['PATH']}"
            own = {"PATH": path, "PQTLS_ENGINE": engine, "XDG_CACHE_HOME": str(command.parent)}
            accounts[engine] = account = Account(engine, node, {**os.environ, **own})
            account.ask("import", "/run/base.tar", BOOTSTRAPPED)
        accounts["podman"].ask("load", "--input", saved)
        yield accounts
