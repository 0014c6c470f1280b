"""Where a run takes place, and the simplest such place: three containers on one machine."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pqtls.analysis import warnings
from pqtls.analysis.run_folder import Manifest
from pqtls.testbed.console import say
from pqtls.testbed.containers import Stations, clear_leftovers, lab_containers
from pqtls.testbed.device.monitor import nearest
from pqtls.testbed.engine import ensure_engine
from pqtls.testbed.image import Image
from pqtls.testbed.manifest import note_warning
from pqtls.testbed.node import Node
from pqtls.testbed.provider import Providers
from pqtls.testbed.provider_file import ProviderFile
from pqtls.testbed.setting import describe_setup
from pqtls.testbed.shaping import Network
from pqtls.testbed.toolbox import Toolbox


@dataclass(frozen=True)
class Stage:
    """A venue, ready for handshakes."""

    stations: Stations
    network: Network
    shells: Mapping[str, Node]  # For each end, where its sensors are read.
    # Sees each block's folder before it is committed, and raises if it must not be.
    vet: Callable[[Path], None] = lambda _: None


class Venue(Protocol):
    def providers(self, both: ProviderFile | None, server: ProviderFile | None) -> Providers: ...

    def describe(self, providers: Providers) -> Manifest:
        """Its part of `run.json`."""

    def hold(self, work: Callable[[Stage], None], manifest: Manifest) -> None:
        """Calls `work`, and calls it again with a new stage if the old one is lost."""


@dataclass(frozen=True)
class _OneMachine:
    image: Image
    toolbox: Toolbox
    start: Future[Stations]
    crowded: bool

    def providers(self, both: ProviderFile | None, server: ProviderFile | None) -> Providers:
        return Providers.load(self.toolbox.node, both, server)

    def describe(self, providers: Providers) -> Manifest:
        return describe_setup(ensure_engine(), self.image, self.toolbox.node, providers)

    def hold(self, work: Callable[[Stage], None], manifest: Manifest) -> None:
        if self.crowded:
            note_warning(manifest, warnings.ANOTHER_RUN)
        stations = self.start.result()
        shell = nearest(ensure_engine(), self.toolbox.node)
        with Network(stations.client, stations.server, stations.link) as network:
            work(Stage(stations, network, {"client": shell, "server": shell}))


@contextmanager
def one_machine(
    image: Image, toolbox: Toolbox, background: Executor, *, shaped: bool
) -> Iterator[Venue]:
    with lab_containers(ensure_engine(), image.tag, toolbox.id, background, shaped=shaped) as start:
        cleared, alive = clear_leftovers()
        if cleared:
            say("Removed the containers that a killed run had left.")
        yield _OneMachine(image, toolbox, start, bool(alive - {toolbox.id}))
