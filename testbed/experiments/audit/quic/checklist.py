"""From the replies over QUIC to the last lines of the checklist. It makes no connection."""

from collections.abc import Callable
from functools import partial

from pqtls.analysis.model.plural import counted
from pqtls.analysis.model.quic import DATAGRAM_BYTES
from pqtls.testbed.experiments.audit.check import (
    WITHOUT_PROXY,
    Result,
    blocked_by,
    fate,
    group_name,
    not_sent,
    subject_of,
)
from pqtls.testbed.experiments.audit.checklist import certificate
from pqtls.testbed.experiments.audit.connection import QUIC_TIMEOUT_S, Reply
from pqtls.testbed.experiments.audit.groups import ENABLE, is_post_quantum
from pqtls.testbed.experiments.audit.plan import BROWSER_GROUP, Replies
from pqtls.testbed.experiments.audit.quic import flight
from pqtls.testbed.experiments.audit.quic.plan import QuicReplies, shows_http3


def quic_checklist(
    replies: QuicReplies, tcp: Replies, name: str, proxy: str = ""
) -> dict[str, Result]:
    """Every audit has the same checks, in the same order. `proxy` is the engine's, if any."""
    checks: dict[str, Callable[[], Result]] = {
        "quic_certificate": partial(_certificate, replies, tcp, name),
        "quic_large_hello": partial(_large_hello, replies),
        "quic_browser": partial(_browser_offer, replies, tcp),
        "quic_flight": partial(flight.flight_today, replies),
        "quic_mldsa": partial(flight.flight_with_mldsa, replies),
    }
    if shows_http3(replies.classical):
        first, rest = _handshake(replies), blocked_by("quic_handshake", "no handshake completed")
    elif tcp.completed:
        first = _no_http3(replies.classical, proxy)
        rest = Result("pass", "Does not apply, as no HTTP/3 was found.")
    else:
        first = rest = blocked_by("tls13", "no handshake completed, over TCP or QUIC")
    results = {check: judge() if replies.completed else rest for check, judge in checks.items()}
    return {"quic_handshake": first, **results}


def _fate(reply: Reply) -> str:
    if reply.ending == "error":  # The text may be the server's, so it is quoted and escaped.
        return f"ended with the error {reply.error!r}"
    return fate(reply, QUIC_TIMEOUT_S)


def _no_http3(reply: Reply, proxy: str) -> Result:
    """A server need not have it."""
    if reply.alert:
        return Result("pass", "The UDP port speaks QUIC, but not HTTP/3. Browsers use TCP.")
    if reply.ending == "error":
        said = f"Not checked: before any answer, the connection {_fate(reply)}."
        return Result("warn", said, "Check that this machine can send UDP, and audit again.")
    if proxy:
        return Result(
            "warn",
            f"Not checked: no answer came over UDP, but under {proxy} a proxy may be the cause.",
            f"That is harmless if the server has no HTTP/3. {WITHOUT_PROXY}",
        )
    if reply.silent:
        return Result(
            "pass",
            f"No HTTP/3 was found: the UDP port was silent for {QUIC_TIMEOUT_S} s. Either the "
            "server has none, or a firewall drops it. Browsers use TCP.",
        )
    return Result(
        "pass", f"No HTTP/3 was found: the UDP port is closed ({reply.error}). Browsers use TCP."
    )


def _handshake(replies: QuicReplies) -> Result:
    reply = replies.classical
    if not replies.completed:
        return Result(
            "warn" if reply.silent else "fail",  # What answered need not have been QUIC.
            f"The UDP port answers, but no QUIC handshake completed. A small hello {_fate(reply)}.",
            "If the port is meant for HTTP/3, check --server-name, the groups and the certificate "
            "of its QUIC listener, and the server's log.",
        )
    if not reply.done:
        return Result(
            "fail",
            f"The server speaks QUIC, but a client with no post-quantum algorithm {_fate(reply)}.",
            "Keep X25519, and an ECDSA or RSA chain, on the QUIC listener.",
        )
    said = f"The server speaks QUIC for HTTP/3. A classical client gets {group_name(reply.group)}"
    said += ", after a HelloRetryRequest" * reply.retried
    if any(each.retry_packet for each in replies.completed):
        return Result(
            "warn",
            f"{said}. The server first sends a Retry, which costs a round trip.",
            "Unless the server is under attack, turn Retry off. In nginx, that is `quic_retry "
            "off;`.",
        )
    return Result("pass", f"{said}. The server sends no Retry.")


