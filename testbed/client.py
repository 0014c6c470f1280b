"""The lab's client: hands `pqtls-client` a whole plan, and takes its evidence."""

import json
import shutil
import tarfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pqtls.certs.builder import Chain
from pqtls.testbed.archive import pack, unpack
from pqtls.testbed.link import Link
from pqtls.testbed.node import Node
from pqtls.testbed.schedule import BLOCK_S, Batch

FIRST_PORT = 10240  # As in images/client/lanes.h.


@dataclass(frozen=True)
class Demand:
    """All that the client offers and accepts."""

    group: str
    sigalg: str
    trusted: Chain  # Only its root goes to the client.
    host_name: str


@dataclass(frozen=True)
class Totals:
    batches: int  # How many of the plan's batches it got to.
    packets: int
    dropped: int
    truncated: int
    cpu_s: float
    host_cpus: int
    host_busy_s: float
    seconds: float


def _line(batch: Batch, demand: Demand, port: int) -> str:
    pace = batch.pace
    fields = (
        *(demand.group, demand.sigalg, f"{demand.trusted.fingerprint}.crt", demand.host_name),
        *(port, batch.warmups, batch.count, batch.min_count, round(batch.limit_s * 1e6)),
        *(pace.lanes, round(pace.gap_ms * 1e3), max(1, round(pace.timeout_s * 1e6))),
        int(batch.cell.link.lossy),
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
        seconds=sum(ticks) / 100 / cpus,
    )


class Client:
    def __init__(self, node: Node, interface: str, server_address: str) -> None:
        self._node = node
        self._target = (interface, server_address)
        self._sent: set[str] = set()
        self._next_port = FIRST_PORT

    def run(
        self,
        link: Link,
        plan: Sequence[tuple[Batch, Demand, int]],
        folder: Path,
        progress: Callable[[int], None],
    ) -> Totals:
        """Measures each batch against its server port, and leaves the evidence in `folder`."""
        roots = {f"{d.trusted.fingerprint}.crt": d.trusted.root for _, d, _ in plan}
        files = {name: pem for name, pem in roots.items() if name not in self._sent}
        files["plan"] = "".join(_line(*entry) for entry in plan).encode()
        numbers = (max(link.up.mtu_bytes, link.down.mtu_bytes), self._next_port, BLOCK_S * 10**6)
        texts = {}
        with self._node.spawn("pqtls-block", *self._target, *map(str, numbers)) as process:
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
        self._sent |= roots.keys()
        self._next_port = json.loads(texts["client.json"])["next_port"]
        return _totals(texts)
