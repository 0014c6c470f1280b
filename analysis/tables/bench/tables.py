"""Makes the tables of `bench/` from its evidence."""

import gzip
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.bench_evidence import HANDSHAKE, OPERATIONS, Record, by_subject
from pqtls.analysis.store.bench_results import (
    COLUMNS,
    EVIDENCE,
    NAMES,
    SAMPLE_COLUMNS,
    SAMPLES,
    SETUP,
    read_setup,
)
from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.store.run_folder import BENCH, replacing
from pqtls.analysis.tables.bench.figures import Samples, turn_figures
from pqtls.analysis.tables.bench.rows import HostRows, Row
from pqtls.analysis.tables.bench.warnings import bench_warnings, counters_note
from pqtls.analysis.tables.bench.wholeness import whole_evidence

# What each end of a handshake with a leaf chain calls. The client verifies the certificate and
# CertificateVerify, and has read the root's key beforehand.
PRIMITIVES = {
    "client": {"kem": ("keygen", "decaps"), "sig": ("import", "verify", "verify")},
    "server": {"kem": ("import", "encaps"), "sig": ("sign",)},
}
DECIMALS = 4


def _add_primitives(handshakes: Sequence[Row], operations: Sequence[Row]) -> None:
    medians: dict[tuple[str, str, str], dict[str, float]] = {}
    for row in operations:
        if row["in_tls"] and row["outcome"] == "ok":
            own = medians.setdefault((row["host"], row["kind"], row["algorithm"]), {})
            own.setdefault(row["operation"], row["median_us"])  # The smallest message is first.
    for row in (row for row in handshakes if row["outcome"] == "ok"):
        sides = PRIMITIVES if row["side"] == "both" else (row["side"],)
        for kind in ("kem", "sig"):
            if own := medians.get((row["host"], kind, row[kind]), {}):
                calls = (call for side in sides for call in PRIMITIVES[side][kind])
                row[f"{kind}_us"] = sum(own.get(call, 0) for call in calls)


def _add_codes(exchanges: Sequence[Row], operations: Sequence[Row]) -> None:
    """An exchange's own job cannot tell which of its two algorithms asked for an extension."""
    used = (row for row in operations if row["in_tls"] and row["outcome"] == "ok")
    codes = {(row["host"], row["kind"], row["algorithm"]): row["code"] for row in used}
    for row in exchanges:
        for kind in ("kem", "sig"):
            row[f"{kind}_code"] = codes.get((row["host"], kind, row[kind]))


def _sample_table(named: Sequence[tuple[Sequence[object], Samples]]) -> pd.DataFrame:
    names = pd.DataFrame([name for name, _ in named], columns=list(NAMES))
    table = names.loc[names.index.repeat([len(samples.time_us) for _, samples in named])]
    for column in SAMPLE_COLUMNS[len(NAMES) :]:
        table[column] = np.concatenate([[], *(getattr(samples, column) for _, samples in named)])
    return table


def tabulate(setup: Mapping[str, Any], records: Sequence[Record]) -> dict[str, pd.DataFrame]:
    """The tables of `COLUMNS`, and `SAMPLES`."""
    hosts = {name: HostRows(name, host, records) for name, host in setup["hosts"].items()}
    rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    named = []
    for (host, subject), turns in by_subject(records).items():
        if subject.profiled and not turns[0].error:
            rows["profile"] += hosts[host].profile(turns[0])
            continue
        single = subject.kind in OPERATIONS
        table = "operations" if single else "handshakes" if subject.kind == HANDSHAKE else "suites"
        for row, samples in (hosts[host].operations if single else hosts[host].exchanges)(turns):
            rows[table].append(row)
            if samples:
                call = row["operation" if single else "side"], row["message_bytes"] or None
                name = host, subject.kind, subject.name, subject.implementation, *call
                names = dict(zip(NAMES, name, strict=True))
                rows["turns"] += (names | turn for turn in turn_figures(samples))
                named += [(name, samples)] * (call[0] != "both")
    _add_primitives(rows["handshakes"], rows["operations"])
    _add_codes([*rows["handshakes"], *rows["suites"]], rows["operations"])
    tables = {name: pd.DataFrame(rows[name], columns=list(COLUMNS[name])) for name in COLUMNS}
    return tables | {SAMPLES: _sample_table(named)}


def _found_of(host: str, records: Sequence[Record]) -> dict[str, Any]:
    own = [record for record in records if record.host == host]
    refusals = ["", *(record.result["counters_error"] for record in own if record.result)]
    rounds = {record.round for record in own}
    return {
        "counters_note": counters_note(refusals[-1]),
        "rounds": None if None in rounds else len(rounds),
        "paused_turns": sum(record.paused for record in own),
        "throttled_turns": sum(record.replaces and not record.paused for record in own),
    }


def write_tables(run_folder: Path, setup: Mapping[str, Any]) -> None:
    """It refuses to replace tables that were made from more evidence than is left."""
    folder = run_folder / BENCH
    records = whole_evidence(run_folder, setup)
    try:
        tables = tabulate(setup, records)
        hosts = {name: host | _found_of(name, records) for name, host in setup["hosts"].items()}
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise PqtlsError(
            f"{folder / EVIDENCE} does not fit {folder / SETUP} ({error!r}). Restore both."
        ) from error
    for name in COLUMNS:
        with replacing(folder / f"{name}.csv") as file:
            file.write(to_csv(tables[name].round(DECIMALS)))
    with replacing(folder / SAMPLES) as file:
        text = to_csv(tables[SAMPLES]).encode()
        file.buffer.write(gzip.compress(text, compresslevel=3, mtime=0))
    found = {
        "hosts": hosts,
        "warnings": list(bench_warnings(hosts, tables, records)),
        "evidence_lines": len(records),
        "rows": {name: len(table) for name, table in tables.items()},
    }
    write_setup(run_folder, {**setup, **found})


def write_setup(run_folder: Path, setup: Mapping[str, Any]) -> None:
    with replacing(run_folder / BENCH / SETUP) as file:
        file.write(json.dumps(setup, indent=1) + "\n")


def rebuild_bench(run_folder: Path) -> None:
    if setup := read_setup(run_folder):
        write_tables(run_folder, setup)
