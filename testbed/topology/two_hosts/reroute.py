"""Leads the test's packets through the link container, on the client's host.

    client's stack - pqtls-client = pqtls-turn -> pqtls-link = eth0 of the link container
                                               <-     |
                                          measured interface - the real path - server

`=` is a veth pair, and tc's mirred moves frames between the others. The link borrows the measured
interface's MAC address, so the wire sees the client's own addresses: no NAT, bridge or forwarding.
"""

import ipaddress
import json
import shlex
import time
from collections.abc import Iterator

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.engine.process import Shell
from pqtls.testbed.link.interfaces import switch_offloads_off
from pqtls.testbed.topology.two_hosts.addresses import PeerPath
from pqtls.testbed.topology.two_hosts.changes import COVERED, create

NEAR, TURN, FAR = "pqtls-client", "pqtls-turn", "pqtls-link"
# Fixed and locally administered: udev would replace a random one a moment later.
MACS = {NEAR: "02:70:71:00:00:01", TURN: "02:70:71:00:00:02", FAR: "02:70:71:00:00:03"}
PRIORITY = 4433  # Of our filters on the measured interface.
NEIGHBOUR_S = 5


def port_masks(ports: range) -> Iterator[tuple[int, int]]:
    """The fewest values and masks that match exactly these ports: u32 knows no ranges."""
    first, last = map(ipaddress.IPv4Address, (ports[0], ports[-1]))
    for block in ipaddress.summarize_address_range(first, last):
        yield int(block.network_address), int(block.netmask) & 0xFFFF


def _redirect(source: str, match: str, target: str, priority: int = 1) -> str:
    return (
        f"filter add dev {source} ingress protocol ip prio {priority} u32 {match} "
        f"action mirred egress redirect dev {target}"
    )


class Reroute:
    """`host` is the restorer's shell. Making a Reroute leads no packet through it yet."""

    def __init__(self, host: Shell, link: Shell, wire: PeerPath, ports: range) -> None:
        self._host = host
        self._wire = wire
        self._ports = ports
        self._interface = shlex.quote(wire.interface)
        self._removal = f"tc filter del dev {self._interface} ingress prio {PRIORITY}"
        self._taken = False
        if not wire.mac:
            raise PqtlsError(
                f"The {host.place.node.name} reaches the server through {wire.interface}, which "
                "is neither Ethernet nor Wi-Fi, and only those can be shaped. Leave LINK out, or "
                "give another `address` in the hosts file."
            )
        next_hop = self._next_hop()
        try:
            self._build(link, next_hop)
        except CommandError as error:
            raise PqtlsError(
                f"Cannot put a link in the path: {error}\nThat takes the modules veth, "
                "sch_ingress, cls_u32 and act_mirred. `pqtls doctor --hosts` says how to get them."
            ) from error

    def take(self, taken: bool) -> None:
        """Whether the server's packets come through the link. The client's follow its route."""
        wire = self._wire
        if taken and not self._taken:
            ends = f"match ip src {wire.peer}/32 match ip dst {wire.address}/32"
            matches = (
                f"{ends} match ip protocol {protocol} 0xff match ip sport {port} {mask:#x}"
                for protocol in (6, 17)
                for port, mask in port_masks(self._ports)
            )
            lines = [_redirect(wire.interface, match, FAR, PRIORITY) for match in matches]
            self._host.run(*COVERED, "tc", "-batch", "-", lines=lines)
        elif self._taken and not taken:
            self._host.run(*shlex.split(self._removal))
        self._taken = taken

    def dropped(self) -> int:
        return sum(self._host.device(name)["stats64"]["tx"]["dropped"] for name in MACS)

    def _next_hop(self) -> str:
        """Its MAC address. The check of the ports has usually asked for it already."""
        wire, deadline = self._wire, time.monotonic() + NEIGHBOUR_S
        hop = wire.gateway or wire.peer
        while time.monotonic() < deadline:
            known = self._host.run("ip", "-j", "neigh", "show", hop, "dev", wire.interface)
            for entry in json.loads(known):
                if "lladdr" in entry:
                    return str(entry["lladdr"])
            self._host.run("bash", "-c", f"echo >/dev/udp/{wire.peer}/{self._ports[-1]}; sleep 0.1")
        raise PqtlsError(f"{hop} does not answer on {wire.interface}. Check the cable.")

    def _build(self, link: Shell, next_hop: str) -> None:
        host, wire, inside = self._host, self._wire, link.place.interface

        link_pid = int(link.run("sh", "-c", "echo $PPID"))  # The restorer sees the same processes.
        for name, peer in (
            (NEAR, f"{TURN} address {MACS[TURN]}"),
            (FAR, f"{inside} address {wire.mac} netns {link_pid}"),
        ):
            mtu = f"mtu {wire.mtu_bytes}"
            pair = f"{name} address {MACS[name]} {mtu} type veth peer name {peer} {mtu}"
            create(host, f"ip link add {pair}", f"ip link del {name}")
        for name in MACS:
            # Without an IPv6 address they send nothing by themselves.
            host.run("sh", "-c", 'ip link set "$0" addrgenmode none; ip link set "$0" up', name)
            switch_offloads_off(host, name)
        switch_offloads_off(link, inside)
        host.batch("ip", [f"neigh replace {wire.peer} lladdr {wire.mac} dev {NEAR} nud permanent"])
        commands = [f"link set {inside} up"]
        for address, mac in ((wire.peer, next_hop), (wire.address, MACS[NEAR])):
            commands += [
                f"route add {address}/32 dev {inside}",
                f"neigh replace {address} lladdr {mac} dev {inside} nud permanent",
            ]
        link.batch("ip", commands)
        commands = [
            *(f"qdisc add dev {name} ingress" for name in (TURN, FAR)),
            _redirect(TURN, f"match ip dst {wire.peer}/32", FAR),
            _redirect(FAR, f"match ip dst {wire.peer}/32", wire.interface),
            _redirect(FAR, f"match ip dst {wire.address}/32", TURN),
        ]
        host.batch("tc", commands)

        # The user's own ingress qdisc, or clsact, stays.
        qdiscs = json.loads(host.run("tc", "-j", "qdisc", "show", "dev", wire.interface))
        if not any(qdisc["kind"] in ("ingress", "clsact") for qdisc in qdiscs):
            where = f"dev {self._interface} ingress"
            create(host, f"tc qdisc add {where}", f"tc qdisc del {where}")
        create(host, "true", self._removal)
