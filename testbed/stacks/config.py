"""How the client and the server are set up for a cell."""

from dataclasses import dataclass

from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.axes import CIPHERS, Settings
from pqtls.analysis.model.cell import Cell
from pqtls.certs.builder import Chain
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.client import ClientConfig
from pqtls.testbed.stacks.others.modules import MODULES
from pqtls.testbed.stacks.server import ServerConfig
from pqtls.testbed.stacks.servers import server_for


@dataclass(frozen=True)
class CellConfig:
    client: ClientConfig
    server: ServerConfig
    # The sizes of the Certificate messages that a full handshake must then show.
    certificate_bytes: int
    client_certificate_bytes: int | None


def _identity(chain: Chain, stack: str) -> bytes:
    if stack not in MODULES:
        return chain.sent + chain.key
    from pqtls.testbed.stacks.others.ml_dsa import portable_key  # Slow to load.

    return chain.sent + portable_key(chain.key)


def _number(algorithm: Algorithm | None) -> int:
    return (algorithm and algorithm.code_point) or 0


def config_of(cell: Cell, chains: Chains) -> CellConfig:
    chain, clients = chains.of_server(cell), chains.of_client(cell)
    compressed = "compressed" in cell.mode
    suite, suite_number = CIPHERS[cell.cipher]
    # The usual client offers one signature scheme, and prefers the default cipher suite. For any
    # other, the server makes those choices.
    usual = cell.client_stack == Settings.client_stack and not cell.as_shipped
    one_suite = cell.cipher != Settings.cipher and not cell.as_shipped
    server = ServerConfig(
        settings=Settings(**cell.settings),
        group=cell.kem.tls_name,
        chain=chain,
        suite=suite if one_suite or not usual else "",
        clients=clients,
        client_sigalg=cell.client_sig.tls_name if cell.client_sig else "",
        sigalg="" if usual else cell.sig.tls_name,
        group_number=_number(cell.kem),
        scheme_number=_number(cell.sig),
        identity=_identity(chain, cell.server_stack) if cell.server_stack in MODULES else b"",
    )
    # libssl sends a key share for the first group of its list alone.
    refused = f"{cell.refused_kem.tls_name}:" if cell.refused_kem else ""
    client = ClientConfig(
        group=refused + server.group,
        sigalg=cell.sig.tls_name,
        roots=chain.root,
        host_name=chain.host_name,
        suite=suite if one_suite else "",
        identity=_identity(clients, cell.client_stack) if clients else b"",
        client_sigalg=server.client_sigalg,
        resumed=cell.mode.resumes,
        cached=cell.mode.resumes and cell.sessions == "cache",
        tickets=server_for(cell).tickets if cell.issued_tickets else 0,
        early_data="early-data" in cell.mode,
        compressed=compressed,
        path=server_for(cell).path(server),
        body_bytes=cell.response_bytes,
        quic=cell.over_quic,
        padding_bytes=cell.padded_to_bytes,
        stack=cell.client_stack,
        group_number=server.group_number,
        first_group_number=_number(cell.refused_kem),
        suite_number=suite_number if one_suite else 0,
        client_scheme_number=_number(cell.client_sig),
    )

    def sent_bytes(each: Chain) -> int:
        return (chains.compression(each) if compressed else each).message_bytes

    return CellConfig(client, server, sent_bytes(chain), sent_bytes(clients) if clients else None)
