"""A link between the client and the user's server, made wholly inside containers.

    client --veth-- link's container --eth0-- the engine's bridge -- the real path -- server
                      |
    stand-in --veth---+

The link's container hands its own address on the bridge to the client, and answers ARP for it. So
it only forwards packets, both ways through the emulator, and the client has no way around it. No
probe can run on the user's server, so a calibration ends at the stand-in.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.process import NetworkNode, Shell
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.link import END_SYSCTLS, LINK_SYSCTLS, Network, interfaces
from pqtls.testbed.link.emulator import Emulator
from pqtls.testbed.topology.own_server.link_entry import Entry
from pqtls.testbed.topology.two_hosts.mtu import fit_link

STAND_IN_IP = "192.0.0.8"  # The dummy address of RFC 7600, which no server has.
VETHS = ("client", "stand-in")  # Their names in the link's container.
# With one address at both its ends, a veth needs no ARP.
VETH_MAC = "02:00:00:00:00:01"
_ADMIN = ("--user=root", "--cap-add=NET_ADMIN")
# SELinux would refuse the device.
_TUN = ("--device=/dev/net/tun", "--security-opt=label=disable")


class LinkInFront(Network):
    """Its `server` is the stand-in. It has no netem, whose tree needs both ways on one device."""

    def __init__(
        self, client: NetworkNode, stand_in: NetworkNode, link: NetworkNode, entry: Entry
    ) -> None:
        self.entry, self.client_node = entry, client.node
        super().__init__(client, stand_in, link, Emulator.name)

    def apply(self, link: Link, seed: int, keep: Collection[int] = ()) -> None:
        if (mtu_bytes := max(link.up.mtu_bytes, link.down.mtu_bytes)) > self._mtu_bytes:
            raise PqtlsError(
                f"The link {link.name} has an MTU of {mtu_bytes} bytes, but the container network "
                f"{self.entry.network} carries only {self._mtu_bytes}. Add mtu={self._mtu_bytes} "
                "to the link."
            )
        super().apply(link, seed, keep)
        if self._shaper and not link.shaped:  # Even then, the only path is through the emulator.
            self._shaper.apply(link, seed, keep)

    def clear(self) -> None:
        """Leaves only the real path."""
        self.apply(fit_link(UNSHAPED, self._mtu_bytes), 0)

    def _prepare(self) -> None:
        link, server_ip = self._shells[2], self.entry.ip
        outer = link.place.interface
        self._mtu_bytes = link.device(outer)["mtu"]
        route = json.loads(link.run("ip", "-j", "route", "get", server_ip))[0]
        via = f"via {route['gateway']} onlink" if "gateway" in route else ""
        commands = [
            f"address flush dev {outer}",
            f"route replace {server_ip}/32 dev {outer} {via}",
            f"neigh add proxy {self._client.place.address} dev {outer}",
            # Linux otherwise holds such an answer back, for up to 0.8 s.
            f"ntable change name arp_cache dev {outer} proxy_delay 0",
        ]
        ends = self._client, self._server
        for end, veth in zip(ends, VETHS, strict=True):
            inner, settings = end.place.interface, f"address {VETH_MAC} mtu {self._mtu_bytes}"
            # The ends share the process ids of the link's container, so process 1 is there.
            pair = f"link add {inner} {settings} type veth peer name {veth} {settings} netns 1"
            address = f"address add {end.place.address}/32 dev {inner}"
            end.batch("ip", [pair, address, f"link set {inner} arp off up"])
            interfaces.switch_offloads_off(end, inner)
            commands += [f"link set {veth} arp off up", f"route add {end.place.address} dev {veth}"]
        link.batch("ip", commands)
        self._dropped = self._interface_drops()

    def _steer(self, link: Link) -> None:
        client, stand_in = self._client, self._server
        for shell, peer, out, back in (
            (client, self.entry.ip, link.up, link.down),
            (client, stand_in.place.address, link.up, link.down),
            (stand_in, client.place.address, link.down, link.up),
        ):
            route = interfaces.route(link, out, back, peer, f"dev {shell.place.interface}")
            interfaces.set_route(shell, route, link.congestion)

    def _start(self, shell: Shell, backend: str | None) -> Emulator:
        return Emulator(shell, self._client.place, self._mtu_bytes, VETHS)


def _sysctls(values: Mapping[str, str]) -> Iterator[str]:
    return (f"--sysctl={name}={value}" for name, value in values.items())


def _address(node: Node) -> str:
    (device,) = json.loads(node.run("ip", "-j", "-4", "address", "show", NetworkNode.interface))
    return str(device["addr_info"][0]["local"])


@contextmanager
def open_link(image: str, entry: Entry) -> Iterator[LinkInFront]:
    """Its containers end when pqtls does, as a toolbox does, and leave nothing behind."""
    with ExitStack() as stack:
        options = (f"--network={entry.network}", "--init", *_ADMIN, *_TUN, *_sysctls(LINK_SYSCTLS))
        link = stack.enter_context(open_toolbox(image, options=options))
        beside = f"--pid=container:{link.node.prefix[-1]}"
        options = ("--network=none", beside, *_ADMIN, *_sysctls(END_SYSCTLS))
        client = stack.enter_context(open_toolbox(image, options=(*options, "--cap-add=NET_RAW")))
        stand_in = stack.enter_context(open_toolbox(image, options=options))
        for each in (link, client, stand_in):  # They then end side by side.
            stack.callback(each.stop)
        address = _address(link.node)
        ends = NetworkNode(client.node, address), NetworkNode(stand_in.node, STAND_IN_IP)
        yield stack.enter_context(LinkInFront(*ends, NetworkNode(link.node, address), entry))
