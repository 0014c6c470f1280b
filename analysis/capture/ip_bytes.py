"""The IP bytes of whole connections, from their first packet to their last.

The decoders leave out, cut apart and add packets to get at the handshake, so nothing here uses
their traces.
"""

import struct
from typing import NamedTuple

from pqtls.analysis.capture.packets import ACK, IP_ETHER_TYPES, LINKS, LONG_HEADER, SYN, TCP, UDP
from pqtls.analysis.capture.pcap import Capture

COLUMNS = ("connection_bytes", "connection_bytes_up", "connection_bytes_down")
IPV6_HEADER_BYTES = 40
MORE_FRAGMENTS, FRAGMENT_OFFSET = 0x2000, 0x1FFF

_ipv4 = struct.Struct("!2xH2xHxB2x4s").unpack_from
_ipv6 = struct.Struct("!4xHBx16s").unpack_from
_ports = struct.Struct("!HH").unpack_from
# By protocol: the byte that marks a client's first packet, a mask, and the bits under the mask.
_OPENS = {TCP: (13, SYN | ACK, SYN), UDP: (8, LONG_HEADER, LONG_HEADER)}

Ports = tuple[int, int]  # The client's and the server's.


class IpBytes(NamedTuple):
    up: int  # From the client.
    down: int

    @property
    def columns(self) -> dict[str, int]:
        return dict(zip(COLUMNS, (self.up + self.down, *self), strict=True))


def bytes_by_ports(capture: Capture, opened: set[Ports], packets: int) -> dict[Ports, IpBytes]:
    """Of a run's capture, in which the client's and the server's port name a connection.

    `opened` has the pairs that are wanted. What comes before a pair's first SYN or long header is
    left over from an earlier block. A connection with a fragmented packet is left out, because the
    client's filter goes by ports, and so keeps only the first fragment. All are left out if the
    capture no longer has the `packets` that it was made with.
    """
    data = capture.data
    sums: dict[Ports, list[int]] = {}
    clients: dict[Ports, bytes] = {}
    fragmented = set()
    # This runs for every packet of a run, so it reads no more than it needs.
    for _, link_type, start, end in capture.frames():
        packets -= 1
        link_bytes, type_at = LINKS.get(link_type) or (end, 0)
        is_ip = type_at is None or data[start + type_at : start + type_at + 2] in IP_ETHER_TYPES
        if end - (at := start + link_bytes) < 20 or not is_ip:
            continue
        if data[at] >> 4 == 4:
            size, fragment, protocol, source = _ipv4(data, at)
            at += (data[at] & 15) * 4
        elif end - at >= IPV6_HEADER_BYTES:
            size, protocol, source = _ipv6(data, at)
            size, fragment, at = size and size + IPV6_HEADER_BYTES, 0, at + IPV6_HEADER_BYTES
        else:
            continue
        if protocol not in _OPENS or fragment & FRAGMENT_OFFSET or at + 4 > end:
            continue
        size = size or capture.original_bytes(start) - link_bytes  # An offload may leave it at 0.
        ports = _ports(data, at)
        if ports in opened and ports not in sums:
            place, mask, bits = _OPENS[protocol]
            if at + place < end and data[at + place] & mask == bits:
                sums[ports], clients[ports] = [0, 0], source
        # Both ends may have the same port, or the same address, but not both.
        down = clients.get(ports) != source
        if own := sums.get(ports := ports[::-1] if down else ports):
            own[down] += size
            if fragment & MORE_FRAGMENTS:
                fragmented.add(ports)
    if packets:
        return {}
    return {ports: IpBytes(*own) for ports, own in sums.items() if ports not in fragmented}
