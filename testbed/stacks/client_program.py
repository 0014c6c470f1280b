"""The client: keeps `pqtls-client` running, hands it turns, and takes its evidence."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from pqtls.analysis.model.link import Link
from pqtls.analysis.store.evidence import CLIENT_RECORD, KEY_LOG, HostState
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.process import Program
from pqtls.testbed.engine.toolbox import pack
from pqtls.testbed.stacks.client import ClientConfig, Status, Totals, write_capture
from pqtls.testbed.stacks.others.chromium import browser_files
from pqtls.testbed.stacks.others.modules import BROWSER, MODULES, file_name
from pqtls.testbed.stacks.turns import FIRST_PORT, Order

REPLIES = ("lab", "any", "none")  # This and the next as in images/client/plan.h.
MAX_SETUPS = 1024


@cache
def _file_name(pem: bytes) -> str:
    return f"{hashlib.sha256(pem).hexdigest()[:16]}.pem"


def order_line(word: str, **fields: object) -> str:
    given = (f"{name}={value}" for name, value in fields.items() if value)
    return "\t".join((word, *given)) + "\n"


def _setup_line(config: ClientConfig, port: int) -> str:
    return order_line(
        "setup",
        group=config.group,
        sigalg=config.sigalg,
        root=_file_name(config.roots),
        host_name=config.host_name,
        port=port,
        suite=config.suite,
        identity=config.identity and _file_name(config.identity),
        client_sigalg=config.client_sigalg,
        resumed=int(config.resumed),
        cached=int(config.cached),
        tickets=config.tickets,
        early_data=int(config.early_data),
        compressed=int(config.compressed),
        path=config.path,
        body_bytes=config.body_bytes,
        reply=REPLIES.index(config.reply),
        quic=int(config.quic),
        padding_bytes=config.padding_bytes,
        browser=int(config.stack == BROWSER),
        module=config.stack in MODULES and f"./{file_name(config.stack)}",
        group_number=config.group_number,
        first_group_number=config.first_group_number,
        suite_number=config.suite_number,
        client_scheme_number=config.client_scheme_number,
    )


def _longest_trip_ms(link: Link) -> float:
    """Of a full packet each way, with no queue."""
    return sum(
        way.delay_ms + way.jitter_ms + (8 * way.mtu_bytes / way.rate_kbit if way.rate_kbit else 0)
        for way in link.ways.values()
    )


def _turn_line(order: Order) -> str:
    turn, pace = order.turn, order.turn.pace
    return order_line(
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
        trip_us=round(_longest_trip_ms(turn.cell.link) * 1e3),
        lossy=int(turn.cell.link.lossy),
        seed=order.seed,
    )


def _totals(files: Mapping[str, bytes]) -> Totals:
    before, after = (files[f"cpu-{when}.txt"].splitlines() for when in ("before", "after"))
    # proc_stat(5), in 10 ms ticks: user, nice, system, idle, iowait, irq, softirq, steal.
    old, new = (map(int, lines[0].split()[1:9]) for lines in (before, after))
    ticks = [b - a for a, b in zip(old, new, strict=True)]
    cpus = len(after) - 1
    own = json.loads(files["client.json"])
    host = HostState(
        seconds=sum(ticks) / 100 / cpus,
        cpus=cpus,
        busy_s=(sum(ticks) - ticks[3] - ticks[4]) / 100,
        client_cpu_s=own["cpu_us"] / 1e6,
        server_cpu_s=None,
        stolen_s=ticks[7] / 100,
    )
    pauses = files["pauses.txt"].decode()
    return Totals(own["packets"], own["dropped"], own["truncated"], host, pauses)


class ClientProgram:
    """A `Client`. It takes the capture itself."""

    title = "The handshake client"

    def __init__(
        self,
        node: Node,
        server_address: str,
        first_port: int = FIRST_PORT,
        modules: Mapping[str, bytes] = {},
    ) -> None:
        """`modules` are by their files' names."""
        self._modules = modules
        self._node = node
        self._server_address = server_address
        self._next_port = first_port
        self._program: Program | None = None

    def start(self, setups: Sequence[tuple[ClientConfig, int]], mtu_bytes: int) -> None:
        self.close()
        pems = {pem for config, _ in setups for pem in (config.roots, config.identity) if pem}
        contents = {_file_name(pem): pem for pem in pems}
        if browsed := [setup for setup in setups if setup[0].stack == BROWSER]:
            contents |= browser_files(browsed, self._server_address)
        files = pack({**contents, **self._modules})
        command = map(str, ("pqtls-measure", "start", len(files), *self._command(mtu_bytes)))
        self._program = Program(self._node, *command, title=self.title, patience_s=None)
        self._program.ask(files)
        self._program.send("".join(_setup_line(*each) for each in setups))

    def run(
        self,
        interface: str,
        orders: Sequence[Order],
        limit_s: float,
        progress: Callable[[int], None],
    ) -> Status:
        go = order_line("go", interface=interface, limit_us=max(0, round(limit_s * 1e6)))
        assert self._program
        line = self._program.ask("".join((*map(_turn_line, orders), go)))
        while line.isdigit():
            progress(int(line))
            line = self._program.read_line()
        return self._status(line)

    def end_block(self) -> Status:
        assert self._program
        return self._status(self._program.ask("end\n"))

    def wait(self) -> Status:
        assert self._program
        return self._status(self._program.ask("wait\n"))

    def report(self, folder: Path) -> Totals:
        assert self._program
        files = self._program.ask_for_files("report\n")
        (folder / CLIENT_RECORD).write_bytes(files[CLIENT_RECORD])
        link_type = json.loads(files["client.json"])["link_type"]
        write_capture(folder, link_type, files["packets"], files[KEY_LOG])
        return _totals(files)

    def last_setup(self) -> int:
        return int(self._node.run("pqtls-measure", "setup").strip() or 0)

    def close(self) -> None:
        program, self._program = self._program, None
        if program:
            program.kill()

    def _status(self, line: str) -> Status:
        status = Status(**json.loads(line))
        self._next_port = status.next_port
        return status

    def _command(self, mtu_bytes: int) -> tuple[object, ...]:
        return "pqtls-client", self._server_address, mtu_bytes, self._next_port
