"""A block's evidence: what its folder holds. docs/guides/results.md describes the files."""

import csv
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.manifest_file import adapter

BLOCK = "block.json"
CAPTURE = "capture.pcapng"
KEY_LOG = "keys.log"
CLIENT_RECORD = "client.csv"
SERVER_LOG = "server.log"
SERVER_RECORD = "server.csv"


@dataclass(frozen=True)
class BatchNote:
    """How a batch was set up: a cell's attempts in one block, or in format 1 a run of them."""

    cell_id: str
    server_port: int
    server_group: str
    server_refusal: str  # nginx's words, if it would not start with this site.
    certificate: str
    host_name: str
    lanes: int
    gap_ms: float
    timeout_s: float
    client_crash: str = ""  # The signal that killed the client on this batch, if one did.
    # The sizes of the two ends' Certificate messages, as a full handshake must show them.
    certificate_bytes: int | None = None
    client_certificate_bytes: int | None = None


@dataclass(frozen=True)
class HostState:
    """CPU time over the block: the whole host's, and the lab's own."""

    seconds: float
    cpus: int
    busy_s: float
    client_cpu_s: float
    server_cpu_s: float | None  # Unknown for a server that is not the lab's.
    stolen_s: float | None = None  # The part of `busy_s` that a hypervisor gave to other guests.


@dataclass(frozen=True)
class Block:
    started: str
    packets: int
    dropped: int
    truncated: int
    host: HostState
    batches: tuple[BatchNote, ...]
    paused_s: float = 0.0  # The longest pause of one of the lab's containers.
    disturbed: str = ""  # Why the block does not count, and was measured again.


@dataclass(frozen=True)
class Record:
    """The client's own account of an attempt, as images/client/block.c writes it."""

    batch: int
    index: int
    warmup: bool
    client_port: int | None
    start_us: int
    connect_us: int | None
    total_us: int | None
    cpu_us: int | None
    sent_bytes: int | None
    received_bytes: int | None
    timed_out: bool
    gave_up: bool
    stage: str
    error: str
    response_bytes: int | None = None  # With its header, once it was whole.
    # Format 1 has none of the rest.
    turn: int | None = None  # Within the block.
    round: int | None = None
    connect_wait_us: int | None = None  # For a CPU, until the handshake was done.
    response_wait_us: int | None = None  # The same, until the response was.
    yardstick_ns: int | None = None
    early_data_refused: int | None = None
    hello_us: int | None = None  # In QUIC: from the start until the first datagram.
    # Only of a server that is not the lab's, whose records after the handshake stay secret.
    # Where the response begins in the server's stream; in QUIC, within its datagrams' bytes.
    response_from: int | None = None
    ticket_bytes: int | None = None
    alert: int | None = None  # The first that came, other than close_notify.
    http_status: int | None = None

    @property
    def cpu_ms(self) -> float | None:
        """Of a handshake that broke off, it would be only a part."""
        cpu_us = self.connect_us and self.cpu_us
        return None if cpu_us is None else cpu_us / 1e3


class Served(NamedTuple):
    """The server's account of a connection, as images/meter/server.c writes it. -1 is unknown."""

    client_port: int
    cpu_ns: int
    flight_cpu_ns: int  # Up to the last write that the client's Finished waited for.
    response_cpu_ns: int  # Up to the response's last write.
    flight_wait_ns: int  # For a CPU.
    response_wait_ns: int
    yardstick_ns: int


SERVER_COLUMNS = Served._fields
_FLAGS = ("warmup", "timed_out", "gave_up")
_TEXTS = ("stage", "error")


def write_block(folder: Path, block: Block) -> None:
    (folder / BLOCK).write_text(json.dumps(asdict(block), indent=1) + "\n", encoding="utf-8")


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, ValueError, KeyError, TypeError, EOFError, csv.Error, zlib.error) as error:
        cause = str(error).partition("\n")[0]
        raise PqtlsError(
            f"{path} is missing or damaged ({cause}). Restore it from a copy. Without the folder "
            f"{path.parent}, `pqtls report` still shows the tables as they are."
        ) from error


def read_block(folder: Path) -> Block:
    with reading(folder / BLOCK) as path:
        block: Block = adapter(Block).validate_python(json.loads(path.read_bytes()))
    return block  # Format 1's `link` is passed over.


def _record(names: Sequence[str], row: Sequence[str]) -> Record:
    texts = dict(zip(names, row, strict=True))
    fields: dict[str, Any] = {name: texts.pop(name) for name in _TEXTS}
    fields |= {name: bool(int(texts.pop(name))) for name in _FLAGS}
    fields |= {name: int(texts.pop(name)) for name in ("batch", "index", "start_us")}
    # In format 1, a failed fetch of a ticket passed for a measured attempt.
    fields["warmup"] |= fields["stage"] == "ticket"
    fields |= {name: int(text) if text else None for name, text in texts.items()}
    return Record(**fields)


def read_records(folder: Path) -> list[Record]:
    """In the order in which the attempts started."""
    with reading(folder / CLIENT_RECORD) as path, path.open(newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file)
        records = [_record(names, row) for row in rows]
    return sorted(records, key=lambda each: (each.batch if each.turn is None else 0, each.index))


def read_served(folder: Path) -> dict[int, Served]:
    """By the client's port."""
    with reading(folder / SERVER_RECORD) as path, path.open(newline="", encoding="utf-8") as file:
        _, *rows = csv.reader(file)
        return {int(row[0]): Served(*map(int, row)) for row in rows}
