"""Runs tshark over connections, on a capture that holds their bytes once, in order, in few frames.

tshark's time goes by the frame, and what it makes of a lossy stream depends on its guesses about
retransmissions. Here it has nothing to guess.
"""

import struct
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from pqtls.analysis.capture.asking import (
    CLIENT_PORT,
    FIRST_CLIENT_ADDRESS,
    SERVER_ADDRESS,
    SERVER_PORT,
    ask,
)
from pqtls.analysis.capture.messages import DETAIL_FIELDS, TSHARK_LIMIT_BYTES
from pqtls.analysis.capture.packets import ACK, PSH, TCP, Tshark
from pqtls.analysis.capture.tcp.connections import Connection
from pqtls.analysis.capture.tcp.tls import FIELDS, FULL_RECORD_BYTES, Dissection
from pqtls.analysis.capture.trace import RECORD_HEADER_BYTES

HEADERS = struct.Struct("!BxHxxxxBBxxII HHIIBBHxxxx")
FRAME_DATA_BYTES = 0xFFFF - HEADERS.size
ARGUMENTS = (
    *("-n", "-d", f"tcp.port=={SERVER_PORT},tls"),
    # tshark 4.6 reads raw IPv4 through the protocol `raw`.
    *("--disable-all-protocols", "--enable-protocol", "frame,raw,ip,tcp,tls"),
    *("-o", "tcp.analyze_sequence_numbers:FALSE", "-o", "tcp.calculate_timestamps:FALSE"),
    *("-o", "tcp.desegment_tcp_streams:TRUE", "-o", "tls.desegment_ssl_records:TRUE"),
    *("-T", "fields"),
    *(argument for name in FIELDS for argument in ("-e", name)),
)

# Whether it is the client's, and the bytes that one side sent before the other sent any.
Turn = tuple[bool, bytes]


def dissect(
    path: Path,
    connections: Sequence[Connection],
    secrets: bytes,
    tshark: Tshark,
    keylog: Path | None = None,
    details: bool = False,
) -> list[Dissection]:
    """One run of tshark, and one more each if there are oversize Certificates or padded records."""

    def run(
        streams: Iterable[list[Turn]], into: list[Dissection], fields: Sequence[str], *options: str
    ) -> None:
        arguments = (*ARGUMENTS, *options, *(word for name in fields for word in ("-e", name)))
        for (index, from_client), row in ask(
            path, _frames(streams), secrets, tshark, arguments, keylog
        ):
            into[index].add(from_client, row)

    dissections = [Dissection() for _ in connections]
    run(map(_turns_of, connections), dissections, DETAIL_FIELDS if details else ())

    again: dict[int, list[Turn]] = {}
    for index, first in enumerate(dissections):
        for from_client in (False, True):
            start = first.oversize_start(from_client)
            if start is None:
                continue
            turns = again.get(index) or _turns_of(connections[index])
            if hidden := _hide_message(turns, from_client, start, first.sealing_bytes):
                if index not in again:
                    dissections[index] = Dissection(details=first.details)
                again[index], dissections[index].side(from_client).hidden = hidden
    if again:
        into = [dissections[index] for index in again]
        run(again.values(), into, (), "-o", "tls.ignore_ssl_mac_failed:TRUE")

    padded = {
        index: _by_record(_turns_of(connections[index]), first)
        for index, first in enumerate(dissections)
        if index not in again and first.may_be_padded()
    }
    if padded:
        for index in padded:
            dissections[index] = Dissection(details=dissections[index].details, by_record=True)
        run(padded.values(), [dissections[index] for index in padded], ())
    return dissections


def _turns_of(connection: Connection) -> list[Turn]:
    return [
        (from_client, b"".join([piece for _, piece in pieces]))
        for from_client, pieces in groupby(connection.pieces, itemgetter(0))
    ]


def _by_record(turns: list[Turn], first: Dissection) -> list[Turn]:
    """The same bytes, cut after each handshake record that a first run has found.

    tshark does not say how much of a record is padding. But it reports a message in the frame that
    completes it, and so now shows which record that is.
    """
    ends = [deque(end for _, end in first.side(own).records) for own in (False, True)]
    cut, sent = [], [0, 0]
    for own, turn in turns:
        at = 0
        while ends[own] and ends[own][0] - sent[own] <= len(turn):
            start, at = at, ends[own].popleft() - sent[own]
            cut.append((own, turn[start:at]))
        cut.append((own, turn[at:]))
        sent[own] += len(turn)
    return cut


def _frames(connections: Iterable[list[Turn]]) -> Iterator[tuple[tuple[int, bool], bytes]]:
    """Each with its connection's index, and whether it is the client's."""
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
                yield (index, own), headers + data
                sent[own] += len(data)


def _hide_message(
    turns: list[Turn], from_client: bool, start: int, sealing_bytes: int
) -> tuple[list[Turn], range] | None:
    """Relabel the full records from `start` on, and the shorter one that ends their message.

    tshark 4.4 takes a message of 64 KiB or more for noise (is_encrypted_handshake_message in
    packet-tls.c), and then tries the start of each further record as a new message. About one in
    3,000 looks like one, and swallows the rest of the handshake. The records cannot be left out, as
    their count is part of the nonce. But every TLS 1.3 cipher is a stream cipher, so one flipped
    bit turns a record's encrypted content type from handshake (22) into application data (23),
    which tshark passes over.

    Returns the new turns and where those records lie, or None if tshark can read that much.
    """
    stream = bytearray().join(data for sender, data in turns if sender == from_client)
    end, length = start, FULL_RECORD_BYTES + sealing_bytes
    while length == FULL_RECORD_BYTES + sealing_bytes:
        body = end + RECORD_HEADER_BYTES
        length = int.from_bytes(stream[body - 2 : body])
        if length < sealing_bytes or body + length > len(stream):
            break
        end = body + length
        stream[end - sealing_bytes] ^= 1
    if end - start < TSHARK_LIMIT_BYTES:
        return None
    changed, at = [], 0
    for sender, data in turns:
        if sender == from_client:
            data, at = bytes(stream[at : at + len(data)]), at + len(data)
        changed.append((sender, data))
    return changed, range(start, end)
