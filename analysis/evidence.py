"""A block's evidence: what its folder holds. docs/results.md describes the files."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from pqtls.analysis.errors import PqtlsError

BLOCK = "block.json"
CAPTURE = "capture.pcapng"
KEY_LOG = "keys.log"
CLIENT_RECORD = "client.csv"
SERVER_LOG = "server.log"


@dataclass(frozen=True)
class BatchNote:
    """How one batch was set up."""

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
    # The sizes of the two ends' Certificate messages, if they send any, as the wire must show them.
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
    link: str
    link_seed: int
    started: str
    packets: int
    dropped: int
    truncated: int
    host: HostState
    batches: tuple[BatchNote, ...]


@dataclass(frozen=True)
class Record:
    """The client's own account of an attempt, as images/client/record.c writes it."""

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


def write_block(folder: Path, block: Block) -> None:
    (folder / BLOCK).write_text(json.dumps(asdict(block), indent=1) + "\n", encoding="utf-8")


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PqtlsError(
            f"{path} is missing or damaged ({error}). Restore it, or remove the folder "
            f"{path.parent} to do without that block."
        ) from error


def read_block(folder: Path) -> Block:
    with _reading(folder / BLOCK) as path:
        data = json.loads(path.read_bytes())
        batches = tuple(BatchNote(**note) for note in data["batches"])
        return Block(**data | {"host": HostState(**data["host"]), "batches": batches})


def _optional(text: str) -> int | None:
    return int(text) if text else None


def read_records(folder: Path) -> list[Record]:
    """In the order in which the attempts started."""
    with _reading(folder / CLIENT_RECORD) as path, path.open(newline="", encoding="utf-8") as file:
        records = [
            Record(
                batch=int(row["batch"]),
                index=int(row["index"]),
                warmup=row["warmup"] == "1",
                client_port=_optional(row["client_port"]),
                start_us=int(row["start_us"]),
                connect_us=_optional(row["connect_us"]),
                total_us=_optional(row["total_us"]),
                cpu_us=_optional(row["cpu_us"]),
                sent_bytes=_optional(row["sent_bytes"]),
                received_bytes=_optional(row["received_bytes"]),
                timed_out=row["timed_out"] == "1",
                gave_up=row["gave_up"] == "1",
                stage=row["stage"],
                error=row["error"],
                response_bytes=_optional(row.get("response_bytes", "")),
            )
            for row in csv.DictReader(file)
        ]
    return sorted(records, key=lambda record: (record.batch, record.index))
