"""The checks of the groups that a server takes, prefers and gives to a browser."""

from pqtls.testbed.experiments.audit.check import (
    Result,
    blocked_by,
    fate,
    group_name,
    group_names,
    not_sent,
)
from pqtls.testbed.experiments.audit.connection import Reply
from pqtls.testbed.experiments.audit.plan import BROWSER_GROUP, Replies, post_quantum_groups

ENABLE = (
    f"Put {BROWSER_GROUP} first in the server's groups. In nginx with OpenSSL 3.5 or later, that "
    f"is `ssl_ecdh_curve {BROWSER_GROUP}:X25519:prime256v1;`."
)
UPGRADE = "If its TLS library lacks that group, upgrade it, or end TLS in a proxy that has it."


def is_post_quantum(reply: Reply) -> bool:
    return group_name(reply.group) in {row.name for row in post_quantum_groups()}


def pq_groups(replies: Replies) -> Result:
    answers: dict[str, list[str]] = {"Takes": [], "Refuses": [], "No clear answer for": []}
    taken, refused, unclear = answers.values()
    chosen = {group_name(reply.group) for reply in replies.completed if replies.survived(reply)}
    # Each of these hellos is large, so the alert may then be for its size.
    doubtful = replies.classical.done and not replies.takes_large
    for row in post_quantum_groups():
        reply = replies.groups.get(row.tls_name)
        if row.name in chosen:
            taken.append(row.name)
        else:
            (refused if reply and reply.refused and not doubtful else unclear).append(row.name)
    said = " ".join(f"{words} {', '.join(names)}." for words, names in answers.items() if names)
    if unsent := [reply for reply in replies.groups.values() if not reply.sent]:
        result = not_sent(unsent[0])
        return Result(result.verdict, f"{result.finding} {said}", result.remedy)
    if unclear and not replies.takes_large:
        return Result("warn", said, "Mend large_hello first.")
    if not taken:
        return Result("fail", f"No post-quantum group was accepted. {said}", f"{ENABLE} {UPGRADE}")
    if unclear:
        remedy = "See in the server's log why it neither completed those nor sent a refusal."
        return Result("warn", said, remedy)
    return Result("pass", said)


def preference(replies: Replies) -> Result:
    if not replies.orders:
        if replies.classical.done and not replies.takes_large:
            return blocked_by("large_hello", "it needs a large hello")
        if not any(map(is_post_quantum, replies.completed)):
            return blocked_by("pq_groups", "the server took no post-quantum group")
        return Result(
            "warn",
            "Not checked: no two groups were found for the server to choose between.",
            "See pq_groups and classical_client.",
        )
    offered = group_names(replies.ranked)
    for reply in replies.orders:
        if not reply.sent:
            return not_sent(reply)
        if not reply.done:
            return Result(
                "warn",
                f"Not checked: a hello of {reply.hello_bytes:,} bytes, with key shares for "
                f"{offered}, {fate(reply)}.",
                "Look for a limit on a hello's size, in the server and in front of it.",
            )
    forward, backward = (group_name(reply.group) for reply in replies.orders)
    if forward == backward:
        said = f"Of {offered}, it prefers {forward} in either order."
    elif (forward, backward) == (group_name(replies.ranked[0]), group_name(replies.ranked[-1])):
        said = f"Of {offered}, it takes the one that the client lists first."
    else:
        said = f"Of {offered}, it chose {forward} in that order, and {backward} in the reverse."
    if is_post_quantum(replies.orders[0]):
        return Result("pass", said)
    return Result("warn", said, ENABLE)


def browser_offer(replies: Replies) -> Result:
    reply = replies.large
    assert reply
    if not reply.sent:
        return not_sent(reply)
    if reply.refused and not replies.classical.done:
        return Result("fail", f"A browser's offer {fate(reply)}.", ENABLE)
    if not replies.survived(reply):
        return blocked_by("large_hello", "a browser's hello does not get through")
    said = f"A browser's offer{', in small packets,' * replies.black_hole} gets "
    said += group_name(reply.group)
    if not is_post_quantum(reply):
        return Result("fail", f"{said}, which is not post-quantum.", ENABLE)
    if reply.retried:
        return Result(
            "warn",
            f"{said}, but only after a HelloRetryRequest, which costs a round trip.",
            "The key share was there, so see whether the server demands a cookie.",
        )
    return Result("pass", f"{said}, with no retry.")
