"""Runs Compose on docker-compose.yml.

Compose 1 is slow to load. So it is started early, and waits for the file on its standard input.
Until it gets that it makes nothing, and it ends if its input closes.
"""

import atexit
import json
import subprocess
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.docker import Engine, docker_info, ensure_engine, find_compose
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.podman import lab_commands, start_lab
from pqtls.testbed.engine.toolbox import new_run_id

COMPOSE_FILE = Path(__file__).with_name("docker-compose.yml")


def read_lab(image: str, services: Collection[str], files: int | None = None) -> dict[str, Any]:
    """The file with these services alone, this image, and perhaps another limit of open files."""
    import yaml  # It would hold up `load_ahead`.

    try:
        lab: dict[str, Any] = yaml.safe_load(COMPOSE_FILE.read_bytes())
        own = {"image": image} | ({"ulimits": {"nofile": files}} if files else {})
        lab["services"] = {name: lab["services"][name] | own for name in services}
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise PqtlsError(
            f"{COMPOSE_FILE.resolve()} does not describe the lab ({error}). "
            "Restore it, or install pqtls again."
        ) from error
    return lab


def _variables(run_id: str) -> dict[str, str]:
    return {"PQTLS_RUN": run_id, "PQTLS_COMMAND": "sleep infinity", "PQTLS_USER": "root"}


class PodmanUp:
    """Does for Podman what `Compose` does for Docker."""

    def __init__(self, engine: Engine) -> None:
        self.run_id = new_run_id()
        self._cpu_shares = engine.cpu_shares
        self._thread = ThreadPoolExecutor(1)

    def up(self, image: str, services: Collection[str], files: int | None) -> None:
        lab, network = read_lab(image, services, files), f"pqtls-{self.run_id}_lab"
        commands = lab_commands(lab, _variables(self.run_id), network, cpu_shares=self._cpu_shares)
        self._started = self._thread.submit(start_lab, commands)

    def wait(self) -> None:
        self._started.result()

    def close(self) -> None:
        self._thread.shutdown()


class Compose:
    """A waiting `compose up`, for one run."""

    def __init__(self, command: Sequence[str]) -> None:
        self.run_id = new_run_id()
        variables = [f"{name}={value}" for name, value in _variables(self.run_id).items()]
        self._process: subprocess.Popen[bytes] = Node("host", ("env", *variables)).spawn(
            *(*command, "--file", "-", "--project-name", f"pqtls-{self.run_id}"),
            *("--project-directory", str(COMPOSE_FILE.parent)),
            *("--profile", "shaped", "up", "--detach"),
        )

    def up(self, image: str, services: Collection[str], files: int | None) -> None:
        """Begins to start these services of the file, from this image."""
        lab = read_lab(image, services, files)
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
            if command := find_compose(docker_info())[0]:
                loaded.append(Compose(command))
                atexit.register(loaded[0].close)

    # A daemon, so that bad input is refused at once even if Docker hangs.
    thread = Thread(target=load, daemon=True)
    thread.start()
    _loading.append((thread, loaded))


def waiting_compose() -> Compose | PodmanUp:
    """The one that was loaded ahead, or else a new one."""
    if _loading:
        thread, loaded = _loading.pop()
        thread.join()
        if loaded:
            return loaded[0]
    engine = ensure_engine()
    return PodmanUp(engine) if engine.is_podman else Compose(engine.compose)
