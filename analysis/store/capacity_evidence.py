"""What a block of a capacity run holds beside the files of `evidence`: its turns and arrivals."""

import gzip
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pqtls.analysis.model.capacity import Kind
from pqtls.analysis.store.evidence import reading
from pqtls.analysis.store.manifest_file import adapter
from pqtls.analysis.store.samples import Sample

TURN_NOTES = "turns.json"
ARRIVALS = "arrivals.csv.gz"
_HEADER = b"due_us,late_us,connect_us,done_us,fate\n"


class Fate(IntEnum):
    """As in images/load/conversation.h."""

    ANSWERED = 0
    GIVEN_UP = 1
    NO_SOCKET = 2
    REFUSED = 3
    FAULT = 4


class Arrivals(NamedTuple):
    """One turn's, in order. The times count from when each was due, and infinity is never."""

    due_ms: Sample  # From the turn's start.
    late_ms: Sample  # Until the generator began it.
    connect_ms: Sample
    done_ms: Sample  # Until the response was whole.
    fate: Sample


@dataclass(frozen=True)
class TurnNote:
    cell_id: str
    kind: Kind
    start_s: float  # Since 1970.
    span_s: float  # Over which the connections arrived.
    n: int
    broken: bool  # The block's client.csv says why.
    threads: int  # The generator's.
    client_cpu_s: float
    server_cpu_s: float
    server_busy_s: float  # How long its cores did not idle, whoever used them.
    server_interrupts_s: float  # A part of that. Some kernels count it in `server_cpu_s` too.
    # By a hypervisor, from each end's cores.
    server_stolen_s: float
    client_stolen_s: float
    server_yardstick_ms: float
    # TLS bytes of one connection's handshake, by the generator's count.
    sent_bytes: int
    received_bytes: int
    memory_bytes: int | None = None  # By which the server grew.


class LoadTurn(NamedTuple):
    note: TurnNote
    rows: bytes  # As the generator printed them.

    @property
    def arrivals(self) -> Arrivals:
        table = np.loadtxt(io.BytesIO(self.rows), delimiter=",", ndmin=2) if self.rows else None
        *times_us, fate = np.empty((len(Arrivals._fields), 0)) if table is None else table.T
        return Arrivals._make((*(np.where(us < 0, np.inf, us / 1e3) for us in times_us), fate))


def write_turns(block: Path, turns: Sequence[LoadTurn]) -> None:
    notes = json.dumps([asdict(turn.note) for turn in turns], indent=1)
    (block / TURN_NOTES).write_text(f"{notes}\n", encoding="utf-8")
    rows = b"".join((_HEADER, *(turn.rows for turn in turns)))
    (block / ARRIVALS).write_bytes(gzip.compress(rows, 3, mtime=0))


def read_turns(block: Path) -> list[LoadTurn]:
    """The arrivals' file has each turn's `n` rows, one turn after another."""
    with reading(block / TURN_NOTES) as path:
        notes: list[TurnNote] = adapter(list[TurnNote]).validate_json(path.read_bytes())
    with reading(block / ARRIVALS) as path:
        _, *rows = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
        if len(rows) != sum(note.n for note in notes):
            raise ValueError(f"it has {len(rows):,} rows, which are not those of {TURN_NOTES}")
    ends = np.cumsum([note.n for note in notes])
    return [
        LoadTurn(note, b"".join(rows[end - note.n : end]))
        for note, end in zip(notes, ends, strict=True)
    ]
