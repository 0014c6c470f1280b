"""Finds the measured network: each host's address, and its way to the other."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.node import CommandError, Node
from pqtls.testbed.topology.two_hosts.ssh import Connection

ANSWER_S = 20
Interfaces = Sequence[dict[str, Any]]  # As `ip -json address` lists them.


@dataclass(frozen=True)
class PeerPath:
    """A host's way to its peer."""

    address: str
    peer: str
    interface: str
    gateway: str | None
    mtu_bytes: int
    mac: str | None  # None where the interface carries no Ethernet frames, as a VPN's.


def ip(shell: Node, *arguments: str) -> Any:
    # Debian leaves sbin out of an ordinary user's PATH.
    script = 'PATH=$PATH:/usr/sbin:/sbin; exec ip -json "$@"'
    try:
        return json.loads(shell.run("sh", "-c", script, "ip", *arguments, timeout_s=ANSWER_S))
    except CommandError as error:
        if error.status != 127:
            raise
        raise PqtlsError(
            f"The {shell.name} has no `ip` command. Both hosts must run Linux, with iproute2."
        ) from None


def _holder(interfaces: Interfaces, address: str) -> dict[str, Any] | None:
    held = (i for i in interfaces if any(a.get("local") == address for a in i["addr_info"]))
    return next(held, None)


def address_beside(interfaces: Interfaces, management: str) -> str | None:
    """The address that SSH came in on or, if that is IPv6, the IPv4 one of the same interface."""
    holder = _holder(interfaces, management.partition("%")[0])
    if not holder or holder["link_type"] == "loopback":
        return None
    own = [entry["local"] for entry in holder["addr_info"] if entry.get("family") == "inet"]
    return management if management in own else next(iter(own), None)


def _own_address(connection: Connection, interfaces: Interfaces) -> str | None:
    host = connection.host
    if host.address and not _holder(interfaces, host.address):
        held = [a["local"] for i in interfaces for a in i["addr_info"] if a.get("family") == "inet"]
        raise PqtlsError(
            f"The {host.title} has no address {host.address}, only {', '.join(held)}. Correct "
            "`address` in the hosts file, or give it to the measured interface."
        )
    if host.address or not host.ssh:
        return host.address
    words = connection.shell.run("sh", "-c", 'echo "$SSH_CONNECTION"', timeout_s=ANSWER_S).split()
    return address_beside(interfaces, words[2].decode()) if len(words) == 4 else None


def wire_to(
    shell: Node, peer: str, address: str | None = None, interfaces: Interfaces | None = None
) -> PeerPath:
    """Without `address`, the host's routes choose it."""
    interfaces = interfaces or ip(shell, "address")
    holder = _holder(interfaces, address) if address else None
    source = ("from", address) if address else ()
    try:
        (route,) = ip(shell, "route", "get", peer, *source)
        # With Wi-Fi and a cable on one network, the address says which is meant.
        if holder and route.get("type") != "local" and holder["link_type"] != "loopback":
            (route,) = ip(shell, "route", "get", peer, *source, "oif", holder["ifname"])
    except CommandError as error:
        raise PqtlsError(
            f"The {shell.name} has no route to {peer} ({error.stderr or error}). Check the cable, "
            "and the addresses of the measured network."
        ) from None
    device = next(i for i in interfaces if i["ifname"] == route["dev"])
    return PeerPath(
        address=address or route["prefsrc"],
        peer=peer,
        interface=route["dev"],
        gateway=route.get("gateway"),
        mtu_bytes=device["mtu"],
        mac=device["address"] if device["link_type"] == "ether" else None,
    )


def find_wires(client: Connection, server: Connection) -> tuple[PeerPath, PeerPath]:
    """The client's and the server's. It changes nothing, and needs no Docker."""
    ends = (client, server)
    listings = [ip(end.shell, "address") for end in ends]
    known = list(map(_own_address, ends, listings))
    # A host with no address of its own choosing takes the one that its routes give it.
    first = 0 if known[1] and not (client.host.address and not server.host.address) else 1
    if (peer := known[1 - first]) is None:
        raise PqtlsError(
            f"Cannot tell the IPv4 address of the {server.host.title} on the measured network. "
            "Give it as `address` in a hosts file."
        )
    given = ends[first].host.address or (None if ends[1 - first].host.address else known[first])
    one = wire_to(ends[first].shell, peer, given, listings[first])
    if _holder(listings[first], peer):
        raise PqtlsError(
            f"The {client.host.title} and the {server.host.title} both have the address {peer}. "
            "Name two hosts, or run pqtls on that one without HOSTS."
        )
    other = wire_to(ends[1 - first].shell, one.address, peer, listings[1 - first])
    return (one, other) if first == 0 else (other, one)
