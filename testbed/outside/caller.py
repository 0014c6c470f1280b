"""The handshake client on this machine's own network, aimed at one address of the server."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.capture import Tshark
from pqtls.analysis.evidence import BatchNote, Block
from pqtls.analysis.outside.reasons import trouble
from pqtls.analysis.outside.wire import read_wire
from pqtls.testbed.client import FIRST_PORT, PORTS, Client, Demand, Totals
from pqtls.testbed.manifest import now
from pqtls.testbed.node import Node
from pqtls.testbed.outside.route import Route
from pqtls.testbed.outside.survey import Offer, Reply, offer_of
from pqtls.testbed.outside.target import OwnServer
from pqtls.testbed.pacing import Pace
from pqtls.testbed.scenario import Cell
from pqtls.testbed.schedule import BATCH_S, Batch

# Root, as only root gets an added capability. It can capture, and cannot change the network.
CONTAINER = ("--network=host", "--user=root", "--cap-add=NET_RAW", "--init")
# The host's offloads stay as they are, so a captured packet can be as large as IP allows.
LARGEST_PACKET_BYTES = 65535


class Caller:
    def __init__(
        self, node: Node, server: OwnServer, route: Route, *, request: bool = False
    ) -> None:
        """`request`: whether a measured attempt asks for a response."""
        self._server = server
        self._interface = route.interface
        self._request = request
        # The server, or a firewall on the way, may still hold the last run's ports.
        self._client = Client(node, route.ip, FIRST_PORT + secrets.randbelow(PORTS))

    def ask(
        self, cell: Cell, timeout_s: float, kept: Path, tshark: Tshark, offers: Sequence[Offer]
    ) -> list[Reply]:
        """One connection for each offer, with its evidence under `kept`. Any `cell` will do."""
        replies: list[Reply] = []
        while waiting := offers[len(replies) :]:  # The client stops when its block is full.
            folder = kept / f"{len(list(kept.iterdir())) + 1:03d}"
            folder.mkdir()
            limits_s = [min(timeout_s, offer.patience_s) for offer in waiting]
            batches = [Batch(cell, 1, 1, BATCH_S, Pace(1, 0, each), 0) for each in limits_s]
            self._run(batches, waiting, folder, lambda _: None)
            for record, finding in read_wire(folder, tshark):
                said = trouble(record, finding.row, self._server.name, limits_s[record.batch])
                replies.append(Reply(record, finding.row, said))
        return replies

    def measure(
        self, plan: Sequence[Batch], _seed: int, folder: Path, progress: Callable[[int], None], /
    ) -> Block:
        """As `Lab.measure`."""
        started = now()
        offers = [replace(offer_of(batch.cell), request=self._request) for batch in plan]
        totals = self._run(plan, offers, folder, progress)
        notes = map(self._note, plan[: totals.batches])
        return totals.block(plan[0].cell.link.name, 0, started, None, notes)

    def _run(
        self,
        batches: Sequence[Batch],
        offers: Sequence[Offer],
        folder: Path,
        progress: Callable[[int], None],
    ) -> Totals:
        plan = [
            (batch, self._demand(offer), self._server.port)
            for batch, offer in zip(batches, offers, strict=True)
        ]
        return self._client.run(self._interface, LARGEST_PACKET_BYTES, plan, folder, progress)

    def _demand(self, offer: Offer) -> Demand:
        return Demand(
            group=":".join(offer.kem),
            sigalg=":".join(offer.sig),
            suite=":".join(offer.cipher),
            roots=self._server.roots,
            host_name=self._server.name,
            reply="any" if offer.request else "none",
        )

    def _note(self, batch: Batch) -> BatchNote:
        return BatchNote(
            cell_id=batch.cell.id,
            server_port=self._server.port,
            server_group="",
            server_refusal="",
            certificate="",
            host_name=self._server.name,
            lanes=batch.pace.lanes,
            gap_ms=batch.pace.gap_ms,
            timeout_s=batch.pace.timeout_s,
        )
