"""How Linux sends and acknowledges a flight, on a link without loss or jitter.

The model has slow start, delayed acknowledgements, the send buffer and the timers.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from math import inf

from pqtls.analysis.capture.tcp import slow_start
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import Direction
from pqtls.analysis.predict.script import Write

# IPv4 and TCP, with timestamps. A SYN has more options.
HEADER_BYTES, SYN_BYTES = 52, 60
# TCP_MAX_QUICKACKS and TCP_DELACK_MIN, in Linux's include/net/tcp.h.
QUICK_ACKS = 16
DELAYED_ACK_MS = 40.0
MIN_RTO_MS = 200.0
# What tcp_sndbuf_expand reckons a segment to take besides its data, and for its sk_buff.
BUFFER_OVERHEAD_BYTES, SK_BUFF_BYTES = 640, 256
LEAST_BUFFER_SEGMENTS = 10


class CannotPredict(PqtlsError):
    """The handshake leaves the model. The text is a clause that says how."""


class Wire:
    """One way of the link, as docs/method/shaping.md defines it."""

    def __init__(self, way: Direction) -> None:
        self.segment_bytes = way.mtu_bytes - HEADER_BYTES
        self._delay_ms = way.delay_ms
        self._ms_per_byte = 8 / way.rate_kbit if way.rate_kbit else 0
        self._queue_packets = way.queue_packets
        self._starts_ms: deque[float] = deque()  # Of the packets that wait for the rate limit.
        self._free_ms = 0.0
        self.was_idle = True  # Whether the latest packet found it so.
        self.carried_bytes = 0

    def carry(self, sent_ms: float, ip_bytes: int) -> float:
        """When the packet arrives."""
        self.carried_bytes += ip_bytes
        start_ms = sent_ms + self._delay_ms
        self.was_idle = start_ms >= self._free_ms
        if not self.was_idle:
            waiting = self._starts_ms
            while waiting and waiting[0] <= start_ms:
                waiting.popleft()
            if len(waiting) >= self._queue_packets:
                raise CannotPredict(
                    f"the link's queue of {self._queue_packets} packets may overflow, "
                    "and loss is not modelled"
                )
            start_ms = self._free_ms
            waiting.append(start_ms)
        self._free_ms = start_ms + ip_bytes * self._ms_per_byte
        return self._free_ms


class Receiver:
    """Acknowledges at once at first; then every second segment, and a lone one after a delay."""

    def __init__(self, back: Wire, segment_bytes: int, interactive: bool) -> None:
        """An `interactive` end has answered data with data, and hopes to do so again."""
        self.acks: deque[tuple[float, int]] = deque()  # When each arrives, and for what count.
        self.timer_ms = inf
        self._back = back
        self._segment_bytes = segment_bytes
        self._interactive = interactive
        self._quick = QUICK_ACKS
        self._segments = 0
        self._owed_bytes = 0

    def receive(self, now_ms: float, size_bytes: int) -> None:
        if self.timer_ms <= now_ms:
            self.expire()
        self._segments += 1
        self._owed_bytes += size_bytes
        if self._owed_bytes > self._segment_bytes or (self._quick > 0 and not self._interactive):
            self._acknowledge(now_ms)
        elif self.timer_ms == inf:
            self.timer_ms = now_ms + DELAYED_ACK_MS

    def expire(self) -> None:
        self._interactive = False
        self._acknowledge(self.timer_ms)

    def _acknowledge(self, now_ms: float) -> None:
        self.acks.append((self._back.carry(now_ms, HEADER_BYTES), self._segments))
        self._quick -= 1
        self._owed_bytes, self.timer_ms = 0, inf


class Sender:
    """One end's TCP state, which lasts from flight to flight."""

    def __init__(self, wire: Wire, initial_window: int, rtt_ms: float) -> None:
        self.wire = wire
        self.initial_window = self.window = initial_window
        self.most_in_flight = 0
        self.last_sent_ms = inf
        self.smoothed_ms, self._deviation_ms = rtt_ms, rtt_ms / 2
        memory_bytes = 1 << (wire.segment_bytes + BUFFER_OVERHEAD_BYTES - 1).bit_length()
        self._buffer_bytes_a_segment = 2 * (memory_bytes + SK_BUFF_BYTES)

    @property
    def timeout_ms(self) -> float:
        return self.smoothed_ms + max(4 * self._deviation_ms, MIN_RTO_MS)

    @property
    def buffer_bytes(self) -> int:
        return max(self.window, LEAST_BUFFER_SEGMENTS) * self._buffer_bytes_a_segment

    def widen(self, segments: int) -> None:
        self.window = slow_start.grown(self.window, segments, self.most_in_flight)

    def time(self, rtt_ms: float) -> None:
        self._deviation_ms += (abs(rtt_ms - self.smoothed_ms) - self._deviation_ms) / 4  # RFC 6298
        self.smoothed_ms += (rtt_ms - self.smoothed_ms) / 8

    def wake(self, now_ms: float) -> None:
        """After a pause, the window halves for each time-out that fits into it (RFC 2861)."""
        if (halvings := (now_ms - self.last_sent_ms) / self.timeout_ms) >= 1:
            self.window = max(self.window >> int(halvings), self.initial_window)
            self.most_in_flight = 0


