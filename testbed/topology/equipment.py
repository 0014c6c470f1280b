"""What the two ends need for a run's cells, and how it is put on them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pqtls.analysis.store.run_folder import CERTIFICATES, EVIDENCE, Manifest, replacing
from pqtls.testbed.engine.containers import LabNodes
from pqtls.testbed.engine.node import Node
from pqtls.testbed.experiments.latency.manifest import note_warning
from pqtls.testbed.link import Network
from pqtls.testbed.scenario.scenario import Cell
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.config import config_of, setup_of
from pqtls.testbed.stacks.nginx import MAX_CLIENT_CERTIFICATE_BYTES, MAX_SITES, Nginx
from pqtls.testbed.stacks.openssl_client import MAX_SETUPS, Client
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.topology.lab import Lab


class Equipment:
    def __init__(self, cells: Sequence[Cell], toolbox: Node, providers: Providers) -> None:
        """Makes the chains that the cache lacks, and checks the user's own. It needs no lab yet."""
        self._cells = cells
        self._providers = providers
        self._chains = Chains(cells, toolbox, providers)

    def amend(self, manifest: Manifest) -> None:
        """Notes what only the chains can tell: above all, which cells they make `unsupported`."""
        notes = {note["cell_id"]: note for note in manifest["cells"]}
        for cell in self._cells:
            notes[cell.id].update(self._obstacle(cell))
        for file in dict.fromkeys(c.own.file for c in self._cells if c.own and not c.own.rooted):
            note_warning(
                manifest,
                f"{Path(file).name} comes without its root, so the client trusts its last "
                "certificate and checks one signature fewer than a real client. Give the root as "
                "--chain-root.",
            )

    def _obstacle(self, cell: Cell) -> dict[str, Any]:
        """docs/method/measuring.md lists these rules."""
        clients = self._chains.of_client(cell)
        if clients and clients.message_bytes > MAX_CLIENT_CERTIFICATE_BYTES:
            return {
                "unsupported": f"nginx takes a client's Certificate message of at most "
                f"{MAX_CLIENT_CERTIFICATE_BYTES:,} bytes, and this one has "
                f"{clients.message_bytes:,}. Give the client another signature: mutual:SIG."
            }
        if cell.mode != "compressed" or (packed := self._chains.compression(cell)).served:
            return {}
        plain_bytes = self._chains.of_server(cell).message_bytes
        cause = (
            "OpenSSL compresses a chain only if its leaf is RSA, ECDSA or EdDSA"
            if cell.sig.status != "classical"
            else "OpenSSL does not compress a chain that gets no smaller"
        )
        return {
            "unsupported": f"{cause}. Estimate: zlib would take this Certificate message from "
            f"{plain_bytes:,} to {packed.message_bytes:,} bytes.",
            "compressed_estimate_bytes": packed.message_bytes,
        }

    def keep_certificates(self, folder: Path) -> None:
        """The public parts only."""
        kept = folder / EVIDENCE / CERTIFICATES
        kept.mkdir(parents=True, exist_ok=True)
        for sig, chain in self._chains.all():
            pems = {"root": chain.root, "intermediate": chain.intermediates, "leaf": chain.leaf}
            for position, pem in pems.items():
                if pem:
                    with replacing(kept / f"{sig}-{chain.fingerprint}-{position}.crt") as file:
                        file.write(pem.decode())

    def lab(self, cells: Sequence[Cell], stations: LabNodes, network: Network) -> Lab:
        address, first_port = stations.server.address, stations.first_server_port
        return Lab(
            Client(self._providers.client.install(stations.client.node), address),
            network,
            Nginx(self._providers.server.install(stations.nginx), address, first_port),
            {setup_of(cell): config_of(cell, self._chains) for cell in cells},
            MAX_SITES if network.real else MAX_SETUPS,
        )
