"""The lab under load: the generator and the servers on cores of their own, and one shared link."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pqtls.analysis.model.capacity import Kind, Placement
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import now
from pqtls.analysis.store.capacity_evidence import Fate, LoadTurn, TurnNote, write_turns
from pqtls.analysis.store.evidence import Block
from pqtls.testbed.link.network import Network
from pqtls.testbed.stacks.generator import Generator, LoadOrder, on_cpus
from pqtls.testbed.stacks.servers import Servers, Usage
from pqtls.testbed.stacks.turns import Pace
from pqtls.testbed.topology.lab import Lab, LabParts, OpenBlock

FIRST_PATIENCE_S = 120  # As in images/load/main.c.
# After an overload, the server counts as idle once it has used under this share of so long a wait.
IDLE_SHARE, SETTLE_S, MOST_SETTLING_S = 0.2, 0.05, 120


@dataclass
class LoadBlock:
    turns: list[LoadTurn]
    cells: dict[str, Cell]  # By id, in the order of their batches.
    closed: Block | None = None


class LoadedLab(Lab):
    def __init__(self, parts: LabParts, network: Network, cpus: Placement) -> None:
        self._cores = len(cpus.server)
        self._generator = Generator(on_cpus(parts.client, cpus.generator), parts.address)
        servers = Servers(
            parts.server, parts.address, parts.first_port, parts.at_server, cpus.server
        )
        configs = {
            setup: replace(config, server=replace(config.server, loaded_cores=self._cores))
            for setup, config in parts.configs.items()
        }
        super().__init__(self._generator, network, servers, configs, parts.most_setups)
        self._link: Link | None = None  # None: it must be applied anew.
        network.share(cpus.generator)

    def serve_anew(self, cells: Sequence[Cell]) -> list[Cell]:
        """As `serve`, with servers that have not been used."""
        self._group = []
        return self.serve(cells)

    @contextmanager
    def block(self, folder: Path) -> Iterator[LoadBlock]:
        """Leaves the evidence of the turns that are taken in it in `folder`."""
        started, since = now(), time.time()
        self._link, block = None, LoadBlock([], {})
        yield block
        self._leave_link()
        write_turns(folder, block.turns)
        pace = Pace(1, 0, FIRST_PATIENCE_S)
        self._end(OpenBlock(started, since, [(cell, pace) for cell in block.cells.values()]))
        closed = self.collect(folder)
        server_cpu_s = sum(turn.note.server_cpu_s for turn in block.turns)
        block.closed = replace(closed, host=replace(closed.host, server_cpu_s=server_cpu_s))

    def load(self, block: LoadBlock, cell: Cell, kind: Kind, order: LoadOrder) -> LoadTurn:
        link = cell.link.bare if order.held or kind == "cost" else cell.link
        if link != self._link:
            self._leave_link()
            self._network.apply(link, order.seed)
            self._link = link
        # The server's cache has room for one turn's sessions.
        renew = cell.id not in block.cells or cell.sessions == "cache"
        block.cells[cell.id] = cell
        batch = [*block.cells].index(cell.id)
        where = self._network.capture_interface, self._setups[cell.setup], batch
        # A setup's first handshake, and fetching a ticket, are no part of the turn's cost.
        totals, rows = self._generator.load(replace(order, count=0), *where, new_ticket=renew)
        before = self._server.usage(memory=order.held)
        if not totals["broken"]:
            totals, rows = self._generator.load(order, *where)
        after = self._server.usage(memory=order.held)
        turn = LoadTurn(self._note_turn(cell, kind, order, totals, rows, before, after), rows)
        block.turns.append(turn)
        if (turn.arrivals.fate == Fate.GIVEN_UP).any():
            self._settle(after)
        return turn

    def _note_turn(
        self,
        cell: Cell,
        kind: Kind,
        order: LoadOrder,
        totals: dict[str, int],
        rows: bytes,
        before: Usage,
        after: Usage,
    ) -> TurnNote:
        elapsed_us = after.at_us - before.at_us
        return TurnNote(
            cell_id=cell.id,
            kind=kind,
            start_s=totals["start_us"] / 1e6 or time.time(),
            span_s=(elapsed_us if order.in_series else order.span_us) / 1e6,
            n=rows.count(b"\n"),
            broken=bool(totals["broken"]),
            threads=totals["threads"],
            client_cpu_s=totals["cpu_us"] / 1e6,
            server_cpu_s=(after.cpu_ns - before.cpu_ns) / 1e9,
            server_busy_s=(self._cores * elapsed_us - (after.idle_us - before.idle_us)) / 1e6,
            server_interrupts_s=(after.interrupts_us - before.interrupts_us) / 1e6,
            server_stolen_s=(after.stolen_us - before.stolen_us) / 1e6,
            client_stolen_s=totals["stolen_us"] / 1e6,
            server_yardstick_ms=(before.yardstick_ns + after.yardstick_ns) / 2e6,
            sent_bytes=max(0, totals["sent_bytes"]),
            received_bytes=max(0, totals["received_bytes"]),
            memory_bytes=after.memory_bytes - before.memory_bytes if kind == "memory" else None,
        )

    def _leave_link(self) -> None:
        """The last connections' resets must reach the server first."""
        if self._link and self._link.shaped:
            time.sleep(self._link.rtt_ms / 1e3)
            self._network.check()
        self._link = None

    def _settle(self, before: Usage) -> None:
        """Waits until the server has worked off what was given up, and empties the link."""
        self._leave_link()
        for _ in range(round(MOST_SETTLING_S / SETTLE_S)):
            time.sleep(SETTLE_S)
            after = self._server.usage()
            if after.cpu_ns - before.cpu_ns < IDLE_SHARE * 1e3 * (after.at_us - before.at_us):
                return
            before = after
