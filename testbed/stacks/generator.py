"""The load generator: keeps `pqtls-load` running, and hands it one turn at a time."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pqtls.testbed.engine.node import CRASHES, CommandError, Node
from pqtls.testbed.stacks.client_program import ClientProgram, order_line

MOST_FILES = 32768  # As in images/bin/pqtls-serve.


@dataclass(frozen=True)
class LoadOrder:
    """See `struct load_turn` in images/load/turn.h."""

    count: int
    span_us: int
    patience_us: int
    seed: int = 0
    in_series: bool = False
    held: bool = False  # The connections never finish their handshakes, and stay open.


class GeneratorCrashError(Exception):
    """Its text names the signal."""


def on_cpus(node: Node, cpus: Sequence[int]) -> Node:
    return node.behind("taskset", "--cpu-list", ",".join(map(str, cpus)))


class Generator(ClientProgram):
    """Its blocks are those of the usual client, and hold the sample that it has captured."""

    title = "The load generator"

    def load(
        self, order: LoadOrder, interface: str, setup: int, batch: int, *, new_ticket: bool = False
    ) -> tuple[dict[str, Any], bytes]:
        """Returns the turn's totals, and a row for each arrival."""
        numbers = {name: int(value) for name, value in asdict(order).items()}
        place = {"interface": interface, "setup": setup, "cell": batch}
        assert self._program
        line = order_line("load", **place, **numbers, new_ticket=int(new_ticket))
        try:
            files = self._program.ask_for_files(line)
        except CommandError as error:
            if error.status in CRASHES:
                raise GeneratorCrashError(CRASHES[error.status]) from error
            raise
        return json.loads(files["totals"]), files["arrivals"]

    def _command(self, mtu_bytes: int) -> tuple[object, ...]:
        return "pqtls-load", self._server_address, mtu_bytes
