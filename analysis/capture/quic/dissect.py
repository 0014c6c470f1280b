"""Has tshark decrypt connections, from a capture with one packet in each frame.

So each frame's fields are one packet's. The packets stand in the order of their keys, because
tshark reads a capture only once, and a Handshake packet may overtake the ServerHello.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from pqtls.analysis.capture.asking import (
    CLIENT_PORT,
    FIRST_CLIENT_ADDRESS,
    SERVER_ADDRESS,
    SERVER_PORT,
    ask,
)
from pqtls.analysis.capture.messages import (
    DETAIL_FIELDS,
    MESSAGE_FIELDS,
    TSHARK_LIMIT_BYTES,
    Reader,
    listed_in,
)
from pqtls.analysis.capture.packets import UDP, UDP_HEADER_BYTES, Tshark
from pqtls.analysis.capture.quic.connections import Level, QuicConnection, QuicPacket
from pqtls.analysis.capture.quic.flight import CRYPTO_DATA, Flight

FRAME_FIELDS = (
    *("quic.packet_number", "quic.frame_type", "quic.padding_length"),
    *("quic.ack.largest_acknowledged", "quic.crypto.offset", "quic.crypto.length"),
    *("quic.stream.stream_id", "quic.stream.offset", "quic.stream_data"),
    *("quic.cc.error_code", "quic.cc.error_code.tls_alert"),
)
_OPTIONS = (
    *("-n", "-d", f"udp.port=={SERVER_PORT},quic"),
    *("--disable-all-protocols", "--enable-protocol", "frame,raw,ip,udp,quic,tls"),
    *("-o", "udp.calculate_timestamps:FALSE", "-T", "fields"),
)
HEADERS = struct.Struct("!BxHxxxxBBxxII HHHxx")
# Frame types, from RFC 9000, section 19. A STREAM frame's type says whether it has an offset.
PING, STREAMS, HAS_OFFSET = 1, range(8, 16), 4

Piece = tuple[int, int]  # Where some bytes of a stream start and end.
Place = tuple[int, int, bool, Level]  # A packet's connection, datagram, sender and level.
_Placed = tuple[int, bool, QuicPacket]  # With its datagram's index, and whether the client sent it.


def arguments_for(*, details: bool = False, oversize: bool = False) -> tuple[str, ...]:
    fields = (*FRAME_FIELDS, *[CRYPTO_DATA] * oversize, *MESSAGE_FIELDS, *DETAIL_FIELDS * details)
    return (*_OPTIONS, *(word for name in fields for word in ("-e", name)))


@dataclass(slots=True)
class Frames:
    """What a packet holds. One that tshark cannot decrypt has no `Frames`."""

    level: Level
    number: int
    padding_bytes: int
    largest_acked: int | None
    pings: bool
    crypto: list[Piece]
    requests: list[tuple[int, int, int]]  # A piece of a stream that the client opened, with its id.
    stream_bytes: int  # Of all streams.


@dataclass(slots=True)
class QuicDissection(Reader):
    """tshark's findings about one connection."""

    frames: dict[int, list[Frames]] = field(default_factory=dict)  # By the datagram's index.
    # Handshake messages with their sizes, by whether they are the client's and by their level.
    sent: dict[tuple[bool, Level], list[tuple[str, int]]] = field(default_factory=dict)
    close: tuple[bool, int] | None = None  # Whether it is the client's, and QUIC's error code.

    def add(self, place: Place, of_frames: Sequence[str], of_messages: Sequence[str]) -> None:
        _, index, from_client, level = place
        number, kinds, padding, acked, starts, sizes, ids, offsets, data, error, alert = of_frames
        if not kinds:
            return
        if of_messages[0]:
            self.sent.setdefault((from_client, level), []).extend(
                self.read(from_client, of_messages)
            )
        if error and not self.close:
            self.close = from_client, int(listed_in(error)[0], 0)
            self.read_alerts(from_client, alert)
        # This runs for every packet, so it makes few calls for the usual ones.
        types = _frame_types(kinds)
        frames = Frames(level, int(number.partition(",")[0]), 0, None, PING in types, [], [], 0)
        if padding:
            frames.padding_bytes = sum(map(int, padding.split(",")))
        if acked:
            frames.largest_acked = max(map(int, acked.split(",")))
        if starts and sizes:
            for start, size in zip(map(int, starts.split(",")), sizes.split(","), strict=False):
                frames.crypto.append((start, start + int(size)))
        for piece in _streams(types, ids, offsets, data) if ids else ():
            frames.stream_bytes += piece[2] - piece[1]
            if piece[0] % 4 == 0:  # RFC 9000, section 2.1.
                frames.requests.append(piece)
        self.frames.setdefault(index, []).append(frames)


@lru_cache(1024)
def _frame_types(kinds: str) -> Sequence[int]:
    return [int(kind, 0) for kind in kinds.split(",")]


def _streams(
    types: Sequence[int], ids: str, offsets: str, data: str
) -> Iterator[tuple[int, int, int]]:
    given = map(int, listed_in(offsets))
    kinds = (kind for kind in types if kind in STREAMS)
    # A packet's last frame need not state its length. tshark writes <MISSING> for no bytes.
    for kind, stream, digits in zip(kinds, ids.split(","), data.split(","), strict=False):
        start = next(given, 0) if kind & HAS_OFFSET else 0
        size = 0 if digits.startswith("<") else (len(digits) - digits.count(":")) // 2
        yield int(stream), start, start + size


