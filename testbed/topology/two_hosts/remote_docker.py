"""A host's Docker engine: whether it is fit for a run, and its installation."""

import json
import shlex
import subprocess
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.console import say
from pqtls.testbed.engine import install
from pqtls.testbed.engine.docker import ANSWER_TIMEOUT_S, OLDEST_DOCKER, docker_info, is_older
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.engine.podman import PRODUCT as PODMAN
from pqtls.testbed.topology.two_hosts.ssh import Connection

ABSENT = 127
_INFO = f"""PATH=$PATH:{install.SYSTEM_PATH}
command -v docker >/dev/null || exit {ABSENT}
exec docker info --format '{{{{json .}}}}'
"""
_SYSTEM = """id -un; [ -d /run/systemd/system ] && echo systemd; echo; cat /etc/os-release; true"""


class NoEngineError(PqtlsError):
    """Docker is not installed on a host."""


def engine_info(connection: Connection) -> dict[str, Any]:
    """What `docker info` says of an engine whose containers can use the host's network stack."""
    info = _remote_info(connection) if connection.host.ssh else docker_info()
    if info.get("Product") == PODMAN:
        raise _podman_on(connection)
    confined = {"name=rootless", "name=userns"} & {*(info.get("SecurityOptions") or ())}
    if confined or info["OperatingSystem"] == "Docker Desktop":
        raise PqtlsError(
            f"On the {connection.host.title}, Docker keeps containers from the host's network "
            "stack, as Docker Desktop, rootless mode and userns-remap do. Use Docker Engine as "
            "root on Linux there. A machine that only gives the commands may have any engine."
        )
    return info


def _podman_on(connection: Connection) -> PqtlsError:
    return PqtlsError(
        f"The {connection.host.title} has Podman in place of Docker. Install Docker Engine there. "
        "A machine that only gives the commands may have any engine."
    )


def _remote_info(connection: Connection) -> dict[str, Any]:
    title = connection.host.title
    info: dict[str, Any] = {}
    try:
        info = json.loads(connection.shell.run("sh", "-c", _INFO, timeout_s=ANSWER_TIMEOUT_S))
        # Older clients end with status 0 when the daemon is out of reach.
        said = " ".join(info.get("ServerErrors") or ())
    except CommandError as error:
        if error.status == ABSENT:
            raise NoEngineError(
                f"Docker is not installed on the {title}. `make deploy` offers to install it."
            ) from None
        said = error.stderr or str(error)
    except ValueError:
        said = ""
    if "permission denied" in said.lower():
        raise PqtlsError(
            f"On the {connection.host.role} {connection.host.login}, the user is not in the group "
            "docker. Run `sudo usermod -aG docker $USER` there."
        )
    if said:
        raise PqtlsError(
            f"The Docker daemon of the {title} does not answer. Run "
            f"`sudo systemctl enable --now docker` there.\nDocker said: {said}"
        )
    if "buildahVersion" in info.get("host", ()):
        raise _podman_on(connection)
    version = info.get("ServerVersion")
    if not version or is_older(version, OLDEST_DOCKER):
        fault = f"{version}, which is too old" if version else "another program under that name"
        raise PqtlsError(f"The Docker of the {title} is {fault}. {install.DOCKER_ADVICE}")
    return info


def offer_docker(connection: Connection) -> None:
    """Installs the distribution's packages on a remote host, if the user agrees at a terminal."""
    host = connection.host
    assert host.ssh
    problem = f"Docker is not installed on the {host.title}."
    said = connection.shell.run("sh", "-c", _SYSTEM, timeout_s=ANSWER_TIMEOUT_S)
    head, _, tail = said.decode(errors="replace").partition("\n\n")
    user, *systemd = head.splitlines()
    pairs = (line.partition("=") for line in tail.splitlines())
    release = {name: value.strip("\"'") for name, _, value in pairs}
    if not install.has_apt(release):
        raise PqtlsError(f"{problem} {install.DOCKER_ADVICE}")

    # The hosts' containers are started without Compose.
    packages = [name for name in install.docker_packages(release) if "compose" not in name]
    commands = [*install.apt_commands(packages), install.start_command(systemd=bool(systemd))]
    sudo: install.Command = ()
    if user != "root":
        sudo = ("sudo",)
        commands.append(("usermod", "-aG", "docker", user))
        problem += f" {user} will join the group `docker`, which is as powerful as root."
    listing = "\n".join(f"  {shlex.join((*sudo, *command))}" for command in commands)
    if not install.has_terminal():
        raise PqtlsError(f"{problem} Run this again in a terminal, or run there:\n{listing}")
    say(f"{problem} pqtls will run there:\n{listing}")
    install.require_consent()

    # One dead third-party source fails the update, yet leaves the distribution's lists fresh.
    update, *others = map(shlex.join, commands)
    settings = f"export DEBIAN_FRONTEND=noninteractive PATH=$PATH:{install.SYSTEM_PATH}"
    script = shlex.join((*sudo, "sh", "-c", f"{settings}; {update}; {' && '.join(others)}"))
    # With a terminal, so that sudo can ask for its password.
    argv = (*connection.ssh, "-t", *host.ssh.ssh_arguments, script)
    if status := subprocess.run(argv, stdout=2, check=False).returncode:
        raise PqtlsError(
            f"Installing Docker on the {host.title} ended with status {status}. Correct what it "
            "reports, then try again."
        )
    connection.hang_up()  # A new group counts from the next login.
    connection.log_in()
