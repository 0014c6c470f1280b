"""Runs on a host, under its own Python: `listen|call ADDRESS PORT/tcp|udp..`.

Prints one line of JSON, with the name of each port's error or "". A listener accepts no
connection, answers only `QUESTION` and with no more bytes than it got, and ends when its input
closes. `mtu ADDRESS PORT LEAST MOST` prints the size of the largest IP packet that gets to a
listener and back, or null.
"""

from __future__ import annotations

import contextlib
import errno
import json
import selectors
import socket
import sys
import time

QUESTION, ANSWER = b"pqtls?", b"pqtls"
TRIES = 3  # A second each, which is also when a lost SYN is sent again.
LONGEST_S = 30
IP_UDP_HEADER_BYTES = 28
IP_MTU_DISCOVER, IP_PMTUDISC_DO = 10, 2  # From ip(7): never fragment.
MTU_TRIES = 4


def listen(sockets: dict[str, socket.socket], address: str) -> None:
    errors, waiting = dict.fromkeys(sockets, 0), selectors.PollSelector()
    for port, sock in sockets.items():
        try:
            # As nginx does: connections that are only closing do not hold a port.
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, port.endswith("tcp"))
            sock.bind((address, int(port[:-4])))
            if port.endswith("tcp"):
                sock.listen()
            else:
                waiting.register(sock, selectors.EVENT_READ, sock)
        except OSError as error:
            errors[port] = error.errno or errno.EINVAL
    report(errors)
    waiting.register(sys.stdin, selectors.EVENT_READ)
    deadline = time.monotonic() + LONGEST_S
    while (left_s := deadline - time.monotonic()) > 0:
        for key, _ in waiting.select(left_s):
            if key.data is None:
                return
            said, caller = key.data.recvfrom(1 << 16)
            if said.startswith(QUESTION):
                with contextlib.suppress(OSError):  # It is too large for the way back.
                    key.data.sendto(ANSWER.ljust(len(said)), caller)


def call(sockets: dict[str, socket.socket], address: str) -> None:
    errors, waiting = {}, selectors.PollSelector()
    for port, sock in sockets.items():
        sock.setblocking(False)
        errors[port] = sock.connect_ex((address, int(port[:-4])))
        if errors[port] in (0, errno.EINPROGRESS):
            errors[port] = errno.ETIMEDOUT
            event = selectors.EVENT_WRITE if port.endswith("tcp") else selectors.EVENT_READ
            waiting.register(sock, event, port)
    for _ in range(TRIES):
        for port in [key.data for key in waiting.get_map().values() if key.data.endswith("udp")]:
            try:
                sockets[port].send(QUESTION)
            except OSError as error:
                errors[port] = error.errno or errno.EINVAL
        deadline = time.monotonic() + 1
        while waiting.get_map() and (left_s := deadline - time.monotonic()) > 0:
            for key, _ in waiting.select(left_s):
                errors[key.data] = sockets[key.data].getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
                waiting.unregister(key.fileobj)
    report(errors)


def echo_s(listener: tuple[str, int], size_bytes: int, patience_s: float) -> float | None:
    """The round trip of a packet of that size, or None if none comes back."""
    with new_socket("udp") as sock:
        sock.settimeout(patience_s)
        for _ in range(MTU_TRIES):
            start = time.monotonic()
            # Either it times out, or the kernel already knows that the packet is too large.
            with contextlib.suppress(OSError):
                sock.sendto(QUESTION.ljust(size_bytes - IP_UDP_HEADER_BYTES), listener)
                sock.recv(1)
                return time.monotonic() - start
    return None


def path_mtu(listener: tuple[str, int], fits: int, most: int) -> int | None:
    """It tries sizes itself, as a switch or a firewall drops a large packet without a word."""
    if (rtt_s := echo_s(listener, fits, 0.75)) is None:
        return None
    size_bytes = most  # Nearly every path carries what its interfaces do.
    while fits < most:
        if echo_s(listener, size_bytes, 0.1 + 2 * rtt_s) is None:
            most = size_bytes - 1
        else:
            fits = size_bytes
        size_bytes = (fits + most + 1) // 2
    return fits


def new_socket(kind: str) -> socket.socket:
    if kind == "tcp":
        return socket.socket()
    sock = socket.socket(type=socket.SOCK_DGRAM)
    if sys.platform == "linux":
        sock.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
    return sock


def report(errors: dict[str, int]) -> None:
    names = {port: errno.errorcode.get(code, "") for port, code in errors.items()}
    print(json.dumps(names), flush=True)


def main(role: str, address: str, *words: str) -> None:
    if role == "mtu":
        port, least, most = map(int, words)
        print(json.dumps(path_mtu((address, port), least, most)), flush=True)
    else:
        sockets = {port: new_socket(port[-3:]) for port in words}
        (listen if role == "listen" else call)(sockets, address)


if __name__ == "__main__":
    main(*sys.argv[1:])
