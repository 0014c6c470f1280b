"""tshark finds the TCP and the QUIC in all that pqtls does not read itself.

That is other file formats and link types, VLAN tags, tunnels, IP options and fragments.
"""

from collections.abc import Iterable
from decimal import Decimal
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile

from pqtls.analysis.capture import Tshark, pcap
from pqtls.analysis.inspect.segments import End, Segment, Traffic

FIELDS = (
    *("frame.time_epoch", "frame.protocols"),
    *("ip.src", "ip.dst", "ip.len", "ip.id", "ipv6.src", "ipv6.dst", "ipv6.plen"),
    *("udp.srcport", "udp.dstport", "tcp.srcport", "tcp.dstport", "tcp.seq_raw", "tcp.ack_raw"),
    *("tcp.flags", "tcp.options", "tcp.len", "tcp.payload"),
)
ARGUMENTS = (
    *("-n", "--disable-protocol", "tls", "-o", "ip.tso_support:TRUE"),
    *("-o", "tcp.desegment_tcp_streams:FALSE", "-o", "tcp.analyze_sequence_numbers:FALSE"),
    # An ICMP error quotes a packet. In a tunnel, the last of each field is the innermost.
    *("-Y", "(tcp or quic.version) and not icmp and not icmpv6"),
    *("-T", "fields", "-E", "occurrence=l"),
    *(argument for name in FIELDS for argument in ("-e", name)),
)


def unwrap_frames(capture: pcap.Capture, traffic: Traffic, tshark: Tshark) -> None:
    for link_type, frames in traffic.others.items():
        with NamedTemporaryFile(prefix="pqtls-", suffix=".pcapng") as file:
            file.write(pcap.file_header(link_type, b""))
            for time_ns, _, start, end in frames:
                frame = bytes(capture.data[start:end])
                file.write(pcap.packet_block(frame, time_ns, capture.original_bytes(start)))
            file.flush()
            unwrap_file(Path(file.name), traffic, tshark)


def unwrap_file(path: Path, traffic: Traffic, tshark: Tshark) -> None:
    for row in _rows(tshark(ARGUMENTS, path, None)):
        try:
            _add(row, traffic)
        except (ValueError, ArithmeticError):
            continue  # A header was cut short or malformed. The gap shows in its connection.


def _rows(lines: Iterable[str]) -> Iterable[dict[str, str]]:
    for line in lines:
        if len(values := line.rstrip("\r\n").split("\t")) == len(FIELDS):
            yield dict(zip(FIELDS, values, strict=True))


def _add(row: dict[str, str], traffic: Traffic) -> None:
    layers = row["frame.protocols"].split(":")
    ip = next((name for name in reversed(layers) if name in ("ip", "ipv6")), "ip")
    transport = "tcp" if row["tcp.srcport"] else "udp"

    def end(which: str) -> End:
        return ip_address(row[f"{ip}.{which}"]).packed, int(row[f"{transport}.{which}port"])

    time_ns, source, target = (
        int(Decimal(row["frame.time_epoch"]).scaleb(9)),
        end("src"),
        end("dst"),
    )
    if transport == "udp":
        if (target, source) not in traffic.quic:
            traffic.quic.setdefault((source, target), time_ns)
        return
    options, data = (
        bytes.fromhex(row[f"tcp.{n}"].replace(":", "")) for n in ("options", "payload")
    )
    data_bytes = int(row["tcp.len"])
    ip_bytes = int(row["ip.len"]) if ip == "ip" else 40 + int(row["ipv6.plen"])
    # The length of a fragment, or 0 from an offload, falls short of the segment's.
    ip_bytes = max(ip_bytes, (20 if ip == "ip" else 40) + 20 + len(options) + data_bytes)
    traffic.segments.append(
        Segment(
            time_ns, source, target, ip_bytes, int(row["ip.id"], 0) if ip == "ip" else 0,
            int(row["tcp.seq_raw"]), int(row["tcp.ack_raw"]), int(row["tcp.flags"], 0) & 0xFF,
            options, data_bytes, memoryview(data),
        )
    )  # fmt: skip
