"""The critical path: from the last packet that counts back to the first SYN, what each awaited.

A step explains the time between a packet and the one that it waited for, and returns that one.
So the steps cover the whole time exactly, and work that ran beside the path is not counted.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import inf
from statistics import median_low

from pqtls.analysis.capture.tcp.connections import TcpPacket, cut_sizes
from pqtls.analysis.capture.tcp.decoder import TcpTrace
from pqtls.analysis.capture.tcp.repeats import TIMER_NS, TIMER_ROUND_TRIPS, overtaken
from pqtls.analysis.capture.tcp.rtt import measure_rtt
from pqtls.analysis.capture.trace import OVERHEAD_NS
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import Cause, Span


@dataclass(slots=True)
class Wire:
    """How long the link takes: as it is known, or as the capture shows."""

    rtt_ns: int  # Without transmission.
    longest_rtt_ns: float  # The most that the link can account for.
    jitter_ns: int
    up_ns_per_byte: float
    down_ns_per_byte: float
    local_acks: bool  # Acknowledgements come from near the client, and time no round trip.


class Walk:
    """The steps' common ground. `spans` grows backwards in time.

    A step books a wait for a CPU wherever one would explain a gap. why/cpu_time.py checks that.
    """

    def __init__(self, trace: TcpTrace, packets: Sequence[TcpPacket], known: Known) -> None:
        """`packets` are the handshake's, as far as they count."""
        self.packets = packets
        self.wire = _measure_wire(packets, known)
        self.overtaken = overtaken(packets)
        # The indexes of each end's packets: the server's, then the client's.
        self.sent: tuple[list[int], list[int]] = [], []
        for index, packet in enumerate(packets):
            self.sent[packet.from_client].append(index)
        self.server_hello = trace.milestones.server_hello or 0  # The packet that completes it.
        # Places in the two streams: the first hello's end, each Finished's, and the response.
        self.hello_bytes = trace.end_of(True, "ClientHello") or 0
        self.client_bytes = trace.end_of(True, "Finished") or inf
        self.server_bytes = trace.end_of(False, "Finished") or inf
        self.response_start = trace.response_start or inf
        self.response_end = trace.response_end or inf
        # What the server does between the client's Finished and its response.
        mutual = trace.client_signature_scheme is not None
        self.answering = Cause.SERVER_VERIFY if mutual else Cause.SERVER_RESPONSE
        self.spans: list[Span] = []
        self.acks: set[int] = set()  # The bare acknowledgements on the path.
        # The place in `spans` of each loss that hides computing of the server's, and its cause.
        self.hiding: list[tuple[int, Cause]] = []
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

    def data_before(self, index: int, from_client: bool) -> int | None:
        """That end's latest segment with new bytes. Nothing waits for one that was overtaken."""
        for earlier in range(index - 1, 0, -1):
            packet = self.packets[earlier]
            own = packet.new_bytes and packet.from_client == from_client
            if own and earlier not in self.overtaken:
                return earlier
        return None

    def latest(self, index: int, from_client: bool) -> int:
        """That end's latest packet before this one, or else the first SYN."""
        count = bisect_left(self.sent[from_client], index)
        return self.sent[from_client][count - 1] if count else 0

    def client_packets_before(self, index: int, latest_ns: float) -> Iterator[int]:
        """Those that left by that time, from the latest back."""
        sent, packets = self.sent[True], self.packets
        count = bisect_right(
            sent, latest_ns, hi=bisect_left(sent, index), key=lambda at: packets[at].time_ns
        )
        return (sent[at] for at in range(count - 1, 0, -1))

    def first_to_acknowledge(self, position: int) -> int:
        """The server's first packet that acknowledges so much. There must be one."""
        return self.sent[False][bisect_left(self._most_acked, position)]

    @cached_property
    def _most_acked(self) -> list[int]:
        return list(accumulate([self.packets[index].acked for index in self.sent[False]], max))

    @cached_property
    def turn_starts(self) -> dict[int, TcpPacket]:
        """The first segment of each of the server's turns, by what it acknowledges."""
        return {p.acked: p for p in reversed(self.packets) if p.new_bytes and not p.from_client}

    @cached_property
    def resent(self) -> list[TcpPacket]:
        """The data that was sent again because it was lost, or seemed so."""
        # A server may ignore the data of a SYN, and the client then sends it in the usual way.
        in_syn = self.packets[0].end if self.syn_data_refused else 0
        return [
            packet
            for index, packet in enumerate(self.packets)
            if packet.retransmission
            and not (packet.opening or index in self.overtaken)
            and not (packet.from_client and packet.start < in_syn)
        ]

    @cached_property
    def syn_data_refused(self) -> bool:
        answers = self.sent[False]
        return bool(answers) and self.packets[answers[0]].acked < self.packets[0].end

    def was_ready(self, previous: TcpPacket, packet: TcpPacket) -> bool:
        """Whether a segment's bytes had been written when the one before it left."""
        if not previous.push or packet.start > previous.end:
            return True
        return (packet.from_client, previous.end - previous.start) in self._cut_sizes

    @cached_property
    def _cut_sizes(self) -> set[tuple[bool, int]]:
        return cut_sizes(self.packets)

    def sending_up_ns(self, index: int) -> float:
        """How long a client's packet takes to get onto the link, behind those before it."""
        return self._queued_ns[index] if self.wire.up_ns_per_byte else 0

    @cached_property
    def _queued_ns(self) -> list[float]:
        queued_ns, free_ns = [], 0.0
        for packet in self.packets:
            now_ns = packet.time_ns - self.packets[0].time_ns
            if packet.from_client:
                free_ns = max(free_ns, now_ns) + packet.ip_bytes * self.wire.up_ns_per_byte
            queued_ns.append(free_ns - now_ns)
        return queued_ns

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
            if packet.from_client and packet.opening and packet.time_ns <= latest_ns:
                return earlier
        return 0


