"""How the client and the server are set up for a cell."""

from dataclasses import dataclass

from pqtls.analysis.model.axes import CIPHERS, Settings
from pqtls.analysis.model.cell import Cell
from pqtls.certs.builder import Chain
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.client import ClientConfig
from pqtls.testbed.stacks.server import ServerConfig
from pqtls.testbed.stacks.servers import server_for


@dataclass(frozen=True)
class CellConfig:
    client: ClientConfig
    server: ServerConfig
    # The sizes of the Certificate messages that a full handshake must then show.
    certificate_bytes: int
    client_certificate_bytes: int | None


def config_of(cell: Cell, chains: Chains) -> CellConfig:
    chain, clients = chains.of_server(cell), chains.of_client(cell)
    compressed = "compressed" in cell.mode
    server = ServerConfig(
        settings=Settings(**cell.settings),
        group=cell.kem.tls_name,
        chain=chain,
        suite="" if cell.cipher == Settings.cipher else CIPHERS[cell.cipher][0],
        clients=clients,
        client_sigalg=cell.client_sig.tls_name if cell.client_sig else "",
    )
    # libssl sends a key share for the first group of its list alone.
    refused = f"{cell.refused_kem.tls_name}:" if cell.refused_kem else ""
    client = ClientConfig(
        group=refused + server.group,
        sigalg=cell.sig.tls_name,
        roots=chain.root,
        host_name=chain.host_name,
        suite=server.suite,
        identity=clients.leaf + clients.key if clients else b"",
        client_sigalg=server.client_sigalg,
        resumed=cell.mode.resumes,
        early_data="early-data" in cell.mode,
        compressed=compressed,
        path=server_for(cell).path(server),
        body_bytes=cell.response_bytes,
    )

    def sent_bytes(each: Chain) -> int:
        return (chains.compression(each) if compressed else each).message_bytes

    return CellConfig(client, server, sent_bytes(chain), sent_bytes(clients) if clients else None)
