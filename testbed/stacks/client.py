"""What the client takes and gives, whichever stack makes its handshakes."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

from pqtls.analysis.capture.pcap import file_header
from pqtls.analysis.model.axes import Settings
from pqtls.analysis.store.evidence import CAPTURE, KEY_LOG, BatchNote, Block, HostState
from pqtls.testbed.stacks.turns import Headway, Order


@dataclass(frozen=True)
class ClientConfig:
    """All that the client offers and accepts."""

    group: str
    sigalg: str
    roots: bytes = field(repr=False)  # PEM.
    host_name: str  # Empty if the leaf names no host: no name is sent, and none is checked.
    suite: str = ""  # The only cipher suite to offer; otherwise OpenSSL's three.
    identity: bytes = field(default=b"", repr=False)  # The client's own certificate and key, PEM.
    client_sigalg: str = ""
    resumed: bool = False
    cached: bool = False  # The server's cache holds the session that it resumes.
    tickets: int = 0  # Those that follow a full handshake. It reads them all, and uses none.
    early_data: bool = False
    compressed: bool = False
    path: str = ""
    body_bytes: int = 0
    # What ends an attempt well: a body of `body_bytes`, any answer, or the handshake alone. With
    # the last two the server is not the lab's, and only the handshake's secrets are logged.
    reply: Literal["lab", "any", "none"] = "lab"
    quic: bool = False
    padding_bytes: int = 0  # Of QUIC's first flight.
    stack: str = Settings.client_stack
    # The same choices as code points, for a module. 0 leaves one as the library ships.
    group_number: int = 0
    first_group_number: int = 0
    suite_number: int = 0
    client_scheme_number: int = 0


@dataclass(frozen=True)
class Totals:
    packets: int
    dropped: int
    truncated: int
    host: HostState  # Without the server's CPU time, which the client does not know.
    pauses: str  # What `pqtls-pulse` printed.

    def block(
        self,
        started: str,
        server_cpu_s: float | None,
        batches: Iterable[BatchNote],
        since: float,
        *pauses: str,
    ) -> Block:
        """`pauses` are those of the other containers, and `since` is the block's `time.time()`."""
        paused_s = longest_pause_s((self.pauses, *pauses), since)
        host = replace(self.host, server_cpu_s=server_cpu_s)
        capture = self.packets, self.dropped, self.truncated
        return Block(started, *capture, host, tuple(batches), paused_s)


def longest_pause_s(reports: Iterable[str], since: float) -> float:
    """Of those that `pqtls-pulse` printed, and that ended after this moment of `time.time()`."""
    pauses = (map(float, line.split()) for report in reports for line in report.splitlines())
    within_s = time.time() - since
    return max((length_s for ago_s, length_s in pauses if ago_s <= within_s), default=0.0)


@dataclass(frozen=True)
class Status:
    """The client's answer. A block stays open until its last connection is over."""

    taken: int = 0  # The turns that it had time and room for.
    next_port: int = 0
    busy_states: Sequence[int] = ()  # Those of the link that connections still use.
    running: int = 0  # Attempts.
    closed_blocks: int = 0  # So many of the oldest can be reported.
    has_room: bool = True  # For another block, before any is reported.
    # Of a block that has just ended: a batch, its measured attempts, their microseconds, and
    # whether it is given up.
    tallies: Sequence[tuple[int, int, int, int]] = ()


def headway_of(status: Status, cell_ids: Sequence[str]) -> dict[str, Headway]:
    """`cell_ids` are in the order of their batches."""
    return {
        cell_ids[batch]: Headway(started, spent_us / 1e6, bool(gave_up))
        for batch, started, spent_us, gave_up in status.tallies
    }


class Client(Protocol):
    """It must be closed once it has been started."""

    def start(self, setups: Sequence[tuple[ClientConfig, int]], mtu_bytes: int) -> None:
        """Starts anew, with each setup's server port and the largest MTU that it will meet."""

    def run(
        self,
        interface: str,
        orders: Sequence[Order],
        limit_s: float,
        progress: Callable[[int], None],
    ) -> Status:
        """Adds turns to the block, as many as it has time and room for: at least one."""

    def end_block(self) -> Status: ...

    def wait(self) -> Status:
        """For the connections that are left, but no longer than a second."""

    def report(self, folder: Path) -> Totals:
        """Leaves the oldest block's record, key log and capture in `folder`. It must be closed."""

    def last_setup(self) -> int:
        """That of the attempt in which the client has crashed."""

    def close(self) -> None: ...


def write_capture(folder: Path, link_type: int, packets: bytes, key_log: bytes) -> None:
    """`packets` are pcapng's packet blocks, from the client itself or from a program beside it."""
    (folder / KEY_LOG).write_bytes(key_log)
    with (folder / CAPTURE).open("wb") as capture:
        # With its secrets inside, the capture opens decrypted in Wireshark.
        capture.writelines((file_header(link_type, key_log), packets))
