"""The critical path, checked against what client and server recorded of their CPUs.

The packets show only that an end took its time. Its CPU time says how much of that can have been
computing, and its wait for a CPU how much of the rest has a cause. An end also computes and waits
beside the path, so both are limits and neither is booked in full.
"""

from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import Cause, Span

# The client's CPU time is recorded up to its Finished, so its request is not among these.
CLIENT_WORK = (Cause.CLIENT_HELLO, Cause.CLIENT_FINISH)
SERVER_WORK = (Cause.SERVER, Cause.SERVER_RESPONSE, Cause.SERVER_VERIFY)


def within_records(spans: list[Span], known: Known, server_error_ms: float) -> list[Span]:
    """The spans run backwards in time. The server's may be too long by `server_error_ms`."""
    server_ms = None if known.server_cpu_ms is None else known.server_cpu_ms + server_error_ms
    spans = _limited(spans, SERVER_WORK, server_ms, Cause.SERVER_CPU_WAIT, known.server_wait_ms)
    return _limited(
        spans, CLIENT_WORK, known.client_cpu_ms, Cause.CLIENT_CPU_WAIT, known.client_wait_ms
    )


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
