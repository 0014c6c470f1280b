"""The critical path, checked against what the two ends recorded of their CPUs.

The packets show only that an end took its time. Its CPU time says how much of that can have been
computing, and its wait for a CPU how much of the rest has a cause. An end also computes and waits
beside the path, so both are limits and neither is booked in full.
"""

from pqtls.analysis.capture.round_trips import TIMESTAMP_TICK_NS
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import Cause
from pqtls.analysis.why.walk import Span, Walk

# The client's CPU time is recorded up to its Finished, so its request is not among these.
_CLIENT = (Cause.CLIENT_HELLO, Cause.CLIENT_FINISH)
_SERVER = (Cause.SERVER, Cause.SERVER_RESPONSE, Cause.SERVER_VERIFY)


def with_the_ends_records(walk: Walk, known: Known) -> list[Span]:
    """The walk's spans, still backwards in time."""
    spans, server_ms = walk.spans, known.server_cpu_ms
    if known.link and known.link.lossy:
        if server_ms is not None:
            spans = _apart_from_loss(walk, server_ms, known.server_wait_ms or 0)
        elif known.usual_server_ms is not None:
            spans = _apart_from_loss(walk, known.usual_server_ms, 0)
    if server_ms is not None and walk.wire.jitter_ns:  # Its time then comes from its timestamps.
        server_ms += TIMESTAMP_TICK_NS / 1e6
    spans = _limited(spans, _SERVER, server_ms, Cause.SERVER_CPU_WAIT, known.server_wait_ms)
    return _limited(
        spans, _CLIENT, known.client_cpu_ms, Cause.CLIENT_CPU_WAIT, known.client_wait_ms
    )


def _apart_from_loss(walk: Walk, computing_ms: float, waiting_ms: float) -> list[Span]:
    """A lost segment with nothing behind it makes one gap of the server's work and its timer."""
    spans = list(walk.spans)
    took_ns = sum([span_ns for cause, span_ns in spans if cause in _SERVER])
    computing_ns = round(computing_ms * 1e6)
    over_ns = took_ns - computing_ns - round(waiting_ms * 1e6)
    if over_ns > computing_ns and walk.is_timer(over_ns):  # The capture proves no repeat here.
        while over_ns > 0 and walk.is_timer(over_ns):
            span_ns, at = max((ns, at) for at, (cause, ns) in enumerate(spans) if cause in _SERVER)
            lost_ns = min(span_ns, over_ns)
            spans[at : at + 1] = (Cause.TIMER, lost_ns), (spans[at][0], span_ns - lost_ns)
            over_ns -= lost_ns
    elif walk.hiding and took_ns < computing_ns:
        at, work = walk.hiding[-1]  # The earliest, as the handshake is most of the server's work.
        lost, span_ns = spans[at]
        worked_ns = min(computing_ns - took_ns, span_ns)
        spans[at : at + 1] = (lost, span_ns - worked_ns), (work, worked_ns)
    return spans


def _limited(
    spans: list[Span],
    work: tuple[Cause, ...],
    cpu_ms: float | None,
    wait: Cause,
    wait_ms: float | None,
) -> list[Span]:
    """One end's work beyond its CPU time is a wait, and its waits beyond its record unexplained."""
    took_ns = waited_ns = 0
    for cause, span_ns in spans:
        if cause in work:
            took_ns += span_ns
        elif cause is wait:
            waited_ns += span_ns
    if cpu_ms is not None and (over_ns := took_ns - round(cpu_ms * 1e6)) > 0:
        spans = _shifted(spans, work, wait, over_ns / took_ns)
        waited_ns += over_ns
    if (over_ns := waited_ns - round((wait_ms or 0) * 1e6)) > 0:
        spans = _shifted(spans, (wait,), Cause.UNEXPLAINED, over_ns / waited_ns)
    return spans


def _shifted(spans: list[Span], causes: tuple[Cause, ...], to: Cause, share: float) -> list[Span]:
    """Gives the earlier part of each such span away: an end gets its CPU, and then computes."""
    shifted: list[Span] = []
    for cause, span_ns in spans:
        given_ns = round(span_ns * share) if cause in causes else 0
        if given_ns < span_ns:
            shifted.append((cause, span_ns - given_ns))
        if given_ns:
            shifted.append((to, given_ns))
    return shifted
