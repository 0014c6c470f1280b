"""The lab under load between any nodes, without the search that chooses its turns."""

import contextlib
import tempfile
from pathlib import Path

from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.link.network import Network
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.config import config_of
from pqtls.testbed.stacks.generator import LoadOrder
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.topology.lab import LabParts
from pqtls.testbed.topology.loaded_lab import LoadedLab
from pqtls.testbed.topology.placement import place, read_cpus


def parts_for(image, nodes, cells) -> LabParts:
    with open_toolbox(image) as toolbox:
        chains = Chains(cells, toolbox.node, Providers.load(toolbox.node, None, None))
        configs = {cell.setup: config_of(cell, chains) for cell in cells}
    address, port = nodes.server.address, nodes.first_server_port
    return LabParts(nodes.client.node, nodes.serving, address, port, {}, configs, len(configs))


def opened_connections(run):
    """By the kernel's count, in the place where `run` runs a command."""
    said = run("grep", "^Tcp:", "/proc/net/snmp").decode().splitlines()
    return int(dict(zip(*map(str.split, said), strict=True))["ActiveOpens"])


@contextlib.contextmanager
def under_load(parts, nodes, cells, cpus=None, folder=None):
    """Yields a function that offers a cell a rate for some seconds."""
    cpus = cpus or place(read_cpus(parts.client), read_cpus(parts.server), 1)[0]
    with (
        Network(nodes.client, nodes.server, nodes.link) as network,
        contextlib.closing(LoadedLab(parts, network, cpus)) as lab,
        tempfile.TemporaryDirectory() as scratch,
    ):
        lab.serve(cells)
        with lab.block(folder or Path(scratch)) as block:

            def offer(cell, rate, span_s, seed=1, patience_s=10, held=False):
                times_us = round(span_s * 1e6), round(patience_s * 1e6)
                order = LoadOrder(round(rate * span_s), *times_us, seed, held, held)
                return lab.load(block, cell, "search", order)

            yield offer
