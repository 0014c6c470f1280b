"""TLS connections in the form that the lab's decoder expects, and how each one fell short of it."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.capture import pcap, replay
from pqtls.analysis.capture.tcp import ACK, FIN, PSH, SYN, TCP, Connection, read_connections
from pqtls.analysis.inspect.flows import Flow, ahead
from pqtls.analysis.inspect.segments import End, Segment
from pqtls.analysis.inspect.vantage import distance_ms

# No handshake message is longer (RFC 8446, 4). What lies beyond is a download.
MAX_STREAM_BYTES = 1 << 24
MSS_OPTION = b"\x02\x04"
LARGEST_MSS = 0xFFFF - 40


@dataclass(frozen=True)
class Stream:
    """A connection from its SYN or, where that is not to be had, from a stand-in for it."""

    client: End
    server: End
    hello: Segment
    segments: list[Segment]
    late: bool  # The capture lacks the SYN or the SYN-ACK.
    upgraded: bool  # Other data came before TLS.
    joined: int  # Segments that an offload had joined, and that are cut apart again.
    segments_known: bool
    snapped_bytes: int | None  # The least that was kept of a segment's data, if any was cut.
    copies: int
    distance_ms: float | None

    @property
    def has_syn(self) -> bool:
        return not (self.late or self.upgraded)


def tidy(flow: Flow, hello: Segment) -> Stream:
    client, server = hello.source, hello.target
    syn_ack = next((s for s in flow.segments if s.flags & SYN and s.source == server), None)
    late, upgraded = not (flow.syn and syn_ack), bool(flow.syn and not flow.opens(hello))
    segments = flow.segments
    origins = {client: hello.first_byte, server: hello.ack}
    if syn_ack and not (late or upgraded):
        origins[server] = syn_ack.first_byte
    else:
        syn = hello._replace(ip_bytes=0, options=b"", data_bytes=0, data=hello.data[:0])
        segments = [
            syn._replace(sequence=hello.first_byte - 1, flags=SYN),
            syn._replace(
                source=server, target=client, sequence=hello.ack - 1, ack=hello.first_byte,
                flags=SYN | ACK,
            ),
            *(s for s in segments if s.time_ns >= hello.time_ns and not s.flags & SYN),
        ]  # fmt: skip
    segments = [s for s in segments if ahead(s.sequence, origins[s.source]) < MAX_STREAM_BYTES]

    offers = [_mss(s.options) for s in segments if s.flags & SYN]
    mss = min([LARGEST_MSS, *filter(None, offers)])
    joined = [s for s in segments if s.data_bytes > _room(s, mss)]
    # A write's last segment has PSH. Any other is full, so it shows whether the MSS was in force.
    full = [s for s in segments if s.data_bytes and not s.flags & PSH]
    in_step = all(s.data_bytes % _room(s, mss) == 0 for s in full)
    return Stream(
        client=client,
        server=server,
        hello=hello,
        segments=[piece for s in segments for piece in _cut(s, _room(s, mss))],
        late=late,
        upgraded=upgraded,
        joined=len(joined),
        segments_known=all(offers) and (in_step or not joined),
        snapped_bytes=min((len(s.data) for s in segments if _is_snapped(s)), default=None),
        copies=flow.copies,
        distance_ms=distance_ms(segments, client, server),
    )


def _is_snapped(segment: Segment) -> bool:
    return len(segment.data) < segment.data_bytes


def _mss(options: bytes) -> int:
    at = options.find(MSS_OPTION)
    return int.from_bytes(options[at + 2 : at + 4]) if at >= 0 else 0


def _room(segment: Segment, mss: int) -> int:
    """The MSS does not allow for options (RFC 6691). Linux takes none under 88."""
    return max(mss, 88) - len(segment.options)


def _cut(segment: Segment, room: int) -> Iterator[Segment]:
    """The pieces' IP bytes add up to those that were captured."""
    if segment.data_bytes <= room:
        yield segment
        return
    for at in range(0, segment.data_bytes, room):
        size = min(room, segment.data_bytes - at)
        last = at + size == segment.data_bytes
        yield segment._replace(
            ip_bytes=size + (0 if at else segment.ip_bytes - segment.data_bytes),
            sequence=segment.first_byte + at if at else segment.sequence,
            flags=segment.flags & ~((0 if last else PSH | FIN) | (SYN if at else 0)),
            data_bytes=size,
            data=segment.data[at : at + size],
        )


class TidyCapture(pcap.Capture):
    """Streams as raw IPv4 in memory, each from an address of its own."""

    _HEADERS = struct.Struct("!BxHHxxBBxxII HHIIBBxxxxxx")

    def __init__(self, path: Path, streams: Sequence[Stream], key_log: bytes) -> None:
        self.path, self.secrets, self._streams = path, [key_log], streams
        self._frames: list[pcap.Frame] = []
        data = bytearray()
        for index, stream in enumerate(streams):
            for segment in stream.segments:
                start = len(data)
                data += self._packet(segment, index, stream)
                self._frames.append((segment.time_ns, replay.RAW_IPV4, start, len(data)))
        self.data = memoryview(data)

    def frames(self) -> Iterator[pcap.Frame]:
        return iter(self._frames)

    def connections(self) -> list[Connection]:
        """One for each stream."""
        connections = read_connections(self)
        for connection, stream in zip(connections, self._streams, strict=True):
            connection.max_segment_bytes = LARGEST_MSS  # Nothing oversize is left.
            connection.packets = [
                packet if packet.ip_bytes == s.ip_bytes else packet._replace(ip_bytes=s.ip_bytes)
                for packet, s in zip(connection.packets, stream.segments, strict=True)
            ]
            if stream.snapped_bytes is not None:
                _keep_captured(connection, stream)
        return connections

    def _packet(self, segment: Segment, index: int, stream: Stream) -> bytes:
        from_client = segment.source == stream.client
        ip_id = 0 if stream.joined else segment.ip_id  # An offload's gaps would pass as losses.
        options = segment.options + bytes(-len(segment.options) % 4)
        addresses = (index + 1, 0) if from_client else (0, index + 1)
        headers = self._HEADERS.pack(
            0x45, 40 + len(options) + segment.data_bytes, ip_id, 64, TCP, *addresses,
            segment.source[1], segment.target[1], segment.sequence & 0xFFFFFFFF, segment.ack,
            (20 + len(options)) << 2, segment.flags if from_client else segment.flags | ACK,
        )  # fmt: skip
        data = bytes(segment.data[: segment.data_bytes])
        return headers + options + data.ljust(segment.data_bytes, b"\0")


def _keep_captured(connection: Connection, stream: Stream) -> None:
    """Zeros stand in for what the snap length took. tshark must not read them."""
    left = [MAX_STREAM_BYTES * 2] * 2
    for packet, segment in zip(connection.packets, stream.segments, strict=True):
        if packet.new_bytes and _is_snapped(segment):
            own = packet.from_client
            left[own] = min(left[own], packet.start + len(segment.data))
    pieces, connection.pieces = connection.pieces, []
    for from_client, start, end in pieces:
        if size := min(end - start, left[from_client]):
            connection.pieces.append((from_client, start, start + size))
            left[from_client] -= size
