"""One way of a link without loss or jitter, as docs/method/shaping.md defines it."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from pqtls.analysis.errors import PqtlsError

# IPv4 and TCP, with timestamps. A SYN has more options.
HEADER_BYTES, SYN_BYTES = 52, 60


class CannotPredict(PqtlsError):
    """The handshake leaves the model. The text is a clause that says how."""


class Wire:
    def __init__(self, way: Mapping[str, Any]) -> None:
        self.segment_bytes: int = way["mtu_bytes"] - HEADER_BYTES
        self._delay_ms: float = way["delay_ms"]
        self._ms_per_byte: float = 8 / way["rate_kbit"] if way["rate_kbit"] else 0
        self._queue_packets: int = way["queue_packets"]
        self._starts_ms: deque[float] = deque()  # Of the packets that wait for the rate limit.
        self._free_ms = 0.0
        self.was_idle = True  # Whether the latest packet found it so.

    def carry(self, sent_ms: float, ip_bytes: int) -> float:
        """When the packet arrives."""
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
