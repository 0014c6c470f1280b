"""Takes Ethernet and IPv4 captures apart into segments, and makes new ones from segments."""

import struct
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pqtls.analysis.capture import pcap
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.tshark import tshark_on
from tests.conftest import ROOT

FIXTURES = ROOT / "tests" / "fixtures" / "captures"
ETHERNET = 1
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
CLIENT_ADDRESS, SERVER_ADDRESS = bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2])


@dataclass(frozen=True)
class Segment:
    time_ns: int
    from_client: bool
    flags: int
    sequence: int
    ack: int = 0
    data: bytes = b""
    options: bytes = b""

    def part(self, start, end):
        return replace(self, sequence=self.sequence + start, data=self.data[start:end])

    def frame(self, client_port, server_port=4433):
        way = 1 if self.from_client else -1
        ports = (client_port, server_port)[::way]
        words = 5 + len(self.options) // 4
        numbers = self.sequence % 2**32, self.ack % 2**32
        tcp = struct.pack("!HHIIBBH4x", *ports, *numbers, words << 4, self.flags, 65535)
        tcp += self.options + self.data
        addresses = (CLIENT_ADDRESS, SERVER_ADDRESS)[::way]
        ip = struct.pack("!BxH4xBB2x4s4s", 0x45, 20 + len(tcp), 64, 6, *addresses)
        return (bytes(12) + b"\x08\x00" + ip + tcp).ljust(60, b"\0")


def load(name):
    """The segments and the secrets of a fixture that holds one connection."""
    capture = pcap.Capture(FIXTURES / f"{name}.pcapng")
    segments, client_port = [], None
    for time_ns, _, start, end in capture.frames():
        ip = bytes(capture.data[start + 14 : end])
        tcp = ip[20 : int.from_bytes(ip[2:4])]
        port, _, sequence, ack, words, flags = struct.unpack_from("!HHIIBB", tcp)
        client_port = client_port or port
        data, options = tcp[words >> 2 :], tcp[20 : words >> 2]
        segments.append(Segment(time_ns, port == client_port, flags, sequence, ack, data, options))
    return segments, b"".join(capture.secrets)


def save(path, connections, secrets=b"", ports=None):
    """Write the connections into one file, their packets taking turns."""
    ports = ports or range(10000, 10000 + len(connections))
    frames = [
        (turn, pcap.packet_block(segment.frame(port), segment.time_ns))
        for port, segments in zip(ports, connections, strict=True)
        for turn, segment in enumerate(segments)
    ]
    frames.sort(key=lambda pair: pair[0])
    path.write_bytes(pcap.file_header(ETHERNET, secrets) + b"".join(block for _, block in frames))
    return path


@contextmanager
def container(image):
    """A node that runs the image, until its standard input closes."""
    run = ("docker", "run", "--rm", "-i", "--network=none", image, "sh", "-c", "hostname; cat")
    with subprocess.Popen(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Node("test container", ("docker", "exec", "-i", process.stdout.readline().strip()))


@contextmanager
def tshark_in(image):
    with container(image) as node:
        yield tshark_on(node)
