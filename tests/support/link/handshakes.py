"""Real handshakes between any nodes, through the runner's own lab and decoder."""

import contextlib
import tempfile
from pathlib import Path

from pqtls.analysis.capture import decode
from pqtls.analysis.store.evidence import CAPTURE
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.engine.tshark import tshark_on
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.client_program import ClientProgram
from pqtls.testbed.stacks.config import config_of
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.stacks.servers import Servers
from pqtls.testbed.stacks.turns import Pace, Turn
from pqtls.testbed.topology.interface import measure_block
from pqtls.testbed.topology.lab import Lab


@contextlib.contextmanager
def handshaker(image, nodes, cells):
    """Yields a function that measures one of `cells`, on any link, and returns its rows."""
    client = ClientProgram(nodes.client.node, nodes.server.address)
    server = Servers(nodes.serving, nodes.server.address, nodes.first_server_port)
    with open_toolbox(image) as toolbox:
        chains = Chains(cells, toolbox.node, Providers.load(toolbox.node, None, None))
        ends = {cell.setup: config_of(cell, chains) for cell in cells}

        def measure(network, cell, count, lanes=1, gap_ms=0.0):
            lab = Lab(client, network, server, ends, len(ends))
            with contextlib.closing(lab), tempfile.TemporaryDirectory() as folder:
                lab.serve([cell])
                measure_block(lab, [Turn(cell, Pace(lanes, gap_ms, 60), count)], 1, Path(folder))
                capture, tshark = Path(folder) / CAPTURE, tshark_on(toolbox.node)
                rows = decode(capture, tshark, initial_window=cell.link.initcwnd)
            assert len(rows) == 1 + count and rows["connect_ms"].notna().all()
            return rows[1:]  # Less the warm-up.

        yield measure
