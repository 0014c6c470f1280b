"""One connection of an audit: what is sent, and what came of it. images/audit/ makes it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.toolbox import pack
from pqtls.testbed.scenario.scenario import OwnServer

MAX_CONNECTIONS = 18  # Over TCP, as are the two times.
TIMEOUT_S, ALL_CONNECTIONS_S = 5, 45
# QUIC's plan has three, and one more is for a second address. A lost hello is repeated after 1 s.
# With these, a wait for a ticket, and the container's start, an audit has a minute.
MAX_QUIC_CONNECTIONS, QUIC_TIMEOUT_S = 4, 3
ETHERNET_SEGMENT_BYTES = 1460
SMALL_SEGMENT_BYTES = 536  # What every IPv4 host must accept: RFC 9293, section 3.7.1.
SMALL_SEGMENT_GAP_MS = 20  # Or an offload would join them again.
# In place of a ServerHello: handshake_failure, illegal_parameter, protocol_version and
# insufficient_security (RFC 8446, section 6.2). OpenJDK sends unexpected_message for a group.
REFUSALS = (10, 40, 47, 70, 71)
CLASSICAL_SIGNATURES = (
    *("ecdsa_secp256r1_sha256", "rsa_pss_rsae_sha256", "rsa_pkcs1_sha256"),
    *("ecdsa_secp384r1_sha384", "rsa_pss_rsae_sha384", "rsa_pkcs1_sha384"),
    *("rsa_pss_rsae_sha512", "rsa_pkcs1_sha512", "ecdsa_secp521r1_sha512", "ed25519", "ed448"),
    *("rsa_pss_pss_sha256", "rsa_pss_pss_sha384", "rsa_pss_pss_sha512"),
)
ML_DSA = ("mldsa44", "mldsa65", "mldsa87")
ROOTS_FILE, SESSION_FILE = "roots.pem", "session.pem"
FOR_EACH_LINE = "while read -r arguments; do pqtls-audit $arguments; echo; done"

Program = Callable[[Sequence[object]], str]  # From pqtls-audit's arguments to what it prints.


@dataclass(frozen=True)
class Hello:
    """images/audit/main.c describes the fields."""

    groups: tuple[str, ...]  # In OpenSSL's names. A star sends a key share.
    versions: Literal["1.2+", "1.3"] = "1.2+"
    size_bytes: int = 0
    segment_bytes: int = ETHERNET_SEGMENT_BYTES
    cut: Literal["whole", "records", "writes", "segments", "datagrams"] = "whole"
    gap_ms: int = 0
    session: Literal["none", "save", "resume"] = "none"
    signatures: tuple[str, ...] = CLASSICAL_SIGNATURES
    transport: Literal["tcp", "quic"] = "tcp"

    def in_small_packets(self) -> Self:
        return replace(self, segment_bytes=SMALL_SEGMENT_BYTES)


@dataclass(frozen=True)
class Reply:
    # `done`, `alert`, `silence`, `reset`, `closed` or `error`. Or no hello was sent: the server was
    # `unreached`, or the connection was `skipped` at the audit's limits.
    ending: str
    error: str = ""
    alert: int = 0
    alert_name: str = ""
    hello_bytes: int = 0
    received_bytes: int = 0  # The payload of TCP or of UDP.
    first_flight_bytes: int = 0  # QUIC's: the UDP payload that held the first hello.
    retry_packet: bool = False  # QUIC's Retry. `retried` is TLS's HelloRetryRequest.
    unacknowledged_segments: int = 0
    segment_bytes: int = 0
    rtt_us: int = 0
    # The rest is known only of a handshake that is done.
    answer_us: int = 0  # From the end of the last hello until the server's Finished.
    version: str = ""
    group: str = ""
    retried: bool = False
    resumed: bool = False
    ticket: bool = False
    asks_for_certificate: bool = False
    distrust: str = ""  # Why the chain does not verify for the server's name.
    server_bytes: int = 0
    certificate_bytes: int = 0
    signature_bytes: int = 0
    chain: tuple[bytes, ...] = ()

    @property
    def done(self) -> bool:
        return self.ending == "done"

    @property
    def sent(self) -> bool:
        return self.ending not in ("unreached", "skipped")

    @property
    def silent(self) -> bool:
        return self.ending == "silence"

    @property
    def refused(self) -> bool:
        return self.ending == "alert" and self.alert in REFUSALS


def _from_hex(text: str) -> bytes:
    return bytes.fromhex(text.replace(":", ""))


def read_reply(text: str) -> Reply:
    lines = [line.partition(" ")[::2] for line in text.splitlines()]
    said = dict(lines)
    values: dict[str, Any] = {
        field.name: said[field.name] if field.type is str else int(said[field.name])
        for field in fields(Reply)
        if field.name in said
    }
    if "error_hex" in said:
        values["error"] = _from_hex(said["error_hex"]).decode(errors="replace")
    chain = (_from_hex(der) for key, der in lines if key == "certificate")
    return Reply(**values, chain=tuple(chain))


class Connector:
    """Makes every connection, one at a time, and keeps to the limits that the user was told."""

    def __init__(self, program: Program, server: OwnServer) -> None:
        self.count = self.quic_count = 0
        self._program, self._server = program, server
        self._deadline = time.monotonic() + ALL_CONNECTIONS_S

    def connect(self, ip: str, hello: Hello) -> Reply:
        if hello.transport == "quic":  # It has its own time, which a slow TCP side cannot use up.
            self.quic_count += 1
            return self._send(ip, hello, QUIC_TIMEOUT_S)
        limit_s = TIMEOUT_S + hello.gap_ms / 1000
        # A shorter time limit would pass a slow server off as a silent one.
        if self.count == MAX_CONNECTIONS or time.monotonic() + limit_s > self._deadline:
            return Reply("skipped")
        self.count += 1
        if hello.segment_bytes == SMALL_SEGMENT_BYTES and hello.cut == "whole":
            hello = replace(hello, cut="segments", gap_ms=SMALL_SEGMENT_GAP_MS)
        return self._send(ip, hello, limit_s)

    def _send(self, ip: str, hello: Hello, limit_s: float) -> Reply:
        arguments = (
            *(ip, self._server.port, self._server.name, ROOTS_FILE, ":".join(hello.groups)),
            *(":".join(hello.signatures), hello.versions, hello.size_bytes, hello.segment_bytes),
            *(hello.cut, hello.gap_ms, hello.session, SESSION_FILE, hello.transport),
            round(limit_s * 1000),
        )
        return read_reply(self._program(arguments))


@contextmanager
def open_connector(node: Node, server: OwnServer) -> Iterator[Connector]:
    """One `docker exec` serves all connections. On a busy machine, each can cost a second."""
    node.run("tar", "-x", "--no-overwrite-dir", stdin=pack({ROOTS_FILE: server.roots}))
    with node.spawn("sh", "-efc", FOR_EACH_LINE) as process:

        def program(arguments: Sequence[object]) -> str:
            assert process.stdin and process.stdout and process.stderr
            # No argument holds a space: `read_name` allows none.
            process.stdin.write(f"{' '.join(map(str, arguments))}\n".encode())
            process.stdin.flush()
            said = []
            while (line := process.stdout.readline()) != b"\n":
                if not line:
                    complaint = process.stderr.read()
                    raise node.failure("pqtls-audit", process.wait(), complaint)
                said.append(line)
            return b"".join(said).decode()

        try:
            yield Connector(program, server)
        finally:
            process.kill()
