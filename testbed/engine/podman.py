"""What Podman needs that Docker does not: its `info` translated, and a lab without Compose.

Compose would need a program that Podman does not bring, and a socket that is off by default. So
each key of docker-compose.yml becomes its option of `podman run`.
"""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine import install
from pqtls.testbed.engine.command import PODMAN, VARIABLE
from pqtls.testbed.engine.node import HOST, CommandError

PRODUCT = "Podman"


def podman_info(timeout_s: float) -> dict[str, Any]:
    """What `podman info` says, under the names that `docker info` has."""
    if not shutil.which(PODMAN):
        advice = install.package_advice(PODMAN)
        raise PqtlsError(f"Podman is not installed. {advice} Or unset {VARIABLE}.")
    try:
        said = json.loads(HOST.run(PODMAN, "info", "--format", "{{json .}}", timeout_s=timeout_s))
        host, system = said["host"], said["host"]["distribution"]
        return {
            "Product": PRODUCT,
            "ServerVersion": said["version"]["Version"],
            "OSType": host["os"],
            "OperatingSystem": f"{system['distribution'].capitalize()} {system['version']}",
            "Architecture": {"amd64": "x86_64", "arm64": "aarch64"}.get(host["arch"], host["arch"]),
            "KernelVersion": host["kernel"],
            "Name": host["hostname"],
            "NCPU": host["cpus"],
            "MemTotal": host["memTotal"],
            "DockerRootDir": said["store"]["graphRoot"],
            "CPUShares": "cpu" in (host.get("cgroupControllers") or ()),
            "SecurityOptions": ["name=rootless"] if host["security"]["rootless"] else [],
            "Lacks": list(_lacks(host)) if host["security"]["rootless"] else [],
        }
    except CommandError as error:
        raise PqtlsError(f"{_remedy(error.stderr)}\nPodman said: {error.stderr or error}") from None
    except (ValueError, KeyError, TypeError):
        raise PqtlsError(
            f"The `podman` command here is not Podman's. {install.package_advice(PODMAN)}"
        ) from None


def _lacks(host: Mapping[str, Any]) -> Iterator[str]:
    """What rootless Podman starts without, and then fails for in the middle of a build or a run."""
    if len(host["idMappings"]["uidmap"] or ()) < 2:
        ids = "--add-subuids 100000-165535 --add-subgids 100000-165535"
        yield (
            "Rootless Podman has no user ids to give its containers. "
            f"Run `sudo usermod {ids} $USER && podman system migrate`."
        )
    helper = host.get("rootlessNetworkCmd")
    if helper and not host[helper]["executable"]:
        package = "passt" if helper == "pasta" else helper
        yield f"Rootless Podman needs {helper} for a network. {install.package_advice(package)}"


def _remedy(said: str) -> str:
    if "podman machine" in said:
        return "Podman's virtual machine is not running. Run `podman machine start`."
    if "newuidmap" in said:
        return f"Rootless Podman needs newuidmap. {install.package_advice('uidmap')}"
    return "Podman does not work. Correct what it reports, until `podman info` succeeds."


def _each(option: str) -> Callable[[Any], Iterable[str]]:
    """For a key whose value is a list, or a mapping of names to values."""

    def options(value: Any) -> Iterable[str]:
        items = (f"{k}={v}" for k, v in value.items()) if isinstance(value, Mapping) else value
        return (f"{option}={item}" for item in items)

    return options


def _one(option: str) -> Callable[[Any], Iterable[str]]:
    return lambda value: [f"{option}={str(value).lower() if isinstance(value, bool) else value}"]


_OPTIONS = {
    "container_name": _one("--name"),
    "user": _one("--user"),
    "init": _one("--init"),
    "read_only": _one("--read-only"),
    "cpu_shares": _one("--cpu-shares"),
    "cap_add": _each("--cap-add"),
    "cap_drop": _each("--cap-drop"),
    "security_opt": _each("--security-opt"),
    "tmpfs": _each("--tmpfs"),
    "ulimits": _each("--ulimit"),
    "labels": _each("--label"),
    "sysctls": _each("--sysctl"),
    "devices": _each("--device"),
    "internal": _one("--internal"),
}
_NOT_OPTIONS = ("image", "command", "profiles", "networks", "driver_opts")


def lab_commands(
    lab: Mapping[str, Any], variables: Mapping[str, str], network: str, *, cpu_shares: bool
) -> list[tuple[str, ...]]:
    """The command that makes the lab's one network, and then one for each service.

    Where Docker leaves out a CPU share that it cannot give, Podman refuses the container.
    """

    def filled(argv: Iterable[str]) -> tuple[str, ...]:
        pattern = re.compile(r"\$\{(\w+):-([^}]*)\}")
        return tuple(pattern.sub(lambda m: variables.get(m[1], m[2]), word) for word in argv)

    (wire,) = lab["networks"].values()
    settings = _each("--opt")(wire.get("driver_opts", {}))
    commands = [filled(("network", "create", *_options(wire), *settings, network))]
    for service in lab["services"].values():
        options = _options(service, () if cpu_shares else ("cpu_shares",))
        # Unlike `docker rm --force`, Podman's waits for the container to stop by itself.
        run = ("run", "--detach", "--pull=never", "--stop-timeout=0", f"--network={network}")
        *start, command = filled((*run, *options, service["image"], service["command"]))
        commands.append((*start, *shlex.split(command)))
    return commands


def _options(keys: Mapping[str, Any], left_out: Collection[str] = ()) -> list[str]:
    wanted = [key for key in keys if key not in (*_NOT_OPTIONS, *left_out)]
    if unknown := [key for key in wanted if key not in _OPTIONS]:
        raise PqtlsError(
            f"pqtls cannot give Podman the key `{unknown[0]}` of docker-compose.yml. Remove it, "
            "or add it to testbed/engine/podman.py."
        )
    return [option for key in wanted for option in _OPTIONS[key](keys[key])]


def start_lab(commands: list[tuple[str, ...]]) -> None:
    """Runs what `lab_commands` gave."""
    network, *services = commands
    try:
        HOST.run("docker", *network)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda argv: HOST.run("docker", *argv), services))
    except CommandError as error:
        raise PqtlsError(
            f"Podman could not start the lab:\n{error.stderr}\n"
            "`pqtls doctor` checks the usual causes."
        ) from None
