"""What the two ends need for a run's cells, and how it is put on them."""

from collections.abc import Sequence
from pathlib import Path

from pqtls.analysis.run_folder import CERTIFICATES, EVIDENCE, Manifest, replacing
from pqtls.testbed.chains import chains_for
from pqtls.testbed.client import Client
from pqtls.testbed.containers import Stations
from pqtls.testbed.lab import Lab, ends_of, pair_of
from pqtls.testbed.nginx import Nginx
from pqtls.testbed.node import Node
from pqtls.testbed.provider import Providers
from pqtls.testbed.scenario import Cell
from pqtls.testbed.shaping import Network


class Equipment:
    def __init__(self, cells: Sequence[Cell], toolbox: Node, providers: Providers) -> None:
        """Makes the chains that the cache lacks. It needs no lab yet."""
        self._providers = providers
        self._chains = chains_for((cell.sig for cell in cells), toolbox, providers.server)

    def amend(self, manifest: Manifest) -> None:
        """Notes the cells that their chains make `unsupported`. A lone leaf makes none so."""

    def keep_certificates(self, folder: Path) -> None:
        """The public parts only."""
        kept = folder / EVIDENCE / CERTIFICATES
        kept.mkdir(parents=True, exist_ok=True)
        for sig, chain in self._chains.items():
            for position, pem in (("root", chain.root), ("leaf", chain.leaf)):
                with replacing(kept / f"{sig}-{chain.fingerprint}-{position}.crt") as file:
                    file.write(pem.decode())

    def lab(self, cells: Sequence[Cell], stations: Stations, network: Network) -> Lab:
        return Lab(
            Client(
                self._providers.client.install(stations.client.node),
                stations.client.interface,
                stations.server.address,
            ),
            network,
            Nginx(self._providers.server.install(stations.nginx), stations.first_server_port),
            {pair_of(cell): ends_of(cell, self._chains[cell.sig.name]) for cell in cells},
        )
