"""Runs Compose on docker-compose.yml.

Compose 1 is slow to load. So it is started early, and waits for the file on its standard input.
Until it gets that it makes nothing, and it ends if its input closes.
"""

import atexit
import json
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.docker import docker_info, ensure_engine, find_compose
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.toolbox import new_run_id

COMPOSE_FILE = Path(__file__).with_name("docker-compose.yml")


class Compose:
    """A waiting `compose up`, for one run."""

    def __init__(self, command: Sequence[str]) -> None:
        self.run_id = new_run_id()
        settings = {"RUN": self.run_id, "COMMAND": "sleep infinity", "USER": "root"}
        variables = [f"PQTLS_{name}={value}" for name, value in settings.items()]
        self._process: subprocess.Popen[bytes] = Node("host", ("env", *variables)).spawn(
            *(*command, "--file", "-", "--project-name", f"pqtls-{self.run_id}"),
            *("--project-directory", str(COMPOSE_FILE.parent)),
            *("--profile", "shaped", "up", "--detach"),
        )

    def up(self, image: str, services: Collection[str]) -> None:
        """Begins to start these services of the file, from this image."""
        import yaml  # It would hold up `load_ahead`.

        try:
            lab = yaml.safe_load(COMPOSE_FILE.read_bytes())
            lab["services"] = {name: lab["services"][name] | {"image": image} for name in services}
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise PqtlsError(
                f"{COMPOSE_FILE.resolve()} does not describe the lab ({error}). "
                "Restore it, or install pqtls again."
            ) from error
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin:  # `wait` then says why.
            self._process.stdin.write(json.dumps(lab).encode())

    def wait(self) -> None:
        """Until they run."""
        self._process.stdin = None  # `communicate` would flush it, though it is closed.
        _, stderr = self._process.communicate()
        if self._process.returncode != 0:
            said = "\n".join(stderr.decode(errors="replace").strip().splitlines()[-5:])
            raise PqtlsError(
                f"Compose could not start the lab:\n{said}\n`pqtls doctor` checks the usual causes."
            )

    def close(self) -> None:
        with self._process:
            self._process.kill()


_loading: list[tuple[Thread, list[Compose]]] = []


def load_ahead() -> None:
    """Starts a Compose for `waiting_compose` to take. It neither waits, nor installs, nor fails."""
    loaded: list[Compose] = []

    def load() -> None:
        with suppress(PqtlsError):  # `ensure_engine` will say what is wrong.
            loaded.append(Compose(find_compose(docker_info())[0]))
            atexit.register(loaded[0].close)

    # A daemon, so that bad input is refused at once even if Docker hangs.
    thread = Thread(target=load, daemon=True)
    thread.start()
    _loading.append((thread, loaded))


def waiting_compose() -> Compose:
    """The one that was loaded ahead, or else a new one."""
    if _loading:
        thread, loaded = _loading.pop()
        thread.join()
        if loaded:
            return loaded[0]
    return Compose(ensure_engine().compose)
