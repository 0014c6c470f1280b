"""A link by its round trip, as the tests of "why" know it."""

from pqtls.analysis.model.link import Direction, Link


def link_of(rtt_ms, jitter_ms=0, up_kbit=None, down_kbit=None, lossy=False):
    """The delay and the jitter are those of a round trip."""
    up, down = (
        Direction(rtt_ms / 2, jitter_ms / 2, loss_percent=float(lossy), rate_kbit=kbit)
        for kbit in (up_kbit, down_kbit)
    )
    return Link("known", up, down)
