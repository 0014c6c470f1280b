"""Any capture's TLS connections, brought into the form that the lab's have.

That is each packet once, no larger than it crossed the link, from a SYN on, and seen at the client.
How a connection fell short of it is noted, so that no figure is given that would be wrong.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from operator import attrgetter

from pqtls.analysis.capture.packets import ACK, FIN, NO_DATA, PSH, RST, SYN, Endpoint, Segment
from pqtls.analysis.capture.tcp.connections import Connection, Flow, read_options, sort_into

# Enough to choose the connections that tshark should decode: a handshake record of any version
# that starts with a ClientHello (RFC 8446, 5.1 and 4.1.2).
HELLO = re.compile(rb"\x16\x03[\0-\4]..\x01[\0\1]..\x03[\0-\4]", re.DOTALL)
HELLO_BYTES = 11
# Without timestamps, only its time tells a copy from a retransmission, whose timers run longer.
COPY_WITHIN_NS = 2_000_000
TIMESTAMP_OPTION = b"\x08\x0a"
# No handshake message is longer (RFC 8446, 4). What lies beyond is a download.
MAX_STREAM_BYTES = 1 << 24
LARGEST_MSS = 0xFFFF - 40
# A client's kernel acknowledges the SYN-ACK in some tens of microseconds; a busy one takes longer.
PROMPT_NS, BUSY_NS = 100_000, 1_000_000
NEGLIGIBLE_SHARE = 0.02


@dataclass(frozen=True)
class Normalized:
    """A connection from its SYN or, where that is not to be had, from a stand-in for it."""

    hello: Segment  # From the client to the server.
    closing: Segment | None  # The first FIN or RST.
    connection: Connection
    late: bool  # The capture lacks the SYN or the SYN-ACK.
    upgraded: bool  # Other data came before TLS.
    joined: int  # Segments that an offload had joined, and that are cut apart again.
    segments_known: bool
    snapped_bytes: int | None  # The least that was kept of a segment's data, if any was cut.
    copies: int  # Of packets, from other interfaces. They are left out.
    distance_ms: float | None  # The round trip to the client, if it was not captured there.

    @property
    def has_syn(self) -> bool:
        return not (self.late or self.upgraded)


def normalize(segments: Iterable[Segment]) -> tuple[list[Normalized], list[Flow]]:
    """The connections that have a ClientHello, and those that have none."""
    found, others = [], []
    # Several interfaces, or files joined end to end, leave a capture out of order.
    for flow in sort_into(Flow, sorted(segments, key=attrgetter("time_ns"))):
        copies = _drop_copies(flow)
        if hello := next((s for s in flow.segments if _starts_tls(s, flow)), None):
            found.append(_normalized(flow, hello, copies))
        else:
            others.append(flow)
    return found, others


def _starts_tls(segment: Segment, flow: Flow) -> bool:
    if not segment.data or segment.data[0] != 0x16:
        return False
    too_short = len(segment.data) < HELLO_BYTES
    return bool(HELLO.match(segment.data)) or (too_short and _is_first(segment, flow))


def _is_first(segment: Segment, flow: Flow) -> bool:
    """Whether it holds the client's very first byte."""
    syn = flow.segments[0]
    same = (syn.source, syn.first_byte) == (segment.source, segment.first_byte)
    return same and flow.syn_sequence is not None


def _normalized(flow: Flow, hello: Segment, copies: int) -> Normalized:
    client, server = hello.source, hello.target
    syn_ack = next((s for s in flow.segments if s.flags & SYN and s.source == server), None)
    has_syn = flow.syn_sequence is not None
    late, upgraded = not (has_syn and syn_ack), has_syn and not _is_first(hello, flow)
    segments = flow.segments
    origins = {client: hello.first_byte, server: hello.ack}
    if syn_ack and not (late or upgraded):
        origins[server] = syn_ack.first_byte
    else:
        syn = hello._replace(ip_bytes=0, options=b"", data_bytes=0, data=NO_DATA)
        back = syn._replace(source=server, target=client, ack=hello.first_byte)
        segments = [
            syn._replace(sequence=hello.first_byte - 1, flags=SYN),
            back._replace(sequence=hello.ack - 1, flags=SYN | ACK),
            *(s for s in segments if s.time_ns >= hello.time_ns and not s.flags & SYN),
        ]
    segments = [s for s in segments if _ahead(s.sequence, origins[s.source]) < MAX_STREAM_BYTES]

    offers = [read_options(s.options)[-1] for s in segments if s.flags & SYN]
    mss = min([LARGEST_MSS, *filter(None, offers)])
    joined = [s for s in segments if s.data_bytes > _room(s, mss)]
    # A write's last segment has PSH. Any other is full, so it shows whether the MSS was in force.
    full = [s for s in segments if s.data_bytes and not s.flags & PSH]
    in_step = all(s.data_bytes % _room(s, mss) == 0 for s in full)
    pieces = [piece for s in segments for piece in _cut(s, _room(s, mss))]
    connection = Connection(client, server)
    for piece in pieces:  # An offload's gaps in the IP ids would pass as losses.
        connection.add(piece._replace(ip_id=0) if joined else piece)
    connection.max_segment_bytes = LARGEST_MSS  # Nothing oversize is left.
    closing = next((s for s in pieces if s.flags & (FIN | RST)), None)
    return Normalized(
        hello=hello,
        closing=closing,
        connection=connection,
        late=late,
        upgraded=upgraded,
        joined=len(joined),
        segments_known=all(offers) and (in_step or not joined),
        snapped_bytes=min(
            (len(s.data) for s in segments if len(s.data) < s.data_bytes), default=None
        ),
        copies=copies,
        distance_ms=_distance_ms(segments, client, server),
    )


