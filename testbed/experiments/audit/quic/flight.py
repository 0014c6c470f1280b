"""The server's flight against QUIC's amplification limit, today and with ML-DSA.

It starts from the size of the server's messages. The UDP payload that arrived would not do, as it
holds whatever the server happened to repeat.
"""

from math import ceil, inf

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.plural import counted
from pqtls.analysis.model.quic import (
    ACK_BYTES,
    AMPLIFICATION,
    DATAGRAM_BYTES,
    USUAL_WINDOW_BYTES,
    flights_for,
    padding_to_save,
)
from pqtls.analysis.tables.latency.quic_warnings import FRAMING_BYTES
from pqtls.testbed.experiments.audit.chain import UNREADABLE, chain_growth_bytes
from pqtls.testbed.experiments.audit.check import Result, blocked_by
from pqtls.testbed.experiments.audit.connection import ML_DSA, Reply
from pqtls.testbed.experiments.audit.quic.plan import QuicReplies


def _hellos_bytes(reply: Reply) -> int:
    """The hello that answers a HelloRetryRequest fills at least one more datagram."""
    return reply.first_flight_bytes + DATAGRAM_BYTES * reply.retried


def _limit_bytes(reply: Reply) -> float:
    """A Retry validates the client's address, and so lifts the limit: RFC 9000, section 8.1.2."""
    return inf if reply.retry_packet else AMPLIFICATION * _hellos_bytes(reply)


def _limit(reply: Reply) -> str:
    if reply.retry_packet:
        return "no limit after the Retry"
    return f"a limit of {_limit_bytes(reply):,}"


def _answer_bytes(reply: Reply, message_bytes: int) -> int:
    """The UDP payload that holds these messages. A HelloRetryRequest fills a datagram."""
    # One more, since an Initial packet and a Handshake packet share a datagram.
    packets = ceil(message_bytes / (DATAGRAM_BYTES - FRAMING_BYTES)) + 1
    return message_bytes + packets * FRAMING_BYTES + DATAGRAM_BYTES * reply.retried


def _flight_bytes(reply: Reply, message_bytes: int) -> int:
    """With an acknowledgement for each datagram of the hello but its last."""
    acknowledgements = reply.first_flight_bytes // DATAGRAM_BYTES - 1
    return _answer_bytes(reply, message_bytes) + ACK_BYTES * acknowledgements


def _padding_bytes(reply: Reply, message_bytes: int) -> int | None:
    if reply.retry_packet:
        return None
    answer_bytes = _answer_bytes(reply, message_bytes)
    return padding_to_save(reply.first_flight_bytes, _hellos_bytes(reply), answer_bytes, None)


def _round_trips(reply: Reply, message_bytes: int) -> int:
    """A Retry and a HelloRetryRequest are not counted."""
    flight_bytes = _flight_bytes(reply, message_bytes)
    return flights_for(flight_bytes, USUAL_WINDOW_BYTES, _limit_bytes(reply))[0]


def _answered(replies: QuicReplies) -> dict[str, Reply]:
    """The hellos that got the right certificate, by the words for each."""
    hellos = {"a one-datagram hello": replies.classical, "a browser's hello": replies.browser}
    return {words: reply for words, reply in hellos.items() if reply and replies.survived(reply)}


def flight_today(replies: QuicReplies) -> Result:
    answered = _answered(replies)
    measured = ", and ".join(
        f"{reply.server_bytes:,} bytes for {hello}" for hello, reply in answered.items()
    )
    framed = ", and ".join(
        f"{_flight_bytes(reply, reply.server_bytes):,} bytes with {_limit(reply)}"
        for reply in answered.values()
    )
    said = f"Measured: the server's messages have {measured}. Estimate, in datagrams: {framed}."
    over = {
        hello: reply
        for hello, reply in answered.items()
        if _flight_bytes(reply, reply.server_bytes) > _limit_bytes(reply)
    }
    if over:
        paddings = [
            f"{padded_bytes:,} bytes for {hello}"
            for hello, reply in over.items()
            if (padded_bytes := _padding_bytes(reply, reply.server_bytes))
        ]
        padding = f" Or have your own clients pad their first flight: to {', and '.join(paddings)}."
        return Result(
            "warn",
            f"{said} It is over the amplification limit for {' and '.join(over)}, which costs a "
            "round trip.",
            "Send fewer or smaller certificates, or turn certificate compression on (RFC 8879)."
            + padding * bool(paddings),
        )
    if replies.browser not in answered.values():
        return Result(
            "warn", f"{said} A browser's hello was not checked.", "Mend quic_large_hello first."
        )
    return Result("pass", f"{said} The amplification limit costs no round trip.")


def _message_bytes_with(reply: Reply, name: str) -> int:
    """If the chain had this signature algorithm. Raises ValueError."""
    sig = shipped_catalogue()["sig"][name]
    assert sig.output_bytes
    growth_bytes = chain_growth_bytes(reply.chain, sig) + sig.output_bytes - reply.signature_bytes
    return reply.server_bytes + growth_bytes


def flight_with_mldsa(replies: QuicReplies) -> Result:
    """For a browser's hello. The verdict is that of the smallest, ML-DSA-44."""
    reply = replies.browser
    if not (reply and replies.survived(reply)):
        return blocked_by("quic_large_hello", "a browser's hello does not get through")
    try:
        answers = {name: _message_bytes_with(reply, name) for name in ML_DSA}
    except ValueError:
        return UNREADABLE
    parts = "; ".join(
        f"{name} makes {_flight_bytes(reply, size) / 1000:.1f} kB, "
        f"in {counted(_round_trips(reply, size), 'round trip')}"
        for name, size in answers.items()
    )
    said = (
        f"Estimate for a browser's hello, with an initial window of {USUAL_WINDOW_BYTES:,} bytes "
        f"and {_limit(reply)}: {parts}."
    )
    if _round_trips(reply, answers[ML_DSA[0]]) <= 1:
        return Result("pass", said)
    paddings = [
        f"{padded_bytes:,} bytes for {name}"
        for name, size in answers.items()
        if (padded_bytes := _padding_bytes(reply, size))
    ]
    if paddings:
        remedy = f"have your own clients pad their first flight: to {', and '.join(paddings)}"
    else:
        remedy = "shorten the chain to fit that window, as padding cannot help a longer one"
    return Result(
        "warn", said, f"Before you move to ML-DSA, {remedy}. Otherwise, plan for the round trip."
    )
