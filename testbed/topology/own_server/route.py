"""How the client's machine reaches a server: its addresses, and the interface to capture on."""

import json
from dataclasses import dataclass

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.node import CommandError, Node
from pqtls.testbed.scenario.values.address import as_ip

LOOKUP_S = 30


@dataclass(frozen=True)
class Route:
    ip: str
    interface: str


def _addresses(node: Node, host: str) -> list[str]:
    """The resolver's first of each family, in its order: `localhost` may be served on only one."""
    if as_ip(host):
        return [host]
    try:
        lines = node.run("getent", "ahosts", host, timeout_s=LOOKUP_S).decode().splitlines()
    except CommandError as error:
        raise PqtlsError(
            f"The name {host} does not resolve. Check its spelling, or give the server's IP "
            "address with --server and its name with --server-name."
        ) from error
    first: dict[int, str] = {}
    for address in filter(None, (as_ip(line.partition(" ")[0]) for line in lines)):
        first.setdefault(address.version, str(address))
    return list(first.values())


def routes_to(node: Node, host: str) -> list[Route]:
    """At least one. Names are looked up here, once, so that no attempt's time holds a look-up."""
    addresses, routes = _addresses(node, host), []
    for ip in addresses:
        try:
            routes.append(Route(ip, json.loads(node.run("ip", "-j", "route", "get", ip))[0]["dev"]))
        except CommandError:
            continue
    if not routes:
        raise PqtlsError(
            f"This machine has no route to {' or '.join(addresses) or host}. "
            "Check the address, and the network or VPN that leads to it."
        )
    return routes
