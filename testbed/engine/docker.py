"""Finds Docker and Compose, or Podman, and says what to do where they do not work."""

import functools
import json
import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine import install, podman
from pqtls.testbed.engine.cache import ask_once
from pqtls.testbed.engine.command import DOCKER, PODMAN, VARIABLE, engine_command
from pqtls.testbed.engine.node import HOST, CommandError

OLDEST_DOCKER = (20, 10)
OLDEST_PODMAN = (4, 4)
OLDEST_COMPOSE = (1, 29)
ANSWER_TIMEOUT_S = 30
API_VARIABLE = "DOCKER_API_VERSION"
DESKTOP = "Docker Desktop"
# Asking may set variables, which another thread that asks must not take for the user's.
_ASKING = Lock()


@dataclass(frozen=True)
class Engine:
    """A working Docker with Compose, or Podman. From `cpus` to `name` is the engine's host."""

    version: str
    compose: tuple[str, ...]
    compose_version: str
    cpus: int
    memory_bytes: int
    kernel: str
    architecture: str
    os: str
    name: str = ""
    product: str = "Docker"
    rootless: bool = False
    cpu_shares: bool = True

    @property
    def is_podman(self) -> bool:
        return self.product == podman.PRODUCT

    @property
    def proxy(self) -> str:
        """Its name, if it ends its containers' TCP connections and makes new ones for them."""
        if self.os == DESKTOP:
            return DESKTOP
        elsewhere = os.environ.get("DOCKER_HOST", "").startswith("ssh://") and not self.is_podman
        if sys.platform != "linux" and not elsewhere:  # Colima and OrbStack too.
            return f"{self.product}'s virtual machine"
        return f"rootless {self.product}" if self.rootless else ""


class NoDockerError(PqtlsError):
    """Docker is not installed, as against installed and out of order."""

    def __init__(self, cause: str = "Docker is not installed.") -> None:
        super().__init__(f"{cause} {install.DOCKER_ADVICE}")
        self.cause = cause


class NoComposeError(PqtlsError):
    def __init__(self) -> None:
        super().__init__(f"Docker Compose is not installed. {install.COMPOSE_ADVICE}")


@functools.cache
def ensure_engine() -> Engine:
    """The engine, installed first if it is missing and the user agrees."""
    try:
        info = docker_info()
    except NoDockerError:
        install.install_docker()
        info = docker_info()
    try:
        compose, compose_version = find_compose(info)
    except NoComposeError:
        install.install_compose()
        compose, compose_version = find_compose(docker_info())
    return describe_engine(info, compose, compose_version)


def describe_engine(
    info: Mapping[str, Any], compose: tuple[str, ...] = (), compose_version: str = ""
) -> Engine:
    return Engine(
        version=info["ServerVersion"],
        compose=compose,
        compose_version=compose_version,
        cpus=info["NCPU"],
        memory_bytes=info["MemTotal"],
        kernel=info["KernelVersion"],
        architecture=info["Architecture"],
        os=info["OperatingSystem"],
        name=info.get("Name", ""),
        product=info.get("Product", "Docker"),
        rootless="name=rootless" in (info.get("SecurityOptions") or ()),
        cpu_shares=info.get("CPUShares", True),
    )


def docker_info() -> dict[str, Any]:
    """What `docker info` says of an engine that is fit for the lab. `Product` marks Podman."""
    with _ASKING:
        chosen = os.environ.get(VARIABLE)
        info = (
            podman.podman_info(ANSWER_TIMEOUT_S) if engine_command() == PODMAN else _behind_docker()
        )
        is_old_podman = info.get("Product") == podman.PRODUCT and is_older(
            info["ServerVersion"], OLDEST_PODMAN
        )
        if is_old_podman and not chosen:  # Debian 12 has 4.3, which must not keep Docker out.
            os.environ.pop(VARIABLE, None)
            if install.lacks_daemon():
                old = f"Podman {info['ServerVersion']} is too old"
                raise NoDockerError(f"{old}, and Docker is not installed.")
    if not (version := info.get("ServerVersion")):
        raise PqtlsError(f"The `docker` command here is not Docker's. {install.DOCKER_ADVICE}")
    if info.get("Product") == podman.PRODUCT:
        if is_old_podman:
            raise PqtlsError(f"Podman {version} is too old. Install Podman 5, or Docker.")
        if lacks := info.get("Lacks"):
            raise PqtlsError(" ".join(lacks))
    elif is_older(version, OLDEST_DOCKER):
        raise PqtlsError(f"Docker {version} is too old. {install.DOCKER_ADVICE}")
    if info.get("OSType") != "linux":
        raise PqtlsError("Docker is set to run Windows containers. Switch it to Linux containers.")
    return info


