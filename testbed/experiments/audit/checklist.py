"""From an audit's replies to its lines for TCP. It makes no connection."""

from collections.abc import Callable
from functools import partial

from pqtls.testbed.experiments.audit import chain, groups, hellos
from pqtls.testbed.experiments.audit.check import (
    Result,
    blocked_by,
    fate,
    group_name,
    not_sent,
    subject_of,
)
from pqtls.testbed.experiments.audit.connection import Reply
from pqtls.testbed.experiments.audit.plan import SPLITS, Replies

COLUMNS = ("check", "verdict", "detail")
UNRECOGNIZED_NAME = 112  # An alert: RFC 8446, section 6.2.


def checklist(replies: Replies, name: str, proxy: str = "") -> dict[str, Result]:
    """Every audit has the same checks, in the same order. `proxy` is the engine's, if any."""
    completed = replies.completed
    # The chain is judged with a browser's group, if that came with the right certificate.
    typical = [replies.large] if replies.large and replies.takes_large else completed
    checks: dict[str, Callable[[], Result]] = {
        "certificate": lambda: certificate(completed[0], name),
        "classical_client": partial(_classical_client, replies),
        "pq_groups": partial(groups.pq_groups, replies),
        "preference": partial(groups.preference, replies),
        "browser_offer": partial(groups.browser_offer, replies),
        "large_hello": partial(hellos.large_hello, replies),
        "path_mtu": partial(hellos.path_mtu, replies, proxy),
        **{check: partial(hellos.split, replies, check, proxy) for check in SPLITS},
        "resumption": partial(_resumption, replies),
        "chain": lambda: chain.chain_today(typical[0], proxy),
        "chain_mldsa": lambda: chain.chain_with_mldsa(typical[0]),
    }
    blocked = blocked_by("tls13", "no handshake completed")
    results = {check: judge() if completed else blocked for check, judge in checks.items()}
    return {"tls13": _tls13(replies), **results}


def _tls13(replies: Replies) -> Result:
    first = replies.classical
    if any(reply.version == "TLSv1.3" for reply in replies.completed):
        return Result("pass", "The server speaks TLS 1.3.")
    if replies.completed:
        return Result(
            "fail",
            "The server speaks only TLS 1.2, which has no post-quantum group.",
            "Enable TLS 1.3. In nginx, that is `ssl_protocols TLSv1.2 TLSv1.3;`.",
        )
    if first.ending == "unreached":
        return Result(
            "fail",
            f"No TCP connection was made ({first.error}).",
            "Check the address and the port, that the server runs, and any firewall on the way.",
        )
    if not first.sent:
        return not_sent(first)
    if first.alert == UNRECOGNIZED_NAME:
        remedy = "Give the name that the server knows with --server-name."
    elif first.ending == "alert":
        remedy = (
            "Check --server-name; the server's protocol versions, groups and certificate; and "
            "whether it demands a client certificate in TLS 1.2."
        )
    else:
        remedy = "Check that the port speaks TLS from its first byte, and the server's log."
    return Result("fail", f"No handshake completed. Even a small hello {fate(first)}.", remedy)


def certificate(reply: Reply, name: str) -> Result:
    if reply.chain and not reply.distrust:
        return Result("pass", f"The chain verifies for {name}.")
    if "mismatch" in reply.distrust:
        remedy = "Give the right name with --server-name, or install a certificate for this one."
    elif "expired" in reply.distrust or "not yet valid" in reply.distrust:
        remedy = "Renew the certificate, or set this machine's clock."
    elif "too weak" in reply.distrust or "purpose" in reply.distrust:
        remedy = "Have the certificate issued again, for a server, with a strong key and hash."
    else:
        remedy = "Name the chain's root with --ca, and have the server send its intermediates."
    said = f"The certificate {subject_of(reply)} does not verify for {name} ({reply.distrust})."
    return Result("fail", said, remedy)


def _classical_client(replies: Replies) -> Result:
    reply = replies.classical
    if not reply.sent:
        return not_sent(reply)
    client = "A client with no post-quantum algorithm"
    mldsa = chain.needs_mldsa(replies.completed[0])
    add_chain = "Serve an ECDSA or RSA chain beside the one with ML-DSA."
    if not reply.done:
        remedy = "Keep X25519 and prime256v1 in the server's groups, after the hybrid."
        return Result(
            "fail", f"{client} {fate(reply)}.", f"{add_chain} {remedy}" if mldsa else remedy
        )
    if mldsa:
        return Result("fail", f"{client} cannot verify the leaf, which ML-DSA signed.", add_chain)
    retry = ", after a retry" * reply.retried
    return Result("pass", f"{client} connects, with {group_name(reply.group)}{retry}.")


def _resumption(replies: Replies) -> Result:
    first, second = replies.first_visit, replies.second_visit
    assert first
    if not (last := second or first).sent:
        return not_sent(last)
    if not first.done:
        return Result(
            "fail",
            f"Not checked: a hello that had worked before {fate(first)}.",
            "Check that all servers behind this address are alike, and any rate limit.",
        )
    if second is None and first.asks_for_certificate and first.alert:
        return Result(
            "warn",
            "Not checked: the server demands a client certificate, and the audit has none.",
            "Audit a port where it is optional.",
        )
    if second is None:
        return Result(
            "warn",
            "The server gave no session ticket, so every connection pays for the whole chain.",
            "Turn session tickets, or a session cache, on.",
        )
    if not second.done:
        return Result(
            "fail",
            f"A hello of {second.hello_bytes:,} bytes with a session ticket {fate(second)}.",
            "Look in the server's log, and for a limit on a hello's size in front of it.",
        )
    if not second.resumed:
        return Result(
            "warn",
            "The server gave a session ticket, but did not take it back.",
            "Turn session tickets or a session cache on, and share the keys or the cache among "
            "all servers behind this address.",
        )
    if groups.is_post_quantum(first) and not groups.is_post_quantum(second):
        said = f"A session resumes, but with {group_name(second.group)}, which is not post-quantum."
        return Result("warn", said, "Give all servers behind this address the same groups.")
    return Result(
        "pass",
        f"A session resumes, with {group_name(second.group)}. The server then sends "
        f"{second.server_bytes:,} bytes in place of {first.server_bytes:,}.",
    )
