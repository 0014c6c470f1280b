"""When Linux acknowledges the segments of a flight."""

from collections import deque
from math import inf

from pqtls.analysis.predict.wire import HEADER_BYTES, Wire

# TCP_MAX_QUICKACKS and TCP_DELACK_MIN, in Linux's include/net/tcp.h.
QUICK_ACKS = 16
DELAYED_ACK_MS = 40.0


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
