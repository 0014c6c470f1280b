"""The one packet reader: from a capture's frames to their transport's headers and data.

It reads plain TCP and QUIC's UDP over IPv4 and IPv6 itself, which is all that the lab captures.
tshark finds them in the rest: other file formats and link types, VLAN tags, tunnels and fragments.
It also finds the handshakes that other protocols carry.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from pqtls.analysis.capture import pcap
from pqtls.analysis.errors import PqtlsError

# Takes arguments, a capture and perhaps a key log, and gives tshark's lines of output.
Tshark = Callable[[Sequence[str], Path, Path | None], Iterable[str]]
Endpoint = bytes  # An address, and then the two bytes of a port.

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
TCP, UDP = 6, 17
UDP_HEADER_BYTES = 8
QUIC_1, QUIC_2 = b"\x00\x00\x00\x01", b"\x6b\x33\x43\xcf"  # RFC 9000 and RFC 9369.
LONG_HEADER = 0x80  # In the first byte of a QUIC packet. Its version then follows.
SEQUENCE_MASK = 0xFFFFFFFF
# By link type: the header's length, and where it holds an EtherType, if it does. They are BSD
# loopback, Ethernet, raw IP in three forms, and Linux's two cooked headers.
LINKS = {0: (4, None), 1: (14, 12), 101: (0, None), 228: (0, None), 229: (0, None)}
LINKS |= {113: (16, 14), 276: (20, 0)}
IP_ETHER_TYPES = (b"\x08\x00", b"\x86\xdd")
NO_DATA = memoryview(b"")
# The methods of EAP that carry TLS, by IANA's numbers.
EAP_METHODS = {"13": "EAP-TLS", "21": "EAP-TTLS", "25": "PEAP", "43": "EAP-FAST", "55": "TEAP"}

_ipv4 = struct.Struct("!2xHHHxB2x4s4s").unpack_from
_ipv6 = struct.Struct("!4xHBx16s16s").unpack_from
_tcp = struct.Struct("!2s2sIIBB").unpack_from
_FIELDS = (
    *("frame.time_epoch", "frame.protocols"),
    *("ip.src", "ip.dst", "ip.len", "ip.id", "ipv6.src", "ipv6.dst", "ipv6.plen"),
    *("udp.srcport", "udp.dstport", "tcp.srcport", "tcp.dstport", "tcp.seq_raw", "tcp.ack_raw"),
    *("tcp.flags", "tcp.options", "tcp.len", "tcp.payload"),
    "udp.payload",
    *("eap.type", "eth.src", "eth.dst", "wlan.sa", "wlan.da"),
)
# In EAP, the client is the end that sends responses.
_OF_CLIENTS = (
    f"dtls.handshake.type == 1 or (eap.code == 2 and eap.type in {{{','.join(EAP_METHODS)}}})"
)
_ARGUMENTS = (
    *("-n", "--disable-protocol", "tls", "-o", "ip.tso_support:TRUE"),
    *("-o", "tcp.desegment_tcp_streams:FALSE", "-o", "tcp.analyze_sequence_numbers:FALSE"),
    # An ICMP error quotes a packet. In a tunnel, the last of each field is the innermost.
    *("-Y", f"(tcp or quic or {_OF_CLIENTS}) and not icmp and not icmpv6"),
    *("-T", "fields", "-E", "occurrence=l"),
    *(argument for name in _FIELDS for argument in ("-e", name)),
)


class Segment(NamedTuple):
    """A TCP segment as it was captured."""

    time_ns: int
    source: Endpoint
    target: Endpoint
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
        return self.sequence + bool(self.flags & SYN) & SEQUENCE_MASK


# A `Segment` as a plain tuple. Naming its fields would add a sixth to the time of reading a run.
RawSegment = tuple[int, Endpoint, Endpoint, int, int, int, int, int, bytes, int, memoryview]


class RawDatagram(NamedTuple):
    """A UDP datagram that may be QUIC, as it was captured."""

    time_ns: int
    source: Endpoint
    target: Endpoint
    ip_bytes: int
    udp_bytes: int  # Its payload, as sent. With a short snap length, `data` holds fewer.
    data: bytes


class OtherHandshake(NamedTuple):
    """The first packet of a handshake that is neither TLS over TCP nor a known version of QUIC."""

    protocol: str
    time_ns: int
    client: Endpoint | str  # Without IP, it is the link's address, if the link has any.
    server: Endpoint | str


@dataclass
class Traffic:
    """What a capture holds."""

    frames: int = 0
    whole: bool = True  # Whether the file could be read to its end.
    snapped: bool = False  # Whether the snap length cut any plain TCP or QUIC.
    segments: list[Segment] = field(default_factory=list)
    datagrams: list[RawDatagram] = field(default_factory=list)
    quic_paths: set[bytes] = field(default_factory=set)  # Each is a source and a target.
    # By link type: the frames that are neither.
    others: defaultdict[int, list[pcap.Frame]] = field(default_factory=lambda: defaultdict(list))
    # By the protocol and the two ends.
    unsupported: dict[tuple[object, ...], OtherHandshake] = field(default_factory=dict)

    def take_if_quic(self, datagram: RawDatagram) -> bool:
        """A short header shows nothing, so it is the path's first long one that tells."""
        _, source, target, _, _, data = datagram
        if source + target not in self.quic_paths:
            if data[1:5] not in (QUIC_1, QUIC_2) or not data[0] & LONG_HEADER:
                return False
            self.quic_paths |= {source + target, target + source}
        self.datagrams.append(datagram)
        return True


