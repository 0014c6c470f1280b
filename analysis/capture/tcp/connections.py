"""TCP segments sorted into connections, and each connection's bytes put back in order."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

from pqtls.analysis.capture.packets import ACK, PSH, RST, SEQUENCE_MASK, SYN, Endpoint, Segment
from pqtls.analysis.capture.trace import Packet

HALF_SEQUENCE = 1 << 31
ONLY_TIMESTAMPS = 0x0101080A  # Two no-ops and the option's header: RFC 7323, appendix A.
# Linux numbers a connection's IPv4 packets. A longer jump is another system's way of numbering.
MAX_MISSING_IDS = 64
_three_words = struct.Struct("!III").unpack


@dataclass(slots=True)
class TcpPacket(Packet):
    push: bool  # It has PSH, with which a write ends.
    acked: int  # How much of the peer's stream it acknowledges.
    sacked: int  # The furthest position that it acknowledges selectively, or 0.
    timestamp: int | None
    echo: int | None  # The peer's timestamp that it echoes.


@dataclass(slots=True)
class Flow:
    """The segments of one connection."""

    syn: Segment | None  # The first segment, unless the capture began too late for it.
    segments: list[Segment] = field(default_factory=list)


@dataclass(slots=True)
class Connection:
    """A flow, with positions in place of its sequence numbers."""

    client_port: int
    server_port: int
    max_segment_bytes: int = 0  # The larger of the two ends' MSS options.
    packets: list[TcpPacket] = field(default_factory=list)
    # Each byte once, as it became readable, and whether it is the client's.
    pieces: list[tuple[bool, memoryview]] = field(default_factory=list)
    # The server's packets that show earlier ones to be missing: by position, the IP ids skipped.
    missing: dict[int, int] = field(default_factory=dict)


@dataclass(slots=True)
class _Direction:
    first_sequence: int | None = None
    in_order: int = 0
    furthest: int = 0
    ip_id: int | None = None
    numbered: bool = False  # Whether its IP ids count its own packets alone.
    snapped: bool = False  # From where the snap length first took bytes, none is readable.
    # Behind a hole: each one's start and end, and its index among the segments.
    waiting: list[tuple[int, int, int]] = field(default_factory=list)

    def lacks(self, start: int, end: int) -> bool:
        have = max(start, self.in_order)
        for piece_start, piece_end, _ in sorted(self.waiting):
            if piece_start <= have:
                have = max(have, piece_end)
        return have < end


def flows_of(segments: Iterable[Segment]) -> list[Flow]:
    """In the order of their first segments. A SYN starts a new one, unless it is a repeat."""
    flows: list[Flow] = []
    current: dict[tuple[Endpoint, Endpoint], Flow] = {}
    for segment in segments:
        flow = current.get((segment.source, segment.target))
        opens = segment.flags & (SYN | ACK) == SYN
        if flow is None or (opens and not _repeats_syn(segment, flow)):
            flows.append(flow := Flow(segment if opens else None))
            current[segment.source, segment.target] = current[segment.target, segment.source] = flow
        flow.segments.append(segment)
    return flows


def _repeats_syn(syn: Segment, flow: Flow) -> bool:
    in_use = any(s.data_bytes and s.flags & (SYN | ACK) != SYN for s in flow.segments)
    return flow.syn is not None and flow.syn.sequence == syn.sequence and not in_use


def connections_of(segments: Iterable[Segment]) -> list[Connection]:
    """Every connection whose SYN is among the segments, in the order of their SYNs."""
    return [reassemble(flow.segments) for flow in flows_of(segments) if flow.syn]


def reassemble(segments: Sequence[Segment]) -> Connection:
    """The first segment is the client's SYN."""
    # This loop runs for every packet and is much of the decoder's time, so it makes few calls.
    client = segments[0].source
    connection = Connection(client[1], segments[0].target[1])
    packets, up, down = connection.packets, _Direction(), _Direction()
    for segment in segments:
        from_client, flags, sequence = segment.source == client, segment.flags, segment.sequence
        own, peer = (up, down) if from_client else (down, up)
        kind = sacked = 0
        if len(segment.options) == 12:
            kind, timestamp, echo = _three_words(segment.options)
        if kind != ONLY_TIMESTAMPS:
            timestamp, echo, sacked, mss = read_options(segment.options, peer.first_sequence)
            connection.max_segment_bytes = max(connection.max_segment_bytes, mss)

        again = new_bytes = False
        if opening := flags & SYN > 0:
            again, sequence = own.first_sequence is not None, segment.first_byte
            if not own.furthest:
                own.first_sequence = sequence
        start = end = acked = 0
        if flags & ACK and peer.first_sequence is not None:
            acked = segment.ack - peer.first_sequence & SEQUENCE_MASK
        if own.first_sequence is not None:
            start = end = sequence - own.first_sequence & SEQUENCE_MASK
            if segment.data_bytes and start < HALF_SEQUENCE and not flags & RST:
                end += segment.data_bytes
        if end > start:
            again = start < own.furthest
            if new_bytes := not again or own.lacks(start, end):
                heappush(own.waiting, (start, end, len(packets)))
                own.furthest = end if end > own.furthest else own.furthest
            while own.waiting and own.waiting[0][0] <= own.in_order:
                first, last, index = heappop(own.waiting)
                if last > own.in_order:
                    piece = segments[index].data[own.in_order - first :]
                    if piece and not own.snapped:
                        connection.pieces.append((from_client, piece))
                    own.snapped |= len(piece) < last - own.in_order
                    own.in_order = last
        if opening:  # Linux gives its SYN-ACK the id 0. Others may share one counter.
            own.numbered = segment.ip_id == 0
        elif not from_client:
            skipped = 0 if own.ip_id is None else segment.ip_id - own.ip_id - 1 & 0xFFFF
            if skipped < 0x8000:  # Else it was overtaken.
                own.ip_id = segment.ip_id
            if 0 < skipped <= MAX_MISSING_IDS and own.numbered:
                connection.missing[len(packets)] = skipped
            elif start > own.furthest + 1:
                connection.missing[len(packets)] = 0
        packets.append(
            TcpPacket(
                segment.time_ns, from_client, segment.ip_bytes, opening, start, end, again,
                new_bytes, own.in_order, flags & PSH > 0, acked, sacked, timestamp, echo,
            )
        )  # fmt: skip
    return connection


def cut_sizes(packets: Iterable[TcpPacket]) -> set[tuple[bool, int]]:
    """The sizes of full segments, each with whether it is the client's.

    A segment without PSH was cut from a longer write, so it is as large as the path allows. Linux
    also sets PSH in the middle of long writes, and only its size gives such a segment away.
    """
    return {(p.from_client, p.end - p.start) for p in packets if not p.push}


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