def _certificate(replies: QuicReplies, tcp: Replies, name: str) -> Result:
    reply = replies.completed[0]
    result = certificate(reply, name)
    if not tcp.completed:
        return result
    if not tcp.other_certificate(reply):
        if result.verdict == "pass":
            return Result(
                "pass", f"The certificate is the same as over TCP, and verifies for {name}."
            )
        if tcp.completed[0].distrust:
            return Result("fail", result.finding, "Mend certificate.")
        return result  # The leaf is the same, but the chain above it is not.
    said = "QUIC has another certificate than TCP."
    remedy = "Give the QUIC listener the chain of the TCP listener, and renew them together."
    if result.verdict == "pass":
        return Result(
            "warn",
            f"{said} It is {subject_of(reply)}, and verifies.",
            f"That is harmless if your servers have different certificates. {remedy}",
        )
    return Result(
        "fail", f"{said} {result.finding}", result.remedy if tcp.completed[0].distrust else remedy
    )


def _large_hello(replies: QuicReplies) -> Result:
    reply, spread = replies.browser, replies.spread
    assert reply
    if not (last := spread or reply).sent:
        return not_sent(last)
    datagrams = counted(reply.first_flight_bytes // DATAGRAM_BYTES, "datagram")
    hello = f"A browser's hello in {datagrams}"
    if replies.survived(reply):
        return Result("pass", f"{hello} got its handshake.")
    assert spread
    if replies.survived(spread):
        return Result(
            "fail",
            f"{hello} {_fate(reply)}. The cause is its size or its group: a small classical hello "
            "works even in two datagrams.",
            f"Update the server, load balancer or firewall that rejects {BROWSER_GROUP} or limits "
            "a ClientHello's size.",
        )
    return Result(
        "fail",
        f"{hello} {_fate(reply)}. The cause is the split: a small classical hello works in one "
        "datagram, and fails in two.",
        "The load balancer or firewall in front of the server must read every Initial packet of a "
        "hello, and send them all to one backend. Update it, or turn its inspection off.",
    )


def _browser_offer(replies: QuicReplies, tcp: Replies) -> Result:
    reply = replies.browser
    assert reply
    if not replies.survived(reply):
        return blocked_by("quic_large_hello", "a browser's hello does not get through")
    group = group_name(reply.group)
    over_tcp = group_name(tcp.large.group) if tcp.large and tcp.takes_large else None
    said = f"A browser's offer gets {group}" + ", as over TCP" * (group == over_tcp)
    differs = f" Over TCP it gets {over_tcp}." if over_tcp not in (None, group) else ""
    if not is_post_quantum(reply):
        retry = ", and takes a HelloRetryRequest" * reply.retried
        return Result(
            "fail",
            f"{said}. That is not post-quantum{retry}.{differs} {_why_classical(replies)}",
            f"{ENABLE} The QUIC listener may have its own settings, or its own TLS library.",
        )
    if reply.retried:
        return Result(
            "warn",
            f"{said}, but only after a HelloRetryRequest, which costs a round trip.{differs}",
            "The key share was there, so see whether the QUIC listener demands a cookie.",
        )
    return Result("pass", f"{said}, with no HelloRetryRequest.{differs}")


def _why_classical(replies: QuicReplies) -> str:
    reply = replies.hybrid_alone
    assert reply
    if reply.done:
        return f"The QUIC side has {BROWSER_GROUP}, but does not prefer it."
    if reply.refused:
        return f"The QUIC side lacks {BROWSER_GROUP}."
    return f"A hello with {BROWSER_GROUP} alone got no clear answer."
