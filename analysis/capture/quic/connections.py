"""Datagrams cut into their packets and sorted into connections, by what their headers show."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from pqtls.analysis.capture.ip_bytes import IpBytes
from pqtls.analysis.capture.packets import LONG_HEADER, QUIC_1, QUIC_2, Endpoint, RawDatagram

# Room for the largest message (RFC 8446, 4) and the lab's largest response. The rest is a download.
MAX_CONNECTION_BYTES = 3 << 24


class Level(IntEnum):
    """A packet's kind. In this order, each one's keys follow from the packets before it."""

    INITIAL = 0
    RETRY = 1
    EARLY = 2
    HANDSHAKE = 3
    APPLICATION = 4


# By the two type bits of a long header: RFC 9000, section 17.2, and RFC 9369, section 3.2.
_LEVELS = {
    QUIC_1: (Level.INITIAL, Level.EARLY, Level.HANDSHAKE, Level.RETRY),
    QUIC_2: (Level.RETRY, Level.INITIAL, Level.EARLY, Level.HANDSHAKE),
}


class QuicPacket(NamedTuple):
    level: Level
    data: bytes
    target_id: bytes = b""  # A short header does not say how long its id is.
    source_id: bytes = b""


class Split(NamedTuple):
    """A datagram of a connection."""

    raw: RawDatagram
    from_client: bool
    packets: list[QuicPacket]
    trailing_bytes: int  # Zeros after its last packet, with which some clients pad.


@dataclass(slots=True)
class QuicConnection:
    client: Endpoint
    server: Endpoint
    datagrams: list[Split] = field(default_factory=list)  # From the client's first Initial on.
    # The ids to which packets go, as far as long headers show them: the server's, the client's.
    ids: tuple[set[bytes], set[bytes]] = field(default_factory=lambda: (set(), set()))
    size_bytes: int = 0  # These two are IP bytes, and count what `datagrams` has no room for.
    up_bytes: int = 0

    @property
    def ip_bytes(self) -> IpBytes:
        return IpBytes(self.up_bytes, self.size_bytes - self.up_bytes)

    def count(self, raw: RawDatagram, times: int = 1) -> None:
        self.size_bytes += times * raw.ip_bytes
        self.up_bytes += times * raw.ip_bytes * (raw.source == self.client)

    def add(self, raw: RawDatagram, packets: list[QuicPacket], trailing_bytes: int) -> None:
        from_client = raw.source == self.client
        if packets and packets[0].level is not Level.APPLICATION:
            self.ids[not from_client].add(packets[0].target_id)
            self.ids[from_client].add(packets[0].source_id)
        self.count(raw)
        if self.size_bytes <= MAX_CONNECTION_BYTES:
            self.datagrams.append(Split(raw, from_client, packets, trailing_bytes))

    def is_target_of(self, raw: RawDatagram, packet: QuicPacket) -> bool:
        ids = self.ids[raw.source != self.client]
        if packet.level is Level.APPLICATION:
            return any(packet.data.startswith(each, 1) for each in ids)
        return packet.target_id in ids


def _number_at(data: bytes, at: int) -> tuple[int, int]:
    """A variable-length integer, and where it ends: RFC 9000, section 16."""
    end = at + (1 << (data[at] >> 6))
    return int.from_bytes(data[at:end]) & ~(3 << (8 * (end - at) - 2)), end


def split(data: bytes) -> tuple[list[QuicPacket], int]:
    """A datagram's packets (RFC 9000, section 12.2), and the zeros that follow them.

    What is cut short, or is of another version, is left out.
    """
    packets: list[QuicPacket] = []
    at = 0
    try:
        while at < len(data):
            if not data[at] & LONG_HEADER:
                if not data[at] and data.count(0, at) == len(data) - at:
                    return packets, len(data) - at
                packets.append(QuicPacket(Level.APPLICATION, data[at:]))
                break
            level = _LEVELS[data[at + 1 : at + 5]][data[at] >> 4 & 3]
            source_at = at + 6 + data[at + 5]
            end = source_at + 1 + data[source_at]
            ids = data[at + 6 : source_at], data[source_at + 1 : end]
            if level is Level.INITIAL:
                end = sum(_number_at(data, end))  # Past its token.
            end = len(data) if level is Level.RETRY else sum(_number_at(data, end))
            if end > len(data):
                break
            packets.append(QuicPacket(level, data[at:end], *ids))
            at = end
    except LookupError:
        pass
    return packets, 0


def _opens(raw: RawDatagram, packet: QuicPacket | None, earlier: list[QuicConnection]) -> bool:
    """Of a packet that names no known connection: whether it is a client's first."""
    if earlier and raw.source != earlier[-1].client:
        return False
    if packet is None:  # The snap length has cut it.
        return not earlier and raw.udp_bytes > len(raw.data)
    return packet.level is Level.INITIAL


def sort_datagrams(datagrams: Iterable[RawDatagram]) -> list[QuicConnection]:
    """In the order of their first Initial packets. Several may share one pair of ports."""
    found: list[QuicConnection] = []
    by_path: dict[bytes, list[QuicConnection]] = {}
    for raw in datagrams:
        packets, trailing_bytes = split(raw.data)
        first, earlier = packets[0] if packets else None, by_path.get(raw.source + raw.target, [])
        if len(earlier) == 1 and first and first.level is not Level.INITIAL:
            earlier[0].add(raw, packets, trailing_bytes)
            continue
        # An id that a handshake did not show came in an encrypted frame: it is the latest one's.
        own = next((c for c in reversed(earlier) if first and c.is_target_of(raw, first)), None)
        if own is None and _opens(raw, first, earlier):
            found.append(own := QuicConnection(raw.source, raw.target))
            earlier = [*earlier[-63:], own]
            by_path[raw.source + raw.target] = by_path[raw.target + raw.source] = earlier
        if own := own or next(reversed(earlier), None):
            own.add(raw, packets, trailing_bytes)
    return found
