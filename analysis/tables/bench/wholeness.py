"""Makes sure that tables made from a bench's evidence would be no poorer than those it has."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.bench_evidence import (
    HANDSHAKE,
    SUITE,
    Record,
    Subject,
    read_records,
    sides_of,
)
from pqtls.analysis.store.bench_results import EVIDENCE, TIMED, read_table
from pqtls.analysis.store.run_folder import BENCH

# A host, a subject, and an operation or a side. With no operation, it counts the subject's turns.
Key = tuple[str, Subject, str]


def _in_evidence(records: Sequence[Record]) -> Counter[Key]:
    """The calls of every turn, even of one that a later turn has replaced."""
    calls: Counter[Key] = Counter()
    for record in records:
        calls[record.host, record.subject, ""] += 1
        for (name, _), (side,) in sides_of([record] if record.result else []).items():
            calls[record.host, record.subject, name] += len(side["ns"])
    return calls


def _in_table(folder: Path, name: str) -> Iterator[tuple[Key, int]]:
    for row in read_table(folder, name).astype(object).fillna("").to_dict("records"):
        if name in ("handshakes", "suites"):
            kind = HANDSHAKE if name == "handshakes" else SUITE
            subject, call = Subject(kind, row["kem"], row["sig"], row.get("aead", "")), row["side"]
        else:
            call = row["operation"]
            profiled = name == "profile" or call == "profile"
            names = (row["algorithm"] * (row["kind"] == kind) for kind in ("kem", "sig", "aead"))
            kem, sig, aead = names
            subject = Subject(row["kind"], kem, sig, aead, row["implementation"], profiled)
        yield (row["host"], subject, ""), 0
        if row.get("n") and call != "both":
            yield (row["host"], subject, call), int(row["n"])


def _lacking(folder: Path, records: Sequence[Record]) -> Iterator[str]:
    held = _in_evidence(records)
    for name in (*TIMED, "profile"):
        shown: dict[Key, int] = {}
        # A table that is damaged is just what the evidence is there to replace.
        with suppress(PqtlsError):
            for key, calls in _in_table(folder, name):
                shown[key] = shown.get(key, 0) + calls
        for key, calls in shown.items():
            if held[key] < max(1, calls):
                yield f"figures of {key[1].name} that {name}.csv has"


def whole_evidence(run_folder: Path, setup: Mapping[str, Any]) -> list[Record]:
    """The evidence's records, unless the tables were made from more."""
    folder = run_folder / BENCH
    path = folder / EVIDENCE
    records = read_records(path)
    try:
        lacking = next(_lacking(folder, records), "")
    except (KeyError, TypeError, ValueError) as error:
        raise PqtlsError(f"{path} is damaged ({error!r}). Restore it.") from error
    has_tables = any((folder / f"{name}.csv").exists() for name in (*TIMED, "profile"))
    if has_tables and len(records) < (lines := setup.get("evidence_lines", 0)):
        lacking = f"{lines - len(records):,} of its {lines:,} lines"
    if not lacking:
        return records
    if not path.exists():
        raise PqtlsError(
            f"{path} is missing, so its tables cannot be made again. Restore it, or measure into "
            "a new folder. Nothing has been changed."
        )
    raise PqtlsError(
        f"{path} is not whole: it lacks {lacking}. Restore it, or measure into a new folder. To "
        f"make do with what is left, first move the .csv files out of {folder}. Nothing has been "
        "changed."
    )
