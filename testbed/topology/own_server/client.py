"""The handshake client, aimed at one address of the server."""

import json
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from pqtls.analysis.capture import Tshark
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import Survey, now
from pqtls.analysis.store.evidence import BatchNote, Block
from pqtls.analysis.tables.latency.own_server.reasons import trouble
from pqtls.analysis.tables.latency.own_server.wire import read_wire
from pqtls.testbed.engine.node import CommandError, Node
from pqtls.testbed.link import Network
from pqtls.testbed.scenario.scenario import OwnServer
from pqtls.testbed.scenario.values.address import as_ip
from pqtls.testbed.stacks.client import ClientConfig, Status, headway_of
from pqtls.testbed.stacks.client_program import MAX_SETUPS, ClientProgram
from pqtls.testbed.stacks.turns import (
    BLOCK_S,
    FIRST_PORT,
    PORTS,
    Headway,
    Order,
    Pace,
    Turn,
    draw,
    orders_for,
)
from pqtls.testbed.topology.own_server.survey import Offer, Reply, offer_of

# The host's offloads stay as they are, so a captured packet can be as large as IP allows.
LARGEST_PACKET_BYTES = 65535
LOOKUP_S = 30


@dataclass(frozen=True)
class Route:
    ip: str
    interface: str


def _addresses(node: Node, host: str) -> list[str]:
    """The resolver's first of each family, in its order: `localhost` may be served on only one."""
    if as_ip(host):
        return [host]
    try:
        lines = node.run("getent", "ahosts", host, timeout_s=LOOKUP_S).decode().splitlines()
    except CommandError as error:
        raise PqtlsError(
            f"The name {host} does not resolve. Check its spelling, or give the server's IP "
            "address with --server and its name with --server-name."
        ) from error
    first: dict[int, str] = {}
    for address in filter(None, (as_ip(line.partition(" ")[0]) for line in lines)):
        first.setdefault(address.version, str(address))
    return list(first.values())


def routes_to(node: Node, host: str) -> list[Route]:
    """At least one. Names are looked up here, once, so that no attempt's time holds a look-up."""
    addresses, routes = _addresses(node, host), []
    for ip in addresses:
        with suppress(CommandError):
            routes.append(Route(ip, json.loads(node.run("ip", "-j", "route", "get", ip))[0]["dev"]))
    if not routes:
        raise PqtlsError(
            f"This machine has no route to {' or '.join(addresses) or host}. "
            "Check the address, and the network or VPN that leads to it."
        )
    return routes


