"""Installs what is missing from the distribution's packages, after saying what and asking."""

import os
import platform
import pwd
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.console import messages, say
from pqtls.testbed.engine.node import HOST, CommandError

Command = tuple[str, ...]

DOCKER_ADVICE = (
    "Install Docker Engine 20.10 or later with Compose (https://docs.docker.com/engine/install/), "
    "or Podman 5, or Docker Desktop on macOS and Windows."
)
COMPOSE_ADVICE = "Install Compose 1.29 or later (https://docs.docker.com/compose/install/)."
SOCKET = "/var/run/docker.sock"
DAEMON_LOG = "/var/log/docker.log"
START_TIMEOUT_S = 60
# Debian leaves these out of an ordinary user's PATH.
SYSTEM_PATH = "/usr/local/sbin:/usr/sbin:/sbin"

# How each package manager installs, and its names for the packages that differ from Debian's.
_MANAGERS: dict[str, tuple[str, dict[str, str]]] = {
    "apt-get": ("sudo apt-get install", {}),
    "dnf": ("sudo dnf install", {"uidmap": "shadow-utils"}),
    "pacman": ("sudo pacman -S", {"uidmap": "shadow"}),
    "zypper": ("sudo zypper install", {"uidmap": "shadow"}),
    "brew": ("brew install", {}),
}


def apt_release() -> Mapping[str, str] | None:
    """os-release on Debian, Ubuntu, Raspberry Pi OS and their kin; None elsewhere."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return None
    return release if has_apt(release) else None


def has_apt(release: Mapping[str, str]) -> bool:
    return bool(_family(release) & {"debian", "ubuntu", "raspbian"})


def docker_packages(release: Mapping[str, str]) -> tuple[str, ...]:
    # Debian 13 moved the client into a package of its own. Testing has no VERSION_ID.
    whole = "ubuntu" in _family(release) or release.get("VERSION_ID") in ("11", "12")
    client = () if whole else ("docker-cli",)
    # The daemon only recommends the last two, but pulls nothing without the one, and starts no
    # container without the other where the kernel has AppArmor.
    return ("docker.io", *client, compose_package(release), "ca-certificates", "apparmor")


def compose_package(release: Mapping[str, str]) -> str:
    return "docker-compose-v2" if "ubuntu" in _family(release) else "docker-compose"


def apt_commands(packages: Sequence[str]) -> list[Command]:
    # A new machine often runs unattended upgrades, which hold dpkg's lock for a while.
    options = ("-qq", "--no-install-recommends", "--no-remove", "-o", "DPkg::Lock::Timeout=300")
    return [("apt-get", "update", "-qq"), ("apt-get", "install", "-y", *options, *packages)]


def package_advice(package: str) -> str:
    """The command that installs a package, which is given by its Debian name."""
    for manager, (command, names) in _MANAGERS.items():
        if shutil.which(manager):
            return f"Run `{command} {names.get(package, package)}`."
    return f"Install the package that Debian calls {package}."


def install_docker() -> None:
    if (release := apt_release()) is None:
        raise PqtlsError(f"Docker is not installed. {DOCKER_ADVICE}")
    start = start_command(systemd=Path("/run/systemd/system").is_dir())
    commands = [*apt_commands(docker_packages(release)), start]
    problem = "Docker is not installed."
    if os.geteuid() != 0:
        user = pwd.getpwuid(os.geteuid()).pw_name
        problem += " You will join the group `docker`, which is as powerful as root."
        # The group counts from the next login. Owning the socket covers the time until then.
        commands += [("usermod", "-aG", "docker", user), ("chown", user, SOCKET)]
    run_as_root(problem, commands)
    _await_daemon()


def install_compose() -> None:
    if (release := apt_release()) is None:
        raise PqtlsError(f"Docker Compose is not installed. {COMPOSE_ADVICE}")
    run_as_root("Docker Compose is not installed.", apt_commands([_fitting_compose(release)]))


def _fitting_compose(release: Mapping[str, str]) -> str:
    # The distribution's Compose can conflict with an engine from Docker's own repository.
    upstream = Path("/var/lib/dpkg/info/docker-ce-cli.list").exists()
    return "docker-compose-plugin" if upstream else compose_package(release)


def engine_remedy() -> str:
    """The one command that gives this machine an engine, where there is such a command."""
    if release := apt_release():
        group = " && sudo usermod -aG docker $USER" if os.geteuid() else ""
        return (
            f"Install it with `sudo apt-get install {' '.join(docker_packages(release))}{group}`, "
            "which `make scenario` also offers to do."
        )
    if sys.platform == "linux" and any(map(shutil.which, _MANAGERS)):
        return f"Podman serves as well. {package_advice('podman')}"
    return DOCKER_ADVICE


def compose_remedy() -> str:
    release = apt_release()
    return package_advice(_fitting_compose(release) if release else "docker-compose")


def lacks_daemon() -> bool:
    """Whether this Linux machine has Docker's client alone."""
    daemon = shutil.which("dockerd") or shutil.which("dockerd", path=SYSTEM_PATH)
    return sys.platform == "linux" and not daemon and not Path("/snap/docker").exists()