class Flight:
    """Plays one flight out. The lists have an entry for each segment."""

    def __init__(self, sender: Sender, receiver: Receiver) -> None:
        self.sent_ms: list[float] = []
        self.arrived_ms: list[float] = []
        self.ends: list[int] = []  # In bytes from the start of the flight.
        self.waits: list[int] = []  # The round trips of acknowledgements behind the segment.
        self._sender, self._receiver = sender, receiver
        self._first_window = sender.window
        self._written = self._sent = 0
        self._acked = 0  # In segments.
        self._probed = 0  # No second probe is sent until this many are acknowledged.
        self._timed_out = False  # Since the latest acknowledgement.

    def play(self, writes: Sequence[Write], start_ms: float) -> None:
        sender, receiver, acks = self._sender, self._receiver, self._receiver.acks
        left, now_ms, heard_ms = deque(writes), start_ms, start_ms
        write_ms, unwritten = start_ms + left[0].after_ms, left[0].size_bytes
        rearmed = False  # Whether it was an acknowledgement that last set the timer.
        while (unsent := bool(left) or self._sent < self._written) or acks:
            ack_ms = acks[0][0] if acks else inf
            timer_ms = receiver.timer_ms if unsent else inf
            probe_ms = self._probe_ms(heard_ms, now_ms)
            timeout_ms = max(self._timeout_ms(heard_ms, rearmed), now_ms)
            now_ms = min(ack_ms, write_ms, probe_ms, timer_ms, timeout_ms)
            count, by_ack = len(self.ends), False
            if now_ms == ack_ms:
                self._acknowledged(now_ms, acks.popleft()[1])
                heard_ms, by_ack, rearmed = now_ms, True, True
            elif now_ms == write_ms:
                write_ms = inf
                if count == self._acked:
                    sender.wake(now_ms)
                    heard_ms = now_ms
            elif now_ms == probe_ms:
                self._probe(now_ms)
                heard_ms, rearmed = now_ms, False
            elif now_ms == timeout_ms:
                self._time_out(now_ms)
                heard_ms, rearmed = now_ms, False
            else:
                receiver.expire()
            if left and write_ms == inf:  # The program computes on once its write has been taken.
                unwritten -= self._buffer(unwritten)
                if not unwritten:
                    left.popleft()
                    if left:
                        write_ms, unwritten = now_ms + left[0].after_ms, left[0].size_bytes
            while self._sent < self._written and len(self.ends) - self._acked < sender.window:
                self._send(now_ms, by_ack)
        sender.widen(len(self.ends) - self._acked)  # The peer's answer acknowledges the rest.

    def arrival_ms(self, at_bytes: int) -> float:
        """When the receiver has this much of the flight, or all of it."""
        return self.arrived_ms[min(bisect_left(self.ends, at_bytes), len(self.ends) - 1)]

    def _buffer(self, size_bytes: int) -> int:
        held_bytes = self._written - (self.ends[self._acked - 1] if self._acked else 0)
        taken = max(min(size_bytes, self._sender.buffer_bytes - held_bytes), 0)
        self._written += taken
        return taken

    def _acknowledged(self, now_ms: float, count: int) -> None:
        self._sender.widen(count - self._acked)
        self._sender.time(now_ms - self.sent_ms[self._acked])
        self._acked, self._timed_out = count, False

    def _probe_ms(self, heard_ms: float, now_ms: float) -> float:
        """A slow link can hold the first acknowledgement past the tail loss probe (RFC 8985)."""
        if self._acked == len(self.ends) or self._acked < self._probed or self._timed_out:
            return inf
        return max(self._probe_due_ms(heard_ms), now_ms)

    def _probe_due_ms(self, heard_ms: float) -> float:
        alone = len(self.ends) - self._acked == 1
        wait_ms = 2 * self._sender.smoothed_ms + (MIN_RTO_MS if alone else 2)
        return min(max(heard_ms, self.sent_ms[-1]) + wait_ms, heard_ms + self._sender.timeout_ms)

    def _timeout_ms(self, heard_ms: float, rearmed: bool) -> float:
        if self._acked == len(self.ends):
            return inf
        timeout_ms = self._sender.timeout_ms
        if rearmed and self._acked < self._probed:
            # Where a second probe is due but not allowed, Linux counts the time-out from when the
            # oldest segment left, and not from the acknowledgement: tcp_send_loss_probe.
            return max(self._probe_due_ms(heard_ms), self.sent_ms[self._acked] + timeout_ms)
        return heard_ms + timeout_ms * (2 if self._timed_out else 1)

    def _time_out(self, now_ms: float) -> None:
        """The oldest segment is sent again. The next acknowledgement shows that nothing was lost,
        and restores the window (RFC 3522), so the cost is the copy's place on the link."""
        if self._timed_out:
            raise CannotPredict("the link is so slow that TCP would time out again and again")
        self._timed_out = True
        self._repeat(now_ms, self._acked)

    def _repeat(self, now_ms: float, segment: int) -> None:
        size_bytes = self.ends[segment] - (self.ends[segment - 1] if segment else 0)
        self._sender.wire.carry(now_ms, size_bytes + HEADER_BYTES)

    def _probe(self, now_ms: float) -> None:
        if self._sent < self._written:
            self._send(now_ms, by_ack=False)
        else:
            self._repeat(now_ms, len(self.ends) - 1)
        self._probed = len(self.ends)

    def _send(self, now_ms: float, by_ack: bool) -> None:
        sender, wire = self._sender, self._sender.wire
        size_bytes = min(self._written - self._sent, wire.segment_bytes)
        arrived_ms = wire.carry(now_ms, size_bytes + HEADER_BYTES)
        self._receiver.receive(arrived_ms, size_bytes)
        self.waits.append(self._waits(by_ack and wire.was_idle))
        self._sent += size_bytes
        self.sent_ms.append(now_ms)
        self.arrived_ms.append(arrived_ms)
        self.ends.append(self._sent)
        sender.last_sent_ms = now_ms
        sender.most_in_flight = max(sender.most_in_flight, len(self.ends) - self._acked)

    def _waits(self, stalled: bool) -> int:
        """Of the next segment, by the rules of `round_trips` in docs/method/decoding.md."""
        waits, number = self.waits, len(self.waits) + 1
        opener, self._first_window = slow_start.released_by(number, self._acked, self._first_window)
        found = waits[-1] if waits else 0
        if opener is not None:
            found = max(found, waits[opener] + 1)
        return max(found, waits[self._acked - 1] + 1) if stalled else found
