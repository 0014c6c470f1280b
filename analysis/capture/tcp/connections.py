"""TCP segments sorted into connections, and each connection's bytes put back in order."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import TypeVar

from pqtls.analysis.capture.coverage import Coverage
from pqtls.analysis.capture.packets import (
    ACK,
    PSH,
    RST,
    SEQUENCE_MASK,
    SYN,
    Endpoint,
    RawSegment,
    Segment,
    Traffic,
    read_whole,
)
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.trace import CHANGE_CIPHER_SPEC, Packet

HALF_SEQUENCE = 1 << 31
ONLY_TIMESTAMPS = 0x0101080A  # Two no-ops and the option's header: RFC 7323, appendix A.
# Linux numbers a connection's IPv4 packets. A longer jump is another system's way of numbering.
MAX_MISSING_IDS = 64
_three_words = struct.Struct("!III").unpack
AnyFlow = TypeVar("AnyFlow", bound="Flow")


@dataclass(slots=True)
class TcpPacket(Packet):
    push: bool  # It has PSH, with which a write ends.
    # How much of the peer's stream it acknowledges. Data whose `acked` changes starts a new turn.
    # So the server's data leaves out a client's lone ChangeCipherSpec, which nothing answers.
    acked: int
    sacked: int  # The furthest position that it acknowledges selectively, or 0.
    timestamp: int | None
    echo: int | None  # The peer's timestamp that it echoes.


@dataclass(slots=True)
class _Direction:
    first_sequence: int | None = None
    in_order: int = 0
    readable: int = 0  # Less than that, once the snap length has taken bytes.
    furthest: int = 0
    ip_id: int | None = None
    numbered: bool = False  # Whether its IP ids count its own packets alone.
    lone_end: int = -1  # Of a segment that holds only a ChangeCipherSpec.
    # Behind a hole. No two have the same start and end, as the second would bring nothing new.
    waiting: list[tuple[int, int, memoryview]] = field(default_factory=list)
    waited: Coverage = field(default_factory=Coverage)  # All that has ever been among them.

    def add(self, start: int, end: int, data: memoryview) -> Iterator[memoryview]:
        """The bytes that become readable."""
        self.furthest = max(self.furthest, end)
        self.waited.add(start, end)
        heappush(self.waiting, (start, end, data))
        while self.waiting and self.waiting[0][0] <= self.in_order:
            start, end, data = heappop(self.waiting)
            if self.readable == self.in_order and (piece := data[self.in_order - start :]):
                self.readable += len(piece)
                yield piece
            self.in_order = max(self.in_order, end)

    def lacks(self, start: int, end: int) -> bool:
        return self.waited.lacks(max(start, self.in_order), end)


@dataclass(slots=True)
class Flow:
    """One connection's segments, as they were captured."""

    client: Endpoint  # Without a SYN, this is only the side that was seen first.
    server: Endpoint
    syn_sequence: int | None = None
    in_use: bool = False  # Whether any data has followed the SYN.
    segments: list[Segment] = field(default_factory=list)

    def add(self, segment: RawSegment) -> None:
        self.segments.append(Segment._make(segment))


