"""Follows each datagram back to the one that it waited for, and blames the time between them."""

from math import inf

from pqtls.analysis.capture.quic.connections import Level
from pqtls.analysis.capture.quic.decoder import QuicTrace
from pqtls.analysis.capture.quic.releases import Reason
from pqtls.analysis.capture.trace import BURST_NS, OVERHEAD_NS
from pqtls.analysis.why.cpu_time import within_records
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import LETTERS, Cause, CriticalPath, Span
from pqtls.analysis.why.quic.words import words

# A receiver may hold an acknowledgement back by 25 ms: RFC 9000, section 18.2.
DELAYED_ACK_NS = 5_000_000
_TRIPS = {
    Reason.ANSWER: Cause.ROUND_TRIP,
    Reason.RETRY: Cause.RETRY,
    Reason.AMPLIFICATION: Cause.AMPLIFICATION,
    Reason.TIMER: Cause.ROUND_TRIP,
}
_UNLESS_PACED = {Cause.SERVER_PACING: Cause.SERVER, Cause.CLIENT_PACING: Cause.CLIENT_FINISH}


class _Walk:
    """`spans` grows backwards in time."""

    def __init__(self, trace: QuicTrace, known: Known) -> None:
        self.spans: list[Span] = []
        self.marks: dict[int, str] = {}
        self._trace, self._known, self._path = trace, known, trace.path
        self._server_bytes = trace.end_of(False, "Finished") or inf
        self._client_bytes = trace.end_of(True, "Finished") or inf
        self._left_ns = 0
        self._purpose = Cause.ROUND_TRIP  # Of the round trip that ends with a bare acknowledgement.
        packets = trace.packets
        lost = (i for i, p in enumerate(packets) if p.skipped or p.retransmission)
        self._first_loss = next((i for i in lost if not packets[i].from_client), len(packets))

    def back_from(self, index: int) -> None:
        packets, found = self._trace.packets, self._trace.releases.found
        while index:
            by, reason, _ = found[index]
            datagram = packets[index]
            self._left_ns = datagram.time_ns - packets[by].time_ns
            if datagram.start == datagram.end:
                self.marks[index] = LETTERS["PING" if datagram.probe else "ACK"]
            if datagram.from_client:
                self._at_client(index, reason)
            elif packets[by].from_client:
                self._across(by, index, reason)
            else:
                self._at_server(by, index, reason)
            index = by
        self._left_ns = self._trace.lead_ns or 0
        self._spend(Cause.CLIENT_HELLO)
        # A single gap is more likely a hiccup.
        for paced, work in _UNLESS_PACED.items():
            if sum([cause is paced for cause, _ in self.spans]) == 1:
                self.spans = [(work if c is paced else c, span_ns) for c, span_ns in self.spans]

    def _spend(self, cause: Cause, most_ns: float = inf) -> None:
        """Gives the latest part of what is left, or all of it, to a cause."""
        if (span_ns := int(min(self._left_ns, most_ns))) >= 1:
            self._left_ns -= span_ns
            self.spans.append((cause, span_ns))

    def _at_client(self, index: int, reason: Reason) -> None:
        datagram, reached = self._trace.packets[index], self._trace.milestones
        if reason is Reason.TIMER:
            self._spend(Cause.PROBE_TIMEOUT)
        elif reason is Reason.REPAIR:
            self._purpose = Cause.RESENT_BY_CLIENT
            self._spend(Cause.RESENT_BY_CLIENT)
        elif reason is Reason.CLIENT_WINDOW:
            self._purpose = Cause.CLIENT_WINDOW
        elif reason is Reason.FOLLOWS and self._is_paced() and self._known.client_cpu_ms is None:
            self._spend(Cause.CLIENT_PACING, self._left_ns - BURST_NS)
        if index > (reached.client_finished or 0):
            if datagram.new_bytes:
                self._spend(Cause.CLIENT_REQUEST, BURST_NS)
            elif self._left_ns > DELAYED_ACK_NS:
                self._spend(Cause.DELAYED_ACK)
            self._spend(Cause.CLIENT_CPU_WAIT, self._left_ns - BURST_NS)
            self._spend(Cause.LINK_DELAY)
        elif datagram.start < min(datagram.end, self._trace.hellos_end) or index < (
            reached.server_hello or 0
        ):
            self._spend(Cause.CLIENT_HELLO)
        elif self._trace.client_signature_scheme is not None and datagram.new_bytes:
            self._spend(Cause.CLIENT_SIGN)
        else:  # Even an acknowledgement needs the handshake's keys.
            self._spend(Cause.CLIENT_FINISH)

    def _is_paced(self) -> bool:
        """Of a gap within a flight. Neither of the lab's ends paces."""
        return not self._known.link and self._left_ns > max(self._path.rtt_ns / 100, 2 * BURST_NS)

    def _work(self, index: int, opening: bool) -> Cause:
        datagram = self._trace.packets[index]
        if datagram.start < self._server_bytes and index <= (
            self._trace.milestones.server_finished or 0
        ):
            return Cause.SERVER
        mutual = self._trace.client_signature_scheme is not None
        return Cause.SERVER_VERIFY if mutual and opening else Cause.SERVER_RESPONSE

    def _lost(self, index: int) -> Cause:
        reached = self._trace.milestones
        counted = max(reached.first_byte or 0, reached.client_finished or 0)
        return Cause.LOST_IN_BODY if index > counted else Cause.RESENT_BY_SERVER

    def _across(self, by: int, index: int, reason: Reason) -> None:
        """A datagram of the client's, and one of the server's that it has set off."""
        path, packets = self._path, self._trace.packets
        trip_ns = path.trip_ns(packets, by, index)
        self._spend(Cause.TRANSMISSION, self._left_ns - max(trip_ns, path.rtt_ns - path.jitter_ns))
        excess = self._work(index, reason is Reason.ANSWER)
        if reason is Reason.REPAIR:
            trip = excess = self._lost(index)
        elif reason is Reason.SERVER_WINDOW and index > self._first_loss:
            trip = Cause.SHRUNK_WINDOW
        elif reason is Reason.SERVER_WINDOW:
            in_handshake = packets[index].start < self._server_bytes
            trip = Cause.SERVER_WINDOW if in_handshake else Cause.RESPONSE_WINDOW
        else:
            trip = _TRIPS.get(reason, self._purpose)
        if reason is Reason.TIMER:
            excess = Cause.PROBE_TIMEOUT
        elif reason is Reason.ACK and self._left_ns > path.rtt_ns + DELAYED_ACK_NS:
            if packets[index].missing and self._left_ns > 2 * path.rtt_ns + DELAYED_ACK_NS:
                excess = Cause.PROBE_TIMEOUT
            elif packets[index].levels == {Level.APPLICATION}:
                excess = Cause.DELAYED_ACK
        late_ns: float = self._left_ns - path.rtt_ns
        # With jitter, only the server's own record tells its time from the link's.
        if path.jitter_ns and excess.part == "server" and self._known.server_cpu_ms is not None:
            own_ms = (
                self._known.server_cpu_ms
                if excess is Cause.SERVER and reason is Reason.ANSWER
                else 0
            )
            late_ns = max(own_ms * 1e6, late_ns - path.jitter_ns)
        self._spend(excess, late_ns)
        self._spend(trip)

    def _at_server(self, by: int, index: int, reason: Reason) -> None:
        datagram = self._trace.packets[index]
        self._spend(Cause.TRANSMISSION, self._left_ns - self._trace.releases.idle_ns(by, index))
        if reason is Reason.TIMER:
            self._spend(Cause.PROBE_TIMEOUT)
        elif datagram.retransmission and self._left_ns > BURST_NS:
            self._spend(self._lost(index))
        elif datagram.missing and datagram.start == datagram.end and self._left_ns > DELAYED_ACK_NS:
            self._spend(Cause.TIMER)  # Such as the one that has nginx try the path's MTU.
        elif self._is_paced() and not self._signs(index):
            self._spend(Cause.SERVER_PACING)
        self._spend(Cause.LINK_DELAY, self._path.jitter_ns)
        self._spend(Cause.TRANSMISSION, BURST_NS)
        self._spend(self._work(index, False))

    def _signs(self, index: int) -> bool:
        """Whether the server may have sent its certificates before it made its signature."""
        datagram, trace = self._trace.packets[index], self._trace
        ends = (trace.end_of(False, name) for name in ("ServerHello", "Certificate"))
        return any(end is not None and datagram.start <= end < datagram.end for end in ends)


def critical_path(trace: QuicTrace, round_trips: int | None, known: Known) -> CriticalPath:
    path, reached = trace.path, trace.milestones
    marks = {i: LETTERS["Retry"] for i, p in enumerate(trace.packets) if Level.RETRY in p.levels}
    last = reached.ending(known.until)
    if reached.client_finished is None or reached.server_finished is None or last is None:
        return CriticalPath(path.rtt_ns, path.down_ns_per_byte, (), marks)
    walk = _Walk(trace, known)
    walk.back_from(last)
    spans = within_records(walk.spans, known, OVERHEAD_NS / 1e6 if known.link else 0)[::-1]
    why = words(trace, round_trips, spans, known)
    return CriticalPath(path.rtt_ns, path.down_ns_per_byte, (), walk.marks | marks, spans, why)
