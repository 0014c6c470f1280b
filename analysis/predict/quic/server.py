"""How nginx answers over QUIC, on a link without loss."""

from collections.abc import Iterator
from itertools import accumulate
from math import inf

from pqtls.analysis.capture.quic.connections import Level
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.quic import (
    AMPLIFICATION,
    DATAGRAM_BYTES,
    OLD_NGINX_WINDOW_BYTES,
    STREAM_BUFFER_BYTES,
    UDP_IP_HEADER_BYTES,
)
from pqtls.analysis.predict.quic.end import (
    ACK_FRAME_BYTES,
    GRANULARITY_MS,
    LEVELS,
    End,
    Packet,
    Sent,
    fill,
)
from pqtls.analysis.predict.quic.script import QuicScript
from pqtls.analysis.predict.tcp import CannotPredict

# A packet's header and tag, with nginx's id of 20 bytes and none of the client's.
FRAMING_BYTES = {Level.INITIAL: 47, Level.HANDSHAKE: 46, Level.APPLICATION: 19}
# As captured: a Retry, a probe, and the datagram that confirms the handshake. That one also holds
# any ticket, and with Retry a token for the next visit.
RETRY_BYTES, PROBE_BYTES, CONFIRMATION_BYTES, NEW_TOKEN_BYTES = 109, 49, 81, 60
CRYPTO_HEADER_BYTES = 5  # Of a frame that fills a datagram.
TOKEN_LIFETIME_MS = 3000
# Its search for a larger MTU: the wait before each probe, and how near its two bounds must come
# (ngx_event_quic_migration.c). The upper one starts at the largest datagram that the client takes.
MTU_DELAY_MS, MTU_PRECISION_BYTES, LARGEST_DATAGRAM_BYTES = 100, 16, 1500


