"""The TCP connections of a capture: their packets, and their bytes put back in order."""

import struct
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple

from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.errors import PqtlsError

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
TCP = 6
SEQUENCE_MASK = 0xFFFFFFFF
HALF_SEQUENCE = 1 << 31
# By link type: the header's length, and where it holds an EtherType, if it does. They are BSD
# loopback, Ethernet, raw IP in three forms, and Linux's two cooked headers.
LINKS = {0: (4, None), 1: (14, 12), 101: (0, None), 228: (0, None), 229: (0, None)}
LINKS |= {113: (16, 14), 276: (20, 0)}
IP_ETHER_TYPES = (0x0800, 0x86DD)

_ipv4 = struct.Struct("!2xHHHxB2x4s4s").unpack_from
_ipv6 = struct.Struct("!4xHBx16s16s").unpack_from
_tcp = struct.Struct("!HHIIBB").unpack_from
_three_words = struct.Struct("!III").unpack_from
ONLY_TIMESTAMPS = 0x0101080A  # Two no-ops and the option's header: RFC 7323, appendix A.
# Linux numbers a connection's IPv4 packets. A longer jump is another system's way of numbering.
MAX_MISSING_IDS = 64


class Packet(NamedTuple):
    """One TCP segment. Positions count bytes from the start of its sender's stream."""

    time_ns: int
    from_client: bool
    ip_bytes: int
    flags: int
    start: int
    end: int  # Equal to `start` where it carries no data.
    acked: int  # How much of the peer's stream it acknowledges.
    sacked: int  # The furthest position that it acknowledges selectively, or 0.
    timestamp: int | None
    echo: int | None  # The peer's timestamp that it echoes.
    retransmission: bool  # It repeats a segment or fills a hole. See repeats.py too.
    new_bytes: bool  # It carries bytes that no earlier packet did.
    in_order: int  # How much of its sender's stream is whole, once it is there.


@dataclass(slots=True)
class _Stream:
    first_sequence: int | None = None
    in_order: int = 0
    furthest: int = 0
    ip_id: int | None = None
    numbered: bool = False  # Whether its IP ids count its own packets alone.
    waiting: list[tuple[int, int, int]] = field(default_factory=list)  # Start, end, place in file.

    def lacks(self, start: int, end: int) -> bool:
        have = max(start, self.in_order)
        for piece_start, piece_end, _ in sorted(self.waiting):
            if piece_start <= have:
                have = max(have, piece_end)
        return have < end


@dataclass(slots=True)
class Connection:
    """A connection as far as it has been read."""

    client_port: int
    server_port: int
    max_segment_bytes: int = 0  # The larger of the two ends' MSS options.
    packets: list[Packet] = field(default_factory=list)
    # Each byte once, as it became readable: from the client or not, and from and to in the file.
    pieces: list[tuple[bool, int, int]] = field(default_factory=list)
    # The server's packets that show earlier ones to be missing: by position, the IP ids skipped.
    missing: dict[int, int] = field(default_factory=dict)


def read_connections(capture: Capture) -> list[Connection]:
    """Every connection whose SYN is in the capture, in the order of their SYNs."""
    try:
        return _read(capture)
    except (struct.error, IndexError):
        raise capture.damaged() from None


