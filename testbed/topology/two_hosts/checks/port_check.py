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
# From ip(7): never fragment, and ignore a route's MTU, which may be that of another run's link.
IP_MTU_DISCOVER, IP_PMTUDISC_PROBE = 10, 3
MTU_TRIES, MTU_STEPS, MTU_LONGEST_S = 5, 12, 18
STRAGGLER_S = 0.01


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


def echoed(sock: socket.socket, listener: tuple[str, int], sizes: list[int]) -> set[int]:
    """Sends a packet of each size, and takes answers until that to the last one is in."""
    for size_bytes in sizes:
        with contextlib.suppress(OSError):  # It is too large for the interface.
            sock.sendto(QUESTION.ljust(size_bytes - IP_UDP_HEADER_BYTES), listener)
    found: set[int] = set()
    with contextlib.suppress(OSError):
        while True:
            sock.settimeout(STRAGGLER_S if sizes[-1] in found else 1)
            found.add(len(sock.recv(1 << 16)) + IP_UDP_HEADER_BYTES)
    return found


def path_mtu(listener: tuple[str, int], least: int, most: int) -> int | None:
    """It tries sizes itself, as a switch or a firewall drops a large packet without a word.

    A size is too large only if it is lost several times while a small packet behind it passes.
    """
    fits, bound, silences, deadline = least, most, 0, time.monotonic() + MTU_LONGEST_S
    with new_socket("udp") as sock:
        while fits < bound:
            steps = range(1, MTU_STEPS + 1)
            sizes = sorted({bound - (bound - fits) * (n - 1) // MTU_STEPS for n in steps} | {most})
            heard = 0
            while heard < MTU_TRIES and fits < most:
                found = echoed(sock, listener, [*sizes, least])
                heard, silences = heard + (least in found), 0 if found else silences + 1
                if silences == TRIES or time.monotonic() > deadline:
                    return None
                fits = max({fits, *found})
            bound = min([bound, *(size - 1 for size in sizes if size > fits)])
    return fits


def new_socket(kind: str) -> socket.socket:
    if kind == "tcp":
        return socket.socket()
    sock = socket.socket(type=socket.SOCK_DGRAM)
    if sys.platform == "linux":
        sock.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE)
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
