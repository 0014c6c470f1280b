"""Where TLS starts in a TCP connection, whatever comes before it and however it is cut."""

import re
from collections.abc import Iterator, Mapping, Sequence

from pqtls.analysis.capture.packets import (
    ACK,
    NO_DATA,
    SEQUENCE_MASK,
    SYN,
    Endpoint,
    Segment,
    ahead,
)
from pqtls.analysis.capture.tcp.connections import Connection, Flow
from pqtls.analysis.capture.trace import RECORD_HEADER_BYTES

# Enough to choose the connections that tshark should decode: a handshake record of any version
# that starts with a ClientHello (RFC 8446, 5.1 and 4.1.2).
HELLO = re.compile(rb"\x16\x03[\0-\4]..\x01[\0\1]..\x03[\0-\4]", re.DOTALL)
# A connection's first bytes need less: a segment, a record or the snap length may cut them.
OPENING = re.compile(rb"\x16(\Z|\x03(\Z|[\0-\4](.{0,2}\Z|..\x01)))", re.DOTALL)
# A ServerHello or an alert.
ANSWER = re.compile(
    rb"\x16\x03[\0-\4]..\x02[\0\1]..[\x03\x7f]|\x15\x03[\0-\4]\x00\x02[\1\2]", re.DOTALL
)
# Further on, TLS has to start a segment. The longest PROXY header has 65,551 bytes.
SEARCHED_BYTES = 1 << 17
RANDOM = slice(6, 38)  # In a ClientHello, after the header and the version.


def find_hello(flow: Flow) -> Segment | None:
    """The segment that starts the first ClientHello. Its `ack` is where the server's TLS starts.

    Any preamble, such as a PROXY line or a proxy's answer, is cut out of the flow's segments.
    """
    sent = [segment for segment in flow.segments if segment.data]
    if sent and is_first(sent[0], flow) and OPENING.match(sent[0].data):
        return sent[0]
    found = [start for end in (flow.client, flow.server) if (start := _hello_of(end, sent))]
    if not found:
        return next((s for s in sent if is_first(s, flow) and OPENING.match(s.data)), None)
    hello, origin = min(found, key=lambda start: start[0].time_ns)
    earlier = any(s.source == hello.source and ahead(origin, s.first_byte) > 0 for s in sent)
    if not earlier:
        return hello
    origins = {hello.source: origin}
    if hello.flags & ACK:
        answers = [segment for segment in sent if segment.source == hello.target]
        answer = ANSWER.search(_stream(answers, hello.ack))
        origins[hello.target] = hello.ack + (answer.start() if answer else 0) & SEQUENCE_MASK
    elif syn_ack := next((s for s in flow.segments if s.flags & SYN and s.flags & ACK), None):
        origins[hello.target] = syn_ack.first_byte  # TCP Fast Open: the hello is in the SYN.
    else:
        origins[hello.target] = 0
    flow.segments = [piece for segment in flow.segments for piece in _from(origins, segment)]
    return [*_from(origins, hello)][-1]._replace(ack=origins[hello.target])


def is_first(segment: Segment, flow: Flow) -> bool:
    """Whether it holds the client's very first byte."""
    syn = flow.segments[0]
    same = (syn.source, syn.first_byte) == (segment.source, segment.first_byte)
    return same and flow.syn_sequence is not None


def client_random(connection: Connection) -> str:
    """In hex. It names the connection in a key log, which is read before tshark runs."""
    # In the worst case, each byte has a record of its own.
    stream, message = connection.first_bytes(True, RANDOM.stop * (RECORD_HEADER_BYTES + 1)), b""
    while len(stream) > RECORD_HEADER_BYTES:
        end = RECORD_HEADER_BYTES + int.from_bytes(stream[3:RECORD_HEADER_BYTES])
        stream, message = stream[end:], message + stream[RECORD_HEADER_BYTES:end]
    return message[RANDOM].hex()


def _hello_of(end: Endpoint, sent: Sequence[Segment]) -> tuple[Segment, int] | None:
    """The first segment that has the hello's first byte, and that byte's sequence number."""
    if not (own := [segment for segment in sent if segment.source == end]):
        return None
    first = own[0].first_byte
    first += min([ahead(s.first_byte, first) for s in own[:64]])  # It may have overtaken others.
    if found := HELLO.search(_stream(own, first)):
        origin = first + found.start() & SEQUENCE_MASK
        return next(s for s in own if 0 <= ahead(origin, s.first_byte) < len(s.data)), origin
    return next(((s, s.first_byte) for s in own if HELLO.match(s.data)), None)


def _stream(own: Sequence[Segment], first: int) -> bytearray:
    """One side's bytes from a sequence number on. What is missing is 0xff, which starts nothing."""
    stream = bytearray()
    for segment in own:
        at = ahead(segment.first_byte, first)
        if -len(segment.data) < at < SEARCHED_BYTES:
            at, data = max(at, 0), segment.data[max(-at, 0) :]
            stream += b"\xff" * (at - len(stream))
            stream[at : at + len(data)] = data
    return stream


def _from(origins: Mapping[Endpoint, int], segment: Segment) -> Iterator[Segment]:
    """The segment as it would be if each side had sent nothing before its origin."""
    origin, cut = origins[segment.source], ahead(origins[segment.source], segment.first_byte)
    if segment.flags & SYN:
        yield segment._replace(data_bytes=0, data=NO_DATA)
        if segment.data_bytes <= cut:
            return
        segment = segment._replace(flags=segment.flags & ~SYN, sequence=segment.first_byte)
    if ahead(origins[segment.target], segment.ack) > 0:
        segment = segment._replace(ack=origins[segment.target])
    if cut > 0:
        left = max(segment.data_bytes - cut, 0)
        segment = segment._replace(sequence=origin, data_bytes=left, data=segment.data[cut:])
    yield segment
