"""The cause of each extra round trip over QUIC, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from pqtls.analysis.capture.quic.decoder import QuicTrace
from pqtls.analysis.capture.quic.releases import Reason, Trip
from pqtls.analysis.capture.trace import BURST_NS
from pqtls.analysis.model.quic import AMPLIFICATION, DATAGRAM_BYTES
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import Cause, Span
from pqtls.analysis.why.wording import HIDDEN, plus, response_words, retry_words

_LOSSES = {
    Cause.RESENT_BY_CLIENT: "a lost datagram of the client's was sent again",
    Cause.RESENT_BY_SERVER: "a lost datagram of the server's was sent again",
    Cause.SHRUNK_WINDOW: "a loss shrank the window",
    Cause.PROBE_TIMEOUT: "a probe time-out ran out",
}
_CAUSES = {
    Reason.AMPLIFICATION: Cause.AMPLIFICATION,
    Reason.SERVER_WINDOW: Cause.SERVER_WINDOW,
    Reason.CLIENT_WINDOW: Cause.CLIENT_WINDOW,
}
_PACING = {Cause.SERVER_PACING: "server", Cause.CLIENT_PACING: "client"}


def words(trace: QuicTrace, round_trips: int | None, spans: Sequence[Span], known: Known) -> str:
    """They account for every round trip after the first, if those can be counted."""
    trips = trace.releases.found[trace.milestones.client_finished or 0].trips
    causes = [cause for cause, span_ns in spans if span_ns > BURST_NS]
    found, left = [], len(trips) - 1
    if trace.retry:
        found.append(f"a Retry checks the client's address {plus(1)}")
        left -= 1
    if retried := retry_words(trace):
        found.append(retried)
        left -= 1
    for reason, count in Counter(reason for reason, _ in trips if reason in _CAUSES).items():
        on_path = _CAUSES[reason] in {cause for cause, _ in spans}
        shrunk = (
            reason is not Reason.AMPLIFICATION and not on_path and Cause.SHRUNK_WINDOW in causes
        )
        # On a path too short to count them, only the amplification limit is certain.
        if not shrunk and (round_trips or reason is Reason.AMPLIFICATION) and left > 0:
            hidden = "" if on_path or not round_trips else HIDDEN
            first = next(trip for trip in trips if trip[0] is reason)
            found.append(_limit(trace, first, plus(count if round_trips else 1, hidden)))
            left -= count
    rest = " and ".join([text for cause, text in _LOSSES.items() if cause in causes])
    if round_trips and left > 0:
        found.append(f"{rest or 'a datagram was sent again'} {plus(left)}")
    elif rest:
        found.append(rest)
    found += _pacing(spans)
    if known.until != "connect_ms" and round_trips:
        found += response_words(causes, "datagram")
    return "; ".join(found)


def _limit(trace: QuicTrace, trip: Trip, cost: str) -> str:
    reason, index = trip
    if reason is Reason.AMPLIFICATION:
        return _amplification(trace, index, cost)
    if reason is Reason.SERVER_WINDOW:
        window = f" of {trace.window_bytes:,}" if trace.window_bytes else ""
        size_bytes = trace.end_of(False, "Finished")
        return f"the server's {size_bytes:,} bytes exceed its congestion window{window} {cost}"
    what = f"the ClientHello's {trace.hellos_end:,} bytes"
    if trace.packets[index].start >= trace.hellos_end:
        size_bytes = (trace.end_of(True, "Finished") or 0) - trace.hellos_end
        what = f"the {size_bytes:,} bytes with the client's certificate"
    return f"{what} exceed the client's congestion window {cost}"


def _amplification(trace: QuicTrace, index: int, cost: str) -> str:
    before = trace.packets[:index]
    sizes = [datagram.udp_bytes for datagram in before if not datagram.from_client]
    sent_bytes, last_bytes = sum(sizes), sum(sizes[-1:])
    # It had the hello, and as many of the client's repeats as its own bytes prove.
    proved_bytes = (sent_bytes - last_bytes + 1) / AMPLIFICATION
    least_bytes = max(trace.udp_bytes_until(True, trace.hellos_end), proved_bytes)
    totals = accumulate(datagram.udp_bytes for datagram in before if datagram.from_client)
    received_bytes = next((total for total in totals if total >= least_bytes), round(least_bytes))
    limit_bytes = AMPLIFICATION * received_bytes
    # Its datagrams need not end right at the limit. Those that were lost are not seen.
    stopped = f"{limit_bytes:,} bytes,"
    if sent_bytes != limit_bytes and sent_bytes > limit_bytes - DATAGRAM_BYTES:
        stopped = f"{sent_bytes:,} bytes, just {'under' if sent_bytes < limit_bytes else 'over'}"
    text = (
        f"the server stopped at {stopped} three times the client's {received_bytes:,}, which is "
        f"QUIC's amplification limit {cost}"
    )
    if padded_bytes := trace.padding_to_save_bytes:
        text += f", and a first flight padded to {padded_bytes:,} bytes would avoid it"
    return text


def _pacing(spans: Sequence[Span]) -> Iterator[str]:
    for cause, who in _PACING.items():
        if paced_ns := sum([span_ns for each, span_ns in spans if each is cause]):
            yield f"the {who} paced its datagrams, which took {paced_ns / 1e6:.3g} ms"
