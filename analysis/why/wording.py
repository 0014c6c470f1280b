"""The words for causes that are the same over TCP and QUIC."""

from collections.abc import Iterator, Sequence

from pqtls.analysis.capture.trace import Trace
from pqtls.analysis.why.ladder import Cause

HIDDEN = ", hidden behind other waits"


def plus(trips: int, remark: str = "") -> str:
    return f"(+{trips} round trip{'s' * (trips > 1)}{remark})"


def retry_words(trace: Trace) -> str:
    """Of a HelloRetryRequest, if there was one."""
    if trace.end_of(False, "HelloRetryRequest") is None:
        return ""
    asked = "another key share"
    if trace.retry_group is None:
        asked = "a cookie, so another key share would save nothing"
    return f"a HelloRetryRequest asks for {asked} {plus(1)}"


def response_words(causes: Sequence[Cause], packet: str) -> Iterator[str]:
    """`packet` is the transport's word for one."""
    if trips := causes.count(Cause.RESPONSE_WINDOW):
        more = f"{trips} more round trip{'s' * (trips > 1)}"
        yield f"the response exceeds the server's window ({more})"
    if Cause.LOST_IN_BODY in causes:
        yield f"the rest of the response waited for a lost {packet}"
