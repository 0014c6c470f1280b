"""What one machine and two hosts have in common: the server is the lab's, and so are its chains."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import ENDS, Manifest
from pqtls.analysis.store.run_folder import CERTIFICATES, EVIDENCE, replacing
from pqtls.testbed.console import warn
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.process import NetworkNode
from pqtls.testbed.link.network import Network
from pqtls.testbed.scenario.values.hosts import SERVER_PORT, SERVER_PORTS
from pqtls.testbed.sensors.monitor import Board
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.client_program import MAX_SETUPS, ClientProgram
from pqtls.testbed.stacks.config import config_of
from pqtls.testbed.stacks.others.modules import files_at
from pqtls.testbed.stacks.pairing import chain_limits
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.stacks.servers import Servers
from pqtls.testbed.topology.interface import Running, note_warning
from pqtls.testbed.topology.lab import Lab, LabParts


@dataclass(frozen=True)
class LabNodes:
    """Each `NetworkNode` is root in its container."""

    client: NetworkNode
    server: NetworkNode
    link: NetworkNode | None
    serving: Node  # The server again, unprivileged.
    first_server_port: int = SERVER_PORT


class LabTopology:
    def __init__(self, containers: Containers, folder: Path) -> None:
        self._containers = containers
        self._folder = folder

    def prepare(
        self,
        cells: Sequence[Cell],
        providers: Providers,
        manifest: Manifest,
        models: Sequence[Path],
    ) -> None:
        """Makes the chains that the cache lacks, and checks the user's own. It needs no lab yet."""
        self._providers, self._images = providers, manifest.images
        self._chains = chains = Chains(cells, self._containers.toolbox().node, providers, models)
        for text in chains.misfits:
            note_warning(manifest, text)
        failures = {cell.id: why for cell in cells if (why := chains.failure(cell))}
        for why in dict.fromkeys(failures.values()):
            warn(f"{why} The cells without it are measured.")
        manifest.amend({cell_id: {"failure": why} for cell_id, why in failures.items()})
        cells = [cell for cell in cells if cell.id not in failures]
        manifest.amend({cell.id: chain_limits(cell, chains, manifest.versions) for cell in cells})
        shown = {cell.id: chain for cell in cells if (chain := chains.of_client(cell))}
        manifest.amend({id_: {"client_certificates": c.certificates} for id_, c in shown.items()})
        for peer, flag, owns in (
            ("client", "--chain-root", [cell.own for cell in cells]),
            ("server", "--client-chain-root", [cell.client_own for cell in cells]),
        ):
            for file in dict.fromkeys(own.file for own in owns if own and not own.rooted):
                note_warning(
                    manifest,
                    f"{Path(file).name} comes without its root, so the {peer} trusts its top "
                    f"certificate and checks one signature fewer than a real {peer}. Give the root "
                    f"as {flag}.",
                )

    def _keep_certificates(self) -> None:
        """The public parts only."""
        kept = self._folder / EVIDENCE / CERTIFICATES
        kept.mkdir(parents=True, exist_ok=True)
        for sig, chain in self._chains.all():
            pems = {"root": chain.root, "intermediate": chain.intermediates, "leaf": chain.leaf}
            for position, pem in pems.items():
                if pem:
                    with replacing(kept / f"{sig}-{chain.fingerprint}-{position}.crt") as file:
                        file.write(pem.decode())

    def _running(
        self, cells: Sequence[Cell], nodes: LabNodes, network: Network, boards: tuple[Board, Board]
    ) -> Running:
        address, port, providers = nodes.server.address, nodes.first_server_port, self._providers
        at_client, at_server = (files_at(end, cells, self._images) for end in ENDS)
        client = providers.client.install(nodes.client.node)
        server = providers.server.install(nodes.serving)
        configs = {cell.setup: config_of(cell, self._chains) for cell in cells}
        most = SERVER_PORTS if network.real else MAX_SETUPS
        program = ClientProgram(client, address, modules=at_client)
        lab = Lab(program, network, Servers(server, address, port, at_server), configs, most)
        parts = LabParts(client, server, address, port, at_server, configs, most)
        return Running(lab, boards, network, parts=parts)