class OwnServerClient:
    """A `Measurer`, which can also ask a survey's questions."""

    def __init__(
        self,
        node: Node,
        server: OwnServer,
        route: Route,
        *,
        surveys: Mapping[str, Survey] = {},
        network: Network | None = None,
    ) -> None:
        """`surveys`, by transport, say what an attempt asks for. `network` shapes the links."""
        self._server = server
        self._interface = route.interface
        self._surveys = surveys
        self._network = network
        # The server, or a firewall on the way, may still hold the last run's ports.
        self._client = ClientProgram(node, route.ip, FIRST_PORT + secrets.randbelow(PORTS))
        self._setups: dict[str, int] = {}
        self._warm: set[str] = set()
        self._ended: tuple[str, float, list[BatchNote]] = "", 0.0, []  # Its start, and its batches.
        self.status = Status()

    def ask(
        self, cell: Cell, timeout_s: float, kept: Path, tshark: Tshark, offers: Sequence[Offer]
    ) -> list[Reply]:
        """One connection for each offer, with its evidence under `kept`. Any `cell` will do."""
        replies: list[Reply] = []
        # The client stops when its block is full.
        while waiting := offers[len(replies) :][:MAX_SETUPS]:
            folder = kept / f"{len(list(kept.iterdir())) + 1:03d}"
            folder.mkdir()
            limits_s = [min(timeout_s, offer.patience_s) for offer in waiting]
            turns = (Turn(cell, Pace(1, 0, each), 1) for each in limits_s)
            with closing(self._client):
                self._start(waiting)
                orders = [Order(turn, i, i) for i, turn in enumerate(turns)]
                self._client.run(self._interface, orders, BLOCK_S, lambda _: None)
                self._client.end_block()
                self._client.report(folder)
            for record, finding in read_wire(folder, tshark, cell.catalogue):
                mutual = bool(self._server.client) and not waiting[record.batch].anonymous
                name, limit_s = self._server.name, limits_s[record.batch]
                said = trouble(record, finding.row, name, limit_s, mutual=mutual)
                replies.append(Reply(record, finding.row, said))
        return replies

    def serve(self, cells: Sequence[Cell]) -> list[Cell]:
        group = list(cells[:MAX_SETUPS])
        setups = {cell.id: number for number, cell in enumerate(group)}
        if setups != self._setups:
            self._setups = setups
            self._start([self._offer(cell) for cell in group])
        return group

    def close(self) -> None:
        self._client.close()

    def take(
        self,
        plan: Sequence[Turn],
        seed: int,
        progress: Callable[[int], None] = lambda _: None,
        /,
        *,
        warm_up: bool = True,
    ) -> dict[str, Headway]:
        started, since = now(), time.time()
        by_cell = {turn.cell.id: turn for turn in plan}
        batches = {cell_id: number for number, cell_id in enumerate(by_cell)}
        network, start = self._network, time.monotonic()
        for number, (link, turns) in enumerate(groupby(plan, key=lambda turn: turn.cell.link)):
            leg, left_s = list(turns), BLOCK_S - (time.monotonic() - start)
            if number and left_s <= 0:
                break
            if network:
                network.apply(link, draw(seed, link.name, leg[0].round, leg[0].cell.id))
            orders = orders_for(
                leg,
                lambda cell: self._setups[cell.id],
                batches,
                self._warm if warm_up else batches,
                seed if network and network.takes_seeds else None,
            )
            taken = self._client.run(self._interface, orders, left_s, progress).taken
            self._warm |= {turn.cell.id for turn in leg[:taken]}
            if network:
                network.check()
            if taken < len(leg):
                break
        self.status = self._client.end_block()
        self._ended = started, since, list(map(self._note, by_cell.values()))
        return headway_of(self.status, list(by_cell))

    def admits(self, _turn: Turn, /) -> bool:
        return True

    def wait(self) -> None:
        self.status = self._client.wait()

    def collect(self, folder: Path) -> Block:
        """Its attempts never overlap, so a block is closed as soon as it ends."""
        totals, self.status = self._client.report(folder), Status()
        started, since, notes = self._ended
        pauses = self._network.pauses() if self._network else ""
        return totals.block(started, None, notes, since, pauses)

    def _offer(self, cell: Cell) -> Offer:
        survey = self._surveys.get(cell.transport, Survey())
        return replace(
            offer_of(cell, survey),
            request=survey.responds,
            anonymous="mutual" not in cell.mode,
            padding_bytes=cell.padded_to_bytes,
        )

    def _start(self, offers: Sequence[Offer]) -> None:
        setups = [(self._config(offer), self._server.port) for offer in offers]
        self._client.start(setups, LARGEST_PACKET_BYTES)

    def _config(self, offer: Offer) -> ClientConfig:
        own, sig = None if offer.anonymous else self._server.client, self._server.client_sig
        return ClientConfig(
            group=":".join(offer.kem),
            sigalg=":".join(offer.sig),
            suite=":".join(offer.cipher),
            roots=self._server.roots,
            host_name=self._server.name,
            identity=own.chain.sent + own.chain.key if own else b"",
            client_sigalg=sig.tls_name if own and sig else "",
            reply="any" if offer.request else "none",
            quic=offer.quic,
            padding_bytes=offer.padding_bytes,
        )

    def _note(self, turn: Turn) -> BatchNote:
        own = self._server.client if "mutual" in turn.cell.mode else None
        return BatchNote(
            cell_id=turn.cell.id,
            server_port=self._server.port,
            server_group="",
            server_refusal="",
            certificate="",
            host_name=self._server.name,
            lanes=turn.pace.lanes,
            gap_ms=turn.pace.gap_ms,
            timeout_s=turn.pace.timeout_s,
            client_certificate_bytes=own.chain.message_bytes if own else None,
        )
