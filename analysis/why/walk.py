"""The critical path: from the last packet that counts back to the first SYN, what each awaited.

A step explains the time between a packet and the one that it waited for, and returns that one.
So the steps cover the whole time exactly, and work that ran beside the path is not counted.
"""

from collections.abc import Sequence
from math import inf

from pqtls.analysis.capture import Handshake, Packet
from pqtls.analysis.capture.repeats import TIMER_NS, TIMER_ROUND_TRIPS
from pqtls.analysis.capture.tcp import PSH, SYN
from pqtls.analysis.why.ladder import Cause
from pqtls.analysis.why.wire import Wire

Span = tuple[Cause, int]  # In nanoseconds.

# Packets this close together were sent in one go, and the kernel's work lies between them.
BURST_NS = 200_000


class Walk:
    """The steps' common ground. `spans` grows backwards in time.

    A step books a wait for a CPU wherever one would explain a gap. why/ends.py then checks that.
    """

    def __init__(self, handshake: Handshake, packets: Sequence[Packet], wire: Wire) -> None:
        """`packets` are the handshake's, as far as they count."""
        self.packets = packets
        self.wire = wire
        # Places in the two streams: the end of each Finished, and the response.
        self.client_bytes = handshake.end_of(True, "Finished") or inf
        self.server_bytes = handshake.end_of(False, "Finished") or inf
        self.response_start = handshake.response_start or inf
        self.response_end = handshake.response_end or inf
        # What the server does between the client's Finished and its response.
        mutual = handshake.client_signature_scheme is not None
        self.answering = Cause.SERVER_VERIFY if mutual else Cause.SERVER_RESPONSE
        self.spans: list[Span] = []
        self.acks: set[int] = set()  # The bare acknowledgements on the path.
        # The place in `spans` of each loss that hides computing of the server's, and its cause.
        self.hiding: list[tuple[int, Cause]] = []
        self._cut_sizes: set[tuple[bool, int]] | None = None
        self._sending_up_ns: list[float] | None = None
        self.left_ns = 0
        # Segments that came sooner than the link can send them prove that an earlier one was late.
        self.owed_ns = 0.0

    def begin(self, earlier: int, later: int) -> int:
        """Starts on the time between two packets, and returns the earlier one."""
        self.left_ns = self.packets[later].time_ns - self.packets[earlier].time_ns
        return earlier

    def spend(self, cause: Cause, most_ns: float | None = None) -> None:
        """Gives the latest part of what is left, or all of it, to a cause."""
        span_ns = self.left_ns if most_ns is None or most_ns > self.left_ns else most_ns
        if span_ns >= 1:
            self.left_ns -= int(span_ns)
            self.spans.append((cause, int(span_ns)))

    def data_before(self, index: int, from_client: bool, *, new: bool = True) -> int | None:
        """That end's latest segment with data; with `new`, not one that only repeats."""
        packets = self.packets
        for earlier in range(index - 1, 0, -1):
            packet = packets[earlier]
            if packet.from_client == from_client and (
                packet.new_bytes or (not new and packet.end > packet.start)
            ):
                return earlier
        return None

    def latest(self, index: int, from_client: bool) -> int:
        """That end's latest packet before this one, or else the first SYN."""
        for earlier in range(index - 1, 0, -1):
            if self.packets[earlier].from_client == from_client:
                return earlier
        return 0

    def was_ready(self, previous: Packet, packet: Packet) -> bool:
        """Whether a segment's bytes had been written when the one before it left.

        A write ends with PSH. Linux also sets it on full segments, in the middle of long writes.
        """
        if not previous.flags & PSH or packet.start > previous.end:
            return True
        if self._cut_sizes is None:
            cut = (p for p in self.packets if not p.flags & PSH)
            self._cut_sizes = {(p.from_client, p.end - p.start) for p in cut}
        return (packet.from_client, previous.end - previous.start) in self._cut_sizes

    def sending_up_ns(self, index: int) -> float:
        """How long a client's packet takes to get onto the link, behind those before it."""
        ns_per_byte = self.wire.up_ns_per_byte
        if not ns_per_byte:
            return 0
        if self._sending_up_ns is None:
            self._sending_up_ns, free_ns, zero_ns = [], 0.0, self.packets[0].time_ns
            for packet in self.packets:
                now_ns = packet.time_ns - zero_ns
                if packet.from_client:
                    free_ns = max(free_ns, now_ns) + packet.ip_bytes * ns_per_byte
                self._sending_up_ns.append(free_ns - now_ns)
        return self._sending_up_ns[index]

    def spend_on_sending(self, sent: int, answer: int) -> None:
        """The transmission within a round trip: up, and down."""
        down_ns = self.packets[answer].ip_bytes * self.wire.down_ns_per_byte
        sending_ns = min(self.sending_up_ns(sent) + down_ns, self.left_ns - self.shortest_rtt_ns)
        self.spend(Cause.TRANSMISSION, sending_ns)
        self.spend(Cause.TRANSMISSION, min(self.owed_ns, self.left_ns - self.wire.rtt_ns))
        self.owed_ns = 0

    def round_trip(self, sent: int, answer: int, cause: Cause, excess: Cause) -> int:
        """A client's packet, and an answer for which the server's kernel needed no computing."""
        self.begin(sent, answer)
        self.spend_on_sending(sent, answer)
        lost = excess.part == "loss"
        self.spend(excess, self.left_ns - (self.wire.rtt_ns if lost else self.wire.longest_rtt_ns))
        self.spend(cause)
        return sent

    @property
    def shortest_rtt_ns(self) -> int:
        """No answer comes sooner than this. One sample may be high by all of the jitter."""
        rtt_ns = self.wire.rtt_ns
        return max(rtt_ns - 2 * self.wire.jitter_ns - rtt_ns // 10, 0)

    def is_timer(self, wait_ns: float) -> bool:
        """Whether a wait beyond the round trip is long enough to be a retransmission timer."""
        return wait_ns > TIMER_ROUND_TRIPS * self.wire.rtt_ns + 2 * self.wire.jitter_ns + TIMER_NS

    def syn_before(self, index: int) -> int:
        """The client's latest SYN that can have been answered by this packet."""
        latest_ns = self.packets[index].time_ns - self.shortest_rtt_ns
        for earlier in range(index - 1, 0, -1):
            packet = self.packets[earlier]
            if packet.from_client and packet.flags & SYN and packet.time_ns <= latest_ns:
                return earlier
        return 0
