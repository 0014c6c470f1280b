"""The userspace backend: the link's container routes what it forwards through `pqtls-link`."""

import random
from collections.abc import Collection, Sequence

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import LINK_STATES, Direction, Link
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.engine.process import NetworkNode, Program, Shell
from pqtls.testbed.link.loss import LossChain, loss_chain

DEVICE = "pqtls0"
TABLE = 100
# Packets that may wait for the emulator to be scheduled. Recent kernels allow no more.
DEVICE_QUEUE_PACKETS = 32767
MASK_BITS = 32


def link_line(link: Link, seed: int, shared: bool, keep: Collection[int]) -> str:
    """The line of input that sets a link: see images/link/emulator.c."""
    numbers = (random.Random(seed).getrandbits(53), *_fields(link.up), *_fields(link.down))
    kept = sum(1 << state for state in set(keep))
    masks = ((kept >> first) % 2**MASK_BITS for first in range(0, LINK_STATES, MASK_BITS))
    return " ".join(map(str, (*numbers, int(shared), *masks))) + "\n"


def _fields(way: Direction) -> tuple[float, ...]:
    loss = LossChain(0, 0, 0) if way.burst_ms else loss_chain(way)
    return (
        round(way.delay_ms * 1e6),
        round(way.jitter_ms * 1e6),
        loss.first,
        loss.after_kept,
        loss.after_lost,
        (way.rate_kbit or 0) * 1000,
        way.queue_packets,
        way.loss_percent / 100 if way.burst_ms else 0,
        round((way.burst_ms or 0) * 1e6),
    )


class Emulator:
    name = "emulator"
    seeded = True

    def __init__(
        self, shell: Shell, client: NetworkNode, mtu_bytes: int, others: Sequence[str] = ()
    ) -> None:
        """It shapes what comes in by the node's own interface, and by the `others`."""
        self._shell = shell
        self._rules = [f"iif {name} lookup {TABLE}" for name in (shell.place.interface, *others)]
        self._dropped = 0
        self._shared = False
        self._program = Program(shell.place.node, "pqtls-link", DEVICE, client.address)
        try:
            self._program.read_line()
            shell.run("tc", "qdisc", "replace", "dev", DEVICE, "root", "noqueue")
            commands = (
                f"link set {DEVICE} mtu {mtu_bytes} txqueuelen {DEVICE_QUEUE_PACKETS} up",
                f"route add default dev {DEVICE} table {TABLE}",
                # If the emulator dies, its device goes too. Nothing must then pass unshaped.
                f"route replace blackhole default metric 1 table {TABLE}",
                *(f"rule add {rule}" for rule in self._rules),
            )
            shell.batch("ip", commands)
        except BaseException:
            self._program.close()
            raise

    def apply(self, link: Link, seed: int, keep: Collection[int] = ()) -> None:
        try:
            self._program.send(link_line(link, seed, self._shared, keep))
            self._program.read_line()
        except CommandError as error:
            raise _died(error) from error

    def share(self, cpus: Sequence[int]) -> None:
        self._shared = True
        pin = 'taskset --cpu-list --pid "$0" "$(pidof pqtls-link)"'
        self._shell.run("sh", "-c", pin, ",".join(map(str, cpus)))

    def stray_drops(self) -> int:
        """Packets dropped since the last call that the link's parameters do not account for."""
        try:
            counters = self._shell.device(DEVICE)["stats64"]
        except CommandError as error:
            raise _died(self._program.close().decode(errors="replace").strip() or error) from error
        dropped: int = counters["tx"]["dropped"] + counters["rx"]["dropped"]
        before, self._dropped = self._dropped, dropped
        return dropped - before

    def close(self) -> None:
        self._program.close()
        rules = (f"rule del {rule}" for rule in self._rules)
        self._shell.batch("ip", [*rules, f"route flush table {TABLE}"])


def _died(reason: object) -> PqtlsError:
    return PqtlsError(
        f"The link emulator has stopped ({reason}). Check that the host has memory to spare, and "
        "run the same command again."
    )