@dataclass(slots=True)
class Connection(Flow):
    """A flow from the client's SYN on, which keeps packets and bytes in place of segments."""

    max_segment_bytes: int = 0  # The larger of the two ends' MSS options.
    packets: list[TcpPacket] = field(default_factory=list)
    # Each byte once, as it became readable, and whether it is the client's.
    pieces: list[tuple[bool, memoryview]] = field(default_factory=list)
    # The server's packets that show earlier ones to be missing: by position, the IP ids skipped.
    missing: dict[int, int] = field(default_factory=dict)
    lone: int | None = None  # The index of a client's packet that holds only a ChangeCipherSpec.
    _up: _Direction = field(default_factory=_Direction)
    _down: _Direction = field(default_factory=_Direction)

    def first_bytes(self, from_client: bool, count: int) -> bytes:
        """Of one side's stream. There are fewer if the capture has no more."""
        found = b""
        for own, piece in self.pieces:
            if own == from_client and len(found := found + piece[:count]) >= count:
                break
        return found[:count]

    def add(self, segment: RawSegment) -> None:
        # This runs for every packet and is much of the decoder's time, so it makes few calls.
        time_ns, source, _, ip_bytes, ip_id, sequence, ack, flags, options, size, data = segment
        from_client = source == self.client
        own, peer = (self._up, self._down) if from_client else (self._down, self._up)
        kind = sacked = 0
        if len(options) == 12:
            kind, timestamp, echo = _three_words(options)
        if kind != ONLY_TIMESTAMPS:
            timestamp, echo, sacked, mss = read_options(options, peer.first_sequence)
            self.max_segment_bytes = max(self.max_segment_bytes, mss)

        again = new_bytes = False
        if opening := flags & SYN > 0:
            again, sequence = own.first_sequence is not None, sequence + 1 & SEQUENCE_MASK
            if not own.furthest:
                own.first_sequence = sequence
        start = end = acked = 0
        if flags & ACK and peer.first_sequence is not None:
            acked = ack - peer.first_sequence & SEQUENCE_MASK
        if own.first_sequence is not None:
            start = end = sequence - own.first_sequence & SEQUENCE_MASK
            if size and start < HALF_SEQUENCE and not flags & RST:
                end += size
        if end > start:
            if acked == peer.lone_end:
                acked -= len(CHANGE_CIPHER_SPEC)
            elif from_client and self.lone is None and data == CHANGE_CIPHER_SPEC:
                own.lone_end, self.lone = end, len(self.packets)
            again = start < own.furthest
            new_bytes = not again or own.lacks(start, end)
            if start == own.readable == own.furthest and len(data) == size:
                self.pieces.append((from_client, data))
                own.readable = own.in_order = own.furthest = end
            elif new_bytes:
                self.pieces += [(from_client, piece) for piece in own.add(start, end, data)]
        if opening:  # Linux gives its SYN-ACK the id 0. Others may share one counter.
            own.numbered = ip_id == 0
        elif not from_client:
            skipped = 0 if own.ip_id is None else ip_id - own.ip_id - 1 & 0xFFFF
            if skipped < 0x8000:  # Else it was overtaken.
                own.ip_id = ip_id
            if 0 < skipped <= MAX_MISSING_IDS and own.numbered:
                self.missing[len(self.packets)] = skipped
            elif start > own.furthest + 1:
                self.missing[len(self.packets)] = 0
        self.packets.append(TcpPacket(
            time_ns, from_client, ip_bytes, opening, start, end, again, new_bytes, own.in_order,
            flags & PSH > 0, acked, sacked, timestamp, echo,
        ))  # fmt: skip


def sort_into(kind: type[AnyFlow], segments: Iterable[RawSegment]) -> list[AnyFlow]:
    """In the order of their first segments. A SYN starts a new one, unless it is a repeat."""
    flows: list[AnyFlow] = []
    current: dict[bytes, AnyFlow] = {}
    for segment in segments:
        _, source, target, _, _, sequence, _, flags, _, data_bytes, _ = segment
        flow = current.get(source + target)
        opens = flags & (SYN | ACK) == SYN
        if flow is None or (opens and (flow.in_use or flow.syn_sequence != sequence)):
            flows.append(flow := kind(source, target, sequence if opens else None))
            current[source + target] = current[target + source] = flow
        if data_bytes and not opens:
            flow.in_use = True
        flow.add(segment)
    return flows


def read_connections(capture: Capture, rest: Traffic | None = None) -> list[Connection]:
    """Every connection whose SYN is in a faultless capture, in the order of their SYNs.

    `rest` gets what is not TCP.
    """
    connections = sort_into(Connection, read_whole(capture, rest))
    return [each for each in connections if each.syn_sequence is not None]


def cut_sizes(sent: Iterable[TcpPacket]) -> set[tuple[bool, int]]:
    """The sizes of full segments, each with whether it is the client's.

    A segment without PSH was cut from a longer write, so it is as large as the path allows. Linux
    also sets PSH in the middle of long writes, and only its size gives such a segment away.
    """
    return {(p.from_client, p.end - p.start) for p in sent if not p.push}


def read_options(
    options: bytes, peer_first: int | None = None
) -> tuple[int | None, int | None, int, int]:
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
        elif kind == 5 and len(value) % 8 == 0 and peer_first is not None:
            for _, edge in struct.iter_unpack("!II", value):
                sacked = max(sacked, edge - peer_first & SEQUENCE_MASK)
        at += max(size, 2)
    return timestamp, echo, sacked, mss
