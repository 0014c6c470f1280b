"""The way to a host: the user's own `ssh`, with one connection that every command shares."""

import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.node import CommandError, Node
from pqtls.testbed.scenario.values.hosts import Host, Hosts

CONNECT_S = 5
LOGIN_S = 15
# Host-key checking is not among these: it stays as the user has it.
SSH_OPTIONS = (
    "BatchMode=yes",  # A prompt would hang where nobody sees it.
    f"ConnectTimeout={CONNECT_S}",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=4",
    "ControlMaster=auto",
    "ControlPersist=15",  # So the connection ends by itself after a `kill -9`.
    "LogLevel=ERROR",
    # What a user sets up for logging in by hand.
    "RequestTTY=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
)


class UnreachableError(PqtlsError):
    """A host does not answer, or does not let us in."""


class DroppedOutError(PqtlsError):
    """A host has left in mid-run, and has not come back in time."""


@dataclass(frozen=True)
class _Login(Node):
    """ssh joins its arguments for a shell, so they are quoted first."""

    program: tuple[str, ...] = ()

    def behind(self, *words: str) -> Self:
        return replace(self, program=(*self.program, *words))

    def spawn(self, *argv: str) -> "subprocess.Popen[bytes]":
        return super().spawn(shlex.join((*self.program, *argv)))


class Connection:
    """`shell` runs a command on the host. `docker` takes the arguments of `docker`.

    Both connect when they need to, so they stay valid after the host has been away.
    """

    def __init__(self, host: Host, socket: Path | None = None) -> None:
        self.host = host
        self.shell = Node(host.title)
        self.ssh: tuple[str, ...] = ()  # The command, up to its destination.
        if host.ssh:
            options = (word for option in SSH_OPTIONS for word in ("-o", option))
            self.ssh = ("ssh", "-S", str(socket).replace("%", "%%"), *options)
            self.shell = _Login(host.title, (*self.ssh, *host.ssh.ssh_arguments))
        # The host's own client always fits its engine. This machine's may be too new for it.
        self.docker = self.shell.behind("docker")

    def log_in(self) -> None:
        """Raises `UnreachableError` within seconds, with the host's name and the remedy."""
        if not self.host.ssh:
            return
        if not shutil.which("ssh"):
            raise PqtlsError("ssh is not installed. Install OpenSSH's client (openssh-client).")
        try:
            noise = self.shell.run("true", timeout_s=LOGIN_S)
        except CommandError as error:
            raise UnreachableError(explain(self.host, error.stderr)) from None
        if noise:
            raise PqtlsError(
                f"The shell of the {self.host.title} prints text before every command, which "
                "would mix with their output. Make its start-up files silent unless interactive."
            )

    def hang_up(self) -> None:
        """Ends every command on the connection at once."""
        if self.host.ssh:
            with suppress(CommandError):
                command = (*self.ssh, "-O", "exit", *self.host.ssh.ssh_arguments)
                Node(self.host.title).run(*command, timeout_s=CONNECT_S)


@contextmanager
def connection_to(host: Host) -> Iterator[Connection]:
    """Not logged in yet."""
    # A socket's path holds about 100 bytes, which the user's own folders may exceed.
    with tempfile.TemporaryDirectory(prefix="pqtls-", dir="/tmp") as folder:
        connection = Connection(host, Path(folder, "ssh"))
        try:
            yield connection
        finally:
            connection.hang_up()


@contextmanager
def connect(hosts: Hosts) -> Iterator[tuple[Connection, Connection]]:
    """The client's and the server's, both logged in."""
    with connection_to(hosts.client) as client, connection_to(hosts.server) as server:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(Connection.log_in, (client, server)))
        yield client, server


# The first pattern that matches wins. {to} is the destination, as ssh and ssh-copy-id take it.
_CAUSES = (
    (
        r"IDENTIFICATION HAS CHANGED",
        "its host key has changed. If you have reinstalled it, remove the old key with "
        "`ssh-keygen -R`, then run `ssh {to}` once. If not, find out why",
    ),
    (
        r"Host key verification failed",
        "its host key is not known yet. Run `ssh {to}` once, and check the fingerprint",
    ),
    (
        r"Permission denied \(.*(password|keyboard-interactive)",
        "it takes none of your keys and asks for a password, which pqtls never types. Check the "
        "user's name, and run `ssh-copy-id {to}`; if your key has a passphrase, run `ssh-add`",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        "it refuses your key. Check the user's name, and that your public key is in that user's "
        "~/.ssh/authorized_keys; if your key has a passphrase, run `ssh-add`",
    ),
    (
        r"Could not resolve hostname",
        "its name is unknown. Check the spelling, or write its IP address",
    ),
    (
        r"Connection refused",
        "nothing listens for SSH there. Check the port, and switch SSH on: "
        "`sudo systemctl enable --now ssh`",
    ),
    (
        r"^$|timed out|No route to host|is unreachable|Host is down",
        "it does not answer. Check its power, its cable and its address",
    ),
)


def explain(host: Host, said: str) -> str:
    assert host.ssh
    to = shlex.join(word for word in host.ssh.ssh_arguments if word != "--")
    causes = (cause for pattern, cause in _CAUSES if re.search(pattern, said))
    cause = next(causes, "ssh failed. Make `ssh {to} true` work with no prompt").format(to=to)
    words = f"\nssh said: {said.splitlines()[-1]}" if said else ""
    return f"Cannot log in to the {host.role} {host.login}: {cause}.{words}"