def followed_retry(connection: QuicConnection) -> tuple[int, int] | None:
    """The indexes of the Retry that the client followed, and of its first answer to it.

    A server sends one for each datagram of the hello.
    """
    offered: dict[bytes, int] = {}
    for index, (_, from_client, packets, _) in enumerate(connection.datagrams):
        for packet in packets[:1]:
            if packet.level is Level.RETRY and not from_client:
                offered.setdefault(packet.source_id, index)
            elif packet.level is Level.INITIAL and from_client and packet.target_id in offered:
                return offered[packet.target_id], index
            elif not from_client:
                return None
    return None


def _in_order_of_keys(connection: QuicConnection) -> list[_Placed]:
    retry, answer = followed_retry(connection) or (None, 0)
    by_level: list[list[_Placed]] = [[], [], [], [], []]
    for index, (_, from_client, packets, _) in enumerate(connection.datagrams):
        if retry is not None and index == answer:  # It changes the keys of the Initial packets.
            by_level[Level.INITIAL] += [each for each in by_level[Level.RETRY] if each[0] == retry]
        for packet in packets:
            by_level[packet.level].append((index, from_client, packet))
    del by_level[Level.RETRY]
    return [each for own in by_level for each in own]


def _keys_first(packets: list[_Placed]) -> list[_Placed]:
    """A false hello in an oversize message makes tshark lose the keys that it has not yet used."""
    firsts: dict[bool, int] = {}
    for index, from_client, packet in packets:
        if packet.level is Level.HANDSHAKE:
            firsts.setdefault(from_client, index)

    def place(placed: _Placed) -> int:
        index, from_client, packet = placed
        return 0 if packet.level is not Level.HANDSHAKE else 1 + (index > firsts[from_client])

    return sorted(packets, key=place)


def _frames(
    connections: Iterable[tuple[int, QuicConnection]], oversize: bool
) -> Iterator[tuple[Place, bytes]]:
    ports = SERVER_PORT, CLIENT_PORT
    for number, connection in connections:
        addresses = SERVER_ADDRESS, FIRST_CLIENT_ADDRESS + number
        packets = _in_order_of_keys(connection)
        for index, own, (level, data, _, _) in _keys_first(packets) if oversize else packets:
            data = data[: 0xFFFF - HEADERS.size]
            headers = HEADERS.pack(
                0x45, HEADERS.size + len(data), 64, UDP, addresses[own], addresses[not own],
                ports[own], ports[not own], UDP_HEADER_BYTES + len(data),
            )  # fmt: skip
            yield (number, index, own, level), headers + data


def dissect(
    path: Path,
    connections: Sequence[QuicConnection],
    secrets: bytes,
    tshark: Tshark,
    keylog: Path | None = None,
    details: bool = False,
) -> list[QuicDissection]:
    """One run of tshark, and another for the connections that may have an oversize message."""
    dissections, count = [QuicDissection() for _ in connections], len(FRAME_FIELDS)
    # A flight that was sent twice is large too, so up to that size only a reading can tell.
    large = [_has_handshake_bytes(each, 3 * TSHARK_LIMIT_BYTES) for each in connections]

    def run(oversize: bool) -> Iterator[tuple[Place, list[str]]]:
        chosen = (each for each in enumerate(connections) if large[each[0]] == oversize)
        arguments = arguments_for(details=details, oversize=oversize)
        return ask(path, _frames(chosen, oversize), secrets, tshark, arguments, keylog)

    for place, row in run(False):
        dissections[place[0]].add(place, row[:count], row[count:])
    for number, connection in enumerate(connections):
        if connection.size_bytes >= TSHARK_LIMIT_BYTES and _is_long(dissections[number]):
            large[number], dissections[number] = True, QuicDissection()
    for number, answers in groupby(run(True), lambda answer: answer[0][0]):
        _add_oversize(dissections[number], list(answers))
    return dissections


def _has_handshake_bytes(connection: QuicConnection, least_bytes: int) -> bool:
    if connection.size_bytes < least_bytes:
        return False
    packets = (packet for each in connection.datagrams for packet in each.packets)
    return sum([len(p.data) for p in packets if p.level is Level.HANDSHAKE]) >= least_bytes


def _is_long(found: QuicDissection) -> bool:
    """Whether a CRYPTO stream has room for an oversize message."""
    packets = (frames for own in found.frames.values() for frames in own)
    return any(end >= TSHARK_LIMIT_BYTES for frames in packets for _, end in frames.crypto)


def _add_oversize(into: QuicDissection, answers: Sequence[tuple[Place, list[str]]]) -> None:
    """tshark takes a message of 64 KiB or more for noise, and then finds false ones in it.

    From that message on, an end's flight is therefore read from the bytes that tshark decrypts.
    """
    count, flights = len(FRAME_FIELDS), (Flight(), Flight())
    starts_at = FRAME_FIELDS.index("quic.crypto.offset")
    for (_, _, from_client, level), row in answers:
        if level is Level.HANDSHAKE:
            flights[from_client].add(row[starts_at], row[count])
    laid_out = [flight.messages() for flight in flights]
    readable = [
        next((n for n, (_, size, _) in enumerate(own) if size >= TSHARK_LIMIT_BYTES), len(own) + 1)
        for own in laid_out
    ]
    for place, row in answers:
        _, _, own, level = place
        noise = level is Level.HANDSHAKE and len(into.sent.get((own, level), ())) >= readable[own]
        into.add(place, row[:count], [""] if noise else row[count + 1 :])
    for own, messages in zip((False, True), laid_out, strict=True):
        into.sent[own, Level.HANDSHAKE] = [(name, size_bytes) for name, size_bytes, _ in messages]
        for scheme in (first for name, _, first in messages if name == "CertificateVerify"):
            setattr(into.contents, "client_signature_scheme" if own else "signature_scheme", scheme)
