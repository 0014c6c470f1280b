"""A run's containers on two hosts, from their start until the run ends or a host drops out."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.node import Node
from pqtls.testbed.link import LINK_SYSCTLS, NetworkNode
from pqtls.testbed.scenario.values.hosts import Host
from pqtls.testbed.topology.lab_topology import LabNodes
from pqtls.testbed.topology.two_hosts.checks.ports import check_ports
from pqtls.testbed.topology.two_hosts.network import HostNetwork
from pqtls.testbed.topology.two_hosts.prepare import HostPair
from pqtls.testbed.topology.two_hosts.restorer import Restorer

_CLIENT = ("--network=host", "--user=root", "--cap-add=NET_RAW")
_SERVER = ("--network=host", "--user=nobody")
_LINK = (
    *("--network=none", "--user=root", "--cap-add=NET_ADMIN", "--device=/dev/net/tun"),
    "--cpu-shares=16384",  # A packet that is due goes before other work.
    *(f"--sysctl={name}={value}" for name, value in LINK_SYSCTLS.items()),
)


class Session:
    """Starts the containers without waiting for them. It must be closed."""

    def __init__(self, pair: HostPair, key: str, *, shaped: bool) -> None:
        self._pair = pair
        self._restorers = client, server = [Restorer(end, key, self._abandon) for end in pair.ends]
        self._pool = ThreadPoolExecutor(2)
        self._client = self._pool.submit(self._start_client, client, shaped)
        self._server = self._pool.submit(self._start_server, server)
        self._starts: list[Future[Any]] = [self._client, self._server]

    @cached_property
    def nodes(self) -> LabNodes:
        """Waits for the containers."""
        (client, link), server = self._client.result(), self._server.result()
        up, down = (end.wire for end in self._pair.ends)
        hosts = self._pair.hosts
        return LabNodes(
            client=NetworkNode(client, up.address, up.interface),
            server=NetworkNode(
                self._restorers[1].node, down.address, down.interface, hosts.probe_port
            ),
            link=NetworkNode(link, "") if link else None,
            serving=server,
            first_server_port=hosts.port,
        )

    @contextmanager
    def network(self) -> Iterator[HostNetwork]:
        nodes, pair = self.nodes, self._pair
        shells = (pair.client.connection.shell, pair.server.connection.shell)
        for finding in check_ports(*shells, nodes.server.address, pair.hosts.ports):
            if finding.level == "problem":
                raise PqtlsError(
                    finding.text.replace("the server", f"the {pair.server.host.title}")
                )
        client = replace(nodes.client, node=self._restorers[0].node)
        with HostNetwork(pair, client, nodes.server, nodes.link) as network:
            yield network

    def silent_host(self) -> Host | None:
        """One that has dropped out, if any has."""
        wait(self._starts)
        return next(
            (restorer.machine.host for restorer in self._restorers if not restorer.answers()), None
        )

    def close(self) -> None:
        for restorer in self._restorers:
            restorer.let_go()
        wait(self._starts)
        list(self._pool.map(Restorer.close, self._restorers))
        self._pool.shutdown()

    def _abandon(self, silent: Restorer) -> None:
        """Ends at once whatever is running on either host, or waiting for one."""
        for restorer in self._restorers:
            restorer.let_go()
        silent.machine.connection.hang_up()

    def _start_client(self, restorer: Restorer, shaped: bool) -> tuple[Node, Node | None]:
        restorer.start()
        client = restorer.add_worker("client", *_CLIENT)
        return client, restorer.add("link", restorer.machine.image, *_LINK) if shaped else None

    def _start_server(self, restorer: Restorer) -> Node:
        restorer.start()
        return restorer.add_worker("server", *_SERVER)
