"""The topology of two hosts. One that drops out is waited for."""

import hashlib
import platform
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import Environment, HostNote, Manifest
from pqtls.analysis.store.evidence import read_records
from pqtls.analysis.tables import warnings
from pqtls.testbed.console import say
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.images.arch import parse_arch
from pqtls.testbed.engine.node import Node
from pqtls.testbed.progress import duration
from pqtls.testbed.sensors.monitor import boards_of
from pqtls.testbed.stacks.provider import ProviderFile, Providers, load_provider
from pqtls.testbed.topology.description import describe_environment, describe_host, look_inside
from pqtls.testbed.topology.interface import Running, note_warning
from pqtls.testbed.topology.lab_topology import LabTopology
from pqtls.testbed.topology.two_hosts.network import HostNetwork, PathLostError
from pqtls.testbed.topology.two_hosts.prepare import HostPair, WiredMachine
from pqtls.testbed.topology.two_hosts.session import Session
from pqtls.testbed.topology.two_hosts.ssh import DroppedOutError

RETRY_EVERY_S = 2
# strerror(3) for EHOSTUNREACH, ENETUNREACH, ENETDOWN and EHOSTDOWN. No link gives these.
NO_WAY = ("No route to host", "Network is unreachable", "Network is down", "Host is down")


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
            at_client, at_server = pool.map(load_provider, self._nodes(), (both, server or both))
        own_arch = self._pair.server.image.arch == parse_arch(ensure_engine().architecture)
        if at_server.module and not own_arch:
            at_server = replace(
                at_server, stand_in=load_provider(self._containers.toolbox().node, None)
            )
        return Providers(at_client, at_server)

    def describe(self, providers: Providers) -> Environment:
        with ThreadPoolExecutor(4) as pool:
            hosts = pool.map(_describe, self._pair.ends)
            (packages, _), (at_server, _) = pool.map(look_inside, self._nodes())
        images = [end.image for end in self._pair.ends]
        others = {name: text for name, text in at_server.items() if packages.get(name) != text}
        environment = describe_environment(list(hosts), images, providers, packages)
        return replace(environment, server_packages=others)

    def hold(
        self, cells: Callable[[], list[Cell]], work: Callable[[Running], None], manifest: Manifest
    ) -> None:
        self._keep_certificates()
        boards = boards_of(
            manifest, self._pair.hosts, *(end.connection.shell for end in self._pair.ends)
        )
        lost = ""
        while True:
            try:
                session = self._session or self._reopen()
                with session.network() as network:
                    lab, check = (
                        self._lab(cells(), session.nodes, network),
                        partial(self._check_block, network),
                    )
                    work(Running(lab, boards, network, check_block=check))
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
