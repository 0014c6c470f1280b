"""What every server stack is given, and what it declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pqtls.analysis.model.algorithms import typical_cost
from pqtls.analysis.model.axes import Settings
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import Proof
from pqtls.certs.builder import Chain
from pqtls.testbed.stacks.chains import Chains

# A ClientHello's extensions hold 65,535 bytes (RFC 8446, 4.1.2). A client's certificate in a ticket
# shares them with the key share, and the rest of the ticket and of the hello needs under 400.
TICKET_AND_KEY_SHARE_BYTES = 65_135
# libssl makes no ticket of a session over 65,280 bytes, and the rest of one needs under 280.
LEAF_IN_A_TICKET_BYTES = 65_000
COMMON_AXES = frozenset({"mode", "chain", "client_chain", "cipher", "response_bytes"})


@dataclass(frozen=True)
class ServerConfig:
    """One port's. It has one group only: a server with more lists them in EncryptedExtensions."""

    # All of them, so that cells which differ in any axis never share a port.
    settings: Settings
    group: str
    chain: Chain
    suite: str = ""  # The only cipher suite to accept; otherwise OpenSSL's three.
    clients: Chain | None = None  # In mutual TLS. Only its root goes to the server.
    client_sigalg: str = ""
    sigalg: str = ""  # The only scheme to sign with, where the client may offer several that fit.
    # Code points, for a module. No group leaves them as the library ships.
    group_number: int = 0
    scheme_number: int = 0
    identity: bytes = field(default=b"", repr=False)  # A module's: the chain, and then the key.
    loaded_cores: int = 0  # Those that the server has in a capacity run.

    @property
    def identity_file(self) -> str:
        return f"{self.chain.fingerprint}.pem"

    @property
    def client_roots_file(self) -> str:
        assert self.clients
        return f"{self.clients.fingerprint}-root.crt"

    @property
    def files(self) -> dict[str, bytes]:
        name = self.chain.fingerprint
        files = {f"{name}.crt": self.chain.sent, f"{name}.key": self.chain.key}
        if self.identity:
            files[self.identity_file] = self.identity
        if self.chain.intermediates:
            files[f"{name}-intermediates.crt"] = self.chain.intermediates
        if self.clients:
            files[self.client_roots_file] = self.clients.client_trust
        return files

    @property
    def memory_bytes(self) -> int:
        """Roughly: nginx's context, and its own copies of the chain and the key."""
        return 90_000 + 2 * (len(self.chain.sent) + len(self.chain.key))


@dataclass(frozen=True)
class ServerStack:
    """What a server program declares. Its algorithms are its `Provider`'s, or its `Library`'s."""

    name: str  # In the column `server`.
    # The settings that it honours, by column. A cell that changes another is `unsupported`.
    axes: frozenset[str]
    features: frozenset[str]  # Those of a mode that it can serve.
    overlaps: bool  # Whether it takes a connection while another is open.
    proofs: frozenset[Proof]
    tickets: int  # How many it issues after a full handshake, as it ships.
    # Why a cell is `unsupported`, as fields of its `CellNote`; or nothing.
    limits: Callable[[Cell, Chains], dict[str, Any]]
    # The file that images/bin/pqtls-serve starts it from, and its text for a port's `ADDRESS:PORT`.
    config_file: str
    config: Callable[[ServerConfig, str], str]
    # What to ask it for, if not `/`. A response with a body is a file, named for its size.
    path: Callable[[ServerConfig], str]
    # Picks its own from the logs, by file name. Each line must end in `, server: ADDRESS:PORT`.
    read_log: Callable[[Mapping[str, str]], str]


def _room_in_a_ticket(cell: Cell) -> int:
    if not cell.mode.resumes:
        return LEAF_IN_A_TICKET_BYTES
    shares = (typical_cost(kem).client_bytes for kem in (cell.kem, cell.refused_kem) if kem)
    return TICKET_AND_KEY_SHARE_BYTES - max(shares)


def client_certificate_limit(server: str, cell: Cell, chains: Chains) -> dict[str, Any]:
    """For a server on libssl, which keeps that library's limits."""
    if not (clients := chains.of_client(cell)):
        return {}
    size_bytes, remedy = clients.message_bytes, "Give the client another signature: mutual:SIG."
    leaf_bytes = replace(clients, intermediates=b"").message_bytes  # A ticket holds no issuer.
    if size_bytes > 4 + 102_400:  # A header, and the default of `max_cert_list`.
        rule = f"{server} takes a client's Certificate message of at most 102,404 bytes"
    elif cell.sessions == "tickets" and leaf_bytes > (room_bytes := _room_in_a_ticket(cell)):
        rule = (
            f"{server} keeps the client's certificate in the session ticket, which has room for "
            f"{room_bytes:,} bytes{' beside this key share' * cell.mode.resumes}"
        )
        size_bytes, remedy = leaf_bytes, f"{remedy} Or use --sessions cache."
    else:
        return {}
    return {"unsupported": f"{rule}, and this one has {size_bytes:,}. {remedy}"}
