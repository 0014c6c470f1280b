"""The real path between two hosts' own stacks, with a link added to it on request.

The test's ports get a routing table of their own, so nothing else meets its settings or its link.
"""

from collections.abc import Collection

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.engine.process import NetworkNode, Shell
from pqtls.testbed.link import Network, interfaces, probe
from pqtls.testbed.topology.two_hosts import changes
from pqtls.testbed.topology.two_hosts.mtu import fit_link
from pqtls.testbed.topology.two_hosts.prepare import HostPair, WiredMachine
from pqtls.testbed.topology.two_hosts.reroute import NEAR, Reroute

TABLE = str(int.from_bytes(b"pqts"))
RULE = f"pref 1 table {TABLE}"


class PathLostError(PqtlsError):
    """The hosts answer the controller, but their measured network has failed."""


class HostNetwork(Network):
    """`client` and `server` are the restorers."""

    real = True

    def __init__(
        self,
        pair: HostPair,
        client: NetworkNode,
        server: NetworkNode,
        link: NetworkNode | None,
        backend: str | None,
    ) -> None:
        self._pair = pair
        self._reroute: Reroute | None = None
        super().__init__(client, server, link, backend)

    def apply(self, link: Link, seed: int, keep: Collection[int] = ()) -> None:
        # A scenario's links fit already, but the unshaped one of the pilot does not.
        super().apply(fit_link(link, self._mtu_bytes), seed, keep)

    def check(self) -> None:
        for shell, end in self._ends():
            # Linux drops an interface's routes when it goes down, and other traffic's would serve.
            if self._applied and not shell.run("ip", "route", "show", "table", TABLE).strip():
                raise PathLostError(f"{end.wire.interface} of the {end.host.title} went down.")
        super().check()

    def prove_path(self) -> None:
        """Raises unless the client can connect to the server now. It leaves the path unshaped."""
        self.apply(UNSHAPED, 0)
        try:
            probe.read_tcp_settings(self._client, self._server)
        except CommandError as error:
            raise self.path_lost() from error

    def path_lost(self) -> PathLostError:
        server = self._pair.server
        return PathLostError(
            f"The {server.host.title} dropped out of the client's reach at {server.wire.address}."
        )

    def _ends(self) -> tuple[tuple[Shell, WiredMachine], tuple[Shell, WiredMachine]]:
        return (self._client, self._pair.client), (self._server, self._pair.server)

    def _prepare(self) -> None:
        ports = self._pair.hosts.ports
        self._mtu_bytes = self._pair.mtu_bytes
        for (shell, end), side in zip(self._ends(), ("dport", "sport"), strict=True):
            peer = end.wire.peer
            changes.switch_merging_off(shell)
            changes.set_tcp(shell, peer)
            if end.host.governor:
                changes.set_governor(shell, end.host.governor)
            changes.create(shell, "true", f"ip route flush table {TABLE}")
            selector = f"to {peer} {side} {ports[0]}-{ports[-1]}"
            changes.create(shell, f"ip rule add {selector} {RULE}", f"ip rule del {RULE}")
            ours = f"dst {peer} and {side} ge :{ports[0]} and {side} le :{ports[-1]}"
            changes.end_half_closed(shell, ours)
        if self._via:
            self._reroute = Reroute(self._client, self._shells[2], self._pair.client.wire, ports)

    def _steer(self, link: Link) -> None:
        ways = ((link.up, link.down), (link.down, link.up))
        for (shell, end), (out, back) in zip(self._ends(), ways, strict=True):
            wire = end.wire
            gateway = f"via {wire.gateway} onlink " if wire.gateway else ""
            way = NEAR if link.shaped and shell is self._client else wire.interface
            hop = f"{gateway * (way != NEAR)}dev {way} src {wire.address} table {TABLE}"
            route = interfaces.route(link, out, back, wire.peer, hop)
            self._set_route(shell, route, link, changes.COVERED)
        if self._reroute:
            self._reroute.take(link.shaped)
        self.capture_interface = NEAR if link.shaped else self._pair.client.wire.interface

    def _interface_drops(self) -> int:
        """Those of the real interfaces are part of the real path."""
        assert self._reroute
        link = self._shells[2]
        dropped: int = link.device(link.place.interface)["stats64"]["tx"]["dropped"]
        return dropped + self._reroute.dropped()
