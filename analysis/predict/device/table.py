"""A row for each host of a bench, each link asked for and each unshaped cell of a run."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from pqtls.analysis.model.algorithms import OWN, Algorithm, Catalogue, Kind
from pqtls.analysis.model.axes import DEFAULTS, settings_of
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.model.link import Link
from pqtls.analysis.predict.device.exchange import on_link
from pqtls.analysis.predict.device.operations import Call, Failures, Row, by_call, failures, rows_of
from pqtls.analysis.predict.device.radio import frame_counts, frames, radio_of
from pqtls.analysis.predict.device.steps import Computing, computing
from pqtls.analysis.predict.measured import Measured, measure
from pqtls.analysis.predict.table import (
    NOT_CAPTURED,
    NOT_PREDICTED,
    PREDICTED,
    WAITED,
    check_link,
    ignored,
    unshaped_cells,
)
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.analysis.store.bench_results import ESTIMATE, Bench
from pqtls.analysis.tables.results import Run

_WHOLE = (
    *("round_trips", "ram_bytes", "flash_bytes", "fits", "client_bytes", "server_bytes"),
    *(frame.column for frame in frames()),
)
COLUMNS = (
    *("basis", "host", "emulated", "measured_cell_id", "kem", "sig", "link", *DEFAULTS),
    *("outcome", "reason", "time_ms", "computing_ms", "waiting_ms", "tail_ms", "connect_ms"),
    *("energy_uj", "computing_uj", "radio_uj", "energy_basis", "radio_basis"),
    *(*_WHOLE, "ram_peak_at", "ignores", "warnings"),
)
LEFT_OUT = (
    "Left out are the TLS library's own code, buffers and hashing of messages, the TCP stack, the "
    "chip's power while it waits, attaching to the network, and the radio's tail after the last "
    "byte."
)
BYTES_FOLDER = "results/bytes"
# What every client calls, and the algorithms to suggest if a bench has none.
_NEEDED: dict[Kind, str] = {"kem": "decaps", "sig": "verify"}
_SUGGESTED = {"kem": ("mlkem768", "x25519"), "sig": ("mldsa44", "ecdsap256")}
# nginx's client_header_timeout, which covers the handshake.
SERVER_PATIENCE_MS = 60_000
_TOO_SLOW = "It can take over a minute, after which a server such as nginx gives up by default."
_FEW_CALLS = "An operation was timed too few times to know its tail, so the tail may be too low."
_HOST_STATES = {"throttled": "throttled", "under_voltage": "under-volted", "disturbed": "disturbed"}


def operations_of(bench: Bench, host: str) -> dict[Call, Row]:
    return by_call(rows_of(bench.operations[bench.operations["host"] == host]))


def failures_of(bench: Bench, host: str) -> Failures:
    return failures(rows_of(bench.operations[bench.operations["host"] == host]))


def _suggested(kind: Kind, failed: Failures) -> str:
    return next((name for name in _SUGGESTED[kind] if (kind, name) not in failed), "ANOTHER")


def _usable(kind: Kind, timed: Collection[Call], catalogue: Catalogue) -> list[Algorithm]:
    rows = (row for row in catalogue[kind].values() if not row.unsupported)
    return [row for row in rows if Call(kind, row.name, _NEEDED[kind]) in timed]


def what_a_bench_lacks(timed: Collection[Call], catalogue: Catalogue, failed: Failures = ()) -> str:
    """A sentence, if no run could give a handshake with these operations."""
    lacking = [kind for kind in _NEEDED if not _usable(kind, timed, catalogue)]
    flags = " ".join(f"--{kind} {_suggested(kind, failed)}" for kind in lacking)
    names = ", ".join(sorted({name for kind, name in failed if kind in lacking}))
    why = f", as {names} failed" if names else ""
    return flags and (
        f"A handshake needs a KEM and a signature, and the bench does not have both{why}. "
        f"First repeat the bench's command with {flags}."
    )


def run_command(timed: Collection[Call], catalogue: Catalogue, failed: Failures = ()) -> str:
    """The run that measures the bytes of every handshake that these operations make."""
    words, own = ["pqtls", "run"], False
    for kind in _NEEDED:
        rows = _usable(kind, timed, catalogue)
        words += [f"--{kind}", ",".join(row.name for row in rows) or _suggested(kind, failed)]
        own |= any(row.source == OWN for row in rows)
    words += ["--algorithm", "YOUR_SOURCES"] * own
    return shlex.join([*words, "--mode", "full,mutual", "-n", "10", "--out", BYTES_FOLDER])


def without_link(work: Computing) -> dict[str, Any]:
    """The columns that are the same on every link."""
    sizes = {name: work.cell[name] for name in ("client_bytes", "server_bytes")}
    row = sizes | frame_counts(*sizes.values())
    row |= {"computing_ms": sum(work.times_ms().values()), "computing_uj": work.total("energy_uj")}
    if work.chip and (footprint := work.footprint()):
        misfit, doubt = footprint.misfit(work.chip), footprint.doubt(work.chip)
        row |= footprint._asdict() | {"misfit": misfit, "fit_doubt": doubt}
        row["fits"] = None if doubt else int(not misfit)
    return row


def with_link(measured: Measured, work: Computing, host: BenchHost, link: Link) -> dict[str, Any]:
    """All the figures of a row. Raises `CannotPredict`."""
    radio = radio_of(link, host.radio_uj_per_byte)
    row = without_link(work) | on_link(measured.script, work, link, radio)
    parts = row["computing_uj"], row["radio_uj"]
    notes = [WAITED] * measured.waited + [_TOO_SLOW] * (row["tail_ms"] > SERVER_PATIENCE_MS)
    return row | {"energy_uj": None if None in parts else sum(parts), "notes": notes}


def doubts_of(work: Computing) -> list[str]:
    """About the bench's figures for these operations."""
    states = [f"The host was {word}." for name, word in _HOST_STATES.items() if work.total(name)]
    return [_FEW_CALLS] * (not work.sure_tail) + states