def _measure_wire(packets: Sequence[TcpPacket], known: Known) -> Wire:
    if link := known.link:
        up, down = (8e6 / way.rate_kbit if way.rate_kbit else 0.0 for way in (link.up, link.down))
        jitter_ns = round((link.up.jitter_ms + link.down.jitter_ms) * 1e6)
        longest_ns: float = round((link.rtt_ms + known.path_ms) * 1e6) + jitter_ns + OVERHEAD_NS
    else:
        up, down = _seen_ns_per_byte(packets)
        jitter_ns, longest_ns = 0, inf
    rtt_ns, local_acks = measure_rtt(packets, up, down, direct=link is not None)
    if link and (jitter_ns or rtt_ns > longest_ns or rtt_ns < link.rtt_ms * 1e6):
        # Jitter, a loss or a busy host has spoilt the sample.
        rtt_ns = (link.rtt_ms + known.path_ms) * 1e6
    return Wire(max(int(rtt_ns), 0), longest_ns, jitter_ns, up, down, local_acks)


def _seen_ns_per_byte(packets: Sequence[TcpPacket]) -> tuple[float, float]:
    """Up and down, from the server's segments that were cut from one write and sent at one time."""
    data = [packet for packet in packets if packet.new_bytes and not packet.from_client]
    spacings = [
        (second.time_ns - first.time_ns) / second.ip_bytes
        for first, second in pairwise(data)
        if not first.push and first.end == second.start and first.echo == second.echo
    ]
    spacing = max(median_low(spacings), 0.0) if spacings else 0.0
    hello = next((p for p in packets if p.new_bytes and p.from_client), None)
    if len(spacings) != 1 or hello is None:
        return spacing, spacing
    # One gap may be a hiccup. A link that is so slow has delayed the hello's answers as well.
    rtt_ns = measure_rtt(packets).time_ns
    ack = next((p for p in packets if p.acked and not p.from_client), data[0])
    up = (ack.time_ns - hello.time_ns - rtt_ns) / hello.ip_bytes
    down = (data[0].time_ns - hello.time_ns - rtt_ns) / data[0].ip_bytes
    return max(min(spacing, up), 0.0), max(min(spacing, down), 0.0)
