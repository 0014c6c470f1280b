"""Which QUIC connections an audit makes: two hellos, and a third to explain a fault."""

from dataclasses import dataclass, replace

from pqtls.testbed.experiments.audit import plan
from pqtls.testbed.experiments.audit.connection import Hello, Reply
from pqtls.testbed.experiments.audit.groups import is_post_quantum

CLASSICAL = Hello(plan.CLASSICAL.groups, "1.3", transport="quic")
BROWSER = replace(CLASSICAL, groups=plan.BROWSER.groups)  # Its key shares need two datagrams.
SPREAD = replace(CLASSICAL, cut="datagrams")
HYBRID_ALONE = replace(CLASSICAL, groups=(plan.BROWSER_GROUP,))
NO_APPLICATION_PROTOCOL = 120  # An alert: RFC 7301, section 3.2.


@dataclass
class QuicReplies:
    """None: that connection was not made."""

    classical: Reply
    browser: Reply | None = None
    spread: Reply | None = None  # Tells the second datagram from what it holds.
    hybrid_alone: Reply | None = None  # Tells a group that is lacking from one that is passed over.

    @property
    def completed(self) -> list[Reply]:
        """The first is the reference for the certificate."""
        return [reply for reply in (self.classical, self.browser) if reply and reply.done]

    def survived(self, reply: Reply) -> bool:
        """A certificate that every hello gets is not this hello's fault, even if it is wrong."""
        return reply.done and not (
            reply.distrust and reply.chain[:1] != self.completed[0].chain[:1]
        )


def shows_http3(first: Reply) -> bool:
    """Whether the reply to `CLASSICAL` may have come from a server of HTTP/3."""
    return bool(first.received_bytes) and first.alert != NO_APPLICATION_PROTOCOL


def ask_over_quic(classical: Reply, connect: plan.Connect) -> QuicReplies:
    """`classical` is the reply to `CLASSICAL`. A server that ignores it gets no second hello."""
    replies = QuicReplies(classical)
    if not shows_http3(classical):
        return replies
    if classical.refused:
        connect = plan.with_mldsa(connect)
    browser = replies.browser = connect(BROWSER)
    if replies.survived(browser):
        if not is_post_quantum(browser):
            replies.hybrid_alone = connect(HYBRID_ALONE)
    elif classical.done and browser.sent:
        replies.spread = connect(SPREAD)
    return replies
