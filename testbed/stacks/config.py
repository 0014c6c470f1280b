"""How the two ends are set up for a cell."""

from dataclasses import dataclass

from pqtls.analysis.model.axes import AES_256, CIPHERS, RESUMING
from pqtls.testbed.scenario.scenario import Cell
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.nginx import ServerConfig
from pqtls.testbed.stacks.openssl_client import ClientConfig

Setup = tuple[str, str, str, str, str, int]


def setup_of(cell: Cell) -> Setup:
    """All of a cell that the two ends need to know; its link is between them."""
    return cell.kem.name, cell.sig.name, cell.mode, cell.chain, cell.cipher, cell.response_bytes


@dataclass(frozen=True)
class CellConfig:
    client: ClientConfig
    server: ServerConfig
    # The sizes of the Certificate messages that the wire must then show.
    certificate_bytes: int | None
    client_certificate_bytes: int | None


def config_of(cell: Cell, chains: Chains) -> CellConfig:
    chain, clients = chains.of_server(cell), chains.of_client(cell)
    site = ServerConfig(
        group=cell.kem.tls_name,
        chain=chain,
        suite="" if cell.cipher == AES_256 else CIPHERS[cell.cipher][0],
        clients=clients,
        client_sigalg=cell.client_sig.tls_name if cell.client_sig else "",
        tickets=cell.mode in RESUMING,
        early_data=cell.mode == "early-data",
        compressed=cell.mode == "compressed",
        body_bytes=cell.response_bytes,
    )
    # libssl sends a key share for the first group of its list alone.
    refused = f"{cell.refused_kem.tls_name}:" if cell.refused_kem else ""
    demand = ClientConfig(
        group=refused + site.group,
        sigalg=cell.sig.tls_name,
        roots=chain.root,
        host_name=chain.host_name,
        suite=site.suite,
        identity=clients.leaf + clients.key if clients else b"",
        client_sigalg=site.client_sigalg,
        resumed=site.tickets,
        early_data=site.early_data,
        compressed=site.compressed,
        path=site.path,
        body_bytes=site.body_bytes,
    )
    sent_bytes = chains.compression(cell).message_bytes if site.compressed else chain.message_bytes
    return CellConfig(
        demand,
        site,
        certificate_bytes=None if site.tickets else sent_bytes,
        client_certificate_bytes=clients.message_bytes if clients else None,
    )
