"""The lab's client: keeps `pqtls-client` running, hands it turns, and takes its evidence."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from pqtls.analysis.capture.pcap import file_header
from pqtls.analysis.store.evidence import (
    CAPTURE,
    CLIENT_RECORD,
    KEY_LOG,
    BatchNote,
    Block,
    HostState,
)
from pqtls.testbed.engine.archive import pack
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.resident import Resident
from pqtls.testbed.experiments.latency.schedule import Turn, draw
from pqtls.testbed.scenario.scenario import Cell

FIRST_PORT, PORTS = 10240, 20480  # As in images/client/lanes.h.
REPLIES = ("lab", "any", "none")  # This and the next as in images/client/plan.h.
MAX_SETUPS = 1024


@dataclass(frozen=True)
class ClientConfig:
    """All that the client offers and accepts."""

    group: str
    sigalg: str
    roots: bytes = field(repr=False)  # PEM.
    host_name: str
    suite: str = ""  # The only cipher suite to offer; otherwise OpenSSL's three.
    identity: bytes = field(default=b"", repr=False)  # The client's own certificate and key, PEM.
    client_sigalg: str = ""
    resumed: bool = False
    early_data: bool = False
    compressed: bool = False
    path: str = ""
    body_bytes: int = 0
    # What ends an attempt well: a body of `body_bytes`, any answer, or the handshake alone. With
    # the last two the server is not the lab's, and only the handshake's secrets are logged.
    reply: Literal["lab", "any", "none"] = "lab"


@dataclass(frozen=True)
class Order:
    """A turn, as the client takes it."""

    turn: Turn
    setup: int  # Its place in what the client was started with.
    batch: int  # Its cell's place in the block's notes.
    warmups: int = 0
    seed: int = 0  # For the emulator's draws in its first attempt; 0 for none.


def orders_for(
    turns: Iterable[Turn],
    setup: Callable[[Cell], int],
    batches: Mapping[str, int],
    warm: Collection[str],
    seed: int | None = None,
) -> list[Order]:
    """A cell that is not `warm` yet gets one warm-up. Each attempt gets a seed of its own."""
    orders, warmed = [], set(warm)
    for turn in turns:
        cell = turn.cell
        own_seed = 0 if seed is None else (draw(seed, cell.id) << 24) + turn.made + 1
        warmups = int(cell.id not in warmed)
        orders.append(Order(turn, setup(cell), batches[cell.id], warmups, own_seed))
        warmed.add(cell.id)
    return orders


@dataclass(frozen=True)
class Totals:
    packets: int
    dropped: int
    truncated: int
    cpu_s: float
    host_cpus: int
    host_busy_s: float
    host_stolen_s: float
    seconds: float
    pauses: str  # What `pqtls-pulse` printed.

    def block(
        self,
        started: str,
        server_cpu_s: float | None,
        batches: Iterable[BatchNote],
        paused_s: float,
    ) -> Block:
        cpu_s = self.host_busy_s, self.cpu_s, server_cpu_s, self.host_stolen_s
        host = HostState(self.seconds, self.host_cpus, *cpu_s)
        capture = self.packets, self.dropped, self.truncated
        return Block(started, *capture, host, tuple(batches), paused_s)


@cache
def _file_name(pem: bytes) -> str:
    return f"{hashlib.sha256(pem).hexdigest()[:16]}.pem"


def _line(word: str, **fields: object) -> str:
    given = (f"{name}={value}" for name, value in fields.items() if value)
    return "\t".join((word, *given)) + "\n"


def _setup_line(demand: ClientConfig, port: int) -> str:
    return _line(
        "setup",
        group=demand.group,
        sigalg=demand.sigalg,
        root=_file_name(demand.roots),
        host_name=demand.host_name,
        port=port,
        suite=demand.suite,
        identity=demand.identity and _file_name(demand.identity),
        client_sigalg=demand.client_sigalg,
        resumed=int(demand.resumed),
        early_data=int(demand.early_data),
        compressed=int(demand.compressed),
        path=demand.path,
        body_bytes=demand.body_bytes,
        reply=REPLIES.index(demand.reply),
    )


def _turn_line(order: Order) -> str:
    turn, pace = order.turn, order.turn.pace
    return _line(
        "turn",
        setup=order.setup,
        cell=order.batch,
        round=turn.round,
        warmups=order.warmups,
        count=turn.count,
        needed=turn.needed,
        limit_us=turn.limit_s is not None and max(1, round(turn.limit_s * 1e6)),
        failures=turn.failures,
        lanes=pace.lanes,
        gap_us=round(pace.gap_ms * 1e3),
        patience_us=round(pace.patience_ms * 1e3),
        timeout_us=round(pace.timeout_s * 1e6),
        lossy=int(turn.cell.link.lossy),
        seed=order.seed,
    )


def _totals(files: Mapping[str, bytes]) -> Totals:
    before, after = (files[f"cpu-{when}.txt"].splitlines() for when in ("before", "after"))
    # proc_stat(5), in 10 ms ticks: user, nice, system, idle, iowait, irq, softirq, steal.
    ticks = [
        int(b) - int(a) for a, b in zip(before[0].split()[1:9], after[0].split()[1:9], strict=True)
    ]
    cpus = len(after) - 1
    own = json.loads(files["client.json"])
    return Totals(
        packets=own["packets"],
        dropped=own["dropped"],
        truncated=own["truncated"],
        cpu_s=own["cpu_us"] / 1e6,
        host_cpus=cpus,
        host_busy_s=(sum(ticks) - ticks[3] - ticks[4]) / 100,
        host_stolen_s=ticks[7] / 100,
        seconds=sum(ticks) / 100 / cpus,
        pauses=files["pauses.txt"].decode(),
    )


class Client:
    """It must be closed once it has been started."""

    def __init__(self, node: Node, server_address: str, first_port: int = FIRST_PORT) -> None:
        self._node = node
        self._server_address = server_address
        self._next_port = first_port
        self._program: Resident | None = None

    def start(self, setups: Sequence[tuple[ClientConfig, int]], mtu_bytes: int) -> None:
        """Starts anew, with each demand's server port and the largest MTU that it will meet."""
        self.close()
        pems = {pem for demand, _ in setups for pem in (demand.roots, demand.identity) if pem}
        files = pack({_file_name(pem): pem for pem in pems})
        arguments = map(str, (len(files), self._server_address, mtu_bytes, self._next_port))
        command = ("pqtls-measure", "start", *arguments)
        self._program = Resident("The handshake client", self._node, *command)
        self._program.ask(files)
        self._program.send("".join(_setup_line(*each) for each in setups).encode())

    def run(
        self,
        interface: str,
        orders: Sequence[Order],
        limit_s: float,
        progress: Callable[[int], None],
    ) -> int:
        """Adds turns to the block, and returns how many it had time and room for: at least one."""
        go = _line("go", interface=interface, limit_us=max(0, round(limit_s * 1e6)))
        assert self._program
        line = self._program.ask("".join((*map(_turn_line, orders), go)).encode())
        while line.isdigit():
            progress(int(line))
            line = self._program.read_line()
        _, taken, next_port = line.split()
        self._next_port = int(next_port)
        return int(taken)

    def end_block(self) -> None:
        assert self._program
        self._program.ask(b"end\n")

    def report(self, folder: Path) -> Totals:
        """Leaves the evidence of the block that has ended in `folder`."""
        assert self._program
        files = self._program.ask_for_files(b"report\n")
        for name in (KEY_LOG, CLIENT_RECORD):
            (folder / name).write_bytes(files[name])
        with (folder / CAPTURE).open("wb") as capture:
            # With its secrets inside, the capture opens decrypted in Wireshark.
            link_type = json.loads(files["client.json"])["link_type"]
            capture.writelines((file_header(link_type, files[KEY_LOG]), files["packets"]))
        return _totals(files)

    def last_batch(self) -> int:
        """That of the turn in which the client has crashed."""
        return int(self._node.run("pqtls-measure", "cell").strip() or 0)

    def close(self) -> None:
        program, self._program = self._program, None
        if program:
            program.close()