def _room(segment: Segment, mss: int) -> int:
    """The MSS does not allow for options (RFC 6691). Linux takes none under 88."""
    return max(mss, 88) - len(segment.options)


def _cut(segment: Segment, room: int) -> Iterator[Segment]:
    """The pieces' IP bytes add up to those that were captured."""
    if segment.data_bytes <= room:
        yield segment
        return
    for at in range(0, segment.data_bytes, room):
        size = min(room, segment.data_bytes - at)
        last = at + size == segment.data_bytes
        yield segment._replace(
            ip_bytes=size + (0 if at else segment.ip_bytes - segment.data_bytes),
            sequence=segment.first_byte + at if at else segment.sequence,
            flags=segment.flags & ~((0 if last else PSH | FIN) | (SYN if at else 0)),
            data_bytes=size,
            data=segment.data[at : at + size],
        )


def _drop_copies(flow: Flow) -> int:
    """`tcpdump -i any` shows a packet on every interface that it crosses, the first one too.

    Where the first has no copy, packets that look alike were really sent twice.
    """
    first, count = flow.segments[0], len(flow.segments)
    for source in {first.source, first.target}:
        own = [segment for segment in flow.segments if segment.source == source]
        if not own or not any(_is_copy(segment, own[:1]) for segment in own[1:64]):
            continue
        alike: dict[tuple[int, bytes, int], list[Segment]] = {}
        kept = []
        for segment in flow.segments:
            if segment.source == source:
                earlier = alike.setdefault(_kind(segment), [])
                if _is_copy(segment, earlier):
                    continue
                earlier.append(segment)
            kept.append(segment)
        flow.segments = kept
    return count - len(flow.segments)


def _kind(segment: Segment) -> tuple[int, bytes, int]:
    # A router may change the MSS in a SYN's first option. An offload leaves FIN to the last piece.
    options = segment.options[4:] if segment.flags & SYN else segment.options
    return segment.ack, options, segment.flags & (SYN | RST | (0 if segment.data_bytes else FIN))


def _is_copy(segment: Segment, earlier: Sequence[Segment]) -> bool:
    for other in reversed(earlier):
        if _kind(other) != _kind(segment) or (
            segment.time_ns - other.time_ns > COPY_WITHIN_NS
            and TIMESTAMP_OPTION not in segment.options
        ):
            return False
        offset = _ahead(segment.sequence, other.sequence)
        if (offset, segment.data_bytes, segment.ip_id) == (0, other.data_bytes, other.ip_id):
            return True
        # One interface may show an offloaded segment whole, and the next one its pieces.
        if 0 < segment.data_bytes < other.data_bytes and (
            0 <= offset <= other.data_bytes - segment.data_bytes
        ):
            return True
    return False


def _distance_ms(segments: Sequence[Segment], client: Endpoint, server: Endpoint) -> float | None:
    """Times are defined at the client, and differ anywhere else."""
    to_client_ns, to_server_ns = _answer_ns(segments, server), _answer_ns(segments, client)
    if to_client_ns is None or to_server_ns is None:
        return None
    one_host = client[:-2] == server[:-2] or ip_address(client[:-2]).is_loopback
    far = to_client_ns > max(BUSY_NS, to_server_ns * NEGLIGIBLE_SHARE)
    on_a_lan = not one_host and to_client_ns > max(PROMPT_NS, 3 * to_server_ns)
    return to_client_ns / 1e6 if far or on_a_lan else None


def _answer_ns(segments: Sequence[Segment], sender: Endpoint) -> int | None:
    """The least time in which the other end acknowledged something of the sender's."""
    waiting: dict[int, int] = {}  # By the number that acknowledges it: when it was last sent.
    least_ns = None
    for segment in segments:
        if segment.source == sender:
            if segment.data_bytes or segment.flags & SYN:
                waiting[segment.first_byte + segment.data_bytes] = segment.time_ns
        elif segment.flags & ACK:
            for end in [end for end in waiting if _ahead(segment.ack, end) >= 0]:
                took_ns = segment.time_ns - waiting.pop(end)
                least_ns = took_ns if least_ns is None else min(least_ns, took_ns)
    return least_ns


def _ahead(sequence: int, origin: int) -> int:
    """How far a sequence number lies beyond another, across the wrap."""
    return (sequence - origin + 2**31) % 2**32 - 2**31
