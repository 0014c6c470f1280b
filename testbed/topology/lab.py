"""The running lab: turns a plan into a block of evidence."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from pathlib import Path

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import UNSHAPED
from pqtls.analysis.model.manifest import now
from pqtls.analysis.store.evidence import BatchNote, Block, read_records
from pqtls.testbed.console import warn
from pqtls.testbed.engine.node import CRASHES, CommandError, Node
from pqtls.testbed.link import Network
from pqtls.testbed.stacks.client import Client, ClientConfig, Status, headway_of
from pqtls.testbed.stacks.config import CellConfig
from pqtls.testbed.stacks.servers import ServerReport, Servers, write_reports
from pqtls.testbed.stacks.turns import (
    BLOCK_S,
    Company,
    Headway,
    Pace,
    Turn,
    company_of,
    draw,
    orders_for,
)

MEMORY_BYTES = 256 << 20  # For the setups that are served at once.
WAITS_WITHIN_BLOCK = 3  # Of a second each, before a leg. Then the block ends, and the caller waits.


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


class BlocksLostError(Exception):
    """The client has crashed, and is ready again."""


@dataclass
class OpenBlock:
    """One whose turns are over, and whose evidence is not collected yet."""

    started: str
    since: float  # The same moment, by `time.time()`.
    batches: Sequence[tuple[Cell, Pace]]
    # The servers' first report is of its turns. The later ones may have its stragglers.
    reports: list[ServerReport] = field(default_factory=list)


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
        self._open: deque[OpenBlock] = deque()
        self._company: Company | None = None  # That of the latest turn.
        self.status = Status()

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

    def take(
        self,
        plan: Sequence[Turn],
        seed: int,
        progress: Callable[[int], None] = lambda _: None,
        /,
        *,
        warm_up: bool = True,
    ) -> dict[str, Headway]:
        by_cell = {turn.cell.id: (turn.cell, turn.pace) for turn in plan}
        ids, block = list(by_cell), OpenBlock(now(), time.time(), list(by_cell.values()))
        with self._surviving_crashes():
            self._take(plan, {key: n for n, key in enumerate(ids)}, seed, progress, warm_up)
            self._end(block)
        return headway_of(self.status, ids)

    def admits(self, turn: Turn) -> bool:
        company = company_of(turn.cell.link, turn.pace)
        beside = company and self._company and company.may_follow(self._company)
        return bool(beside or not self.status.busy_states)

    def wait(self) -> None:
        with self._surviving_crashes():
            self.status = self._client.wait()

    def collect(self, folder: Path) -> Block:
        with self._surviving_crashes(), ThreadPoolExecutor(2) as pool:
            served = pool.submit(self._hear_servers)
            reported = pool.submit(self._client.report, folder)
            self._network.check()
            pauses = self._network.pauses()
            served.result()
            totals = reported.result()
        block = self._open.popleft()
        self.status = replace(self.status, closed_blocks=self.status.closed_blocks - 1)
        ports = {record.client_port or 0 for record in read_records(folder)}
        write_reports(folder, block.reports, ports)
        notes = (self._note(*batch) for batch in block.batches)
        first, last = block.reports[0], block.reports[-1]
        return totals.block(block.started, first.cpu_s, notes, block.since, last.pauses, pauses)

    def _end(self, block: OpenBlock) -> None:
        self.status = self._client.end_block()
        self._open.append(block)
        if not self.status.closed_blocks:  # Or `collect` comes next, and does this.
            self._network.check()
            self._hear_servers()

    def _hear_servers(self) -> None:
        report = self._server.report()
        for block in self._open:
            block.reports.append(report)

    @contextmanager
    def _surviving_crashes(self) -> Iterator[None]:
        try:
            yield
        except CommandError as error:
            if error.status not in CRASHES:
                raise
            setup, crash = list(self._setups)[self._client.last_setup()], CRASHES[error.status]
            if self._crash(setup):  # It has made no attempt of that setup.
                raise
            warn(f"The client crashed ({crash}) in {setup}. Its block is measured again.")
            self._crashes.setdefault(setup, []).append(crash)
            self._start_client()
            raise BlocksLostError from error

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
        self._open.clear()
        self.status = Status()

    def _crash(self, setup: str) -> str:
        """One crash may have been a straggler's. A second one in the same cell's turn fails it."""
        crashes = self._crashes.get(setup, [])
        return crashes[-1] if len(crashes) > 1 else ""

    def _take(
        self,
        plan: Sequence[Turn],
        batches: Mapping[str, int],
        seed: int,
        progress: Callable[[int], None],
        warm_up: bool,
    ) -> None:
        start = time.monotonic()
        legs = groupby(
            plan, key=lambda turn: (turn.cell.link, company_of(turn.cell.link, turn.pace))
        )
        for number, ((link, company), turns) in enumerate(legs):
            leg = list(turns)
            if number and time.monotonic() - start >= BLOCK_S:
                break
            for waits in count():
                if self.admits(leg[0]):
                    break
                if number and waits == WAITS_WITHIN_BLOCK:
                    return
                self.status = self._client.wait()
            if number:
                self._network.check()
            link_seed = draw(seed, link.name, leg[0].round, leg[0].cell.id)
            self._network.apply(link, link_seed, self.status.busy_states)
            self._company = company
            # The lab has idled since its last leg. Only a shaped link's attempts always meet that.
            cooled = set() if link.shaped else {leg[0].cell.id}
            orders = orders_for(
                leg,
                lambda cell: self._setups[cell.setup],
                batches,
                self._warm - cooled if warm_up else batches.keys(),
                seed if self._network.takes_seeds else None,
            )
            interface, left_s = self._network.capture_interface, start + BLOCK_S - time.monotonic()
            self.status = self._client.run(interface, orders, left_s, progress)
            taken = orders[: self.status.taken]
            self._warm |= {order.turn.cell.id for order in taken if order.warmups}
            if len(taken) < len(leg):
                break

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
