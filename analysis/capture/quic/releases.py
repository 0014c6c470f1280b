"""What each datagram waited for. The round trips and the critical path both follow from this.

The capture is the client's. It shows what the client had when it sent, and of the server only
what its acknowledgements, its limits and the times of arrival give away.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from pqtls.analysis.capture.quic.connections import Level
from pqtls.analysis.capture.quic.datagrams import Datagram
from pqtls.analysis.capture.quic.path import Path
from pqtls.analysis.capture.trace import BURST_NS, OVERHEAD_NS, Trace
from pqtls.analysis.model.quic import AMPLIFICATION, DATAGRAM_BYTES, USUAL_WINDOW_BYTES


class Reason(Enum):
    FOLLOWS = auto()  # It came behind its sender's datagram before it.
    ANSWER = auto()  # It opens a turn, which needed the peer's messages.
    ACK = auto()  # It has no data, and acknowledges the peer's.
    RETRY = auto()
    AMPLIFICATION = auto()
    SERVER_WINDOW = auto()
    CLIENT_WINDOW = auto()
    REPAIR = auto()  # An acknowledgement has shown that its data was lost.
    TIMER = auto()  # A probe time-out.


Trip = tuple[Reason, int]  # A round trip, with the index of the datagram that had to wait for it.


class Release(NamedTuple):
    by: int  # The index of the datagram that it waited for last. The first has itself.
    reason: Reason
    trips: tuple[Trip, ...]  # The longest chain of round trips behind it, even if that was hidden.


@dataclass(slots=True)
class _Side:
    """An end's datagrams so far."""

    turn_starts: list[int]  # The positions at which it has to wait for the peer's messages.
    turn: int = -1
    sent: list[int] = field(default_factory=list)
    data: list[int] = field(default_factory=list)
    turn_bytes: int = 0  # UDP payload.
    heard: int = -1
    lost: bool = False

    def opens_turn(self, datagram: Datagram) -> bool:
        turn = bisect_right(self.turn_starts, datagram.end - 1) - 1
        opens = datagram.new_bytes and turn > self.turn
        if opens:
            self.turn, self.turn_bytes = turn, 0
        return opens


