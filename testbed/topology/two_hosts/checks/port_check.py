"""Runs on a host, under its own Python: `listen|call ADDRESS PORT/tcp|udp..`.

Prints one line of JSON, with the name of each port's error or "". A listener accepts no
connection, answers only `QUESTION`, and ends when its input closes.
"""

from __future__ import annotations

import errno
import json
import selectors
import socket
import sys
import time

QUESTION, ANSWER = b"pqtls?", b"pqtls"
TRIES = 3  # A second each, which is also when a lost SYN is sent again.
LONGEST_S = 30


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
            said, caller = key.data.recvfrom(len(QUESTION))
            if said == QUESTION:
                key.data.sendto(ANSWER, caller)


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


def report(errors: dict[str, int]) -> None:
    names = {port: errno.errorcode.get(code, "") for port, code in errors.items()}
    print(json.dumps(names), flush=True)


def main(role: str, address: str, *ports: str) -> None:
    kinds = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}
    sockets = {port: socket.socket(type=kinds[port[-3:]]) for port in ports}
    (listen if role == "listen" else call)(sockets, address)


if __name__ == "__main__":
    main(*sys.argv[1:])
