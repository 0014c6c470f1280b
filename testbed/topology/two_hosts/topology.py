"""The topology of two hosts. One that drops out is waited for."""

import hashlib
import platform
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import Environment, HostNote, Manifest
from pqtls.analysis.store.evidence import read_records
from pqtls.analysis.tables import warnings
from pqtls.testbed.console import say
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.process import NetworkNode
from pqtls.testbed.link import LINK_SYSCTLS
from pqtls.testbed.link.network import backend_for
from pqtls.testbed.progress import duration
from pqtls.testbed.scenario.values.hosts import Host
from pqtls.testbed.sensors.monitor import boards_of
from pqtls.testbed.stacks.algorithms.module_file import ProviderFile
from pqtls.testbed.stacks.provider import Providers, load_provider
from pqtls.testbed.topology.description import (
    describe_environment,
    describe_host,
    packages_and_cpuinfo,
)
from pqtls.testbed.topology.interface import Running, note_warning
from pqtls.testbed.topology.lab_topology import LabNodes, LabTopology
from pqtls.testbed.topology.two_hosts.checks.ports import check_ports
from pqtls.testbed.topology.two_hosts.network import HostNetwork, PathLostError
from pqtls.testbed.topology.two_hosts.prepare import HostPair, WiredMachine
from pqtls.testbed.topology.two_hosts.restorer import Restorer
from pqtls.testbed.topology.two_hosts.ssh import DroppedOutError

RETRY_EVERY_S = 2
# strerror(3) for EHOSTUNREACH, ENETUNREACH, ENETDOWN and EHOSTDOWN. No link gives these.
NO_WAY = ("No route to host", "Network is unreachable", "Network is down", "Host is down")
_CLIENT = ("--network=host", "--user=root", "--cap-add=NET_RAW")
_SERVER = ("--network=host", "--user=nobody")
_LINK = (
    *("--network=none", "--user=root", "--cap-add=NET_ADMIN", "--device=/dev/net/tun"),
    "--security-opt=label=disable",  # SELinux would refuse the device.
    "--cpu-shares=16384",  # A packet that is due goes before other work.
    *(f"--sysctl={name}={value}" for name, value in LINK_SYSCTLS.items()),
)


class Session:
    """The run's containers, until it ends or a host drops out. They start in the background."""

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
        hosts, at_server = self._pair.hosts, self._restorers[1].node
        return LabNodes(
            client=NetworkNode(client, up.address, up.interface),
            server=NetworkNode(at_server, down.address, down.interface, hosts.probe_port),
            link=NetworkNode(link, "") if link else None,
            serving=server,
            first_server_port=hosts.port,
        )

    @contextmanager
    def network(self, backend: str | None, *, quic: bool) -> Iterator[HostNetwork]:
        nodes, pair = self.nodes, self._pair
        shells = (pair.client.connection.shell, pair.server.connection.shell)
        for finding in check_ports(*shells, nodes.server.address, pair.hosts.ports, quic=quic):
            if finding.level == "problem":
                title = pair.server.host.title
                raise PqtlsError(finding.text.replace("the server", f"the {title}"))
        client = replace(nodes.client, node=self._restorers[0].node)
        with HostNetwork(pair, client, nodes.server, nodes.link, backend) as network:
            yield network

    def silent_host(self) -> Host | None:
        """One that has dropped out, if any has."""
        wait(self._starts)
        return next((each.machine.host for each in self._restorers if not each.answers()), None)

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


class TwoHosts(LabTopology):
    def __init__(
        self, containers: Containers, folder: Path, pair: HostPair, *, shaped: bool
    ) -> None:
        super().__init__(containers, folder)
        self._pair = pair
        # Only one process at a time has the folder, so a restorer with this key is never another's.
        key = hashlib.sha256(repr((platform.node(), folder.resolve())).encode()).hexdigest()[:8]
        self._open = partial(Session, pair, key, shaped=shaped)
        self._session: Session | None = self._open()
        self._give_up_at: float | None = None  # Set from a dropping out to the next good block.

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def providers(self, both: ProviderFile | None, server: ProviderFile | None) -> Providers:
        with ThreadPoolExecutor(2) as pool:
            return Providers(*pool.map(load_provider, self._nodes(), (both, server or both)))

    def describe(self, providers: Providers) -> Environment:
        with ThreadPoolExecutor(4) as pool:
            hosts = pool.map(_describe, self._pair.ends)
            (packages, _), (at_server, _) = pool.map(packages_and_cpuinfo, self._nodes())
        images = [end.image for end in self._pair.ends]
        others = {name: text for name, text in at_server.items() if packages.get(name) != text}
        environment = describe_environment(list(hosts), images, providers, packages)
        return replace(environment, server_packages=others)

    def hold(
        self, cells: Callable[[], list[Cell]], work: Callable[[Running], None], manifest: Manifest
    ) -> None:
        self._keep_certificates()
        shells = (end.connection.shell for end in self._pair.ends)
        boards = boards_of(manifest, self._pair.hosts, *shells)
        backend = backend_for(manifest.scenario.links.values())
        lost = ""
        while True:
            try:
                session = self._session or self._reopen()
                quic = any(note.over_quic and note.to_measure for note in manifest.cells)
                with session.network(backend, quic=quic) as network:
                    running = self._running(cells(), session.nodes, network, boards)
                    work(replace(running, check_block=partial(self._check_block, network)))
                return
            except PqtlsError as error:
                if self._give_up_at is None:
                    lost = self._loss_behind(error)
                    note_warning(manifest, warnings.dropped_out(lost))
                    say(f"Trying again for {duration(self._pair.hosts.retry_s)}.")
                    self._give_up_at = time.monotonic() + self._pair.hosts.retry_s
                self.close()
                if time.monotonic() >= self._give_up_at:
                    last = "" if str(error) == lost else f" The last try said: {error}"
                    raise DroppedOutError(f"{lost} It is not back.{last}") from error
            time.sleep(RETRY_EVERY_S)

    def _nodes(self) -> tuple[Node, Node]:
        assert self._session
        return self._session.nodes.client.node, self._session.nodes.serving

    def _reopen(self) -> Session:
        for end in self._pair.ends:
            end.connection.log_in()
        self._session = self._open()
        return self._session

    def _loss_behind(self, error: PqtlsError) -> str:
        """Raises the error itself if both hosts are still there."""
        if self._session and (host := self._session.silent_host()):
            return f"The {host.title} dropped out."
        if isinstance(error, PathLostError):
            return str(error)
        raise error

    def _check_block(self, network: HostNetwork, block: Path) -> None:
        """Failures that a missing host caused are no result."""
        assert self._session
        failures = [record for record in read_records(block) if record.stage]
        if any(record.error in NO_WAY for record in failures):
            raise network.path_lost()
        if any(record.timed_out for record in failures):
            network.prove_path()
        if host := self._session.silent_host():
            raise PathLostError(f"The {host.title} dropped out.")
        self._give_up_at = None


def _describe(end: WiredMachine) -> HostNote:
    host, wire = end.host, end.wire
    cpuinfo = end.connection.shell.run("cat", "/proc/cpuinfo").decode(errors="replace")
    return replace(
        describe_host(host.name, end.engine, cpuinfo),
        emulated=end.emulated,
        governor=host.governor,
        cores=host.cores,
        address=wire.address,
        interface=wire.interface,
        gateway=wire.gateway,
        mtu_bytes=wire.mtu_bytes,
    )
