"""Which connections an audit makes. Each differs in one way from a hello that the server took."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from pqtls.analysis.model.algorithms import Algorithm, shipped_catalogue
from pqtls.testbed.experiments.audit.connection import ML_DSA, Hello, Reply

BROWSER_GROUP = "X25519MLKEM768"
BROWSER_HELLO_BYTES = 1973  # Chromium's, with these two key shares.
CLASSICAL = Hello(("*x25519", "secp256r1", "secp384r1"))
BROWSER = Hello((f"*{BROWSER_GROUP}", *CLASSICAL.groups), size_bytes=BROWSER_HELLO_BYTES)
# The short gap lets the server read the first segment before the second comes. The long one is
# what a lost second segment can cause.
SEGMENT_GAP_MS, PAUSE_MS = 50, 1000
SPLITS: dict[str, Callable[[Hello], Hello]] = {
    "split_segments": lambda hello: replace(hello, cut="writes", gap_ms=SEGMENT_GAP_MS),
    "split_records": lambda hello: replace(hello, cut="records"),
    "split_pause": lambda hello: replace(hello, cut="writes", gap_ms=PAUSE_MS),
}
MAX_KEY_SHARES = 4  # In one hello of OpenSSL's.

Connect = Callable[[Hello], Reply]


def post_quantum_groups() -> list[Algorithm]:
    """ML-KEM and its standard hybrids, with the smallest key share first."""
    rows = shipped_catalogue()["kem"].values()
    found = (row for row in rows if row.source == "openssl" and row.family == "mlkem")
    return sorted(found, key=lambda row: row.public_key_bytes or 0)


@dataclass
class Replies:
    """None, or empty: those connections were not made."""

    classical: Reply
    browser: Reply | None = None
    small_packets: Reply | None = None  # The browser's hello again, after a silence.
    large_classical: Reply | None = None  # Tells the hello's size from its group.
    splits: dict[str, Reply] = field(default_factory=dict)
    groups: dict[str, Reply] = field(default_factory=dict)  # By OpenSSL's name.
    ranked: tuple[str, ...] = ()  # The groups that were offered together,
    orders: tuple[Reply, ...] = ()  # and the replies to that order and to its reverse.
    first_visit: Reply | None = None
    second_visit: Reply | None = None

    @property
    def black_hole(self) -> bool:
        return self.small_packets is not None and self.small_packets.done

    @property
    def large(self) -> Reply | None:
        """To the browser's hello, in packets that the path carries."""
        return self.small_packets if self.black_hole else self.browser

    @property
    def completed(self) -> list[Reply]:
        """The first is the reference for the certificate: its hello was the least likely split."""
        replies = (self.classical, self.large, *self.groups.values())
        return [reply for reply in replies if reply and reply.done]

    @property
    def takes_large(self) -> bool:
        return self.large is not None and self.survived(self.large)

    def lived_after(self, split: str) -> bool:
        """Whether a later handshake shows that the server had not simply stopped answering."""
        later = list(self.splits.values())[list(self.splits).index(split) :]
        return any(reply and reply.done for reply in (*later, self.first_visit))

    def other_certificate(self, reply: Reply) -> bool:
        return reply.chain[:1] != self.completed[0].chain[:1]

    def survived(self, reply: Reply) -> bool:
        return reply.done and not (reply.distrust and self.other_certificate(reply))


def ask_server(classical: Reply, connect: Connect) -> Replies:
    """`classical` is the reply to `CLASSICAL`, with which the server's address was found."""
    replies = Replies(classical)
    if not classical.sent:
        return replies
    # Only then: a server with two certificates would else show the one that few clients get.
    if not (classical.done or classical.silent):
        connect = with_mldsa(connect)
    replies.browser = connect(BROWSER)
    if replies.browser.silent:
        replies.small_packets = connect(BROWSER.in_small_packets())
    if replies.black_hole:  # Or it would fail every later check too, and hide their answers.
        connect = _in_small_packets(connect)
        if classical.silent:
            replies.classical = connect(CLASSICAL)
    if classical.refused and not replies.completed:
        _ask_groups(replies, connect)
    if not replies.completed:
        return replies

    taken = _hello_that_is_taken(replies)
    replies.splits = {name: connect(split(taken)) for name, split in SPLITS.items()}
    if taken == CLASSICAL and replies.survived(replies.splits["split_segments"]):
        replies.large_classical = connect(replace(CLASSICAL, size_bytes=BROWSER_HELLO_BYTES))
    replies.first_visit = connect(replace(taken, session="save"))
    if replies.first_visit.ticket:
        replies.second_visit = connect(replace(taken, session="resume"))
    if not replies.groups:
        _ask_groups(replies, connect)
    if taken != CLASSICAL:  # A hello with several key shares is larger still.
        _ask_preference(replies, connect)
    return replies


def with_mldsa(connect: Connect) -> Connect:
    return lambda hello: connect(replace(hello, signatures=hello.signatures + ML_DSA))


def _in_small_packets(connect: Connect) -> Connect:
    return lambda hello: connect(hello.in_small_packets())


def _hello_that_is_taken(replies: Replies) -> Hello:
    if replies.takes_large:
        return BROWSER
    if replies.classical.done:
        return CLASSICAL
    return Hello((replies.completed[0].group,), "1.3", BROWSER_HELLO_BYTES)


def _ask_groups(replies: Replies, connect: Connect) -> None:
    for row in post_quantum_groups():
        reply = replies.groups[row.tls_name] = connect(Hello((row.tls_name,), "1.3"))
        if reply.silent and not replies.takes_large:
            break  # The rest are larger, and each would cost a time-out.


def _ask_preference(replies: Replies, connect: Connect) -> None:
    """Each group has a key share, as most servers take any share before they ask for another."""
    taken = [name for name, reply in replies.groups.items() if reply.done]
    hybrids = {row.tls_name for row in post_quantum_groups() if row.status == "hybrid"}
    taken.sort(key=lambda name: name not in hybrids)
    classical = [replies.classical.group] if replies.classical.version == "TLSv1.3" else []
    ranked = (*taken[: MAX_KEY_SHARES - len(classical)], *classical)
    if len(ranked) > 1:
        shares = tuple(f"*{name}" for name in ranked)
        replies.ranked = ranked
        replies.orders = tuple(connect(Hello(order, "1.3")) for order in (shares, shares[::-1]))