def port_of(endpoint: Endpoint) -> int:
    return int.from_bytes(endpoint[-2:])


def ahead(sequence: int, origin: int) -> int:
    """How far a sequence number lies beyond another, across the wrap."""
    return (sequence - origin + 2**31) % 2**32 - 2**31


def read_whole(capture: pcap.Capture, rest: Traffic | None = None) -> Iterator[RawSegment]:
    """The plain TCP of a capture that must have no fault, as a run's must. `rest` gets its QUIC."""
    yield from _read_plain(capture, traffic := rest or Traffic())
    if unknown := traffic.others.keys() - LINKS:
        raise PqtlsError(
            f"The capture {capture.path} has link type {min(unknown)}, which pqtls cannot read. "
            "Capture on an Ethernet interface, or on `any`."
        )
    if traffic.snapped:
        raise PqtlsError(
            f"The capture {capture.path} holds only the start of some packets. "
            "Capture again with no snap length (`-s 0`)."
        )


def read_any(capture: pcap.Capture, tshark: Tshark) -> Traffic:
    """All that can be read of a capture, whatever its form and its faults."""
    traffic = Traffic()
    if not capture.is_known:
        _read_with_tshark(capture.path, traffic, tshark)
        traffic.frames = len(traffic.segments) + len(traffic.datagrams) + len(traffic.unsupported)
        return traffic
    try:
        for segment in _read_plain(capture, traffic):
            traffic.segments.append(Segment._make(segment))
    except PqtlsError:
        traffic.whole = False
    traffic.frames = len(traffic.segments) + len(traffic.datagrams)
    traffic.frames += sum(map(len, traffic.others.values()))
    for link_type, frames in traffic.others.items():
        with NamedTemporaryFile(prefix="pqtls-", suffix=".pcapng") as file:
            file.write(pcap.file_header(link_type, b""))
            for time_ns, _, start, end in frames:
                frame = capture.data[start:end]
                file.write(pcap.packet_block(frame, time_ns, capture.original_bytes(start)))
            file.flush()
            _read_with_tshark(Path(file.name), traffic, tshark)
    return traffic


