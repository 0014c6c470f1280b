"""A block's evidence as rows of `handshakes.csv`: the client's record joined with the capture."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from pqtls.analysis.capture import COLUMNS as WIRE_COLUMNS
from pqtls.analysis.capture import Tshark, ip_bytes, read_handshakes
from pqtls.analysis.capture.figures import QUIC_COLUMNS, figures_of
from pqtls.analysis.capture.quic.decoder import QuicTrace
from pqtls.analysis.capture.tcp.slow_start import DEFAULT_INITIAL_WINDOW
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.manifest import CellNote
from pqtls.analysis.store import devices, evidence, link_numbers
from pqtls.analysis.store.csv_text import guarded
from pqtls.analysis.store.run_folder import FIRST_COLUMNS, SETTING_COLUMNS, kept_leaf
from pqtls.analysis.store.samples import DISTURBED
from pqtls.analysis.tables.latency import offer, proofs
from pqtls.analysis.tables.latency.connection_bytes import block_bytes
from pqtls.analysis.tables.latency.reasons import explain, nginx_words
from pqtls.analysis.why import certificates
from pqtls.analysis.why.explain import Case, explain_cell
from pqtls.analysis.why.known import Known, ms_of, with_cpu_records
from pqtls.analysis.why.ladder import PART_COLUMNS
from pqtls.analysis.why.store import ladder_line

_FIRST = (
    *("client_bytes", "server_bytes", "wire_bytes", "tcp_ms", "handshake_ms", "connect_ms"),
    *("first_byte_ms", "last_byte_ms", "round_trips", "retransmissions"),
)
_LAST = ("client_port", "server_port", "start_s")
COLUMNS = (
    *(*FIRST_COLUMNS, "outcome", "reason", *SETTING_COLUMNS),
    *("block", "attempt", "warmup", "lanes", "failure", "round", "gave_up"),
    *_FIRST,
    *(name for name in WIRE_COLUMNS if name not in (*_FIRST, *_LAST, *QUIC_COLUMNS, "complete")),
    *certificates.COLUMNS,
    *offer.COLUMNS,
    "early_data_refused",
    *("client_cpu_ms", "server_cpu_ms", "client_wait_ms", "server_wait_ms"),
    *("client_yardstick_ms", "server_yardstick_ms"),
    *(*PART_COLUMNS, "why"),
    *devices.COLUMNS,
    *_LAST,
    "http_status",
    *QUIC_COLUMNS,
    *ip_bytes.COLUMNS,
    *link_numbers.COLUMNS,
)
_DECIMALS = {name: 3 for name in WIRE_COLUMNS if name.endswith("_ms")} | {"start_s": 5}
YARDSTICK_DECIMALS = 6
UNKNOWN = dict.fromkeys(WIRE_COLUMNS)

Row = dict[str, Any]


def tabulate_block(
    folder: Path,
    links: Mapping[str, Known],
    interface: str | None,
    numbers: Mapping[str, link_numbers.Numbers],
    cells: Mapping[str, CellNote],
    catalogue: Catalogue,
    before: Mapping[str, int],
    tshark: Tshark,
) -> tuple[str, str]:
    """The text of the block's table and of its ladders.

    `before` is the number of attempts that each cell has in earlier blocks.
    """
    block, records = evidence.read_block(folder), evidence.read_records(folder)
    rows = plain_rows(folder, block, records, cells, before, numbers)
    if block.disturbed:
        return as_csv(rows), ""
    # The client uses no port twice in a block.
    captured = read_handshakes(folder / evidence.CAPTURE, tshark, no_delay=True)
    handshakes = {(each.client_port, each.server_port): each for each in captured}
    issuers = {ticket: each for each in handshakes.values() for ticket in each.tickets}
    log = (folder / evidence.SERVER_LOG).read_text(encoding="utf-8")
    nginx_on = cache(lambda port: nginx_words(log, port))
    sizes_in = cache(lambda sig, name: certificates.certificate_sizes(kept_leaf(folder, sig, name)))
    fault = proofs.capture_fault(block, interface)
    claims = [proofs.claim_of(cells[batch.cell_id], batch, catalogue) for batch in block.batches]
    metered = any(record.turn is not None for record in records)  # Format 1 is not.
    served = evidence.read_served(folder) if metered else {}
    turn_means_ms = _server_cpu_by_turn(records, served)
    cases = defaultdict[str, list[tuple[Row, Case]]](list)
    for record, row in zip(records, rows, strict=True):
        batch = block.batches[record.batch]
        cell = cells[batch.cell_id]
        handshake = handshakes.get((record.client_port or 0, batch.server_port))
        if isinstance(handshake, QuicTrace):
            handshake = as_recorded(handshake, record, cell.server_window_bytes, links[cell.link])
        window = cell.initcwnd or DEFAULT_INITIAL_WINDOW
        seen: Row | None = UNKNOWN | figures_of(handshake, window) if handshake else None
        # The times that a timed-out attempt did reach count, so they need the proofs too.
        reached = record.timed_out and record.connect_us and seen and seen["connect_ms"]
        claim = claims[record.batch]
        if (not record.stage or reached) and (
            reason := fault
            or proofs.disproof(handshake, seen, record, claim)
            or proofs.ticket_fault(handshake, issuers, claim)
            or proofs.oversize(handshake, links[cell.link].link, interface)
        ):
            row |= failed("proof", reason)
            continue  # Figures that are not proved are not given.
        if record.stage:
            reason = explain(record, cell, batch, nginx_on(batch.server_port))
            row |= failed("timeout" if record.timed_out else "error", reason)
        if fault or not (handshake and seen):
            continue
        row |= seen | offer.offer_columns(handshake, catalogue)
        if record.stage:  # The response may have been cut short.
            row["last_byte_ms"] = row["application_bytes"] = None
            handshake = replace(handshake, response_end=None)
        if row["certificate_bytes"]:
            row |= sizes_in(cell.sig, batch.certificate)
        if row["early_data_bytes"] and row["complete"]:
            row["early_data_refused"] = int(proofs.refused_early_data(row))
        until, own = cell.primary_time, served.get(record.client_port or 0)
        known = with_cpu_records(links[cell.link], record, own, until, row[until])
        row |= {
            "server_cpu_ms": turn_means_ms.get((record.turn, record.warmup)),
            "client_wait_ms": known.client_wait_ms,
            "server_wait_ms": known.server_wait_ms,
            "server_yardstick_ms": ms_of(own.yardstick_ns, YARDSTICK_DECIMALS) if own else None,
        }
        cases[cell.cell_id].append((row, Case(handshake, row["round_trips"], known)))
    ladders = "".join([line for own in cases.values() for line in _add_why(own)])
    return as_csv(rows), ladders


def as_recorded(
    trace: QuicTrace, record: evidence.Record, window_bytes: int | None, known: Known
) -> QuicTrace:
    """With what the run knows, and the capture cannot show."""
    lead_ns = None if record.hello_us is None else record.hello_us * 1000
    return replace(
        trace, lead_ns=lead_ns, link=known.link, real_ms=known.path_ms, window_bytes=window_bytes
    )


def plain_rows(
    folder: Path,
    block: evidence.Block,
    records: Sequence[evidence.Record],
    cells: Mapping[str, CellNote],
    before: Mapping[str, int],
    links: Mapping[str, link_numbers.Numbers],
    *,
    behind_proxy: bool = False,
) -> list[Row]:
    """What needs no decoding. Each is `ok` so far; or `disturbed`, and then it is whole."""
    everywhere: Row = devices.block_columns(folder) | {"block": int(folder.name)}
    everywhere |= {"outcome": DISTURBED if block.disturbed else "ok", "reason": block.disturbed}
    everywhere["failure"] = DISTURBED if block.disturbed else ""
    shared = [_batch_columns(cells[b.cell_id], b, links) | everywhere for b in block.batches]
    counts = Counter(before)
    sizes = {} if behind_proxy else block_bytes(folder, block, records)
    rows = []
    for record in records:
        row: Row = shared[record.batch] | {
            "round": record.round,
            "warmup": int(record.warmup),
            "gave_up": int(record.gave_up and not block.disturbed),
            "client_port": record.client_port,
        }
        counts[row["cell_id"]] += 1
        row["attempt"] = counts[row["cell_id"]]
        if own := sizes.get((record.client_port or 0, row["server_port"])):
            row |= own.columns
        if not block.disturbed:
            row["client_cpu_ms"] = record.cpu_ms
            row["client_yardstick_ms"] = ms_of(record.yardstick_ns, YARDSTICK_DECIMALS)
        rows.append(row)
    return rows


def failed(failure: str, reason: str) -> Row:
    unproved = dict.fromkeys(ip_bytes.COLUMNS if failure == "proof" else ())
    return {"outcome": "failed", "failure": failure, "reason": guarded(reason), **unproved}


def _batch_columns(
    cell: CellNote, batch: evidence.BatchNote, links: Mapping[str, link_numbers.Numbers]
) -> Row:
    noted = cell.columns
    row = {name: noted[name] for name in (*FIRST_COLUMNS, *SETTING_COLUMNS)}
    row["link"] = guarded(cell.link)
    row |= {name: n if n is None else f"{n:.15g}" for name, n in links[cell.link].items()}
    return row | {"lanes": batch.lanes, "server_port": batch.server_port}


def _add_why(attempts: Sequence[tuple[Row, Case]]) -> list[str]:
    """Completes one cell's rows, and returns their ladders."""
    lines = []
    accounts = explain_cell([case for _, case in attempts])
    for (row, _), account in zip(attempts, accounts, strict=True):
        if account.waits:
            row.update(zip(PART_COLUMNS, account.parts_ms(), strict=True), why=account.why)
        ladder = account.to_json(row["attempt"])
        lines.append(ladder_line(row["client_port"], row["server_port"], ladder))
    return lines


def as_csv(rows: Sequence[Row]) -> str:
    """Not through a data frame, which takes as long as decoding the rows does."""
    for row in rows:
        for name, decimals in _DECIMALS.items():
            if row.get(name) is not None:
                # Half a microsecond goes up, as in the parts, which add up to `connect_ms`.
                row[name] = round(row[name] + 1e-7, decimals)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([map(row.get, COLUMNS) for row in rows])
    return text.getvalue()


def _server_cpu_by_turn(
    records: Sequence[evidence.Record], served: Mapping[int, evidence.Served]
) -> dict[tuple[int | None, bool], float | None]:
    """The mean over a turn's completed connections, by the turn and by whether they warm up."""
    times_ns = defaultdict(list)
    for record in records:
        if not record.stage and (own := served.get(record.client_port or 0)):
            times_ns[record.turn, record.warmup].append(own.cpu_ns)
    return {turn: ms_of(fmean(own)) for turn, own in times_ns.items()}
