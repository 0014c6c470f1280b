"""A capture for tshark that holds each connection's bytes once, in order, in few large frames.

tshark's time goes by the frame, and what it makes of a lossy stream depends on its guesses about
retransmissions. Here it has nothing to guess.
"""

import struct
from collections.abc import Iterable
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

# Whether it is the client's, and the bytes that one side sent before the other sent any.
Turn = tuple[bool, bytes]


def turns_of(capture: pcap.Capture, connection: Connection) -> list[Turn]:
    return [
        (from_client, b"".join([capture.data[start:end] for _, start, end in pieces]))
        for from_client, pieces in groupby(connection.pieces, itemgetter(0))
    ]


def write_replay(
    file: IO[bytes], secrets: bytes, connections: Iterable[list[Turn]]
) -> list[tuple[int, bool]]:
    """Write the file. For each frame, return its connection's index and whether the client's."""
    file.write(pcap.file_header(RAW_IPV4, secrets))
    senders = []
    for index, turns in enumerate(connections):
        addresses = SERVER_ADDRESS, FIRST_CLIENT_ADDRESS + index
        ports = SERVER_PORT, CLIENT_PORT
        sent = [1, 1]
        for own, turn in turns:
            peer = not own
            for at in range(0, len(turn), FRAME_DATA_BYTES):
                data = turn[at : at + FRAME_DATA_BYTES]
                headers = HEADERS.pack(
                    0x45, HEADERS.size + len(data), 64, TCP, addresses[own], addresses[peer],
                    ports[own], ports[peer], sent[own], sent[peer], 0x50, PSH | ACK, 0xFFFF,
                )  # fmt: skip
                file.write(pcap.packet_block(headers + data))
                sent[own] += len(data)
                senders.append((index, own))
    return senders
