"""Where a run takes place, and the simplest such place: three containers on one machine."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pqtls.analysis.store.run_folder import Manifest
from pqtls.analysis.tables import warnings
from pqtls.testbed.console import say
from pqtls.testbed.engine.containers import Containers, LabNodes, clear_leftovers
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.node import Node
from pqtls.testbed.experiments.latency.manifest import note_warning
from pqtls.testbed.link import Network
from pqtls.testbed.sensors.monitor import nearest
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.stacks.provider_file import ProviderFile
from pqtls.testbed.topology.description import describe_setup


@dataclass(frozen=True)
class Stage:
    """A venue, ready for handshakes."""

    stations: LabNodes
    network: Network
    shells: Mapping[str, Node]  # For each end, where its sensors are read.
    # Sees each block's folder before it is committed, and raises if it must not be.
    vet: Callable[[Path], None] = lambda _: None


class Topology(Protocol):
    def providers(self, both: ProviderFile | None, server: ProviderFile | None) -> Providers: ...

    def describe(self, providers: Providers) -> Manifest:
        """Its part of `run.json`."""

    def hold(self, work: Callable[[Stage], None], manifest: Manifest) -> None:
        """Calls `work`, and calls it again with a new stage if the old one is lost."""


@dataclass(frozen=True)
class _OneMachine:
    containers: Containers
    crowded: bool

    def providers(self, both: ProviderFile | None, server: ProviderFile | None) -> Providers:
        image, toolbox = self.containers.image, self.containers.toolbox()
        return Providers.load(toolbox.node, both, server, image.id)

    def describe(self, providers: Providers) -> Manifest:
        image, toolbox = self.containers.image, self.containers.toolbox()
        return describe_setup(ensure_engine(), image, toolbox.node, providers)

    def hold(self, work: Callable[[Stage], None], manifest: Manifest) -> None:
        if self.crowded:
            note_warning(manifest, warnings.ANOTHER_RUN)
        stations = self.containers.stations()
        shell = nearest(ensure_engine(), self.containers.toolbox().node)
        with Network(stations.client, stations.server, stations.link) as network:
            work(Stage(stations, network, {"client": shell, "server": shell}))


@contextmanager
def one_machine(containers: Containers) -> Iterator[Topology]:
    try:
        cleared, alive = clear_leftovers()
        if cleared:
            say("Removed the containers that a killed run had left.")
        yield _OneMachine(containers, bool(alive - {containers.toolbox().id}))
    finally:
        containers.stop_lab()
