"""Checks that the server's ports are free, that the client gets through, and with what MTU."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.process import Program
from pqtls.testbed.topology.findings import Finding
from pqtls.testbed.topology.two_hosts.addresses import PeerPath

SCRIPT = Path(__file__).with_name("port_check.py")
PATIENCE_S = 25
MAX_NAMED = 5
LEAST_MTU_BYTES = 68  # RFC 791.

Errors = Mapping[str, str]  # For a port such as 4433/tcp, the name of its errno, or "".


def check_ports(
    client: Node, server: Node, address: str, ports: range, *, quic: bool = False
) -> list[Finding]:
    """The nodes are the hosts themselves. The last port is the probe's, which also takes UDP."""
    wanted = [
        *(f"{port}/tcp" for port in ports),
        *(f"{port}/udp" for port in ports if quic or port == ports[-1]),
    ]
    # Without a listener, a firewall's refusal would look like that of a closed port.
    with closing(Program(server, "sh")) as listener, closing(Program(client, "sh")) as caller:
        bound = _check_on(listener, "listen", address, wanted)
        free = [port for port, error in (bound or {}).items() if not error]
        reached = _check_on(caller, "call", address, free) if free else {}
    if bound is None or reached is None:
        lacking = "server" if bound is None else "client"
        text = f"Not checked: that takes python3 on the {lacking}. Install it there."
        return [Finding("warning", "Ports", text)]
    return list(_judge(address, ports, bound, reached))


def find_mtu(
    client: Node, server: Node, up: PeerPath, down: PeerPath, port: int
) -> tuple[int, bool]:
    """The largest packet that passes both ways, and True. Or else the interfaces' MTU."""
    most_bytes, found_bytes = min(up.mtu_bytes, down.mtu_bytes), None
    with closing(Program(server, "sh")) as listener, closing(Program(client, "sh")) as caller:
        bound = _check_on(listener, "listen", down.address, [f"{port}/udp"])
        if bound and not any(bound.values()):
            words = map(str, (port, LEAST_MTU_BYTES, most_bytes))
            found_bytes = _check_on(caller, "mtu", down.address, words)
    return found_bytes or most_bytes, bool(found_bytes)


def _check_on(shell: Program, role: str, address: str, words: Iterable[str]) -> Any:
    """What port_check.py prints, or None on a host without Python."""
    command = shlex.join(("python3", "-I", "-c", SCRIPT.read_text(), role, address, *words))
    shell.send(f"command -v python3 >/dev/null && exec {command}; echo null\n")
    return json.loads(shell.read_line(PATIENCE_S))


def _named(ports: Sequence[str]) -> str:
    texts = []
    for kind in ("tcp", "udp"):
        numbers = sorted(int(port[:-4]) for port in ports if port.endswith(kind))
        for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
            first, *others = (number for _, number in run)
            texts.append(f"{first}-{others[-1]}/{kind}" if others else f"{first}/{kind}")
    more = " and more" * (len(texts) > MAX_NAMED)
    return f"port{'s' * (len(ports) > 1)} {', '.join(texts[:MAX_NAMED])}{more}"


def _judge(address: str, ports: range, bound: Errors, reached: Errors) -> Iterator[Finding]:
    busy = [port for port, error in bound.items() if error == "EADDRINUSE"]
    denied = {error for error in bound.values() if error} - {"EADDRINUSE"}
    blocked = [port for port, error in reached.items() if error]
    problems = []
    if denied:
        problems.append(
            f"The server cannot listen on {address} ({min(denied)}). Check its `address` and the "
            "`port` in the hosts file."
        )
    if busy:
        problems.append(
            f"Something on the server already uses {_named(busy)}. Stop it (`sudo ss -tulnp sport "
            f"= :{busy[0][:-4]}` there names it), or set another first `port` in the hosts file."
        )
    if blocked:
        udp = f"{ports[0]}:" * (f"{ports[0]}/udp" in bound) + str(ports[-1])
        rules = f"sudo ufw allow {ports[0]}:{ports[-1]}/tcp && sudo ufw allow {udp}/udp"
        cable = " If there is none, check the cable, and `address` in the hosts file."
        problems.append(
            f"The client cannot reach {_named(blocked)} of {address}. Open the firewall between "
            f"them; with ufw on the server, run `{rules}`.{cable * (blocked == [*reached])}"
        )
    yield from (Finding("problem", "Ports", text) for text in problems)
    if not problems:
        yield Finding("ok", "Ports", f"the client reaches {_named([*bound])} of {address}")
