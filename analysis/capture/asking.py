"""Has tshark dissect frames that a decoder has made, with an address for each connection."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pqtls.analysis.capture import pcap
from pqtls.analysis.capture.packets import Tshark
from pqtls.analysis.errors import PqtlsError

RAW_IPV4 = 228
SERVER_ADDRESS, SERVER_PORT = 0xC0000201, 443  # 192.0.2.1
FIRST_CLIENT_ADDRESS, CLIENT_PORT = 0x0A000000, 50000  # 10.0.0.0, and one up for each connection.
BUFFER_BYTES = 1 << 19  # With the usual 8 KiB, each frame would cost a system call.

Label = TypeVar("Label")


def ask(
    path: Path,
    frames: Iterable[tuple[Label, bytes]],
    secrets: bytes,
    tshark: Tshark,
    arguments: Sequence[str],
    keylog: Path | None,
) -> Iterator[tuple[Label, list[str]]]:
    """Each frame's label with its fields. `path` is the capture that the frames stand for."""
    labels = []
    try:
        with tempfile.NamedTemporaryFile("wb", BUFFER_BYTES, prefix="pqtls-") as file:
            write = file.file.write
            write(pcap.file_header(RAW_IPV4, secrets))
            for label, frame in frames:
                write(pcap.packet_block(frame))
                labels.append(label)
            file.flush()
            lines = list(tshark(arguments, Path(file.name), keylog)) if labels else []
    except OSError as error:
        raise PqtlsError(
            f"Cannot decode {path}: {error}. Check the free space in {tempfile.gettempdir()}, or "
            "set TMPDIR."
        ) from error
    rows, count = list[list[str]](), arguments.count("-e")
    for line in lines:
        if len(row := line.rstrip("\r\n").split("\t", count - 1)) == count:
            rows.append(row)
        elif rows:  # The rest of a server name with a line break in it.
            rows[-1][-1] += f"\n{line}"
    if len(rows) != len(labels):
        raise PqtlsError(
            f"tshark answered for {len(rows)} of {len(labels)} frames of {path}. "
            "pqtls needs tshark 4 or later."
        )
    return zip(labels, rows, strict=True)