def device_predictions(run: Run, bench: Bench, links: Sequence[Link]) -> pd.DataFrame:
    """The columns are `COLUMNS`."""
    for link in links:
        check_link(link)
    cells = rows_of(pd.DataFrame(unshaped_cells(run)))
    measured = measure(run.folder, [cell for cell in cells if cell["outcome"] == "ok"])
    notes = run.manifest.notes
    others = {name for name in notes if not run.manifest.agrees_with(bench.catalogue, notes[name])}
    rows = [
        row
        for host in bench.manifest.hosts.values()
        for row in _rows(cells, measured, others, bench, host, links)
    ]
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    figures = [name for name in COLUMNS if name.endswith(("_ms", "_uj"))]
    table[figures] = table[figures].astype(float).round(3)
    table[list(_WHOLE)] = table[list(_WHOLE)].astype(float).round()  # A median may end in .5.
    return table.astype(dict.fromkeys(_WHOLE, "Int64"))


def _rows(
    cells: Sequence[Row],
    measured: Mapping[str, Measured],
    others: set[str],
    bench: Bench,
    host: BenchHost,
    links: Sequence[Link],
) -> Iterator[Row]:
    """`others` are the cells in which a name is not the bench's algorithm of that name."""
    operations, failed = operations_of(bench, host.name), failures_of(bench, host.name)
    common = {"basis": "prediction", "host": host.name, "emulated": int(host.emulated)}
    common |= {"outcome": NOT_PREDICTED, "warnings": ""}
    for link in links:
        for cell in cells:
            name = cell["cell_id"]
            row = common | {axis: cell[axis] for axis in ("kem", "sig", *DEFAULTS)}
            row |= {"measured_cell_id": name, "link": link.name}
            row["ignores"] = " and ".join(ignored(link))
            if cell["outcome"] != "ok":
                row["reason"] = f"The measured cell is {cell['outcome']}. {cell['reason']}"
            elif cell["client_stack"] != DEFAULTS["client_stack"]:
                row["reason"] = "A device takes the place of OpenSSL's client, and of no other."
            elif settings_of(cell).over_quic:
                row["reason"] = "A device's handshake is modelled over TCP, and not over QUIC."
            elif name in others:
                row["reason"] = "The bench has another algorithm of the same name."
            elif name not in measured:
                row["reason"] = NOT_CAPTURED
            else:
                row |= _figures(cell, measured[name], host, operations, failed, link)
            yield row


def _figures(
    cell: Row,
    measured: Measured,
    host: BenchHost,
    operations: Mapping[Call, Row],
    failed: Failures,
    link: Link,
) -> dict[str, Any]:
    try:
        work = computing(cell, operations, host.chip, failed)
    except CannotPredict as error:
        return {"reason": f"Its computing is unknown, as {error}."}
    try:
        row = with_link(measured, work, host, link)
    except CannotPredict as error:
        return {"reason": f"On this link, {error}."}
    warnings = row["notes"] + doubts_of(work)
    if doubt := row.get("fit_doubt"):
        warnings.append(f"Whether it fits is unknown: {doubt}.")
    return row | {
        "outcome": PREDICTED,
        "reason": f"It does not fit: {row['misfit']}." if row.get("misfit") else "",
        "energy_basis": ESTIMATE if row["computing_uj"] or row["radio_uj"] else "",
        "warnings": " ".join(warnings),
    }
