"""Segments sorted into connections, each packet once, and the ClientHello of each."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from pqtls.analysis.capture.tcp import ACK, FIN, HALF_SEQUENCE, RST, SEQUENCE_MASK, SYN
from pqtls.analysis.inspect.segments import End, Segment

# Enough to choose the connections that tshark should decode: a handshake record of any version
# that starts with a ClientHello (RFC 8446, 5.1 and 4.1.2).
HELLO = re.compile(rb"\x16\x03[\0-\4]..\x01[\0\1]..\x03[\0-\4]", re.DOTALL)
HELLO_BYTES = 11
# Without timestamps, only its time tells a copy from a retransmission, whose timers run longer.
COPY_WITHIN_NS = 2_000_000
TIMESTAMP_OPTION = b"\x08\x0a"


@dataclass(slots=True)
class Flow:
    """One TCP connection, in the order of time."""

    segments: list[Segment] = field(default_factory=list)
    syn: Segment | None = None
    in_use: bool = False
    copies: int = 0  # Left out of `segments`.

    def hello(self) -> Segment | None:
        """The segment with which TLS starts."""
        for segment in self.segments:
            if not segment.data or segment.data[0] != 0x16:
                continue
            if HELLO.match(segment.data) or (
                len(segment.data) < HELLO_BYTES and self.opens(segment)
            ):
                return segment
        return None

    def opens(self, segment: Segment) -> bool:
        """Whether it holds the client's very first byte."""
        syn = self.syn
        return bool(syn and (syn.source, syn.first_byte) == (segment.source, segment.first_byte))


def ahead(sequence: int, origin: int) -> int:
    """How far a sequence number lies beyond another, across the wrap."""
    return (sequence - origin + HALF_SEQUENCE & SEQUENCE_MASK) - HALF_SEQUENCE


def flows_of(segments: Iterable[Segment]) -> list[Flow]:
    flows: list[Flow] = []
    current: dict[tuple[End, End], Flow] = {}
    # Several interfaces, or files joined end to end, leave a capture out of order.
    for segment in sorted(segments, key=attrgetter("time_ns")):
        flow = current.get((segment.source, segment.target))
        opens = segment.flags & (SYN | ACK) == SYN
        if flow is None or (
            opens and (flow.in_use or not flow.syn or flow.syn.sequence != segment.sequence)
        ):
            flow = Flow(syn=segment if opens else None)
            flows.append(flow)
            current[segment.source, segment.target] = current[segment.target, segment.source] = flow
        flow.segments.append(segment)
        flow.in_use = flow.in_use or bool(segment.data_bytes and not opens)
    for flow in flows:
        _drop_copies(flow)
    return flows


def _drop_copies(flow: Flow) -> None:
    """`tcpdump -i any` shows a packet on every interface that it crosses, the first one too.

    Where the first has no copy, packets that look alike were really sent twice.
    """
    first = flow.segments[0]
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
                    flow.copies += 1
                    continue
                earlier.append(segment)
            kept.append(segment)
        flow.segments = kept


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
        offset = ahead(segment.sequence, other.sequence)
        if (offset, segment.data_bytes, segment.ip_id) == (0, other.data_bytes, other.ip_id):
            return True
        # One interface may show an offloaded segment whole, and the next one its pieces.
        if 0 < segment.data_bytes < other.data_bytes and (
            0 <= offset <= other.data_bytes - segment.data_bytes
        ):
            return True
    return False
