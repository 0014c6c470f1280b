"""Two hosts as a run's venue. One that drops out is waited for."""

import hashlib
import platform
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.evidence import read_records
from pqtls.analysis.store.run_folder import Manifest
from pqtls.analysis.tables import warnings
from pqtls.testbed.console import say
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.images.arch import parse_arch
from pqtls.testbed.engine.node import Node
from pqtls.testbed.experiments.latency.manifest import note_warning
from pqtls.testbed.progress import duration
from pqtls.testbed.stacks.provider import Providers, load_provider
from pqtls.testbed.stacks.provider_file import ProviderFile
from pqtls.testbed.topology.description import describe_ends, describe_host, look_inside
from pqtls.testbed.topology.one_machine import Stage
from pqtls.testbed.topology.two_hosts.network import HostNetwork, PathLostError
from pqtls.testbed.topology.two_hosts.prepare import End, HostPair
from pqtls.testbed.topology.two_hosts.session import Session
from pqtls.testbed.topology.two_hosts.ssh import DroppedOutError

RETRY_EVERY_S = 2
# strerror(3) for EHOSTUNREACH, ENETUNREACH, ENETDOWN and EHOSTDOWN. No link gives these.
NO_WAY = ("No route to host", "Network is unreachable", "Network is down", "Host is down")


class TwoHosts:
    """It must be closed."""

    def __init__(self, pair: HostPair, toolbox: Node, folder: Path, *, shaped: bool) -> None:
        self._pair = pair
        self._toolbox = toolbox
        # Only one process at a time has the folder, so a keeper with this key is never another's.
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
            at_server = replace(at_server, stand_in=load_provider(self._toolbox, None))
        return Providers(at_client, at_server)

    def describe(self, providers: Providers) -> Manifest:
        ends = {end.host.role: end for end in self._pair.ends}
        with ThreadPoolExecutor(4) as pool:
            described = pool.map(_describe, ends.values())
            (packages, _), (at_server, _) = pool.map(look_inside, self._nodes())
            hosts = dict(zip(ends, described, strict=True))
        images = {role: end.image for role, end in ends.items()}
        others = {name: text for name, text in at_server.items() if packages.get(name) != text}
        return describe_ends(hosts, images, providers, packages) | {"server_packages": others}

    def hold(self, work: Callable[[Stage], None], manifest: Manifest) -> None:
        shells = {end.host.role: end.connection.shell for end in self._pair.ends}
        lost = ""
        while True:
            try:
                session = self._session or self._reopen()
                with session.network() as network:
                    work(Stage(session.stations, network, shells, partial(self._vet, network)))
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
        return self._session.stations.client.node, self._session.stations.nginx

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

    def _vet(self, network: HostNetwork, block: Path) -> None:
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


def _describe(end: End) -> dict[str, Any]:
    host, wire = end.host, end.wire
    cpuinfo = end.connection.shell.run("cat", "/proc/cpuinfo").decode(errors="replace")
    return describe_host(host.name, end.engine, cpuinfo) | {
        "emulated": end.emulated,
        "governor": host.governor,
        "cores": list(host.cores),
        "address": wire.address,
        "interface": wire.interface,
        "gateway": wire.gateway,
        "mtu_bytes": wire.mtu_bytes,
    }
