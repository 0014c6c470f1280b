"""A capture for tshark that holds each connection's bytes once, in order, in few large frames.

tshark's time goes by the frame, and what it makes of a lossy stream depends on its guesses about
retransmissions. Here it has nothing to guess.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import IO

from pqtls.analysis.capture import pcap
from pqtls.analysis.capture.tcp import ACK, PSH, TCP, Connection

RAW_IPV4 = 228
SERVER_ADDRESS, SERVER_PORT = 0xC0000201, 443  # 192.0.2.1
FIRST_CLIENT_ADDRESS, CLIENT_PORT = 0x0A000000, 50000  # 10.0.0.0, and one up for each connection.
HEADERS = struct.Struct("!BxHxxxxBBxxII HHIIBBHxxxx")
FRAME_DATA_BYTES = 0xFFFF - HEADERS.size


def write_replay(
    file: IO[bytes], capture: pcap.Capture, connections: Sequence[Connection]
) -> list[tuple[int, bool]]:
    """Write the file. For each frame, return its connection's index and whether the client's."""
    file.write(pcap.file_header(RAW_IPV4, b"\n".join(capture.secrets)))
    senders = []
    for index, connection in enumerate(connections):
        addresses = SERVER_ADDRESS, FIRST_CLIENT_ADDRESS + index
        ports = SERVER_PORT, CLIENT_PORT
        sent = [1, 1]
        for own, data in _turns(capture.data, connection):
            peer = not own
            headers = HEADERS.pack(
                0x45, HEADERS.size + len(data), 64, TCP, addresses[own], addresses[peer],
                ports[own], ports[peer], sent[own], sent[peer], 0x50, PSH | ACK, 0xFFFF,
            )  # fmt: skip
            file.write(pcap.packet_block(headers + data))
            sent[own] += len(data)
            senders.append((index, own))
    return senders


def _turns(data: memoryview, connection: Connection) -> Iterator[tuple[bool, bytes]]:
    for from_client, pieces in groupby(connection.pieces, itemgetter(0)):
        turn = b"".join([data[start:end] for _, start, end in pieces])
        for at in range(0, len(turn), FRAME_DATA_BYTES):
            yield from_client, turn[at : at + FRAME_DATA_BYTES]
