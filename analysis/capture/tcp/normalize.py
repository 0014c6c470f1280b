"""Any capture's TLS connections, brought into the form that the lab's have.

That is each packet once, no larger than it crossed the link, from a SYN on, and seen at the client.
How a connection fell short of it is noted, so that no figure is given that would be wrong.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from ipaddress import ip_address
from math import nan
from operator import attrgetter

from pqtls.analysis.capture.ip_bytes import IpBytes
from pqtls.analysis.capture.packets import (
    ACK,
    FIN,
    NO_DATA,
    PSH,
    RST,
    SYN,
    Endpoint,
    Segment,
    ahead,
)
from pqtls.analysis.capture.tcp.connections import Connection, Flow, read_options, sort_into
from pqtls.analysis.capture.tcp.hello import find_hello, is_first
from pqtls.analysis.capture.tcp.lone_record import advance_echoes
from pqtls.analysis.capture.tcp.nagle import mark_held
from pqtls.analysis.capture.tcp.rtt import OPENING_TIMER_NS

# Without timestamps, only its time tells a copy from a retransmission, whose timers run longer.
COPY_WITHIN_NS = 2_000_000
# The pieces of an offloaded segment follow it before this many others of its kind do.
PIECES_WITHIN_SEGMENTS = 64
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
    # The round trip to the client, if it was not captured there. NaN if nothing times it.
    distance_ms: float | None
    ip_bytes: IpBytes  # Of all its segments as they were captured, less the copies.

    @property
    def has_syn(self) -> bool:
        return not (self.late or self.upgraded)


def normalize(segments: Iterable[Segment]) -> tuple[list[Normalized], list[Flow]]:
    """The connections that have a ClientHello, and those that have none."""
    found, others = [], []
    # Several interfaces, or files joined end to end, leave a capture out of order.
    for flow in sort_into(Flow, sorted(segments, key=attrgetter("time_ns"))):
        copies = _drop_copies(flow)
        if hello := find_hello(flow):
            found.append(_normalized(flow, hello, copies))
        else:
            others.append(flow)
    return found, others


def _normalized(flow: Flow, hello: Segment, copies: int) -> Normalized:
    client, server = hello.source, hello.target
    syn_ack = next((s for s in flow.segments if s.flags & SYN and s.source == server), None)
    has_syn = flow.syn_sequence is not None
    late, upgraded = not (has_syn and syn_ack), has_syn and not is_first(hello, flow)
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
    segments = [s for s in segments if ahead(s.sequence, origins[s.source]) < MAX_STREAM_BYTES]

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
    advance_echoes(connection)
    mark_held(connection.packets, mss if all(offers) else 0)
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
        ip_bytes=IpBytes(
            *(sum([s.ip_bytes for s in flow.segments if s.source == e]) for e in (client, server))
        ),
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
        if not own or not any(_is_copy(segment, own[0]) for segment in own[1:64]):
            continue
        alike = defaultdict[tuple[int, bytes, int], _Originals](_Originals)
        kept = [s for s in flow.segments if s.source != source or alike[_kind(s)].admits(s)]
        flow.segments = kept
    return count - len(flow.segments)


@dataclass(slots=True)
class _Originals:
    """The segments of one kind that are no copies."""

    by_place: dict[tuple[int, int, int], Segment] = field(default_factory=dict)
    latest: deque[Segment] = field(default_factory=lambda: deque(maxlen=PIECES_WITHIN_SEGMENTS))

    def admits(self, segment: Segment) -> bool:
        place = segment.sequence, segment.data_bytes, segment.ip_id
        same = [self.by_place[place]] if place in self.by_place else []
        larger = [other for other in self.latest if other.data_bytes > segment.data_bytes]
        if any(_is_copy(segment, other) for other in same + larger):
            return False
        self.by_place[place] = segment
        self.latest.append(segment)
        return True


def _kind(segment: Segment) -> tuple[int, bytes, int]:
    # A router may change the MSS in a SYN's first option. An offload leaves FIN to the last piece.
    options = segment.options[4:] if segment.flags & SYN else segment.options
    return segment.ack, options, segment.flags & (SYN | RST | (0 if segment.data_bytes else FIN))


def _is_copy(segment: Segment, other: Segment) -> bool:
    apart_ns = segment.time_ns - other.time_ns
    if _kind(other) != _kind(segment) or (
        apart_ns > COPY_WITHIN_NS and TIMESTAMP_OPTION not in segment.options
    ):
        return False
    if segment.flags & SYN and apart_ns > OPENING_TIMER_NS:
        return False  # A repeat, even if it has kept its timestamp.
    offset = ahead(segment.sequence, other.sequence)
    if (offset, segment.data_bytes, segment.ip_id) == (0, other.data_bytes, other.ip_id):
        return True
    # One interface may show an offloaded segment whole, and the next one its pieces.
    return 0 < segment.data_bytes < other.data_bytes and (
        0 <= offset <= other.data_bytes - segment.data_bytes
    )


def _distance_ms(segments: Sequence[Segment], client: Endpoint, server: Endpoint) -> float | None:
    """Times are defined at the client, and differ anywhere else."""
    to_client, to_server = _answers(segments, server), _answers(segments, client)
    if not (to_client and to_server):
        return None
    # What was sent twice times no round trip, as either copy may be answered (RFC 6298, 3).
    timed_ns = min([took_ns for took_ns, repeated in to_client if not repeated], default=None)
    to_client_ns = min(to_client)[0] if timed_ns is None else timed_ns
    to_server_ns = min(to_server)[0]
    one_host = client[:-2] == server[:-2] or ip_address(client[:-2]).is_loopback
    far = to_client_ns > max(BUSY_NS, to_server_ns * NEGLIGIBLE_SHARE)
    on_a_lan = not one_host and to_client_ns > max(PROMPT_NS, 3 * to_server_ns)
    if not (far or on_a_lan):
        return None
    return nan if timed_ns is None else timed_ns / 1e6


def _answers(segments: Sequence[Segment], sender: Endpoint) -> list[tuple[int, bool]]:
    """How soon each of the sender's segments was acknowledged, and whether it had been repeated."""
    own = next((segment for segment in segments if segment.source == sender), None)
    origin = own.sequence if own else 0
    sent: dict[int, tuple[int, bool]] = {}  # By its end: when it last left, and whether again.
    waiting: list[int] = []  # A heap of those ends.
    answers, known = [], set()
    for segment in segments:
        if segment.source == sender:
            if segment.data_bytes or segment.flags & SYN:
                end = ahead(segment.first_byte + segment.data_bytes, origin)
                if end not in sent:
                    heappush(waiting, end)
                sent[end] = segment.time_ns, end in known
                known.add(end)
        elif segment.flags & ACK:
            while waiting and waiting[0] <= ahead(segment.ack, origin):
                sent_ns, repeated = sent.pop(heappop(waiting))
                answers.append((segment.time_ns - sent_ns, repeated))
    return answers
