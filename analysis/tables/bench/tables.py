"""Writes the tables of `bench/` from its evidence, unless they would be poorer than before."""

import gzip
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.bench import BenchHost, BenchManifest
from pqtls.analysis.store.bench_evidence import (
    HANDSHAKE,
    SUITE,
    Record,
    Subject,
    read_records,
    sides_of,
)
from pqtls.analysis.store.bench_results import (
    BENCH_MANIFEST,
    COLUMNS,
    EVIDENCE,
    SAMPLES,
    TIMED,
    read_bench_manifest,
    read_table,
    write_bench_manifest,
)
from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import BENCH, replacing
from pqtls.analysis.tables.bench.rows import tabulate
from pqtls.analysis.tables.bench.warnings import bench_warnings, counters_note

DECIMALS = 4

# A host, a subject, and an operation or a side. With no operation, it counts the subject's turns.
Key = tuple[str, Subject, str]


def _with_findings(host: BenchHost, records: Sequence[Record]) -> BenchHost:
    own = [record for record in records if record.host == host.name]
    refusals = ["", *(record.result["counters_error"] for record in own if record.result)]
    rounds = {record.round for record in own}
    return replace(
        host,
        counters_note=counters_note(refusals[-1]),
        rounds=None if None in rounds else len(rounds),
        paused_turns=sum(record.paused for record in own),
        throttled_turns=sum(record.replaces and not record.paused for record in own),
    )


def write_tables(run_folder: Path, manifest: BenchManifest, catalogue: Catalogue) -> None:
    """And `bench.json`. It refuses to replace tables made from more evidence than is left."""
    folder = run_folder / BENCH
    records = whole_evidence(run_folder, manifest)
    try:
        hosts = {name: _with_findings(host, records) for name, host in manifest.hosts.items()}
        tables = tabulate(hosts, records, catalogue)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise PqtlsError(
            f"{folder / EVIDENCE} does not fit {folder / BENCH_MANIFEST} ({error!r}). Restore both."
        ) from error
    for name in COLUMNS:
        with replacing(folder / f"{name}.csv") as file:
            file.write(to_csv(tables[name].round(DECIMALS)))
    with replacing(folder / SAMPLES) as file:
        text = to_csv(tables[SAMPLES]).encode()
        file.buffer.write(gzip.compress(text, compresslevel=3, mtime=0))
    warnings = list(bench_warnings(hosts.values(), tables, records, catalogue))
    rows = {name: len(table) for name, table in tables.items()}
    found = replace(
        manifest, hosts=hosts, warnings=warnings, evidence_lines=len(records), rows=rows
    )
    write_bench_manifest(run_folder, found)


def rebuild_bench(run_folder: Path) -> None:
    if manifest := read_bench_manifest(run_folder):
        write_tables(run_folder, manifest, read_manifest(run_folder).catalogue)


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


def whole_evidence(run_folder: Path, manifest: BenchManifest) -> list[Record]:
    """The evidence's records, unless the tables were made from more."""
    folder = run_folder / BENCH
    path = folder / EVIDENCE
    records = read_records(path)
    try:
        lacking = next(_lacking(folder, records), "")
    except (KeyError, TypeError, ValueError) as error:
        raise PqtlsError(f"{path} is damaged ({error!r}). Restore it.") from error
    has_tables = any((folder / f"{name}.csv").exists() for name in (*TIMED, "profile"))
    if has_tables and len(records) < (lines := manifest.evidence_lines):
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