def _read_plain(capture: pcap.Capture, traffic: Traffic) -> Iterator[RawSegment]:
    """Yields the plain TCP, and notes the rest in `traffic`."""
    # This loop runs for every packet and is much of the decoder's time, so it makes few calls.
    data, view = capture.data, memoryview(capture.data)
    for frame in capture.frames():
        time_ns, link_type, at, end = frame
        link_bytes, type_at = LINKS.get(link_type) or (end, 0)
        first = protocol = fragment = 0
        if end - at >= link_bytes + 20 and (
            type_at is None or data[at + type_at : at + type_at + 2] in IP_ETHER_TYPES
        ):
            at += link_bytes
            first = data[at]  # The version, and in IPv4 the header's length in words.
        if 0x45 <= first <= 0x4F:
            ip_bytes, ip_id, fragment, protocol, source, target = _ipv4(data, at)
            tcp_at = at + (first & 15) * 4  # Or UDP's place.
        elif first >> 4 == 6 and end - at >= 40:
            ip_bytes, protocol, source, target = _ipv6(data, at)
            ip_bytes, ip_id, tcp_at = ip_bytes + 40, 0, at + 40
        if protocol == TCP and not fragment & 0x3FFF:
            if (ip_end := at + ip_bytes) > end:
                traffic.snapped = True
            else:
                end = ip_end  # Ethernet pads short frames. An offload may leave the length at 0.
            if tcp_at + 20 <= end:
                source_port, target_port, sequence, ack, words, flags = _tcp(data, tcp_at)
                if words >= 0x50 and (data_at := tcp_at + (words >> 4) * 4) <= ip_end:
                    yield (
                        time_ns, source + source_port, target + target_port, ip_bytes, ip_id,
                        sequence, ack, flags, data[tcp_at + 20 : data_at if data_at < end else end],
                        ip_end - data_at, view[data_at:end] if data_at < end else NO_DATA,
                    )  # fmt: skip
                    continue
        elif protocol == UDP and not fragment & 0x3FFF:
            data_at, ip_end = tcp_at + UDP_HEADER_BYTES, at + ip_bytes
            if data_at < min(end, ip_end) and traffic.take_if_quic(RawDatagram(
                time_ns, source + data[tcp_at : tcp_at + 2], target + data[tcp_at + 2 : tcp_at + 4],
                ip_bytes, ip_end - data_at, data[data_at : min(end, ip_end)],
            )):  # fmt: skip
                traffic.snapped |= ip_end > end
                continue
        traffic.others[link_type].append(frame)


def _read_with_tshark(path: Path, traffic: Traffic, tshark: Tshark) -> None:
    for line in tshark(_ARGUMENTS, path, None):
        # A header may be cut short or malformed. The gap then shows in its connection.
        with suppress(ValueError, ArithmeticError):
            _add(dict(zip(_FIELDS, line.rstrip("\r\n").split("\t"), strict=True)), traffic)


def _add(row: dict[str, str], traffic: Traffic) -> None:
    layers = row["frame.protocols"].split(":")
    ip = next((name for name in reversed(layers) if name in ("ip", "ipv6")), "ip")
    transport = "tcp" if row["tcp.srcport"] else "udp"

    def end(which: str) -> Endpoint:
        port = int(row[f"{transport}.{which}port"])
        return ip_address(row[f"{ip}.{which}"]).packed + port.to_bytes(2)

    time_ns = int(Decimal(row["frame.time_epoch"]).scaleb(9))
    method = EAP_METHODS.get(row["eap.type"])
    if method and ("eapol" in layers or not row[f"{transport}.srcport"]):
        client, server = row["wlan.sa"] or row["eth.src"], row["wlan.da"] or row["eth.dst"]
        first = OtherHandshake(method, time_ns, client, server)
        traffic.unsupported.setdefault((method, client, server), first)
        return
    source, target = end("src"), end("dst")
    ip_bytes = int(row["ip.len"]) if ip == "ip" else 40 + int(row["ipv6.plen"])
    if transport == "udp" and "quic" in layers:
        data = bytes.fromhex(row["udp.payload"].replace(":", ""))
        ip_bytes = max(ip_bytes, (20 if ip == "ip" else 40) + UDP_HEADER_BYTES + len(data))
        datagram = RawDatagram(time_ns, source, target, ip_bytes, len(data), data)
        if not data or traffic.take_if_quic(datagram) or not data[0] & LONG_HEADER:
            return
    if method or transport == "udp":
        protocol = method or ("DTLS" if "dtls" in layers else "QUIC of another version")
        # Each of RADIUS's requests may come from another port.
        ends = (source[:-2], target) if method else (source, target)
        if (protocol, target, source) not in traffic.unsupported:
            first = OtherHandshake(protocol, time_ns, source, target)
            traffic.unsupported.setdefault((protocol, *ends), first)
    if transport == "udp":
        return
    options, data = (
        bytes.fromhex(row[f"tcp.{n}"].replace(":", "")) for n in ("options", "payload")
    )
    data_bytes = int(row["tcp.len"])
    # The length of a fragment, or 0 from an offload, falls short of the segment's.
    ip_bytes = max(ip_bytes, (20 if ip == "ip" else 40) + 20 + len(options) + data_bytes)
    traffic.segments.append(
        Segment(
            time_ns, source, target, ip_bytes, int(row["ip.id"], 0) if ip == "ip" else 0,
            int(row["tcp.seq_raw"]), int(row["tcp.ack_raw"]), int(row["tcp.flags"], 0) & 0xFF,
            options, data_bytes, memoryview(data),
        )
    )  # fmt: skip
