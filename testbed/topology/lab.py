"""The running lab: turns a plan into a block of evidence."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import UNSHAPED
from pqtls.analysis.model.manifest import now
from pqtls.analysis.store.evidence import BatchNote, Block
from pqtls.testbed.console import warn
from pqtls.testbed.engine.node import CRASHES, CommandError, Node
from pqtls.testbed.link import Network
from pqtls.testbed.stacks.client import Client, ClientConfig
from pqtls.testbed.stacks.config import CellConfig
from pqtls.testbed.stacks.servers import Servers, server_for
from pqtls.testbed.stacks.turns import BLOCK_S, LOSSY_BLOCK_S, Pace, Turn, draw, orders_for

MEMORY_BYTES = 256 << 20  # For the setups that are served at once.


@dataclass(frozen=True)
class LabParts:
    """What a lab is made of. Both nodes have their providers."""

    client: Node
    server: Node
    address: str  # The server's.
    first_port: int
    at_server: Mapping[str, bytes]  # Modules, by their files' names.
    configs: Mapping[str, CellConfig]  # By setup.
    most_setups: int


class Lab:
    """A `Measurer`."""

    def __init__(
        self,
        client: Client,
        network: Network,
        server: Servers,
        configs: Mapping[str, CellConfig],
        most_setups: int,
    ) -> None:
        self._network = network
        self._group: list[Cell] = []  # The cells that it is serving.
        self._client = client
        self._server = server
        self._configs = configs  # By setup.
        self._most_setups = most_setups
        self._setups: dict[str, int] = {}
        self._warm: set[str] = set()
        self._crashes: dict[str, list[str]] = {}

    def serve(self, cells: Sequence[Cell]) -> list[Cell]:
        setups = sorted({cell.setup for cell in cells}, key=lambda setup: (draw(setup), setup))
        memory_bytes = sum(self._configs[setup].server.memory_bytes for setup in setups)
        groups = math.ceil(max(len(setups) / self._most_setups, memory_bytes / MEMORY_BYTES))
        chosen = set(setups[: math.ceil(len(setups) / groups)])
        group = [cell for cell in cells if cell.setup in chosen]
        if group != self._group:
            self._group = group
            served = dict.fromkeys(cell.setup for cell in group)
            self._setups = {setup: number for number, setup in enumerate(served)}
            self._server.place([self._configs[setup].server for setup in self._setups])
            with ThreadPoolExecutor(1) as pool:
                started = pool.submit(self._start_client)
                self._server.start()
                started.result()
        return group

    @property
    def serves(self) -> bool:
        return bool(self._group)

    def close(self) -> None:
        self._client.close()
        self._server.close()
        self._group = []

    def measure(
        self,
        plan: Sequence[Turn],
        seed: int,
        folder: Path,
        progress: Callable[[int], None] = lambda _: None,
        /,
        *,
        warm_up: bool = True,
    ) -> Block:
        by_cell = {turn.cell.id: turn for turn in plan}
        batches = {cell_id: number for number, cell_id in enumerate(by_cell)}
        while True:
            started, since = now(), time.time()
            try:
                self._take(plan, batches, seed, progress, warm_up)
                break
            except CommandError as error:
                if error.status not in CRASHES:
                    raise
                crashed = list(by_cell.values())[self._client.last_batch()].cell
                self._restart_after_crash(crashed, CRASHES[error.status], error)
        return self._report(folder, started, since, [(t.cell, t.pace) for t in by_cell.values()])

    def _report(
        self, folder: Path, started: str, since: float, batches: Sequence[tuple[Cell, Pace]]
    ) -> Block:
        with ThreadPoolExecutor(2) as pool:
            served = pool.submit(self._server.report, folder)
            reported = pool.submit(self._client.report, folder)
            self._network.check()
            pauses = self._network.pauses()
            (server_cpu_s, at_server), totals = served.result(), reported.result()
        notes = (self._note(*batch) for batch in batches)
        return totals.block(started, server_cpu_s, notes, since, at_server, pauses)

    def _start_client(self) -> None:
        def entry(setup: str) -> tuple[ClientConfig, int]:
            config = self._configs[setup]
            # With a group that it must refuse, the client leaves the evidence of one failure.
            client = replace(config.client, group="none") if self._crash(setup) else config.client
            return client, self._server.ports[config.server]

        links = {UNSHAPED, *(cell.link for cell in self._group)}
        mtu_bytes = max(way.mtu_bytes for link in links for way in (link.up, link.down))
        self._client.start(list(map(entry, self._setups)), mtu_bytes)
        self._warm.clear()

    def _crash(self, setup: str) -> str:
        """One crash may have been a straggler's. A second one in the same cell's turn fails it."""
        crashes = self._crashes.get(setup, [])
        return crashes[-1] if len(crashes) > 1 else ""

    def _restart_after_crash(self, cell: Cell, crash: str, error: CommandError) -> None:
        if self._crash(cell.setup):  # It has made no attempt of that cell.
            raise error
        warn(f"The client crashed ({crash}) in {cell.id}. Its block is measured again.")
        self._crashes.setdefault(cell.setup, []).append(crash)
        self._start_client()

    def _take(
        self,
        plan: Sequence[Turn],
        batches: Mapping[str, int],
        seed: int,
        progress: Callable[[int], None],
        warm_up: bool,
    ) -> None:
        start = time.monotonic()
        for number, (link, turns) in enumerate(groupby(plan, key=lambda turn: turn.cell.link)):
            leg, spent_s = list(turns), time.monotonic() - start
            if number:
                if spent_s >= BLOCK_S:
                    break
                self._network.check()
            self._network.apply(link, draw(seed, link.name, leg[0].round, leg[0].cell.id))
            # The lab has idled since its last leg. Only a shaped link's attempts always meet that.
            cooled = set() if link.shaped else {leg[0].cell.id}
            orders = orders_for(
                leg,
                lambda cell: self._setups[cell.setup],
                batches,
                self._warm - cooled if warm_up else batches.keys(),
                seed if self._network.takes_seeds else None,
            )
            left_s = (LOSSY_BLOCK_S if link.lossy else BLOCK_S) - spent_s
            taken = self._client.run(self._network.capture_interface, orders, left_s, progress)
            self._warm |= {order.turn.cell.id for order in orders[:taken] if order.warmups}
            if not server_for(leg[taken - 1].cell).overlaps:
                # Its server waits for the client's FIN, which the next link would drop.
                time.sleep(link.rtt_ms / 1e3)
            if taken < len(leg):
                break
        self._client.end_block()

    def _note(self, cell: Cell, pace: Pace) -> BatchNote:
        config = self._configs[cell.setup]
        return BatchNote(
            cell_id=cell.id,
            server_port=self._server.ports[config.server],
            server_group=config.server.group,
            server_refusal=self._server.refused.get(config.server, ""),
            certificate=config.server.chain.fingerprint,
            host_name=config.client.host_name,
            lanes=pace.lanes,
            gap_ms=round(pace.gap_ms, 3),
            timeout_s=round(pace.timeout_s, 3),
            client_crash=self._crash(cell.setup),
            certificate_bytes=config.certificate_bytes,
            client_certificate_bytes=config.client_certificate_bytes,
        )
