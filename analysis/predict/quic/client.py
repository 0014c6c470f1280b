"""How the lab's client, over ngtcp2, sends, acknowledges and probes on a link without loss."""

from collections import deque
from itertools import accumulate, pairwise
from math import inf

from pqtls.analysis.capture.quic.connections import Level
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.quic import CLIENT_WINDOW_BYTES, DATAGRAM_BYTES
from pqtls.analysis.predict.quic.end import ACK_FRAME_BYTES, End, Packet, Space, fill
from pqtls.analysis.predict.quic.script import HELLO_BYTES, HELLO_BYTES_WITH_TOKEN, QuicScript
from pqtls.analysis.predict.tcp import CannotPredict

READS_A_STEP = 16  # As in images/quic/datagrams.c.
IDLE_MS = 300_000  # As in images/quic/connection.c.
# A packet's header and tag, with the server's id of 20 bytes.
FRAMING_BYTES = {Level.INITIAL: 49, Level.HANDSHAKE: 48, Level.APPLICATION: 38}
REQUEST_BYTES = 40  # With HTTP/3's other streams.
CLOSE_BYTES = 42  # The datagram with its CONNECTION_CLOSE, as captured.
MAX_ACK_DELAY_MS = 25.0  # RFC 9000, section 18.2.


class Client(End):
    def __init__(self, script: QuicScript, link: Link) -> None:
        super().__init__(script, link.up, link.rtt_ms, CLIENT_WINDOW_BYTES)
        self.finished_ms = self.first_byte_ms = self.last_byte_ms = inf
        self._answer_ends = deque(accumulate(size for _, size in script.answers))
        self._checks = deque(script.checks)
        self._token = False
        self._verified = False  # It knows that the server has validated its address.
        self._reads = 0  # Since it last sent what was due.
        self._probe_ms = self._ack_ms = self._only_acks_since_ms = inf
        self._probes: list[Level] = []  # The packets that may leave whatever the window.
        self._repeated: set[tuple[Level, int]] = set()  # Packets whose data a probe has taken.
        self._heard_ms = self.now_ms = script.key_ms
        self._write_hello(script.hellos[0], script.first_datagrams)
        self._flush()

    def step(self) -> None:
        datagram = self._wake()
        if self.now_ms - self._heard_ms > IDLE_MS:
            raise CannotPredict("the client would give up on a server that is silent for so long")
        checking = bool(self._checks)
        if datagram:
            self._reads, self._heard_ms = self._reads + 1, self.now_ms
            for packet in datagram.packets:
                self._read(packet, datagram.arrived_ms)
        more = self._arrival_ms <= self.now_ms and self._reads < READS_A_STEP
        if more and checking == bool(self._checks):
            return
        self._reads = 0
        if self._probe_ms <= self.now_ms:
            self._probe()
        self._flush()

    def _write_hello(self, size_bytes: int, datagrams: int = 0) -> None:
        """As one piece for each datagram."""
        room_bytes = HELLO_BYTES_WITH_TOKEN if self._token else HELLO_BYTES
        count = datagrams or -(-size_bytes // room_bytes)
        for start, end in pairwise(size_bytes * n // count for n in range(count + 1)):
            self.spaces[Level.INITIAL].write(end - start)

    def _read(self, packet: Packet, arrived_ms: float) -> None:
        if packet.level is Level.RETRY:
            self._start_again()
            return
        space = self.spaces[packet.level]
        if space.closed:
            return
        if acked := self._take(packet):
            self._window_bytes += sum(each.size_bytes for each in acked)
            self._verified |= packet.level is not Level.INITIAL
            self._time_outs = 0 if self._verified else min(self._time_outs, 2)
            self._set_timer()
        if packet.level is Level.INITIAL:
            if self._answer_ends and space.received_bytes >= self._answer_ends[0]:
                self._answer_ends.popleft()
                if self._answer_ends:
                    self._write_hello(self._script.hellos[1])
                else:
                    self.now_ms += self._script.decapsulation_ms
        elif packet.level is Level.HANDSHAKE:
            while self._checks and space.received_bytes >= self._checks[0].at_bytes:
                self.now_ms += self._checks.popleft().cpu_ms
                if not self._checks:
                    self.spaces[Level.HANDSHAKE].write(self._finished_end)
                    self.spaces[Level.APPLICATION].write(REQUEST_BYTES)
        else:
            self._close(Level.HANDSHAKE)
            self._probe_ms = inf
            delay_ms = min(MAX_ACK_DELAY_MS, self._smoothed_ms / 8) * (space.owed < 2)
            self._ack_ms = min(self._ack_ms, self.now_ms + delay_ms)
            if space.received_bytes:
                self.first_byte_ms = min(self.first_byte_ms, arrived_ms)
            if space.received_bytes == self._script.response_bytes:
                self.last_byte_ms = arrived_ms

    @property
    def _finished_end(self) -> int:
        return sum(size for _, size in self._script.client_flight)

    def _start_again(self) -> None:
        """It follows the first Retry, without the padding, and ignores the others."""
        if not self._token:
            self._forget(Level.INITIAL)
            self.spaces[Level.INITIAL] = Space(number=self.spaces[Level.INITIAL].number)
            self._token, self._time_outs = True, 0
            self._write_hello(self._script.hellos[0])

    def _flush(self) -> None:
        while packets := self._datagram():
            padded = packets[0].level is Level.INITIAL  # RFC 9000, section 14.1.
            self._send(*packets, least_bytes=DATAGRAM_BYTES * padded, token=self._token)
            if packets[-1].level is Level.HANDSHAKE:
                self._close(Level.INITIAL)
                if any(end == self._finished_end for _, end in packets[-1].pieces):
                    self.finished_ms = min(self.finished_ms, self.now_ms)
            if any(packet.wants_ack for packet in packets) or padded:
                self._set_timer()

    def _datagram(self) -> list[Packet]:
        initial, packets = self.spaces[Level.INITIAL], []
        probing = self._takes_probe(Level.INITIAL)
        if initial.waiting and (probing or self._has_room):
            piece = initial.waiting.popleft()
            return [self._packet(Level.INITIAL, DATAGRAM_BYTES, self.now_ms, piece)]
        if probing:  # It may repeat a byte: see `quic_seal` in images/quic/datagrams.c.
            piece = 0, min(initial.received_bytes, 1)
            return [self._packet(Level.INITIAL, DATAGRAM_BYTES, self.now_ms, piece, ping=True)]
        if initial.owed:
            size_bytes = FRAMING_BYTES[Level.INITIAL] + ACK_FRAME_BYTES
            packets.append(self._packet(Level.INITIAL, size_bytes, self.now_ms))
        room_bytes = DATAGRAM_BYTES - sum(packet.size_bytes for packet in packets)
        if packet := self._later_packet(Level.HANDSHAKE, room_bytes):
            return [*packets, packet]
        if packets:
            return packets
        packet = self._later_packet(Level.APPLICATION, room_bytes)
        return [packet] if packet else []

    def _takes_probe(self, level: Level) -> bool:
        if due := level in self._probes:
            self._probes.remove(level)
        return due

    def _later_packet(self, level: Level, room_bytes: int) -> Packet | None:
        space, probing = self.spaces[level], self._takes_probe(level)
        framing_bytes = FRAMING_BYTES[level]
        if level is Level.APPLICATION and self._ack_ms <= self.now_ms:
            self._ack_ms = inf
        if space.waiting and (probing or self._has_room):
            pieces, size_bytes = fill(space, room_bytes - framing_bytes)
            return self._packet(level, framing_bytes + size_bytes, self.now_ms, *pieces)
        if not probing and (not space.owed or (level is Level.APPLICATION and self._ack_ms < inf)):
            return None
        if level is Level.HANDSHAKE and not probing:
            # After a round trip of nothing but acknowledgements, it asks for one in return.
            since_ms = min(self._only_acks_since_ms, self.now_ms)
            probing = self.now_ms - since_ms >= self._smoothed_ms
            self._only_acks_since_ms = inf if probing else since_ms
        return self._packet(level, framing_bytes + ACK_FRAME_BYTES, self.now_ms, ping=probing)

    def _unanswered(self, level: Level) -> list[Packet]:
        flying = self.spaces[level].in_flight
        return [p for p in flying if p.pieces and (level, p.number) not in self._repeated]

    @property
    def _timer_ms(self) -> float:
        return min(self._probe_ms, self._ack_ms)

    def _set_timer(self) -> None:
        """Until its address is validated, it always has one: RFC 9002, section 6.2.2.1."""
        flights = (self._unanswered(level) for level in (Level.INITIAL, Level.HANDSHAKE))
        idle = self._verified or self.spaces[Level.HANDSHAKE].closed
        since_ms = min((own[-1].sent_ms for own in flights if own), default=inf)
        self._probe_ms = min(since_ms, inf if idle else self.now_ms) + self._probe_wait_ms

    def _probe(self) -> None:
        """It repeats the data of its two oldest packets, or else sends a PING."""
        level = Level.INITIAL if self._answer_ends else Level.HANDSHAKE
        space = self.spaces[level]
        if not space.waiting:
            oldest = self._unanswered(level)[:2]
            self._repeated |= {(level, packet.number) for packet in oldest}
            pieces = [piece for packet in oldest for piece in packet.pieces if not packet.ping]
            # Those of a padded flight are short, and share a datagram this time.
            short = pieces and 0 < pieces[-1][1] - pieces[0][0] <= HELLO_BYTES
            space.waiting.extend([(pieces[0][0], pieces[-1][1])] if short else pieces)
        self._probes = [level] * (1 if self._checks else 2)
        self._time_outs += 1
        self._probe_ms = self.now_ms + self._probe_wait_ms
