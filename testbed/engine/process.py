"""A station of the lab, and the programs that shaping keeps running on it."""

import contextlib
import json
import os
import select
import shlex
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pqtls.testbed.engine.node import CommandError, Node

PATIENCE_S = 120.0
STATUS_MARK = "pqtls-status "


@dataclass(frozen=True)
class NetworkNode:
    node: Node
    address: str
    interface: str = "eth0"
    probe_port: int | None = None  # A server's, for TCP and UDP. None: the probe chooses.


class Dialogue:
    """A program that answers lines with lines, and ends when its input closes."""

    def __init__(self, node: Node, *argv: str) -> None:
        self._node = node
        self._program = argv[0]
        self._process = node.spawn(*argv)
        self._unread = bytearray()

    def send(self, text: str) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(text.encode())
            self._process.stdin.flush()
        except (BrokenPipeError, ValueError):
            raise self._failure() from None

    def read_line(self, patience_s: float = PATIENCE_S) -> str:
        assert self._process.stdout
        while (end := self._unread.find(b"\n")) < 0:
            if not select.select([self._process.stdout], [], [], patience_s)[0]:
                self.close()
                where = f"{self._program} on the {self._node.name}"
                raise CommandError(f"{where} gave no answer in {patience_s:g} s.", 124, "")
            chunk = os.read(self._process.stdout.fileno(), 1 << 16)
            if not chunk:
                raise self._failure()
            self._unread += chunk
        line = self._unread[:end].decode(errors="replace")
        del self._unread[: end + 1]
        return line

    def close(self) -> bytes:
        """End the program, and return what it said on standard error."""
        if self._process.returncode is not None:
            return b""
        try:
            return self._process.communicate(timeout=5)[1]
        except subprocess.TimeoutExpired:
            with contextlib.suppress(BrokenPipeError), self._process:
                self._process.kill()
            return b""

    def _failure(self) -> CommandError:
        stderr = self.close()
        return self._node.failure(self._program, self._process.returncode, stderr)


class Shell(Dialogue):
    """Runs a station's commands in one lasting shell: each `docker exec` would cost 80 ms."""

    def __init__(self, station: NetworkNode) -> None:
        super().__init__(station.node, "sh")
        self.station = station
        self._command = "sh"

    def start(self, *argv: str, lines: Iterable[str] | None = None) -> None:
        """Start a command. Without `lines` for its input, it reads what `send` sends.

        Wait for its first answer before sending, or the shell may read that text itself.
        """
        self._command = argv[0]
        feed = "" if lines is None else shlex.join(("printf", r"%s\n", *lines)) + " | "
        self.send(f'{feed}{shlex.join(argv)} 2>&1; echo "{STATUS_MARK}$?"\n')

    def finish(self, said: Iterable[str] = ()) -> str:
        """Wait for the command that was started, and return the rest of its output."""
        lines = list(said)
        while not lines or STATUS_MARK not in lines[-1]:
            lines.append(self.read_line())
        output, _, status = "\n".join(lines).rpartition(STATUS_MARK)
        if status != "0":
            raise self._node.failure(self._command, int(status), output.encode())
        return output

    def run(self, *argv: str, lines: Iterable[str] = ()) -> str:
        self.start(*argv, lines=lines)
        return self.finish()

    def batch(self, program: str, lines: Iterable[str]) -> None:
        """Run many commands of `ip` or `tc` in one process."""
        self.run(program, "-batch", "-", lines=lines)

    def device(self, name: str) -> dict[str, Any]:
        """What `ip` knows of an interface, with its counters."""
        found: dict[str, Any] = json.loads(self.run("ip", "-j", "-s", "link", "show", name))[0]
        return found
