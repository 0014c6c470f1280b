"""Handshakes made up packet by packet, whose true parts are known because they were put in."""

import random
from dataclasses import replace

from pqtls.analysis.capture.tcp.connections import TcpPacket
from pqtls.analysis.capture.tcp.decoder import TcpTrace
from pqtls.analysis.capture.trace import Message

SYN, PSH, ACK = 2, 8, 16
MSS, HEADERS, HELLO, FINISHED, REQUEST = 1448, 52, 300, 80, 70


def packet(time_ms, own, flags, start, size, acked, left_ms=0, echo_ms=0):
    """It came in order, and for the first time."""
    return TcpPacket(
        time_ns=round(time_ms * 1e6),
        from_client=own,
        ip_bytes=size + HEADERS,
        opening=bool(flags & SYN),
        start=start,
        end=start + size,
        retransmission=False,
        new_bytes=size > 0,
        in_order=start + size,
        push=bool(flags & PSH),
        acked=acked,
        sacked=0,
        timestamp=1 + int(left_ms),
        echo=1 + int(echo_ms),
    )


def simulate(
    rtt_ms=50,
    keygen_ms=1,
    server_ms=2,
    verify_ms=3,
    server_bytes=3000,
    kbit=None,
    jitter_ms=0,
    seed=0,
):
    """A server in slow start from 10 segments, which writes its whole answer at once."""
    draw = random.Random(seed)
    packets, free_ms, last_ms = [], {True: 0, False: 0}, {True: 0, False: 0}
    stamps = {}

    def send(time_ms, own, start, size, acked, echo_ms, flags=ACK):
        """Returns when it arrives."""
        sending_ms = (size + HEADERS) * 8 / kbit if kbit else 0
        free_ms[own] = max(free_ms[own], time_ms) + sending_ms
        delay_ms = rtt_ms / 2 + draw.uniform(-jitter_ms, jitter_ms)
        last_ms[own] = max(last_ms[own], free_ms[own] + delay_ms)
        seen_ms = time_ms if own else last_ms[own]
        packets.append(packet(seen_ms, own, flags, start, size, acked, time_ms, echo_ms))
        stamps[own] = time_ms
        return last_ms[own]

    now_ms = send(send(0, True, 0, 0, 0, 0, SYN), False, 0, 0, 0, 0, SYN | ACK)
    send(now_ms, True, 0, 0, 0, stamps[False])
    hello_ms = now_ms + keygen_ms
    now_ms = send(hello_ms, True, 0, HELLO, 0, stamps[False], ACK | PSH)
    send(now_ms, False, 0, 0, HELLO, hello_ms)
    room = [(now_ms + server_ms, hello_ms)] * 10
    for number, start in enumerate(range(0, server_bytes, MSS)):
        size = min(MSS, server_bytes - start)
        flags = ACK | PSH * (start + size == server_bytes)
        now_ms = send(room[number][0], False, start, size, HELLO, room[number][1], flags)
        room += [(send(now_ms, True, HELLO, 0, start + size, stamps[False]), now_ms)] * 2
    send(now_ms + verify_ms, True, HELLO, FINISHED, server_bytes, stamps[False], ACK | PSH)
    messages = (
        Message(True, "ClientHello", HELLO - 5, HELLO),
        Message(True, "Finished", 52, HELLO + FINISHED),
        Message(False, "ServerHello", 95, 100),
        Message(False, "Certificate", server_bytes - 196, server_bytes - 74),
        Message(False, "Finished", 52, server_bytes),
    )
    ordered = tuple(sorted(packets, key=lambda packet: packet.time_ns))
    return TcpTrace(
        client_port=10000,
        server_port=443,
        max_segment_bytes=1460,
        packets=ordered,
        messages=messages,
    )


def with_exchange(handshake, rtt_ms=50, respond_ms=5, segments=1, window=10, request_ms=0.05):
    """Adds a request and its response, on a link without a rate. The window doubles as before."""
    packets, finished = list(handshake.packets), handshake.packets[-1]
    sent, start = finished.end + REQUEST, finished.acked

    def add(time_ms, own, begin, size, acked, left_ms, echo_ms, flags=ACK):
        packets.append(packet(time_ms, own, flags, begin, size, acked, left_ms, echo_ms))

    asked_ms = finished.time_ns / 1e6 + request_ms
    add(asked_ms, True, finished.end, REQUEST, start, asked_ms, 0, ACK | PSH)
    room, end = [(asked_ms + rtt_ms + respond_ms, asked_ms)] * window, start + segments * MSS - 100
    for number, begin in enumerate(range(start, end, MSS)):
        (now_ms, echo_ms), size = room[number], min(MSS, end - begin)
        flags = ACK | PSH * (begin + size == end)
        add(now_ms, False, begin, size, sent, now_ms - rtt_ms / 2, echo_ms, flags)
        add(now_ms, True, sent, 0, begin + size, now_ms, now_ms - rtt_ms / 2)
        room += [(now_ms + rtt_ms, now_ms)] * 2
    ordered = tuple(sorted(packets, key=lambda packet: packet.time_ns))
    return replace(handshake, packets=ordered, response_start=start, response_end=end)


def connect_ms(handshake):
    return handshake.packets[-1].time_ns / 1e6
