"""The lab's client: hands `pqtls-client` a whole plan, and takes its evidence."""

import hashlib
import json
import shutil
import tarfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from pqtls.analysis.evidence import BatchNote, Block, HostState
from pqtls.testbed.archive import pack, unpack
from pqtls.testbed.node import Node
from pqtls.testbed.schedule import BLOCK_S, Batch

FIRST_PORT, PORTS = 10240, 20480  # As in images/client/lanes.h.
REPLIES = ("lab", "any", "none")  # As in images/client/plan.h.


@dataclass(frozen=True)
class Demand:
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
    # What ends an attempt well: a body of `body_bytes`, any answer, or the handshake alone.
    reply: Literal["lab", "any", "none"] = "lab"


@dataclass(frozen=True)
class Totals:
    batches: int  # How many of the plan's batches it got to.
    packets: int
    dropped: int
    truncated: int
    cpu_s: float
    host_cpus: int
    host_busy_s: float
    host_stolen_s: float
    seconds: float

    def block(
        self,
        link: str,
        link_seed: int,
        started: str,
        server_cpu_s: float | None,
        batches: Iterable[BatchNote],
    ) -> Block:
        cpu_s = self.host_busy_s, self.cpu_s, server_cpu_s, self.host_stolen_s
        host = HostState(self.seconds, self.host_cpus, *cpu_s)
        capture = self.packets, self.dropped, self.truncated
        return Block(link, link_seed, started, *capture, host, tuple(batches))


@cache
def _file_name(pem: bytes) -> str:
    return f"{hashlib.sha256(pem).hexdigest()[:16]}.pem"


def _line(batch: Batch, demand: Demand, port: int, cell_number: int) -> str:
    pace = batch.pace
    options = {
        "cell": cell_number,
        "suite": demand.suite,
        "identity": _file_name(demand.identity) if demand.identity else "",
        "client_sigalg": demand.client_sigalg,
        "resumed": int(demand.resumed),
        "early_data": int(demand.early_data),
        "compressed": int(demand.compressed),
        "path": demand.path,
        "body_bytes": demand.body_bytes,
        "reply": REPLIES.index(demand.reply),
    }
    fields = (
        *(demand.group, demand.sigalg, _file_name(demand.roots), demand.host_name),
        *(port, batch.warmups, batch.count, batch.min_count, round(batch.limit_s * 1e6)),
        *(pace.lanes, round(pace.gap_ms * 1e3), max(1, round(pace.timeout_s * 1e6))),
        int(batch.cell.link.lossy),
        *(f"{name}={value}" for name, value in options.items() if value != ""),
    )
    return "\t".join(map(str, fields)) + "\n"


def _totals(texts: dict[str, str]) -> Totals:
    before, after = (texts[f"cpu-{when}.txt"].splitlines() for when in ("before", "after"))
    # proc_stat(5), in 10 ms ticks: user, nice, system, idle, iowait, irq, softirq, steal.
    ticks = [
        int(b) - int(a) for a, b in zip(before[0].split()[1:9], after[0].split()[1:9], strict=True)
    ]
    cpus = len(after) - 1
    own = json.loads(texts["client.json"])
    return Totals(
        batches=own["batches"],
        packets=own["packets"],
        dropped=own["dropped"],
        truncated=own["truncated"],
        cpu_s=own["cpu_us"] / 1e6,
        host_cpus=cpus,
        host_busy_s=(sum(ticks) - ticks[3] - ticks[4]) / 100,
        host_stolen_s=ticks[7] / 100,
        seconds=sum(ticks) / 100 / cpus,
    )


class Client:
    def __init__(self, node: Node, server_address: str, first_port: int = FIRST_PORT) -> None:
        self._node = node
        self._server_address = server_address
        self._sent: set[str] = set()
        self._next_port = first_port

    def run(
        self,
        interface: str,
        mtu_bytes: int,
        plan: Sequence[tuple[Batch, Demand, int]],
        folder: Path,
        progress: Callable[[int], None],
    ) -> Totals:
        """Measures each batch against its server port, and leaves the evidence in `folder`."""
        pems = {_file_name(pem): pem for _, d, _ in plan for pem in (d.roots, d.identity) if pem}
        files = {name: pem for name, pem in pems.items() if name not in self._sent}
        cells = {batch.cell.id: number for number, (batch, _, _) in enumerate(plan)}
        files["plan"] = "".join(_line(*entry, cells[entry[0].cell.id]) for entry in plan).encode()
        arguments = (interface, self._server_address, mtu_bytes, self._next_port, BLOCK_S * 10**6)
        texts = {}
        with self._node.spawn("pqtls-block", *map(str, arguments)) as process:
            assert process.stdin and process.stdout and process.stderr
            try:
                # If the stream breaks, the command's status and words say why.
                with suppress(BrokenPipeError), process.stdin:
                    process.stdin.write(pack(files))
                while (line := process.stdout.readline().strip()).isdigit():
                    progress(int(line))
                with suppress(tarfile.ReadError):
                    for name, content in unpack(process.stdout):
                        if name.endswith((".txt", ".json")):
                            texts[name] = content.read().decode()
                        else:
                            with (folder / name).open("wb") as file:
                                shutil.copyfileobj(content, file)
                process.stdout.read()
                said = process.stderr.read()
                if process.wait() != 0:
                    raise self._node.failure("The handshake client", process.returncode, said)
            finally:
                process.kill()
        self._sent |= pems.keys()
        self._next_port = json.loads(texts["client.json"])["next_port"]
        return _totals(texts)
