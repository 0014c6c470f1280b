"""What a user says of two hosts."""

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.run_folder import without_user
from pqtls.testbed.scenario.values.text import shown

LOCAL = "local"
# The server has a port for each setup that it serves at once. Between two hosts, users have opened
# this many in their firewalls.
SERVER_PORT, SERVER_PORTS = 4433, 256
# Nothing here can begin an option, or mean anything to a shell or to ssh's `%` tokens.
_WORD = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}"
_DESTINATION = re.compile(
    rf"(?:ssh://)?(?:(?P<user>{_WORD})@)?"
    rf"(?:(?:(?P<name>{_WORD})|\[(?P<ipv6>[0-9A-Fa-f:.]+)\])(?::(?P<port>[0-9]{{1,5}}))?"
    r"|(?P<bare_ipv6>[0-9A-Fa-f:.]+))"
)


@dataclass(frozen=True)
class Destination:
    """What is left out comes from the user's SSH configuration."""

    host: str
    user: str | None = None
    port: int | None = None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.user + '@' if self.user else ''}{host}{f':{self.port}' if self.port else ''}"

    @property
    def ssh_arguments(self) -> tuple[str, ...]:
        port = ("-p", str(self.port)) if self.port else ()
        return (*port, "--", f"{self.user}@{self.host}" if self.user else self.host)


def parse_destination(text: str) -> Destination | None:
    """None is this machine."""
    text = text.strip()
    if text.lower() == LOCAL:
        return None
    if found := _DESTINATION.fullmatch(text):
        with suppress(ValueError):
            host = found["name"] or str(ipaddress.IPv6Address(found["ipv6"] or found["bare_ipv6"]))
            port = int(found["port"]) if found["port"] else None
            if port is None or 0 < port < 2**16:
                return Destination(host, found["user"], port)
    raise PqtlsError(
        f"{shown(text)} is not an SSH destination. Write `local`, a name from your SSH "
        "configuration, or USER@HOST with an optional :PORT. Options belong in ~/.ssh/config."
    )


@dataclass(frozen=True)
class Host:
    role: str  # "client" or "server"; "host" for one by itself.
    ssh: Destination | None = None  # None: the machine that runs the command.
    address: str | None = None  # IPv4, on the measured network.
    arch: str | None = None  # Of the image; emulated if it is not the host's own.
    governor: str | None = None
    cores: tuple[int, ...] = ()
    cool_to_c: float | None = None  # Before a block, wait until the host is this cool.
    alias: str | None = None  # Its name, where the other host would have the same.

    @property
    def login(self) -> str:
        """As the user wrote it. Only for the terminal: results must not name the SSH user."""
        return str(self.ssh or LOCAL)

    @property
    def name(self) -> str:
        return self.alias or without_user(self.login)

    @property
    def title(self) -> str:
        """For messages, after "the"."""
        return f"{self.role} {without_user(self.login) if self.ssh else '(this machine)'}"


@dataclass(frozen=True)
class Hosts:
    client: Host
    server: Host
    port: int = SERVER_PORT  # The first of the server's.
    retry_s: float = 120.0  # How long a host that has dropped out is waited for.
    cool_for_s: float = 600.0  # The longest wait for cooling before one block.

    @property
    def probe_port(self) -> int:
        """The calibration's, for TCP and UDP."""
        return self.port + SERVER_PORTS

    @property
    def ports(self) -> range:
        """Every port that the server may listen on."""
        return range(self.port, self.probe_port + 1)

    @property
    def one_machine(self) -> bool:
        return self.client.ssh is None and self.server.ssh is None
