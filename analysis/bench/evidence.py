"""`bench/evidence.jsonl`: a line for each job, added as soon as the job ends."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError

OPERATIONS = ("kem", "sig", "aead")  # The kinds of job that time one algorithm.
HANDSHAKE, SUITE, IDLE = "handshake", "suite", "idle"


@dataclass(frozen=True)
class Subject:
    """What a job measures."""

    kind: str
    kem: str = ""
    sig: str = ""
    aead: str = ""
    implementation: str = ""  # Of one algorithm. An exchange uses those of TLS.
    profiled: bool = False  # Then it is not timed.

    @property
    def name(self) -> str:
        return "+".join(filter(None, (self.kem, self.sig, self.aead)))


@dataclass(frozen=True)
class Record:
    host: str
    subject: Subject
    turn: int  # From 0. Later turns add samples; a new turn 0 begins anew.
    budget_s: float
    metered: bool
    at_s: float  # Since the epoch.
    result: dict[str, Any] = field(default_factory=dict)  # As images/bench/main.c prints it.
    error: str = ""
    profile: dict[str, dict[str, int]] = field(
        default_factory=dict
    )  # Operation, function, samples.
    throttled: bool | None = None
    under_voltage: bool | None = None


SMALLEST_MESSAGE_BYTES = 32  # That of rankings. The larger ones have a budget of their own.

Turns = dict[tuple[str, Subject], list[Record]]  # By host and subject.


def append_record(path: Path, record: Record) -> None:
    line = json.dumps(vars(record) | {"subject": asdict(record.subject)}, separators=(",", ":"))
    with path.open("a", encoding="utf-8") as file:
        file.write(line + "\n")


def drop_cut_line(path: Path) -> None:
    """A run that is killed while it writes leaves a line with no end."""
    if path.exists():
        os.truncate(path, path.read_bytes().rfind(b"\n") + 1)


def read_records(path: Path) -> list[Record]:
    records = []
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            data = json.loads(line)
            records.append(Record(**data | {"subject": Subject(**data["subject"])}))
        except (ValueError, KeyError, TypeError) as error:
            raise PqtlsError(
                f"{path}, line {number}, is damaged ({error}). Restore it, or remove that line to "
                "do without its job."
            ) from error
    return records


def add_turn(turns: Turns, record: Record) -> None:
    """A turn that failed stands for the whole subject."""
    key = record.host, record.subject
    turns[key] = [*turns.get(key, ()), record] if record.turn and not record.error else [record]


def by_subject(records: Iterable[Record]) -> Turns:
    turns: Turns = {}
    for record in records:
        if record.subject.kind != IDLE:
            add_turn(turns, record)
    return turns


def sides_of(records: Sequence[Record]) -> dict[tuple[str, int], list[dict[str, Any]]]:
    """By its name and message size, each side of each step as every turn has it; smallest first."""
    found: dict[tuple[str, int], list[dict[str, Any]]] = {}
    steps = (step for record in records for step in record.result["steps"])
    for step in sorted(steps, key=lambda step: step["message_bytes"]):
        for side in step["sides"]:
            loop = {"loops": step["loops"], "readings": step["readings"]}
            found.setdefault((side["name"], step["message_bytes"]), []).append(side | loop)
    return found
