"""A connection's datagrams as a trace's packets.

QUIC has a stream of handshake messages for each level of keys, and a stream for each request. An
end's positions run through them in turn: Initial, Handshake, and then the requests' streams.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import pairwise, starmap
from operator import attrgetter

from pqtls.analysis.capture.coverage import Coverage
from pqtls.analysis.capture.quic.connections import Level, QuicConnection, Split
from pqtls.analysis.capture.quic.dissect import Frames, Piece, followed_retry
from pqtls.analysis.capture.trace import Packet
from pqtls.analysis.model.quic import DATAGRAM_BYTES

MAX_POSITION = 1 << 26  # An offset beyond this is damage, and would cost memory.
Stream = tuple[Level, int]  # The id counts only at the application's level.
_OF_HANDSHAKE, _APPLICATION = (Level.INITIAL, Level.HANDSHAKE), Level.APPLICATION
_LEVEL_OF = attrgetter("level")


@dataclass(slots=True)
class Datagram(Packet):
    udp_bytes: int
    levels: frozenset[Level]  # Of its packets.
    stream_bytes: int  # The data in its CRYPTO and STREAM frames.
    padding_bytes: int
    probe: bool  # It has a PING and no data, as after a probe time-out.
    heard: int  # The index of the peer's latest datagram that its sender has acknowledged, or -1.
    missing: int  # Its sender's packet numbers that are left out just before it.
    sealed: bool  # tshark could decrypt none of its packets.

    @property
    def skipped(self) -> int:
        """Those that were surely lost. After the handshake, a server may not use every number."""
        return 0 if Level.APPLICATION in self.levels else self.missing


@dataclass(slots=True)
class _End:
    """One end's sending so far."""

    origins: dict[Stream, int]  # The position at which each stream starts.
    size: int  # Of all of them.
    in_order: int = 0
    furthest: int = 0
    heard: int = -1
    lost_last: bool = False  # Packets are missing behind its furthest byte, and it has probed.
    covered: Coverage = field(default_factory=Coverage)  # All that has been behind a hole.
    waiting: list[Piece] = field(default_factory=list)
    numbers: dict[Level, int] = field(default_factory=dict)  # The greatest at each level.
    carriers: dict[tuple[Level, int], int] = field(default_factory=dict)  # Of each packet number.

    def take(self, pieces: Sequence[Piece]) -> bool:
        """Whether any of these bytes are new."""
        new = False
        for start, end in pieces:
            if start <= self.in_order and not self.waiting:
                new |= end > self.in_order
                self.in_order = max(self.in_order, end)
            elif self.covered.lacks(max(start, self.in_order), end):
                new = True
                self.covered.add(start, end)
                heappush(self.waiting, (start, end))
                while self.waiting and self.waiting[0][0] <= self.in_order:
                    self.in_order = max(self.in_order, heappop(self.waiting)[1])
        return new


def _new_end(sent: Sequence[Frames]) -> _End:
    """Tickets get no position, as the response does not wait for them."""
    sizes: dict[Stream, int] = {}
    for frames in sent:
        if frames.level in _OF_HANDSHAKE:
            for start, end in frames.crypto:
                if start < end < MAX_POSITION and end > sizes.get((frames.level, 0), 0):
                    sizes[frames.level, 0] = end
        else:
            for id, start, end in frames.requests:
                if start < end < MAX_POSITION and end > sizes.get((_APPLICATION, id), 0):
                    sizes[_APPLICATION, id] = end
    origins, size = {}, 0
    for stream in sorted(sizes, key=lambda stream: stream[0]):
        origins[stream], size = size, size + sizes[stream]
    return _End(origins, size)


def _joined(pieces: list[Piece]) -> list[Piece]:
    """Chromium and ngtcp2 cut a hello into many frames, and shuffle them."""
    pieces.sort()
    joined = pieces[:1]
    for start, end in pieces[1:]:
        if start > joined[-1][1]:
            joined.append((start, end))
        elif end > joined[-1][1]:
            joined[-1] = joined[-1][0], end
    return joined


