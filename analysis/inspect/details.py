"""What a run knows from its scenario, and `inspect` has to ask tshark for as well."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path

from pqtls.analysis.capture import Tshark, tls
from pqtls.analysis.capture.replay import FIRST_CLIENT_ADDRESS, SERVER_ADDRESS

SERVER_NAME = "tls.handshake.extensions_server_name"
FIELDS = (
    *("ip.src", "ip.dst", "tls.handshake.version", "tls.handshake.extensions.supported_version"),
    *("tls.handshake.certificate", "tls.handshake.extensions.psk.identity.selected"),
    SERVER_NAME,  # Last, as it may hold anything.
)
_ALL = (*tls.FIELDS, *FIELDS)
_SERVER = str(IPv4Address(SERVER_ADDRESS))
TLS_1_3 = 0x0304


@dataclass(slots=True)
class Details:
    server_name: str = ""
    client_random: str = ""
    version: int | None = None  # The server's choice.
    resumed: bool = False
    certificate: bytes = b""  # The server's own, the first of its chain.

    def add(self, from_client: bool, row: dict[str, str]) -> None:
        def values(name: str) -> list[str]:
            return text.split(",") if (text := row[f"tls.handshake.{name}"]) else []

        def numbers(name: str) -> list[int]:
            return [int(value, 0) for value in values(name)]

        types = values("type")
        if from_client and "1" in types:
            self.server_name = self.server_name or row[SERVER_NAME]
            randoms = values("random")
            self.client_random = self.client_random or "".join(randoms[:1]).replace(":", "")
        elif not from_client:
            if "2" in types:
                versions = numbers("extensions.supported_version") or numbers("version")
                self.version = versions[0] if versions else None
                self.resumed = bool(values("extensions.psk.identity.selected"))
            if not self.certificate and (chain := row["tls.handshake.certificate"]):
                self.certificate = _hex(chain.partition(",")[0])


def _hex(text: str) -> bytes:
    try:
        return bytes.fromhex(text.replace(":", ""))
    except ValueError:  # tshark writes <MISSING> for an empty one.
        return b""


class Listener:
    """A `Tshark` for the decoder that gathers the details in the same run."""

    def __init__(self, tshark: Tshark, connections: int) -> None:
        self.details = [Details() for _ in range(connections)]
        self._tshark = tshark
        self._runs = 0

    def __call__(self, arguments: Sequence[str], capture: Path, keylog: Path | None) -> list[str]:
        self._runs += 1
        more = [argument for name in FIELDS for argument in ("-e", name)]
        rows = list(_rows(self._tshark((*arguments, *more), capture, keylog)))
        if self._runs == 1:  # A second run holds only some connections, and their hellos again.
            for values in rows:
                row = dict(zip(_ALL, values, strict=True))
                from_client = row["ip.dst"] == _SERVER
                client = IPv4Address(row["ip.src" if from_client else "ip.dst"])
                self.details[int(client) - FIRST_CLIENT_ADDRESS].add(from_client, row)
        return ["\t".join(values[: len(tls.FIELDS)]) for values in rows]


def _rows(lines: Iterable[str]) -> Iterator[list[str]]:
    """A line that is no row is the rest of a server name with a line break in it."""
    row: list[str] = []
    for line in lines:
        values = line.rstrip("\r\n").split("\t", len(_ALL) - 1)
        if len(values) == len(_ALL):
            if row:
                yield row
            row = values
        elif row:
            row[-1] += f"\n{line}"
    if row:
        yield row
