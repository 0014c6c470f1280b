"""Runs tshark over all the connections of a capture."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pqtls.analysis.capture import oversize
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.replay import SERVER_PORT, Turn, turns_of, write_replay
from pqtls.analysis.capture.tcp import Connection
from pqtls.analysis.capture.tls import FIELDS, Dissection
from pqtls.analysis.errors import PqtlsError

# Takes arguments, a capture and perhaps a key log, and gives tshark's lines of output.
Tshark = Callable[[Sequence[str], Path, Path | None], Iterable[str]]

ARGUMENTS = (
    *("-n", "-d", f"tcp.port=={SERVER_PORT},tls"),
    *("--disable-all-protocols", "--enable-protocol", "frame,ip,tcp,tls"),
    *("-o", "tcp.analyze_sequence_numbers:FALSE", "-o", "tcp.calculate_timestamps:FALSE"),
    *("-o", "tcp.desegment_tcp_streams:TRUE", "-o", "tls.desegment_ssl_records:TRUE"),
    *("-T", "fields"),
    *(argument for name in FIELDS for argument in ("-e", name)),
)


def dissect(
    capture: Capture, connections: Sequence[Connection], tshark: Tshark, keylog: Path | None
) -> list[Dissection]:
    """One run of tshark, and a second for the connections with an oversize Certificate."""

    def run(streams: Iterable[list[Turn]], into: Sequence[Dissection], *extra: str) -> None:
        try:
            with tempfile.NamedTemporaryFile(prefix="pqtls-", suffix=".pcapng") as file:
                senders = write_replay(file.file, b"\n".join(capture.secrets), streams)
                file.flush()
                arguments = (*ARGUMENTS, *extra)
                lines = list(tshark(arguments, Path(file.name), keylog)) if senders else []
        except OSError as error:
            raise PqtlsError(
                f"Cannot decode {capture.path}: {error}. Check the free space in "
                f"{tempfile.gettempdir()}, or set TMPDIR."
            ) from error
        rows = [line.rstrip("\r\n").split("\t") for line in lines]
        rows = [row for row in rows if len(row) == len(FIELDS)]
        if len(rows) != len(senders):
            raise PqtlsError(
                f"tshark answered for {len(rows)} of {len(senders)} frames of {capture.path}. "
                "pqtls needs tshark 4 or later."
            )
        for (index, from_client), row in zip(senders, rows, strict=True):
            into[index].add(from_client, row)

    dissections = [Dissection() for _ in connections]
    run((turns_of(capture, connection) for connection in connections), dissections)

    again: dict[int, list[Turn]] = {}
    for index, first in enumerate(dissections):
        for from_client in (False, True):
            start = first.oversize_start(from_client)
            if start is None:
                continue
            turns = again.get(index) or turns_of(capture, connections[index])
            if hidden := oversize.hide_message(turns, from_client, start, first.sealing_bytes):
                if index not in again:
                    dissections[index] = Dissection()
                again[index], dissections[index].side(from_client).hidden = hidden
    if again:
        run(again.values(), [dissections[index] for index in again], *oversize.ARGUMENTS)
    return dissections
