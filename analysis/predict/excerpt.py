"""A few connections of a block's capture, without reading the rest of it."""

import re
import struct
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pqtls.analysis.capture.pcap import PACKET, Capture
from pqtls.analysis.capture.tcp import Packet, read_connections
from pqtls.analysis.errors import PqtlsError

# handshakes.csv rounds its times, and two cores may store packets slightly out of order.
MARGIN_NS = 100_000
SAME_TIME_NS = 1_000
_PACKET_TYPE = re.compile(re.escape(struct.pack("<I", PACKET)))
_block_start = struct.Struct("<4xI4xII").unpack_from


class Wanted(NamedTuple):
    """An attempt, as handshakes.csv has it."""

    client_port: int
    server_port: int
    start_s: float
    until_ms: float  # The time of the last packet that is wanted, which carries data.


def read_packets(path: Path, wanted: Sequence[Wanted]) -> list[list[Packet] | None]:
    """Each attempt's packets, from its SYN through that last one."""
    excerpt = Capture(path)
    excerpt.data = memoryview(_cut(excerpt.data, wanted))
    try:
        found = _pick(excerpt, wanted)
    except PqtlsError:
        found = [None]
    # The search takes for granted what the lab writes: little-endian pcapng, in nanoseconds.
    return found if all(found) else _pick(Capture(path), wanted)


def _next_packet(data: memoryview, at: int) -> tuple[int, float]:
    """The place and time of the first packet block from here on. It ends with its own length."""
    while (found := _PACKET_TYPE.search(data, at)) and found.start() + 32 <= len(data):
        start, at = found.span()
        length, high, low = _block_start(data, start)
        if length >= 32 and data[start + length - 4 : start + length] == data[at : at + 4]:
            return start, high << 32 | low
    return len(data), float("inf")


def _cut(data: memoryview, wanted: Sequence[Wanted]) -> bytes:
    """The file's header, and the packets of the attempts' stretches of time."""
    first, _ = _next_packet(data, 0)

    def place(time_ns: float, low: int) -> int:
        at = bisect_left(range(len(data)), time_ns, low, key=lambda at: _next_packet(data, at)[1])
        return _next_packet(data, at)[0]

    pieces, end = [data[:first]], first
    for attempt in sorted(wanted, key=lambda attempt: attempt.start_s):
        start_ns = attempt.start_s * 1e9
        start = place(start_ns - MARGIN_NS, end)
        end = place(start_ns + attempt.until_ms * 1e6 + MARGIN_NS, start)
        pieces.append(data[start:end])
    return b"".join(pieces)


def _pick(capture: Capture, wanted: Sequence[Wanted]) -> list[list[Packet] | None]:
    # The client uses no port twice in a block.
    by_ports = {(c.client_port, c.server_port): c.packets for c in read_connections(capture)}
    return [
        _until(by_ports.get((each.client_port, each.server_port), []), each.until_ms)
        for each in wanted
    ]


def _until(packets: list[Packet], until_ms: float) -> list[Packet] | None:
    for index in reversed(range(len(packets))):
        packet = packets[index]
        off_ns = packet.time_ns - packets[0].time_ns - until_ms * 1e6
        if packet.new_bytes and abs(off_ns) <= SAME_TIME_NS:
            return packets[: index + 1]
    return None