def start_command(*, systemd: bool) -> Command:
    if systemd:
        return ("systemctl", "start", "docker")
    # Init scripts fail in containers and under WSL, where they may not raise limits. The daemon
    # gets a session of its own, so that it outlives this command and its terminal. If the package
    # has started one already, this one ends at once.
    wait = f"for _ in $(seq {START_TIMEOUT_S}); do sleep 1; [ -S {SOCKET} ] && exit; done"
    script = f"setsid -f dockerd >>{DAEMON_LOG} 2>&1; {wait}; tail {DAEMON_LOG}; exit 1"
    return ("sh", "-c", script)


def start_advice() -> str:
    if sys.platform != "linux":
        return "Start Docker Desktop."
    if Path("/run/systemd/system").is_dir():
        return "Start it: `sudo systemctl start docker`."
    return "Start it: `sudo service docker start`, or `sudo dockerd` in another terminal."


def run_as_root(problem: str, commands: Sequence[Command]) -> None:
    """Show the commands, ask if there is a terminal, and run them.

    Without a terminal only root goes ahead: nobody else has agreed to a change of the system.
    """
    is_root = os.geteuid() == 0
    sudo = ("sudo",) if not is_root and shutil.which("sudo") else ()
    listing = "\n".join(f"  {shlex.join((*sudo, *command))}" for command in commands)
    if not is_root and not (sudo and has_terminal()):
        how = "Run this again in a terminal, or run" if sudo else "As root, run"
        raise PqtlsError(f"{problem} {how}:\n{listing}")
    say(f"{problem} pqtls will run:\n{listing}")
    if has_terminal():
        require_consent()
    path = f"PATH={os.environ.get('PATH', os.defpath)}:{SYSTEM_PATH}"
    # sudo resets the environment, and apt needs the proxy. The user's own PATH stays with the user.
    settings = [f"PATH={SYSTEM_PATH}:/usr/local/bin:/usr/bin:/bin" if sudo else path]
    kept = ("--preserve-env=http_proxy,https_proxy,no_proxy",) if sudo else ()
    for command in commands:
        argv = (*sudo, *kept, "env", *settings, "DEBIAN_FRONTEND=noninteractive", *command)
        # Standard output is for tables alone.
        status = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=2, check=False).returncode
        # One dead third-party source fails the update, yet leaves the distribution's lists fresh.
        if status != 0 and command[:2] != ("apt-get", "update"):
            raise PqtlsError(
                f"`{shlex.join(command)}` ended with status {status}. Correct what it reports, "
                "then try again."
            )


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def require_consent() -> None:
    with suppress(EOFError):
        if messages.input("Go ahead? [y/N] ", markup=False).strip().lower() in ("y", "yes"):
            return
    raise PqtlsError("Nothing was changed. Run the commands above yourself, then try again.")


def _family(release: Mapping[str, str]) -> set[str]:
    return {release.get("ID", ""), *release.get("ID_LIKE", "").split()}


def _await_daemon() -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while True:
        try:
            HOST.run("docker", "version", timeout_s=START_TIMEOUT_S)
            return
        except CommandError as error:
            if time.monotonic() > deadline:
                raise PqtlsError(
                    "Docker is installed, but its daemon did not start. The reason is in "
                    f"`journalctl -u docker` or {DAEMON_LOG}.\n{error}"
                ) from None
        time.sleep(0.5)
