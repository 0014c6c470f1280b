"""Runs jobs in a host's container, through one lasting shell: each `docker exec` costs 80 ms."""

import base64
import json
import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pqtls.analysis.tables.bench.profile import Symbols, count_functions
from pqtls.testbed.engine.node import CRASHES, Node
from pqtls.testbed.engine.process import Program
from pqtls.testbed.engine.toolbox import pack

SYMBOLS = "/usr/local/share/pqtls/liboqs.symbols"
PATIENCE_S = 4 * 3600  # For the longest budget, overrun. A host that is gone is noticed sooner.
KILLED = 137


class Worker:
    """It must be closed."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._shell = Program(node, "sh")

    def close(self) -> None:
        self._shell.close()

    def put(self, files: Mapping[str, bytes]) -> None:
        self._node.run("tar", "-x", "--no-same-owner", stdin=pack(files))

    def run(self, arguments: Sequence[str]) -> tuple[dict[str, Any], str]:
        """The job's result, or else why it failed."""
        command = shlex.join(("pqtls-bench", *arguments))
        # Nothing is sent while the job runs, so neither the engine nor we take a core from it.
        self._shell.send(
            f"{command} >result 2>said </dev/null && echo 0 && cat result || "
            "echo $? \"$(tr '\\n' ' ' <said)\"\n"
        )
        status, _, said = self._shell.read_line(PATIENCE_S).partition(" ")
        if status == "0":
            return json.loads(self._shell.read_line(PATIENCE_S)), ""
        if int(status) in CRASHES:
            return {}, f"It crashed ({CRASHES[int(status)]})."
        if int(status) == KILLED:
            return {}, "It was killed, perhaps for want of memory."
        said = said.strip().removeprefix("pqtls-bench: ") or f"it ended with status {status}"
        return {}, f"{said[0].upper()}{said[1:]}."

    def profiles(self, result: Mapping[str, Any]) -> dict[str, dict[str, int]]:
        """Those that the last job has left, by operation."""
        found = {}
        for step in result["steps"]:
            operation = step["sides"][0]["name"]
            self._shell.send(f"base64 -w0 {shlex.quote(operation)}.profile; echo\n")
            profile = base64.b64decode(self._shell.read_line(PATIENCE_S))
            found[operation] = count_functions(profile, self._symbols)
        return found

    @cached_property
    def _symbols(self) -> Symbols:
        return Symbols(self._node.run("cat", SYMBOLS).decode())