class Server(End):
    def __init__(self, script: QuicScript, link: Link) -> None:
        super().__init__(script, link.down, link.rtt_ms, script.server_window_bytes)
        self._hello_ends = list(accumulate(script.hellos))
        self._finished_end = sum(size for _, size in script.client_flight)
        self._answered = 0
        self._allowed_bytes = 0.0  # By the amplification limit.
        self._retried_ms = inf
        # nginx reads the clock when it wakes, so what it sends bears the time before it signed.
        self._clock_ms = 0.0
        self._recovery_ms = inf  # What was sent by then neither widens nor narrows the window.
        self._slow_start = True
        # The datagram size that its congestion control reckons with. The window is at least two.
        old = script.server_window_bytes == OLD_NGINX_WINDOW_BYTES
        self._unit_bytes = OLD_NGINX_WINDOW_BYTES // 2 if old else DATAGRAM_BYTES
        self._acked_bytes = 0  # Of the response.
        self._confirmed_ms = inf
        self._fitting_bytes = link.down.mtu_bytes - UDP_IP_HEADER_BYTES

    def mtu_probes(self, until_ms: float) -> Iterator[int]:
        """The sizes of those that leave by then. Their time on the link is not modelled."""
        at_ms = self._confirmed_ms + MTU_DELAY_MS
        fits_bytes, fails_bytes = DATAGRAM_BYTES, LARGEST_DATAGRAM_BYTES
        while at_ms < until_ms and fails_bytes - fits_bytes > MTU_PRECISION_BYTES:
            size_bytes = (fits_bytes + fails_bytes) // 2
            if size_bytes > self._fitting_bytes:  # The kernel refuses it at once.
                fails_bytes = size_bytes
            else:
                yield size_bytes
                fits_bytes, at_ms = size_bytes, at_ms + self._smoothed_ms + MTU_DELAY_MS

    def step(self) -> None:
        datagram = self._wake()
        self._clock_ms = self.now_ms
        if datagram is None:
            self._probe()
        elif self._script.retry and not datagram.token:
            self._retried_ms = min(self._retried_ms, self.now_ms)
            self._send(Packet(Level.RETRY, 0, RETRY_BYTES, self.now_ms, (), None, False))
        else:
            self._read(datagram)
            self._flush()

    def _read(self, datagram: Sent) -> None:
        if self._recovery_ms == inf:
            self._recovery_ms = self.now_ms
            if self.now_ms - self._retried_ms > TOKEN_LIFETIME_MS:
                raise CannotPredict("the Retry's token may expire before it is back at the server")
        self._allowed_bytes += inf if datagram.token else AMPLIFICATION * datagram.udp_bytes
        for packet in datagram.packets:
            space = self.spaces[packet.level]
            if space.closed:
                continue
            known_bytes = space.received_bytes
            for acked in self._take(packet):
                self._widen(acked)
            if packet.level is Level.APPLICATION:
                self._respond()
            elif packet.level is Level.HANDSHAKE:
                self._allowed_bytes = inf
                self._close(Level.INITIAL)
                if space.received_bytes == self._finished_end:
                    self._confirm()
            elif space.received_bytes == known_bytes:
                if any(end for _, end in packet.pieces):
                    self._repeat()
            elif space.received_bytes in self._hello_ends:
                self._answer()

    def _is_after_recovery(self, packet: Packet) -> bool:
        return packet.sent_ms - self._recovery_ms >= GRANULARITY_MS

    def _widen(self, acked: Packet) -> None:
        self._time_outs = 0
        if acked.level is Level.APPLICATION and acked.pieces:
            self._acked_bytes = acked.pieces[-1][1]
        if self._is_after_recovery(acked):
            share = 1 if self._slow_start else self._unit_bytes / self._window_bytes
            self._window_bytes += acked.size_bytes * share

    def _answer(self) -> None:
        self.spaces[Level.INITIAL].write(self._script.answers[self._answered][1])
        self._answered += 1
        if self._answered == len(self._hello_ends):
            self.now_ms += self._script.answer_ms
            for _, size_bytes in self._script.server_flight:
                self.spaces[Level.HANDSHAKE].write(size_bytes)

    def _repeat(self) -> None:
        """It takes a repeated hello to mean that its flight was lost: RFC 9002, section 6.2.3."""
        if not self.spaces[Level.INITIAL].in_flight:
            return
        for level in (Level.INITIAL, Level.HANDSHAKE):
            for packet in self._forget(level):
                self.spaces[level].waiting.extend(packet.pieces)
                if self._is_after_recovery(packet):
                    self._window_bytes = max(self._window_bytes / 2, 2 * self._unit_bytes)
                    self._recovery_ms, self._slow_start = self.now_ms, False

    def _confirm(self) -> None:
        self._close(Level.HANDSHAKE)
        self.now_ms += self._script.response_ms
        size_bytes = CONFIRMATION_BYTES + self._script.ticket_bytes
        size_bytes += NEW_TOKEN_BYTES * self._script.retry
        self._confirmed_ms = self._clock_ms
        while size_bytes > DATAGRAM_BYTES:  # Tickets that hold the client's certificate.
            self._send(self._packet(Level.APPLICATION, DATAGRAM_BYTES, self._clock_ms, ping=True))
            size_bytes -= DATAGRAM_BYTES - FRAMING_BYTES[Level.APPLICATION] - CRYPTO_HEADER_BYTES
        self._send(self._packet(Level.APPLICATION, size_bytes, self._clock_ms, ping=True))

    def _respond(self) -> None:
        space = self.spaces[Level.APPLICATION]
        end = min(self._script.response_bytes, self._acked_bytes + STREAM_BUFFER_BYTES)
        if space.received_bytes and end > space.written_bytes:
            space.write(end - space.written_bytes)

    def _flush(self) -> None:
        initial = self.spaces[Level.INITIAL]
        while self._has_room:
            room_bytes = int(min(DATAGRAM_BYTES, self._allowed_bytes))
            # A datagram with Initial data must be a full one: RFC 9000, section 14.1.
            least_bytes = DATAGRAM_BYTES if initial.waiting else 0
            if room_bytes < least_bytes:
                return
            packets = []
            for level in LEVELS:
                space, free_bytes = self.spaces[level], room_bytes - FRAMING_BYTES[level]
                # The request's acknowledgement goes with the response.
                due = space.waiting or (space.owed and level is not Level.APPLICATION)
                if not due or free_bytes < ACK_FRAME_BYTES:
                    continue
                pieces, size_bytes = fill(space, free_bytes)
                if size_bytes:
                    size_bytes += FRAMING_BYTES[level]
                    packets.append(self._packet(level, size_bytes, self._clock_ms, *pieces))
                    room_bytes -= size_bytes
            if not packets:
                return
            self._send(*packets, least_bytes=least_bytes)
            self._allowed_bytes -= self.sent[-1].udp_bytes
            if packets[-1].level is Level.APPLICATION:
                self.now_ms += packets[-1].size_bytes * self._script.sending_ms_per_byte

    def _due_ms(self, level: Level) -> float:
        flying = self.spaces[level].in_flight
        return flying[-1].sent_ms + self._probe_wait_ms if flying else inf

    @property
    def _timer_ms(self) -> float:
        """A probe after the handshake would queue behind the response, and is left out."""
        return min(self._due_ms(Level.INITIAL), self._due_ms(Level.HANDSHAKE))

    def _probe(self) -> None:
        """Two PINGs at each level that is overdue, if the amplification limit has room."""
        for level in (Level.INITIAL, Level.HANDSHAKE):
            for _ in range(2 * (self._due_ms(level) <= self.now_ms)):
                if self._allowed_bytes >= PROBE_BYTES:
                    self._allowed_bytes -= PROBE_BYTES
                    self._send(self._packet(level, PROBE_BYTES, self._clock_ms, ping=True))
        self._time_outs += 1
