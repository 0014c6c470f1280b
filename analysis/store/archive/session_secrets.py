"""Takes out the TLS secrets that open what follows a handshake: requests, responses and tickets.

Format 1 kept them for the user's own server too, whose responses may set cookies.
"""

import csv
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path

from pqtls.analysis.store.evidence import CLIENT_RECORD, KEY_LOG
from pqtls.analysis.store.run_folder import replacing

_KEPT = (b"CLIENT_HANDSHAKE_TRAFFIC_SECRET ", b"SERVER_HANDSHAKE_TRAFFIC_SECRET ")
# Of pcapng, which the lab writes little-endian (draft-ietf-opsawg-pcapng, 3.1 and 4.7).
_SECRETS_BLOCK, _HEAD = 10, struct.Struct("<II")


def key_log_without(log: bytes) -> bytes:
    return b"".join(line for line in log.splitlines(keepends=True) if line.startswith(_KEPT))


def opens_responses(block: Path) -> bool:
    log = (block / KEY_LOG).read_bytes() if (block / KEY_LOG).exists() else None
    return log is None or key_log_without(log) != log


def add_to_record(block: Path, by_port: Mapping[int, Mapping[str, int | None]]) -> None:
    """Puts what only those secrets showed into client.csv, so that no figure is lost."""
    with (block / CLIENT_RECORD).open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    whole = [{**by_port.get(int(row["client_port"] or 0), {}), **row} for row in rows]
    if whole != rows:
        columns = dict.fromkeys(name for row in (rows[0], *whole) for name in row)
        with replacing(block / CLIENT_RECORD) as file:
            writer = csv.DictWriter(file, columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(whole)


def _secrets_block(body: bytes) -> bytes:
    kind, size_bytes = _HEAD.unpack_from(body)
    log = key_log_without(body[_HEAD.size :][:size_bytes])
    padded = _HEAD.pack(kind, len(log)) + log + bytes(-len(log) % 4)
    head = _HEAD.pack(_SECRETS_BLOCK, len(padded) + 12)
    return head + padded + head[4:]


def capture_without(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """Each block of the file, and what takes its place. Raises ValueError if one is not whole."""
    left_bytes = path.stat().st_size
    with path.open("rb") as file:
        while head := file.read(_HEAD.size):
            kind, size_bytes = _HEAD.unpack(head.ljust(_HEAD.size, b"\0"))
            if not (20 if kind == _SECRETS_BLOCK else 12) <= size_bytes <= left_bytes:
                raise ValueError("it is cut off, or is not pcapng")
            left_bytes -= size_bytes
            body = file.read(size_bytes - _HEAD.size)
            yield head + body, _secrets_block(body) if kind == _SECRETS_BLOCK else head + body