def _datagram(
    index: int, split: Split, packets: Sequence[Frames], own: _End, peer: _End
) -> Datagram:
    # This runs for every datagram and is much of the decoder's time, so it makes few calls.
    raw, from_client, own_packets, padding_bytes = split
    pieces, stream_bytes, missing, pings = [], 0, 0, False
    for frames in packets:
        number, of_handshake = frames.number, frames.level in _OF_HANDSHAKE
        space = frames.level if of_handshake else _APPLICATION
        own.carriers[space, number] = index
        if number > (greatest := own.numbers.get(space, number - 1)):
            own.numbers[space], missing = number, missing + number - greatest - 1
        if frames.largest_acked is not None:
            own.heard = max(own.heard, peer.carriers.get((space, frames.largest_acked), -1))
        for start, end in frames.crypto:
            stream_bytes += end - start
            if of_handshake and start < end < MAX_POSITION:
                pieces.append((own.origins[space, 0] + start, own.origins[space, 0] + end))
        for id, start, end in () if of_handshake else frames.requests:
            if start < end < MAX_POSITION:
                pieces.append((own.origins[space, id] + start, own.origins[space, id] + end))
        stream_bytes += frames.stream_bytes
        padding_bytes += frames.padding_bytes
        pings |= frames.pings
    levels = frozenset(map(_LEVEL_OF, own_packets))
    # The lab's client repeats one byte in its probes. A large one after the handshake tries the
    # path's MTU, and takes a number even if it is too large to leave.
    probe = pings and stream_bytes <= 1
    probe = probe and not (levels == {_APPLICATION} and raw.udp_bytes > DATAGRAM_BYTES)
    start = end = own.in_order
    gap_bytes, again, new_bytes = 0, False, False
    if has_data := bool(pieces) and not (probe and own.in_order):
        if len(pieces) > 1:
            pieces = _joined(pieces)
            gap_bytes = sum([after[0] - before[1] for before, after in pairwise(pieces)])
        start, end = pieces[0][0], pieces[-1][1]
        if from_client:  # All of its copies are seen, and it may send a hello's bytes in any order.
            again = start < own.in_order or not all(starmap(own.covered.lacks, pieces))
        else:
            again = start < own.furthest or (start == own.furthest and own.lost_last)
        new_bytes = own.take(pieces)
        own.furthest = max(own.furthest, end)
    own.lost_last = not has_data and (own.lost_last or (probe and missing > 0))
    return Datagram(
        raw.time_ns, from_client, raw.ip_bytes, False, start, end, again, new_bytes, own.in_order,
        raw.udp_bytes, levels, stream_bytes, padding_bytes, probe, own.heard, missing, not packets,
        gap_bytes=gap_bytes,
    )  # fmt: skip


def read_datagrams(
    connection: QuicConnection, frames: Mapping[int, Sequence[Frames]]
) -> tuple[list[Datagram], Piece | None]:
    """And the positions of the server's responses, if it has sent any."""
    sent: tuple[list[Frames], list[Frames]] = [], []
    for index in sorted(frames):
        sent[connection.datagrams[index].from_client].extend(frames[index])
    ends = [_new_end(own) for own in sent]
    _, answer = followed_retry(connection) or (None, None)
    datagrams = []
    for index, split in enumerate(connection.datagrams):
        if index == answer:  # The client starts again, and none of that is a repeat after a loss.
            ends[True] = _End(ends[True].origins, ends[True].size, numbers=ends[True].numbers)
        own, peer = ends[split.from_client], ends[not split.from_client]
        datagrams.append(_datagram(index, split, frames.get(index, ()), own, peer))
    server = ends[False]
    starts = [at for (level, _), at in server.origins.items() if level is Level.APPLICATION]
    return datagrams, (starts[0], server.size) if starts else None
