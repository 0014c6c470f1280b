"""The script of each unshaped cell of a run, from its median handshake."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pqtls.analysis.capture.packets import port_of
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.tcp.connections import TcpPacket, read_connections
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import PRIMARY_TIMES, settings_of
from pqtls.analysis.predict.script import (
    Script,
    exchange_of,
    flights_of,
    with_closing,
    with_early_work,
)
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.store.evidence import CAPTURE, read_block
from pqtls.analysis.store.run_folder import HANDSHAKES, block_folders, kept_leaf
from pqtls.certs import pem, x509

Row = Mapping[Any, Any]

# An unshaped run keeps its cores warm. The model's one fitted figure: docs/method/prediction.md.
WAKE_MS = 0.5
# handshakes.csv rounds its times, and two cores may store packets slightly out of order.
MARGIN_NS = 100_000
SAME_TIME_NS = 1_000
# Unshaped, both ends have written all that they will by this long after twice the last time.
CLOSE_NS = 20_000_000

_NEEDED = (
    *("cell_id", "outcome", "warmup", "block", "client_port", "server_port", "start_s"),
    *("connect_ms", "first_byte_ms", "last_byte_ms"),
    *("client_hello_ms", "server_hello_ms", "client_finish_ms", "client_cpu_ms"),
    *("hello_retry_bytes", "server_hello_bytes"),
    *("certificate_bytes", "certificate_verify_bytes", "server_finished_bytes"),
    *("client_certificate_bytes", "round_trips", "certificates", "end_of_early_data_bytes"),
)


class Measured(NamedTuple):
    script: Script
    # Whether it waited for acknowledgements on a real path, which then pass as computing.
    waited: bool
    attempt: Row


def measure(folder: Path, cells: Sequence[Row]) -> dict[str, Measured]:
    """By id, for these rows of the summary. One over QUIC, or with a hole, is left out."""
    settings = {cell["cell_id"]: settings_of(cell) for cell in cells}
    times = {name: own.primary_time for name, own in settings.items() if not own.over_quic}
    attempts = _median_attempts(folder, times)
    found = ((attempts[cell_id], script) for cell_id, script in _scripts(folder, attempts))
    return {
        row["cell_id"]: Measured(script, row["round_trips"] > script.least_round_trips, row)
        for row, script in found
    }


def leaves(folder: Path, cells: Sequence[Row], attempts: Mapping[str, Row]) -> dict[str, bytes]:
    """The server's certificate in DER, by the cell's id, where the evidence has it."""
    blocks = {int(path.name): path for path in block_folders(folder)}
    names = cache(lambda block: {b.cell_id: b.certificate for b in read_block(block).batches})
    found = {}
    for cell in cells:
        if attempt := attempts.get(cell["cell_id"]):
            with suppress(OSError, ValueError, LookupError):
                block = blocks[int(attempt["block"])]
                path = kept_leaf(block, cell["sig"], names(block)[cell["cell_id"]])
                found[cell["cell_id"]] = x509.parse(pem.certificates(path.read_bytes())[0]).der
    return found


def _median_attempts(folder: Path, times: Mapping[str, str]) -> dict[str, Row]:
    """By each cell's primary time. An unshaped cell that is ok has no failed attempt."""
    table = read_csv(folder / HANDSHAKES, _NEEDED.__contains__)
    try:
        figures = table.drop(columns=["cell_id", "outcome"]).astype(float)
        timed = (figures["warmup"] == 0) & (table["outcome"] == "ok")
        timed &= table["cell_id"].isin(times)
        figures = figures[list(_NEEDED[2:])]
    except (KeyError, ValueError) as error:
        raise PqtlsError(
            f"{folder / HANDSHAKES} is damaged ({error}). `pqtls report --rebuild` makes it again "
            "from the evidence."
        ) from error
    figures = figures.assign(cell_id=table["cell_id"])[timed]
    own_time = figures["cell_id"].map(times)
    own_ms = np.select([own_time == t for t in PRIMARY_TIMES], [figures[t] for t in PRIMARY_TIMES])
    ordered = figures.iloc[own_ms.argsort(kind="stable")].copy()
    # Of all attempts: one that lost its core during its hello would seem to have had no other work.
    usual = {
        "cpu_after_hello_ms": ordered["client_cpu_ms"] - ordered["client_hello_ms"],
        "until_server_hello_ms": ordered["client_hello_ms"] + ordered["server_hello_ms"],
    }
    for name, values in usual.items():
        ordered[name] = values.groupby(ordered["cell_id"]).transform("median")
    groups = ordered.groupby("cell_id")["connect_ms"]
    middle = ordered[groups.cumcount() == (groups.transform("size") - 1) // 2]
    return {row["cell_id"]: row for row in middle.fillna(0).to_dict("records")}


def _scripts(folder: Path, attempts: Mapping[str, Row]) -> Iterator[tuple[str, Script]]:
    by_block = defaultdict(list)
    for attempt in attempts.values():
        by_block[int(attempt["block"])].append(attempt)
    blocks = {int(path.name): path for path in block_folders(folder)}
    for number, own in by_block.items():
        if number not in blocks:
            raise PqtlsError(
                f"{folder} lacks the evidence of block {number}, and a prediction needs its "
                "capture. Use the run's whole folder, or measure again."
            )
        for attempt, packets in zip(own, read_attempts(blocks[number] / CAPTURE, own), strict=True):
            if packets and (script := _script(packets, attempt)):
                yield attempt["cell_id"], with_early_work(script, attempt)


def read_attempts(path: Path, attempts: Sequence[Row]) -> list[list[TcpPacket]]:
    """Each one's packets from its SYN through its close, or none. They are rows of the table.

    The rest of the capture is read only if a search by their times does not find them all.
    """
    part = Capture(path)
    spans_ns = ((a["start_s"] * 1e9, _last_ms(a) * 1e6) for a in attempts)
    part.keep_only((start - MARGIN_NS, start + 2 * span + CLOSE_NS) for start, span in spans_ns)
    with suppress(PqtlsError):
        if all(found := _packets(part, attempts)):
            return found
    return _packets(Capture(path), attempts)


def _last_ms(attempt: Row) -> float:
    return float(max(attempt[time] for time in PRIMARY_TIMES))


def _packets(capture: Capture, attempts: Sequence[Row]) -> list[list[TcpPacket]]:
    # The client uses no port twice in a block.
    by_ports = {(port_of(c.client), port_of(c.server)): c for c in read_connections(capture)}
    found = []
    for attempt in attempts:
        connection = by_ports.get((attempt["client_port"], attempt["server_port"]))
        packets = connection.packets if connection else []
        found.append(packets if any(_near(packets, _last_ms(attempt))) else [])
    return found


def _script(packets: Sequence[TcpPacket], attempt: Row) -> Script | None:
    finished = _at(packets, True, attempt["connect_ms"])
    if finished is None or _has_hole(packets[:finished]):
        return None
    handshake = packets[: finished + 1]
    finished_ms = (handshake[-1].time_ns - packets[0].time_ns) / 1e6
    server_finished = _at(handshake, False, finished_ms - attempt["client_finish_ms"])
    if server_finished is None:
        return None
    flights = flights_of(handshake, server_finished, retry=attempt["hello_retry_bytes"] > 0)
    exchange = None
    first_byte = _at(packets, False, attempt["first_byte_ms"])
    last_byte = _at(packets, False, max(attempt["first_byte_ms"], attempt["last_byte_ms"]))
    if first_byte is not None and last_byte is not None and not _has_hole(packets[: last_byte + 1]):
        # A server that refuses early data gets no EndOfEarlyData (RFC 8446, 4.5).
        early = attempt["end_of_early_data_bytes"] > 0
        whole = packets[: last_byte + 1]
        exchange = exchange_of(whole, server_finished, finished, first_byte, early)
    return with_closing(Script(flights, wake_ms=WAKE_MS, exchange=exchange), packets)


def _has_hole(packets: Sequence[TcpPacket]) -> bool:
    return any(packet.in_order < packet.end for packet in packets if packet.new_bytes)


def _at(packets: Sequence[TcpPacket], from_client: bool, time_ms: float) -> int | None:
    """That end's segment at a time that the table gives, so the capture need not be decrypted."""
    own = [near for near in _near(packets, time_ms) if packets[near[1]].from_client == from_client]
    return min(own)[1] if own else None


def _near(packets: Sequence[TcpPacket], time_ms: float) -> Iterator[tuple[int, int]]:
    """The segments with new bytes at that time: how far off each is, and its index."""
    for index, packet in enumerate(packets):
        off_ns = abs(packet.time_ns - packets[0].time_ns - round(time_ms * 1e6))
        if packet.new_bytes and off_ns <= SAME_TIME_NS:
            yield off_ns, index
