"""Where a capture was taken. Times are defined at the client, and differ anywhere else."""

from collections.abc import Sequence
from ipaddress import ip_address

from pqtls.analysis.capture.tcp import ACK, SYN
from pqtls.analysis.inspect.flows import ahead
from pqtls.analysis.inspect.segments import End, Segment

# A client's kernel acknowledges the SYN-ACK in some tens of microseconds; a busy one takes longer.
PROMPT_NS, BUSY_NS = 100_000, 1_000_000
NEGLIGIBLE_SHARE = 0.02


def distance_ms(segments: Sequence[Segment], client: End, server: End) -> float | None:
    """The round trip from the capture to the client, if the capture was not taken there."""
    to_client_ns, to_server_ns = _answer_ns(segments, server), _answer_ns(segments, client)
    if to_client_ns is None or to_server_ns is None:
        return None
    one_host = client[0] == server[0] or ip_address(client[0]).is_loopback
    far = to_client_ns > max(BUSY_NS, to_server_ns * NEGLIGIBLE_SHARE)
    on_a_lan = not one_host and to_client_ns > max(PROMPT_NS, 3 * to_server_ns)
    return to_client_ns / 1e6 if far or on_a_lan else None


def _answer_ns(segments: Sequence[Segment], sender: End) -> int | None:
    """The least time in which the other end acknowledged something of the sender's."""
    waiting: dict[int, int] = {}  # By the number that acknowledges it: when it was last sent.
    least_ns = None
    for segment in segments:
        if segment.source == sender:
            if segment.data_bytes or segment.flags & SYN:
                waiting[segment.first_byte + segment.data_bytes] = segment.time_ns
        elif segment.flags & ACK:
            for end in [end for end in waiting if ahead(segment.ack, end) >= 0]:
                took_ns = segment.time_ns - waiting.pop(end)
                least_ns = took_ns if least_ns is None else min(least_ns, took_ns)
    return least_ns