def _behind_docker() -> dict[str, Any]:
    """The command `docker` may reach Docker, Podman's socket or nothing, or be Podman itself."""
    try:
        info = _ask_docker()
    except NoDockerError:
        if os.environ.get(VARIABLE) or not shutil.which(PODMAN):
            raise
    else:
        if "buildahVersion" not in info.get("host", ()):
            # Podman's socket gives Podman's own version, which looks like a very old Docker's.
            if is_older(info.get("ServerVersion") or "", OLDEST_DOCKER) and _is_podmans_socket():
                info["Product"] = podman.PRODUCT
            return info
    os.environ[VARIABLE] = PODMAN
    return podman.podman_info(ANSWER_TIMEOUT_S)


def _ask_docker() -> dict[str, Any]:
    if not shutil.which(DOCKER):
        raise NoDockerError
    try:
        output = HOST.run(DOCKER, "info", "--format", "{{json .}}", timeout_s=ANSWER_TIMEOUT_S)
        info: dict[str, Any] = json.loads(output)
        # Some clients end with status 0 when the daemon is out of reach.
        if not (said := " ".join(info.get("ServerErrors") or ())):
            return info
    except CommandError as error:
        said = error.stderr or str(error)
    except ValueError:
        return {}
    # Clients 29.0 to 29.2 do not fall back to an API below 1.44, but they speak it when told to.
    offered = re.search(r"(?:Maximum|Minimum) supported API version is (\d+\.\d+)", said)
    if offered and not os.environ.get(API_VARIABLE):
        os.environ[API_VARIABLE] = offered[1]
        return _ask_docker()
    raise _unreachable(said)


def _is_podmans_socket() -> bool:
    with suppress(CommandError):
        parts = (DOCKER, "version", "--format", "{{json .Server.Components}}")
        return b"Podman Engine" in HOST.run(*parts, timeout_s=ANSWER_TIMEOUT_S)
    return False


def find_compose(info: Mapping[str, Any]) -> tuple[tuple[str, ...], str]:
    """The Compose command and its version. `docker info` has already listed the plugins."""
    if info.get("Product") == podman.PRODUCT:
        return (), ""
    for plugin in (info.get("ClientInfo") or {}).get("Plugins") or ():
        if plugin.get("Name") == "compose" and not plugin.get("Err"):
            return ("docker", "compose"), plugin.get("Version", "").removeprefix("v")
    if not (program := shutil.which("docker-compose")):
        raise NoComposeError
    return ("docker-compose",), _standalone_version(Path(program))


def is_older(version: str, oldest: tuple[int, int]) -> bool:
    """Whether a version is known to be older. A build named `dev` is not."""
    found = re.match(r"(\d+)\.(\d+)", version)
    return found is not None and (int(found[1]), int(found[2])) < oldest


def _standalone_version(program: Path) -> str:
    # Compose 1 takes half a second to print its version, so ask each copy of it only once.
    stat = program.stat()
    identity = repr((program.resolve(), stat.st_size, stat.st_mtime_ns))
    command = (str(program), "version", "--short")
    try:
        output = ask_once(HOST, identity, *command, timeout_s=ANSWER_TIMEOUT_S)
    except CommandError as error:
        cause = (error.stderr or str(error)).splitlines()[-1]
        raise PqtlsError(f"{program} does not work: {cause}\n{install.COMPOSE_ADVICE}") from None
    version = output.decode(errors="replace").strip().removeprefix("v")
    if is_older(version, OLDEST_COMPOSE):
        raise PqtlsError(f"Docker Compose {version} is too old. {install.COMPOSE_ADVICE}")
    return version


def _unreachable(said: str) -> PqtlsError:
    """Turn the client's complaint into a cause and a remedy."""
    if "permission denied" in said.lower():
        cause = (
            "You may not use Docker's socket. Run `sudo usermod -aG docker $USER`, then log in "
            "again or run `newgrp docker`."
        )
    elif "is too new" in said or "is too old" in said:
        pinned = f"Unset {API_VARIABLE}, or update" if os.environ.get(API_VARIABLE) else "Update"
        cause = f"Docker's client and daemon are too far apart in version. {pinned} the older one."
    elif address := os.environ.get("DOCKER_HOST"):
        cause = (
            f"No Docker daemon answers at DOCKER_HOST={address}. Start it, or correct or unset "
            "DOCKER_HOST."
        )
    elif "gave no answer" in said:
        cause = "The Docker daemon hangs. Restart it."
    elif not re.search(r"(///|%2F)(var.{1,3})?run.{1,3}docker\.sock", said):
        cause = (
            "The daemon of Docker's current context does not answer. Start it (Docker Desktop, "
            "for one), or choose another: `docker context ls`."
        )
    elif install.lacks_daemon():
        return NoDockerError()
    else:
        cause = f"The Docker daemon is not running. {install.start_advice()}"
    if shutil.which(PODMAN):
        cause += f" Or use Podman: `export {VARIABLE}={PODMAN}`."
    return PqtlsError(f"{cause}\nDocker said: {said}")