class Releases:
    """`found` has an entry for each of `datagrams`."""

    def __init__(
        self,
        trace: Trace,
        datagrams: Sequence[Datagram],
        path: Path,
        retry: tuple[int, int] | None,
        window_bytes: int | None,
    ) -> None:
        """`retry` and `window_bytes` are as in `QuicTrace`."""
        self._trace, self._all, self._path = trace, datagrams, path
        self._retry, self._window_bytes = retry, window_bytes
        self._server_bytes = trace.end_of(False, "Finished") or inf
        self._hellos = [m.end or 0 for m in trace.messages if m.name == "ClientHello"]
        retried = trace.end_of(False, "HelloRetryRequest")
        turns = filter(None, (retried, trace.end_of(False, "Finished")))
        self._client, self._server = _Side([0, *self._hellos]), _Side([0, *turns])
        self._pause_ns = max(path.rtt_ns / 4, BURST_NS)
        self._spent = [0] * len(datagrams)  # Its sender's UDP payload, through each datagram.
        # For each of the client's datagrams: how much the server may have sent once it has it.
        self._allowances: list[float] = []
        self._limits: list[Reason] = []
        self._validated = retry is not None
        self._waited = 0  # The place in `_allowances` that the server has had to wait for.
        self.found: list[Release] = []
        for index, datagram in enumerate(datagrams):
            self._add(index, datagram)

    def _add(self, index: int, datagram: Datagram) -> None:
        own = self._client if datagram.from_client else self._server
        self._spent[index] = datagram.udp_bytes + (self._spent[own.sent[-1]] if own.sent else 0)
        has_data = datagram.end > datagram.start
        if not index:
            own.opens_turn(datagram)
            release = Release(0, Reason.FOLLOWS, ())
        elif datagram.from_client:
            release = self._client_data(index) if has_data else self._client_bare(index)
        else:
            own.lost |= datagram.skipped > 0 or datagram.in_order < datagram.end
            release = self._server_data(index) if has_data else self._server_bare(index)
        if has_data:
            if own.data and len(earlier := self.found[own.data[-1]].trips) > len(release.trips):
                release = release._replace(trips=earlier)
            own.data.append(index)
            own.turn_bytes += datagram.udp_bytes
            own.lost |= datagram.retransmission
        self.found.append(release)
        own.sent.append(index)
        own.heard = datagram.heard
        if datagram.from_client:
            self._allow(index)

    def _after(self, by: int, reason: Reason) -> Release:
        return Release(by, reason, self.found[by].trips)

    def _across(self, by: int, reason: Reason, index: int) -> Release:
        """A datagram of the server's that one of the client's has set off."""
        return Release(by, reason, (*self.found[by].trips, (reason, index)))

    # The client

    def _client_data(self, index: int) -> Release:
        own, datagram, reached = self._client, self._all[index], self._trace.milestones
        if self._retry and index == self._retry[1]:
            own.turn_bytes = 0
            return self._after(self._retry[0], Reason.ANSWER)
        if own.opens_turn(datagram) and own.turn:
            answered = reached.retry if own.turn < len(self._hellos) else self._flight_end(index)
            if answered is not None and answered < index:
                return self._after(answered, Reason.ANSWER)
            own.turn -= 1  # It is early data.
        previous = own.data[-1] if own.data else 0
        ack = self._newest_ack(previous)
        if datagram.retransmission and (ack is None or self._path.lossless):
            return self._after(previous, Reason.TIMER)
        full = own.lost or own.turn_bytes > USUAL_WINDOW_BYTES - DATAGRAM_BYTES
        waited = full and datagram.time_ns - self._all[previous].time_ns > BURST_NS
        if ack is None or not (waited or datagram.retransmission):
            return self._after(previous, Reason.FOLLOWS)
        reason = Reason.REPAIR if datagram.retransmission else Reason.CLIENT_WINDOW
        *earlier, (last, _) = self.found[ack].trips or [(Reason.ACK, 0)]
        trips = (*earlier, (reason, index)) if last is Reason.ACK else self.found[ack].trips
        return Release(ack, reason, trips)

    def _newest_ack(self, since: int) -> int | None:
        """The server's latest datagram after that one to acknowledge something new."""
        sent = self._server.sent
        for place in range(len(sent) - 1, bisect_right(sent, since) - 1, -1):
            if self._all[sent[place]].heard > (self._all[sent[place - 1]].heard if place else -1):
                return sent[place]
        return None

    def _flight_end(self, index: int) -> int | None:
        """What overtook the ServerHello may have been dropped, and then a repeat was needed."""
        reached, data = self._trace.milestones, self._server.data
        hello, end = reached.server_hello or 0, reached.server_finished
        early = (self._all[i] for i in data[: bisect_left(data, hello)])
        if end is None or not any(Level.HANDSHAKE in each.levels for each in early):
            return end
        heard = data[: bisect_right(data, self._all[index].heard)]
        return max([end, *(i for i in heard if self._all[i].start < self._server_bytes)])

    def _client_bare(self, index: int) -> Release:
        datagram, own = self._all[index], self._client
        if datagram.heard > own.heard:
            return self._after(datagram.heard, Reason.ACK)
        if datagram.probe and datagram.time_ns - self._all[index - 1].time_ns > BURST_NS:
            return self._after(index - 1, Reason.TIMER)
        return self._after(index - 1, Reason.FOLLOWS if index - 1 in own.sent[-1:] else Reason.ACK)

    def _allow(self, index: int) -> None:
        datagram = self._all[index]
        self._validated |= Level.HANDSHAKE in datagram.levels
        amplified = inf if self._validated else AMPLIFICATION * self._spent[index]
        # In slow start, each acknowledged byte leaves the window and also widens it. A sender may
        # begin a datagram while there is any room.
        acked_bytes = self._spent[datagram.heard] if datagram.heard >= 0 else 0
        window = (self._window_bytes or inf) + 2 * acked_bytes + DATAGRAM_BYTES
        self._allowances.append(min(amplified, window))
        self._limits.append(Reason.AMPLIFICATION if amplified <= window else Reason.SERVER_WINDOW)

    # The server

    def _server_bare(self, index: int) -> Release:
        datagram, own = self._all[index], self._server
        if Level.RETRY in datagram.levels:
            return self._across(
                self._latest_in_time(index, self._client.data) or 0, Reason.RETRY, index
            )
        if datagram.heard > own.heard:
            return self._across(datagram.heard, Reason.ACK, index)
        if not own.sent:  # Even its first flight was lost.
            by = self._latest_in_time(index, self._client.data) or 0
            return self._across(by, Reason.TIMER if datagram.probe else Reason.ACK, index)
        paused = datagram.time_ns - self._all[own.sent[-1]].time_ns > self._pause_ns
        return self._after(
            own.sent[-1], Reason.TIMER if datagram.probe and paused else Reason.FOLLOWS
        )

    def _server_data(self, index: int) -> Release:
        own, datagram = self._server, self._all[index]
        limit = self._limit_passed(index)
        if own.opens_turn(datagram) or not own.data:
            release = self._answer(index)
            # On a slow link, a response may queue behind the server's tickets.
            ahead = own.sent[-1] if own.sent and self._all[own.sent[-1]].stream_bytes else None
            sending_ns = datagram.ip_bytes * self._path.down_ns_per_byte
            if ahead and BURST_NS < sending_ns > self.idle_ns(ahead, index) - self._path.jitter_ns:
                return Release(ahead, Reason.FOLLOWS, release.trips)
            return release
        previous = own.data[-1]
        release = self._after(previous, Reason.FOLLOWS)
        if self.idle_ns(previous, index) > self._pause_ns:
            release = self._after_pause(previous, index, limit) or release
        if limit and len((hidden := self._across(*limit, index)).trips) > len(release.trips):
            release = release._replace(trips=hidden.trips)
        return release

    def idle_ns(self, previous: int, index: int) -> float:
        """Between two of the server's datagrams, while the link had nothing of its to send."""
        sent_bytes = self._spent[index] - self._spent[previous]
        sent_bytes += self._all[index].ip_bytes - self._all[index].udp_bytes
        took_ns = self._all[index].time_ns - self._all[previous].time_ns
        return took_ns - sent_bytes * self._path.down_ns_per_byte

    def _limit_passed(self, index: int) -> tuple[int, Reason] | None:
        """The client's datagram without which this one would break a limit, if that is news."""
        if self._all[index].start >= self._server_bytes:
            return None
        place = bisect_left(self._allowances, self._spent[index], self._waited)
        if place == self._waited:
            return None
        sent = self._client.sent
        if place == len(sent) or (
            self._path.trip_ns(self._all, sent[place], index)
            < self._path.rtt_ns / 2 - self._path.jitter_ns - OVERHEAD_NS
        ):
            # quic-go fills any datagram that it may begin. A server that goes further keeps to no
            # such limit, or a token from an earlier visit has lifted it.
            if self._spent[index] - self._all[index].udp_bytes >= self._allowances[self._waited]:
                self._validated, self._window_bytes = True, None
                self._allowances = [inf] * len(sent)
            return None
        self._waited = place
        return sent[place], self._limits[place - 1]

    def _answer(self, index: int) -> Release:
        datagram, client = self._all[index], self._client
        turn = max(self._server.turn, 0)
        needed = self._hellos[turn] if turn < len(self._hellos) else None
        if self._retry:
            asked = client.data[bisect_left(client.data, self._retry[1]) :]
        else:
            asked = client.data
        if needed is not None:
            asked = [i for i in asked if self._all[i].in_order >= needed] or asked
        heard = asked[: bisect_right(asked, datagram.heard)]
        by = heard[-1] if heard else self._latest_in_time(index, asked) or next(iter(asked), 0)
        since = self._server.sent[bisect_right(self._server.sent, by) :]
        holes = datagram.in_order < datagram.end or any(self._all[i].missing for i in since)
        holes |= datagram.missing > 0 or (client.lost and not self._path.lossless)
        responds = datagram.start >= self._server_bytes
        if (
            datagram.retransmission
            or (datagram.skipped and not self._all[index - 1].new_bytes)
            or (responds and holes)
        ):
            # The first copy of its answer was lost, or at least the start of it.
            later = self._latest_in_time(index, client.sent) or by
            late = not responds or not self._is_prompt(by, index)
            if later > by and late and self._is_prompt(later, index):
                return self._across(later, Reason.REPAIR, index)
        return self._across(by, Reason.ANSWER, index)

    def _after_pause(
        self, previous: int, index: int, limit: tuple[int, Reason] | None
    ) -> Release | None:
        datagram = self._all[index]
        by = self._latest_in_time(index, self._client.sent)
        # The server had that one already when it sent the datagram before.
        if by is not None and self._path.trip_ns(self._all, by, previous) > self._path.rtt_ns:
            by = None
        if limit and not datagram.retransmission:
            late = by is not None and by > limit[0] and not self._is_prompt(limit[0], index)
            return self._across(by if late and by else limit[0], limit[1], index)
        if datagram.retransmission:
            if by is None:
                return self._after(previous, Reason.TIMER)
            return self._across(by, Reason.REPAIR, index)
        if by is None or not self._is_prompt(by, index):
            return None
        return self._across(by, self._stalled_by(previous, index), index)

    def _stalled_by(self, previous: int, index: int) -> Reason:
        """Where the bytes that arrived prove no limit. Those that were lost have counted too."""
        if self._all[index].start >= self._server_bytes:
            return Reason.SERVER_WINDOW
        lost_bytes = DATAGRAM_BYTES * sum(
            [self._all[i].skipped for i in (*self._server.sent, index)]
        )
        spent_bytes = self._spent[previous] + lost_bytes + DATAGRAM_BYTES
        place = max(bisect_right(self._client.sent, self._all[previous].heard) - 1, self._waited)
        at_limit = (
            self._limits[place] is Reason.AMPLIFICATION and spent_bytes > self._allowances[place]
        )
        return Reason.AMPLIFICATION if at_limit else Reason.SERVER_WINDOW

    def _latest_in_time(self, index: int, sent: Sequence[int]) -> int | None:
        """The client's latest of these that can have reached the server before it sent this one."""
        path, datagram = self._path, self._all[index]
        shortest_ns = path.rtt_ns * 0.9 - path.jitter_ns
        latest_ns = datagram.time_ns - datagram.ip_bytes * path.down_ns_per_byte - shortest_ns
        count = bisect_right(
            sent, latest_ns, key=lambda at: self._all[at].time_ns + path.queued_ns[at]
        )
        return sent[count - 1] if count else None

    def _is_prompt(self, by: int, index: int) -> bool:
        late_ns = self._path.trip_ns(self._all, by, index) - self._path.rtt_ns
        return late_ns < self._pause_ns + self._path.jitter_ns + OVERHEAD_NS
