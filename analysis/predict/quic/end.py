"""What a QUIC client and a QUIC server share: packets, acknowledgements, slow start and the timer.

Nothing is lost or overtaken, so an acknowledgement covers all that was sent before its packet.
"""

from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from pqtls.analysis.capture.quic.connections import Level
from pqtls.analysis.capture.quic.dissect import Piece
from pqtls.analysis.model.link import Direction
from pqtls.analysis.model.quic import UDP_IP_HEADER_BYTES
from pqtls.analysis.predict.measured import WAKE_MS
from pqtls.analysis.predict.quic.script import QuicScript
from pqtls.analysis.predict.tcp import Wire

LEVELS = Level.INITIAL, Level.HANDSHAKE, Level.APPLICATION
ACK_FRAME_BYTES = 5
FIRST_RTT_MS, GRANULARITY_MS = 333.0, 1.0  # RFC 9002, sections 6.2.2 and 6.1.2.


class Packet(NamedTuple):
    level: Level
    number: int
    size_bytes: int
    sent_ms: float
    pieces: tuple[Piece, ...]  # Of its level's stream.
    acked: int | None  # The peer's latest packet of that level.
    ping: bool

    @property
    def wants_ack(self) -> bool:
        return self.ping or bool(self.pieces)


class Sent(NamedTuple):
    """A datagram."""

    sent_ms: float
    arrived_ms: float
    udp_bytes: int
    packets: tuple[Packet, ...]
    token: bool  # It is the client's, and follows a Retry.


@dataclass(slots=True)
class Space:
    """An end's state at one level of keys."""

    waiting: deque[Piece] = field(default_factory=deque)
    in_flight: deque[Packet] = field(default_factory=deque)
    written_bytes: int = 0
    number: int = 0
    received_bytes: int = 0
    heard: int = -1
    owed: int = 0  # Packets that it has yet to acknowledge.
    closed: bool = False

    def write(self, size_bytes: int) -> None:
        self.waiting.append((self.written_bytes, self.written_bytes + size_bytes))
        self.written_bytes += size_bytes


class End(ABC):
    """A program on one core: while it computes, its datagrams and its timer wait."""

    def __init__(self, script: QuicScript, way: Direction, rtt_ms: float, window: int) -> None:
        self.now_ms = 0.0
        self.inbox: deque[Sent] = deque()
        self.sent: list[Sent] = []
        self.spaces = {level: Space() for level in LEVELS}
        self._script, self._wire, self._link_rtt_ms = script, Wire(way), rtt_ms
        self._window_bytes, self._in_flight_bytes = float(window), 0
        self._smoothed_ms, self._deviation_ms = FIRST_RTT_MS, FIRST_RTT_MS / 2
        self._sampled = False
        self._time_outs = 0  # In a row.

    @property
    def next_ms(self) -> float:
        """When it next has something to do."""
        return max(self.now_ms, min(self._arrival_ms, self._timer_ms))

    @abstractmethod
    def step(self) -> None:
        """Deals with one datagram or with the timer, and sends what is then due."""

    @property
    @abstractmethod
    def _timer_ms(self) -> float: ...

    @property
    def _arrival_ms(self) -> float:
        return self.inbox[0].arrived_ms if self.inbox else inf

    @property
    def _probe_wait_ms(self) -> float:
        """RFC 9002, section 6.2.1."""
        once_ms = self._smoothed_ms + max(4 * self._deviation_ms, GRANULARITY_MS)
        return once_ms * (1 << self._time_outs)

    @property
    def _has_room(self) -> bool:
        return self._in_flight_bytes < self._window_bytes

    def _wake(self) -> Sent | None:
        """Moves on to `next_ms`, and takes a datagram if one is there."""
        idled = self.next_ms - self.now_ms > self._link_rtt_ms / 2
        self.now_ms = self.next_ms + idled * min(WAKE_MS, self._link_rtt_ms / 10)
        return self.inbox.popleft() if self._arrival_ms <= self.now_ms else None

    def _take(self, packet: Packet) -> list[Packet]:
        """Notes a packet, and returns those of its own that this has newly acknowledged."""
        space, acked = self.spaces[packet.level], []
        space.heard, space.owed = packet.number, space.owed + packet.wants_ack
        space.received_bytes = max([space.received_bytes, *(end for _, end in packet.pieces)])
        flying = space.in_flight
        while flying and packet.acked is not None and flying[0].number <= packet.acked:
            acked.append(flying.popleft())
            self._in_flight_bytes -= acked[-1].size_bytes
        if acked:
            self._time(self.now_ms - acked[-1].sent_ms)
        return acked

    def _time(self, rtt_ms: float) -> None:
        """RFC 9002, section 5.3."""
        if not self._sampled:
            self._smoothed_ms, self._deviation_ms, self._sampled = rtt_ms, rtt_ms / 2, True
            return
        self._deviation_ms += (abs(rtt_ms - self._smoothed_ms) - self._deviation_ms) / 4
        self._smoothed_ms += (rtt_ms - self._smoothed_ms) / 8

    def _forget(self, level: Level) -> list[Packet]:
        """Takes that level's packets out of flight."""
        packets = list(self.spaces[level].in_flight)
        self.spaces[level].in_flight.clear()
        self._in_flight_bytes -= sum(packet.size_bytes for packet in packets)
        return packets

    def _close(self, level: Level) -> None:
        """Its keys are discarded: RFC 9001, section 4.9."""
        if not self.spaces[level].closed:
            self._forget(level)
            self.spaces[level] = Space(closed=True)
            self._time_outs = 0

    def _packet(
        self, level: Level, size_bytes: int, at_ms: float, *pieces: Piece, ping: bool = False
    ) -> Packet:
        """With the acknowledgement that is owed, which `size_bytes` must allow for."""
        space = self.spaces[level]
        acked = space.heard if space.owed else None
        packet = Packet(level, space.number, size_bytes, at_ms, pieces, acked, ping)
        space.number, space.owed = space.number + 1, 0
        if packet.wants_ack:
            space.in_flight.append(packet)
            self._in_flight_bytes += size_bytes
        return packet

    def _send(self, *packets: Packet, least_bytes: int = 0, token: bool = False) -> None:
        udp_bytes = max(sum(packet.size_bytes for packet in packets), least_bytes)
        arrived_ms = self._wire.carry(self.now_ms, udp_bytes + UDP_IP_HEADER_BYTES)
        self.sent.append(Sent(self.now_ms, arrived_ms, udp_bytes, packets, token))


def number_bytes(value: int) -> int:
    """Of a variable-length integer: RFC 9000, section 16."""
    return 1 if value < 1 << 6 else 2 if value < 1 << 14 else 4


def fill(space: Space, room_bytes: int) -> tuple[list[Piece], int]:
    """Takes the waiting data that fits, with the owed acknowledgement. Also gives their size."""
    pieces, size_bytes = [], ACK_FRAME_BYTES * bool(space.owed)
    while space.waiting:
        start, end = space.waiting[0]
        header_bytes = 1 + number_bytes(start)
        free_bytes = room_bytes - size_bytes - header_bytes
        cut = min(end, start + free_bytes - number_bytes(min(end - start, free_bytes)))
        if cut <= start:
            break
        pieces.append((start, cut))
        size_bytes += header_bytes + number_bytes(cut - start) + cut - start
        if cut < end:
            space.waiting[0] = cut, end
            break
        space.waiting.popleft()
    return pieces, size_bytes
