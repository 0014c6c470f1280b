"""The simplest topology: the client, the link and the server are containers on this machine."""

from collections.abc import Callable
from pathlib import Path

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import Environment, Manifest
from pqtls.analysis.tables import warnings
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.link.network import Network, backend_for
from pqtls.testbed.scenario.values.hosts import Host, Hosts
from pqtls.testbed.sensors.monitor import boards_of, engine_host
from pqtls.testbed.stacks.algorithms.module_file import ProviderFile
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.topology.description import describe_this_machine
from pqtls.testbed.topology.interface import Running, note_warning
from pqtls.testbed.topology.lab_topology import LabNodes, LabTopology


class OneMachine(LabTopology):
    def __init__(self, containers: Containers, folder: Path, hosts: Hosts | None) -> None:
        """`hosts` may say how cool this machine must be."""
        super().__init__(containers, folder)
        self._hosts = hosts or Hosts(Host("client"), Host("server"))

    def providers(self, both: ProviderFile | None, server: ProviderFile | None) -> Providers:
        self._crowded = self._containers.clear_killed_runs()
        image, toolbox = self._containers.image, self._containers.toolbox()
        return Providers.load(toolbox.node, both, server, image.id)

    def describe(self, providers: Providers) -> Environment:
        return describe_this_machine(self._containers, providers)

    def hold(
        self, cells: Callable[[], list[Cell]], work: Callable[[Running], None], manifest: Manifest
    ) -> None:
        self._keep_certificates()
        if self._crowded:
            note_warning(manifest, warnings.ANOTHER_RUN)
        started, serving = self._containers.nodes(), self._containers.as_user("server", "nobody")
        nodes = LabNodes(started["client"], started["server"], started.get("link"), serving)
        shell = engine_host(ensure_engine(), self._containers.toolbox().node)
        boards = boards_of(manifest, self._hosts, shell, shell)
        backend = backend_for(manifest.scenario.links.values())
        with Network(nodes.client, nodes.server, nodes.link, backend) as network:
            work(self._running(cells(), nodes, network, boards))

    def close(self) -> None:
        self._containers.stop_lab()
