"""Makes captures with Wireshark's own tools in a container, and inspects them."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.inspect import inspect, to_csv
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.toolbox import pack, unpack
from pqtls.testbed.engine.tshark import tshark_on
from tests.support.decoding.captures import FIXTURES

PLAIN = FIXTURES / "plain.pcapng"
# design.md's columns.
DEFINED = (
    *("client_bytes", "server_bytes", "wire_bytes", "tcp_ms", "handshake_ms", "connect_ms"),
    *("first_byte_ms", "round_trips", "retransmissions"),
)


def parse(text):
    return list(csv.DictReader(io.StringIO(text)))


def figures(row, names=DEFINED):
    return {name: row[name] for name in names}


@dataclass
class Bench:
    node: Node
    folder: Path

    def shell(self, script, /, **files):
        """Runs it beside these files and `plain`, and returns the folder with all it wrote."""
        contents = {name: path.read_bytes() for name, path in {"plain": PLAIN, **files}.items()}
        made = self.node.run("pqtls-scratch", "sh", "-ec", script, stdin=pack(contents))
        for name, content in unpack(io.BytesIO(made)):
            (self.folder / name).write_bytes(content.read())
        return self.folder

    def inspect(self, capture, keylog=None):
        return inspect(capture, tshark_on(self.node), keylog)

    def rows(self, capture, keylog=None):
        return parse(to_csv(self.inspect(capture, keylog).findings))

    def row_of(self, script, **files):
        """The one row of the capture that a script writes to `out`."""
        (row,) = self.rows(self.shell(script, **files) / "out")
        return row
