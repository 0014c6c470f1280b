"""The TCP segments of a capture. Plain ones are read here; every other frame goes to tshark."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pqtls.analysis.capture.pcap import Capture, Frame
from pqtls.analysis.capture.tcp import IP_ETHER_TYPES, LINKS, SYN, TCP
from pqtls.analysis.errors import PqtlsError

_ipv4 = struct.Struct("!2xHHHxB2x4s4s").unpack_from
_ipv6 = struct.Struct("!4xHBx16s16s").unpack_from
_tcp = struct.Struct("!HHIIBB").unpack_from

End = tuple[bytes, int]  # An address and a port.


class Segment(NamedTuple):
    time_ns: int
    source: End
    target: End
    ip_bytes: int
    ip_id: int  # 0 in IPv6.
    sequence: int
    ack: int
    flags: int
    options: bytes
    data_bytes: int  # As sent. With a short snap length, `data` holds fewer.
    data: memoryview

    @property
    def first_byte(self) -> int:
        """The sequence number of its data. A SYN takes one of its own."""
        return self.sequence + bool(self.flags & SYN) & 0xFFFFFFFF


@dataclass
class Traffic:
    """What a capture holds."""

    frames: int = 0
    whole: bool = True
    segments: list[Segment] = field(default_factory=list)
    # By link type: the frames that are not plain TCP.
    others: defaultdict[int, list[Frame]] = field(default_factory=lambda: defaultdict(list))
    # The time of each QUIC connection's first packet, by its client and its server.
    quic: dict[tuple[End, End], int] = field(default_factory=dict)


def read_traffic(capture: Capture) -> Traffic:
    traffic = Traffic()
    for frame in _whole_frames(capture, traffic):
        traffic.frames += 1
        if segment := _plain_segment(capture.data, frame):
            traffic.segments.append(segment)
        else:
            traffic.others[frame[1]].append(frame)
    return traffic


def _whole_frames(capture: Capture, traffic: Traffic) -> Iterator[Frame]:
    try:
        for frame in capture.frames():
            if not 0 <= frame[0] < 1 << 63:
                raise capture.damaged()
            yield frame
    except PqtlsError:
        traffic.whole = False


def _plain_segment(data: memoryview, frame: Frame) -> Segment | None:
    time_ns, link_type, at, end = frame
    if link_type not in LINKS:
        return None
    link_bytes, type_at = LINKS[link_type]
    if end - at < link_bytes + 40 or (
        type_at is not None
        and data[at + type_at] << 8 | data[at + type_at + 1] not in IP_ETHER_TYPES
    ):
        return None
    at += link_bytes
    if data[at] == 0x45:
        ip_bytes, ip_id, fragment, protocol, source, target = _ipv4(data, at)
        tcp_at = at + 20
    elif data[at] >> 4 == 6:
        ip_bytes, protocol, source, target = _ipv6(data, at)
        ip_bytes, ip_id, fragment, tcp_at = ip_bytes + 40, 0, 0, at + 40
    else:
        return None
    if protocol != TCP or fragment & 0x3FFF or tcp_at + 20 > end:
        return None
    source_port, target_port, sequence, ack, words, flags = _tcp(data, tcp_at)
    data_at, ip_end = tcp_at + (words >> 4) * 4, at + ip_bytes
    if not tcp_at + 20 <= data_at <= ip_end:  # Segmentation offload may leave the length at 0.
        return None
    return Segment(
        time_ns, (source, source_port), (target, target_port), ip_bytes, ip_id, sequence, ack,
        flags, bytes(data[tcp_at + 20 : min(data_at, end)]), ip_end - data_at,
        data[data_at : min(ip_end, end)],
    )  # fmt: skip
