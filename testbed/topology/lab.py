"""The running lab: turns a plan into a block of evidence."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from pqtls.analysis.model.link import UNSHAPED
from pqtls.analysis.store.evidence import BatchNote, Block
from pqtls.testbed.console import warn
from pqtls.testbed.engine.node import CRASHES, CommandError
from pqtls.testbed.experiments.latency.disturbance import longest_pause_s
from pqtls.testbed.experiments.latency.manifest import now
from pqtls.testbed.experiments.latency.schedule import BLOCK_S, LOSSY_BLOCK_S, Turn, draw
from pqtls.testbed.link import Network
from pqtls.testbed.scenario.scenario import Cell
from pqtls.testbed.stacks.config import CellConfig, Setup, setup_of
from pqtls.testbed.stacks.nginx import MAX_SITES, MEMORY_BYTES, Nginx
from pqtls.testbed.stacks.openssl_client import Client, ClientConfig, orders_for


class Lab:
    """It must be closed."""

    def __init__(
        self,
        client: Client,
        network: Network,
        server: Nginx,
        ends: Mapping[Setup, CellConfig],
        max_sites: int = MAX_SITES,
    ) -> None:
        self.network = network
        self.group: list[Cell] = []  # The cells that it is serving.
        self._client = client
        self._server = server
        self._ends = ends
        self._max_sites = max_sites
        self._setups: dict[Setup, int] = {}
        self._warm: set[str] = set()
        self._crashes: dict[Setup, list[str]] = {}

    def serve(self, cells: Sequence[Cell]) -> list[Cell]:
        """Makes both ends ready for as many of these as they can hold, and returns those."""
        setups = sorted({setup_of(cell) for cell in cells}, key=lambda setup: (draw(setup), setup))
        memory_bytes = sum(self._ends[setup].server.memory_bytes for setup in setups)
        groups = math.ceil(max(len(setups) / self._max_sites, memory_bytes / MEMORY_BYTES))
        chosen = set(setups[: math.ceil(len(setups) / groups)])
        group = [cell for cell in cells if setup_of(cell) in chosen]
        if group != self.group:
            self.group = group
            self._setups = {key: i for i, key in enumerate(dict.fromkeys(map(setup_of, group)))}
            self._server.place([self._ends[setup].server for setup in self._setups])
            with ThreadPoolExecutor(1) as pool:
                started = pool.submit(self._start_client)
                self._server.start()
                started.result()
        return group

    def close(self) -> None:
        self._client.close()
        self._server.close()
        self.group = []

    def measure(
        self,
        plan: Sequence[Turn],
        seed: int,
        folder: Path,
        progress: Callable[[int], None] = lambda _: None,
        *,
        warm_up: bool = True,
    ) -> Block:
        """Takes the plan's first turns, as many as fill a block, and writes their evidence."""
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
                self._survive(crashed, CRASHES[error.status], error)
        with ThreadPoolExecutor(2) as pool:
            served = pool.submit(self._server.report, folder)
            reported = pool.submit(self._client.report, folder)
            self.network.check()
            pauses = self.network.pauses()
            (server_cpu_s, at_server), totals = served.result(), reported.result()
        paused_s = longest_pause_s((totals.pauses, at_server, pauses), since)
        return totals.block(started, server_cpu_s, map(self._note, by_cell.values()), paused_s)

    def _start_client(self) -> None:
        def entry(setup: Setup) -> tuple[ClientConfig, int]:
            ends = self._ends[setup]
            # With a group that it must refuse, the client leaves the evidence of one failure.
            demand = replace(ends.client, group="none") if self._crash(setup) else ends.client
            return demand, self._server.ports[ends.server]

        links = {UNSHAPED, *(cell.link for cell in self.group)}
        mtu_bytes = max(way.mtu_bytes for link in links for way in (link.up, link.down))
        self._client.start(list(map(entry, self._setups)), mtu_bytes)
        self._warm.clear()

    def _crash(self, setup: Setup) -> str:
        """One crash may have been a straggler's. A second one in the same cell's turn fails it."""
        crashes = self._crashes.get(setup, [])
        return crashes[-1] if len(crashes) > 1 else ""

    def _survive(self, cell: Cell, crash: str, error: CommandError) -> None:
        if self._crash(setup_of(cell)):  # It has made no attempt of that cell.
            raise error
        warn(f"The client crashed ({crash}) in {cell.id}. Its block is measured again.")
        self._crashes.setdefault(setup_of(cell), []).append(crash)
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
                self.network.check()
            self.network.apply(link, draw(seed, link.name, leg[0].round, leg[0].cell.id))
            # The lab has idled since its last leg. Only a shaped link's attempts always meet that.
            cooled = set() if link.shaped else {leg[0].cell.id}
            orders = orders_for(
                leg,
                lambda cell: self._setups[setup_of(cell)],
                batches,
                self._warm - cooled if warm_up else batches.keys(),
                seed if self.network.takes_seeds else None,
            )
            left_s = (LOSSY_BLOCK_S if link.lossy else BLOCK_S) - spent_s
            taken = self._client.run(self.network.capture_interface, orders, left_s, progress)
            self._warm |= {order.turn.cell.id for order in orders[:taken] if order.warmups}
            if leg[taken - 1].cell.sequential:
                # Its server waits for the client's FIN, which the next link would drop.
                time.sleep(link.rtt_ms / 1e3)
            if taken < len(leg):
                break
        self._client.end_block()

    def _note(self, turn: Turn) -> BatchNote:
        ends = self._ends[setup_of(turn.cell)]
        return BatchNote(
            cell_id=turn.cell.id,
            server_port=self._server.ports[ends.server],
            server_group=ends.server.group,
            server_refusal=self._server.refused.get(ends.server, ""),
            certificate=ends.server.chain.fingerprint,
            host_name=ends.client.host_name,
            lanes=turn.pace.lanes,
            gap_ms=round(turn.pace.gap_ms, 3),
            timeout_s=round(turn.pace.timeout_s, 3),
            client_crash=self._crash(setup_of(turn.cell)),
            certificate_bytes=ends.certificate_bytes,
            client_certificate_bytes=ends.client_certificate_bytes,
        )
