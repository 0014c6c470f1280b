"""The checks of a hello that is large, or split. They tell one fault from another."""

from pqtls.testbed.experiments.audit.check import (
    WITHOUT_PROXY,
    Result,
    blocked_by,
    fate,
    not_sent,
    subject_of,
)
from pqtls.testbed.experiments.audit.connection import SMALL_SEGMENT_BYTES, Reply
from pqtls.testbed.experiments.audit.plan import BROWSER_GROUP, PAUSE_MS, Replies

# Linux's own search for a smaller MTU (tcp_mtu_probing) begins only after several time-outs.
STALL_US = 1_000_000
CLAMP = (
    "Let ICMP's `fragmentation needed` and `packet too big` through, or clamp TCP's MSS at the "
    "tunnel or router with the small MTU."
)
SERVER_DOWN = "Check that the server has not hung, and that no rate limit blocks this machine."
READ_ON = "must read until it has the whole ClientHello. Update it, or turn its inspection off."
# For each check: how the hello was sent, and the remedy.
SPLITS = {
    "split_segments": (
        "split over TCP segments",
        f"The server, or the proxy or firewall in front of it, {READ_ON}",
    ),
    "split_records": (
        "split over two TLS records",
        "The server, or the proxy or firewall in front of it, must join a message's records "
        "(RFC 8446, section 5.1). Update it, or turn its inspection off.",
    ),
    "split_pause": (
        f"with a pause of {PAUSE_MS / 1000:g} s in it",
        "Let the server, and any proxy that looks at the hello, wait several seconds for all of "
        "it. In HAProxy, that is `tcp-request inspect-delay`.",
    ),
}


def _hello(reply: Reply) -> str:
    return f"A hello of {reply.hello_bytes:,} bytes"


def _with_certificate(replies: Replies, reply: Reply, hello: str) -> Result:
    """For a hello that has survived."""
    if replies.other_certificate(reply):
        return Result(
            "warn",
            f"{hello} got another certificate than a small hello did. It is {subject_of(reply)}, "
            "and verifies.",
            "That is harmless if your servers have different certificates. If they do not, a "
            "proxy has sent this hello to its default backend.",
        )
    if reply is replies.completed[0]:
        return Result("pass", f"{hello} got its handshake.")
    return Result("pass", f"{hello} got its handshake, with the same certificate.")


def large_hello(replies: Replies) -> Result:
    reply = replies.browser
    assert reply
    if not reply.sent:
        return not_sent(reply)
    hello = f"A browser-sized hello of {reply.hello_bytes:,} bytes"
    if replies.survived(reply):
        return _with_certificate(replies, reply, hello)
    if reply.refused and not replies.classical.done:
        return blocked_by("browser_offer", "the server has none of a browser's groups")
    cause, remedy = _cause(replies)
    return Result("fail", f"{hello} {fate(reply)}. {cause}", remedy)


def _cause(replies: Replies) -> tuple[str, str]:
    if replies.black_hole:
        return "The cause is the size of the packets.", "Mend path_mtu."
    small_split, control = replies.splits["split_segments"], replies.large_classical
    if not replies.lived_after("split_segments"):
        return "No later hello got its handshake either.", SERVER_DOWN
    if replies.classical.done and small_split.sent and not replies.survived(small_split):
        return (
            "The cause is the split: it needs two segments, and a small hello fails too if split.",
            "Mend split_segments.",
        )
    if not (control and control.sent):
        return "The cause was not found.", "Look in the logs of the server and of its proxy."
    if replies.survived(control):
        return (
            f"The cause is the group: a hello of that size without {BROWSER_GROUP} works.",
            "Update the server or the firewall that rejects this group. One that does not know a "
            "group must ignore it (RFC 8446, section 9.3).",
        )
    return (
        "The cause is the size of the hello: a classical one of that size fails too, and a small "
        "one works even if split.",
        "Update the server, proxy or firewall that limits a ClientHello's size, or raise its "
        "limit to 16 kB.",
    )


def path_mtu(replies: Replies, proxy: str) -> Result:
    reply = replies.browser
    assert reply
    if replies.black_hole:
        lost = (
            "The hello's full-size segments were never acknowledged."
            if reply.unacknowledged_segments
            else "The hello was acknowledged, so the loss is on the way back, or behind a proxy."
        )
        return Result(
            "fail",
            f"This looks like an MTU black hole: a handshake stalls with segments of "
            f"{reply.segment_bytes:,} bytes, and completes with {SMALL_SEGMENT_BYTES}. {lost}",
            CLAMP,
        )
    if proxy:
        return _behind(proxy)
    if not reply.done:
        return blocked_by("large_hello", "a browser's hello gets no handshake")
    if reply.segment_bytes < replies.classical.segment_bytes and reply.answer_us > STALL_US:
        return Result(
            "warn",
            f"The handshake stalled for {reply.answer_us / 1e6:.1f} s, and TCP cut its segments "
            f"to {reply.segment_bytes:,} bytes. This may be an MTU black hole.",
            CLAMP,
        )
    said = f"Full-size segments of {reply.segment_bytes:,} bytes reach the server"
    if reply.server_bytes < reply.segment_bytes:
        return Result("pass", f"{said}. Its own handshake is too short to fill one.")
    return Result("pass", f"{said}, and its answer of {reply.server_bytes:,} bytes arrives.")


def _behind(proxy: str) -> Result:
    return Result(
        "warn",
        f"Not checked: under {proxy}, a proxy makes the segments that the server gets.",
        WITHOUT_PROXY,
    )


def split(replies: Replies, check: str, proxy: str) -> Result:
    reply, (how, remedy) = replies.splits[check], SPLITS[check]
    if not reply.sent:
        return not_sent(reply)
    hello = f"{_hello(reply)} {how}"
    if not replies.lived_after(check):
        return Result(
            "fail", "Not checked: the server no longer completed any handshake.", SERVER_DOWN
        )
    if not replies.survived(reply):
        if check == "split_pause" and not replies.survived(replies.splits["split_segments"]):
            remedy = "Mend split_segments."
        return Result("fail", f"{hello} {fate(reply)}.", remedy)
    if replies.classical.done and not replies.takes_large:
        return blocked_by("large_hello", f"only a small hello {how} could be tried, and it works")
    if proxy and check == "split_segments":
        return _behind(proxy)
    return _with_certificate(replies, reply, hello)
