"""One handshake's account: its critical path, its words and its arrows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import NamedTuple

from pqtls.analysis.capture.quic.decoder import QuicTrace
from pqtls.analysis.capture.tcp.decoder import TcpTrace
from pqtls.analysis.capture.tcp.slow_start import DEFAULT_INITIAL_WINDOW
from pqtls.analysis.why.arrows import arrows
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import PARTS, Cause, Json, Ladder, Span
from pqtls.analysis.why.quic import critical_path as over_quic
from pqtls.analysis.why.tcp import critical_path as over_tcp

MAX_WAITS = 48
_PLACES = {int(cause): PARTS.index(cause.part) for cause in Cause}
_SERVER, _CPU_WAIT, _LOSS = map(PARTS.index, ("server", "cpu_wait", "loss"))
_NOTHING = Known()


class Case(NamedTuple):
    trace: TcpTrace | QuicTrace
    round_trips: int | None
    known: Known


@dataclass(frozen=True, slots=True)
class Account:
    """A ladder in its stored form, which costs far less to make than the objects do."""

    rtt_us: int | None
    why: str
    arrows: list[Json]
    waits: list[int]
    known: Known
    connect_us: int | None

    def parts_ms(self) -> list[float | None]:
        """In the order of `PARTS`. The wait for a CPU is unknown unless an end measured its own."""
        parts_us = [0] * len(PARTS)
        for cause, span_us in zip(self.waits[::2], self.waits[1::2], strict=True):
            parts_us[_PLACES[cause]] += span_us
        parts_ms: list[float | None] = [part_us / 1e3 for part_us in parts_us]
        if not self.known.has_waits:
            parts_ms[_CPU_WAIT] = None
        return parts_ms

    def to_json(self, attempt: int | None) -> Json:
        later = [] if self.known.until == "connect_ms" else [self.known.until, self.connect_us]
        return [attempt, self.rtt_us, self.why, self.arrows, self.waits, *later]


def window_of(trace: TcpTrace | QuicTrace, known: Known) -> int:
    """TCP's initial window, which `round_trips` must be counted with."""
    if isinstance(trace, QuicTrace):
        return DEFAULT_INITIAL_WINDOW
    return over_tcp.window_of(trace, known)


def ladder_of(trace: TcpTrace | QuicTrace, known: Known = _NOTHING) -> Ladder:
    """Needs nothing but the trace. Without its secrets, there are arrows alone."""
    round_trips = trace.round_trips(window_of(trace, known))
    return Ladder.from_json(explain(trace, round_trips, known).to_json(None))


def explain_cell(cases: Sequence[Case]) -> list[Account]:
    """On a lossy link, a slow server must be told from one whose answer was lost.

    An attempt that has the server's CPU time needs no others for that.
    """
    accounts = [explain(*case) for case in cases]
    if not (cases and cases[0].known.link and cases[0].known.link.lossy):
        return accounts
    parts_ms = [account.parts_ms() for account in accounts]
    server_ms = [(parts[_SERVER] or 0, bool(parts[_LOSS])) for parts in parts_ms]
    finished = [own for own, each in zip(server_ms, accounts, strict=True) if each.waits]
    usual_ms = median_low([ms for ms, lost in finished if not lost] or [0])
    return [
        explain(case.trace, case.round_trips, replace(case.known, usual_server_ms=usual_ms))
        if case.known.server_cpu_ms is None and (lost or own_ms > 2 * usual_ms > 0)
        else account
        for case, account, (own_ms, lost) in zip(cases, accounts, server_ms, strict=True)
    ]


def explain(trace: TcpTrace | QuicTrace, round_trips: int | None, known: Known) -> Account:
    """`round_trips` is the handshake's column of that name, which the words must agree with."""
    finished, last = trace.milestones.client_finished, trace.milestones.ending(known.until)
    connect_us, count = None, len(trace.packets)
    if finished is not None:
        connect_us = (trace.packets[finished].time_ns - trace.start_ns + 500) // 1000
        if last is not None:  # The answer to early data may come before the Finished leaves.
            count = max(finished, last) + 1
    if isinstance(trace, QuicTrace):
        path = over_quic.critical_path(trace, round_trips, known)
    else:
        path = over_tcp.critical_path(trace, trace.packets[:count], round_trips, known)
    packets = trace.packets[:count]
    waits = _waits(path.spans, packets[last].time_ns - trace.start_ns) if last else []
    drawn = arrows(packets, trace, path.marks, path.overtaken, path.rtt_ns, path.down_ns_per_byte)
    return Account(path.rtt_ns // 1000 or None, path.why, drawn, waits, known, connect_us)


def _waits(spans: Sequence[Span], total_ns: int) -> list[int]:
    """Neighbours of one cause are joined. In a long path, so are those of one stretch."""
    if len(spans) > MAX_WAITS and len(joined := _joined(spans)) > MAX_WAITS:
        size = len(joined) * len({cause for cause, _ in joined}) // MAX_WAITS + 1
        stretches = (joined[at : at + size] for at in range(0, len(joined), size))
        spans = [span for stretch in stretches for span in _by_cause(stretch)]
    waits: list[int] = []
    now_ns = now_us = 0
    for cause, span_ns in _joined(spans):
        # A capture whose clock was set back has negative gaps, which no step can spend.
        now_ns = min(now_ns + span_ns, total_ns)
        if (span_us := (now_ns + 500) // 1000 - now_us) > 0:
            waits += (int(cause), span_us)
            now_us += span_us
    return waits


def _joined(spans: Sequence[Span]) -> list[Span]:
    joined: list[Span] = []
    for cause, span_ns in spans:
        if joined and joined[-1][0] is cause:
            span_ns += joined.pop()[1]
        joined.append((cause, span_ns))
    return joined


def _by_cause(spans: Sequence[Span]) -> list[Span]:
    totals: dict[Cause, int] = {}
    for cause, span_ns in spans:
        totals[cause] = totals.get(cause, 0) + span_ns
    return list(totals.items())