def _read(capture: Capture) -> list[Connection]:
    # This loop runs for every packet and is most of the decoder's time, so it makes few calls.
    data, new_tuple = capture.data, tuple.__new__
    connections: list[Connection] = []
    ways: dict[tuple[bytes, int, bytes, int], tuple[Connection, bool, _Stream, _Stream]] = {}
    for time_ns, link_type, at, frame_end in capture.frames():
        if link_type not in LINKS:
            raise PqtlsError(
                f"The capture {capture.path} has link type {link_type}, which pqtls cannot read. "
                "Capture on an Ethernet interface, or on `any`."
            )
        link_bytes, type_at = LINKS[link_type]
        if frame_end - at < link_bytes + 20 or (
            type_at is not None
            and data[at + type_at] << 8 | data[at + type_at + 1] not in IP_ETHER_TYPES
        ):
            continue
        at += link_bytes
        if data[at] >> 4 == 4:
            ip_bytes, ip_id, fragment, protocol, source, target = _ipv4(data, at)
            tcp_at = at + (data[at] & 15) * 4
        else:
            ip_bytes, protocol, source, target = _ipv6(data, at)
            ip_bytes, ip_id, fragment, tcp_at = ip_bytes + 40, 0, 0, at + 40
        if protocol != TCP or fragment & 0x3FFF:
            continue
        if at + ip_bytes > frame_end:
            raise PqtlsError(
                f"The capture {capture.path} holds only the start of some packets. "
                "Capture again with no snap length (`-s 0`)."
            )
        source_port, target_port, sequence, ack, words, flags = _tcp(data, tcp_at)
        data_at = tcp_at + (words >> 4) * 4
        key = source, source_port, target, target_port
        way = ways.get(key)
        if flags & SYN:
            sequence = sequence + 1 & SEQUENCE_MASK
            if not flags & ACK and (way is None or way[2].first_sequence != sequence):
                connections.append(Connection(source_port, target_port))
                client, server = _Stream(), _Stream()
                way = ways[key] = connections[-1], True, client, server
                back = target, target_port, source, source_port
                ways[back] = connections[-1], False, server, client
        if way is None:
            continue
        connection, from_client, stream, peer = way

        kind = 0
        if data_at - tcp_at == 32:
            kind, timestamp, echo = _three_words(data, tcp_at + 20)
        sacked = 0
        if kind != ONLY_TIMESTAMPS:
            timestamp, echo, sacked, mss = _options(data[tcp_at + 20 : data_at], peer)
            connection.max_segment_bytes = max(connection.max_segment_bytes, mss)

        again = new_bytes = False
        if flags & SYN:
            again = stream.first_sequence is not None
            if not stream.furthest:
                stream.first_sequence = sequence
        start = end = acked = 0
        if flags & ACK and peer.first_sequence is not None:
            acked = ack - peer.first_sequence & SEQUENCE_MASK
        if stream.first_sequence is not None:
            start = end = sequence - stream.first_sequence & SEQUENCE_MASK
            if at + ip_bytes > data_at and start < HALF_SEQUENCE and not flags & RST:
                end += at + ip_bytes - data_at
        if end > start:
            if start == stream.in_order == stream.furthest:
                connection.pieces.append((from_client, data_at, at + ip_bytes))
                stream.in_order = stream.furthest = end
                new_bytes = True
            else:
                again = start < stream.furthest
                new_bytes = not again or stream.lacks(start, end)
                if new_bytes:
                    _reassemble(connection, from_client, stream, (start, end, data_at))
        if flags & SYN:  # Linux gives its SYN-ACK the id 0. Others may share one counter.
            stream.numbered = ip_id == 0
        elif not from_client:
            skipped = 0 if stream.ip_id is None else ip_id - stream.ip_id - 1 & 0xFFFF
            if skipped < 0x8000:  # Else it was overtaken.
                stream.ip_id = ip_id
            if 0 < skipped <= MAX_MISSING_IDS and stream.numbered:
                connection.missing[len(connection.packets)] = skipped
            elif start > stream.furthest + 1:
                connection.missing[len(connection.packets)] = 0
        fields = (
            time_ns, from_client, ip_bytes, flags, start, end, acked, sacked,
            timestamp, echo, again, new_bytes, stream.in_order,
        )  # fmt: skip
        connection.packets.append(new_tuple(Packet, fields))  # Half the time of `Packet(..)`.
    return connections


def _reassemble(
    connection: Connection, from_client: bool, stream: _Stream, segment: tuple[int, int, int]
) -> None:
    stream.furthest = max(stream.furthest, segment[1])
    heappush(stream.waiting, segment)
    while stream.waiting and stream.waiting[0][0] <= stream.in_order:
        start, end, at = heappop(stream.waiting)
        if end > stream.in_order:
            connection.pieces.append((from_client, at + stream.in_order - start, at + end - start))
            stream.in_order = end


def _options(options: memoryview, peer: _Stream) -> tuple[int | None, int | None, int, int]:
    """The timestamp, its echo, the furthest selective acknowledgement and the MSS."""
    timestamp = echo = None
    sacked = mss = at = 0
    while at + 1 < len(options) and options[at]:
        kind, size = options[at], options[at + 1]
        if kind == 1:
            at += 1
            continue
        value = options[at + 2 : at + size]
        if kind == 2:
            mss = int.from_bytes(value)
        elif kind == 8 and len(value) == 8:
            timestamp, echo = struct.unpack("!II", value)
        elif kind == 5 and len(value) % 8 == 0 and peer.first_sequence is not None:
            for _, edge in struct.iter_unpack("!II", value):
                sacked = max(sacked, edge - peer.first_sequence & SEQUENCE_MASK)
        at += max(size, 2)
    return timestamp, echo, sacked, mss
