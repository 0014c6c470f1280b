"""Programs that keep running in a container, since each `docker exec` would cost 80 ms."""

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
    """A node with its place on the measured network."""

    node: Node
    address: str
    interface: str = "eth0"
    probe_port: int | None = None  # A server's, for TCP and UDP. None: the probe chooses.


class Program:
    """It answers lines with lines or files, and ends when its input closes. It must be closed."""

    def __init__(
        self, node: Node, *argv: str, title: str = "", patience_s: float | None = PATIENCE_S
    ) -> None:
        self._node = node
        self._title = title or argv[0]
        self._patience_s = patience_s
        self._process = node.spawn(*argv)
        self._unread = bytearray()

    def send(self, data: str | bytes) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(data.encode() if isinstance(data, str) else data)
            self._process.stdin.flush()
        except (BrokenPipeError, ValueError):
            raise self._failure() from None

    def read_line(self, patience_s: float | None = None) -> str:
        while (end := self._unread.find(b"\n")) < 0:
            self._read_more(patience_s)
        return self._take(end + 1)[:-1].decode(errors="replace")

    def ask(self, question: str | bytes) -> str:
        self.send(question)
        return self.read_line()

    def ask_for_files(self, question: str) -> dict[str, bytes]:
        """By name. The answer is that of images/bin/pqtls-print."""
        entries = (entry.split("=") for entry in self.ask(question).split())
        return {name: self._take(int(size)) for name, size in entries}

    def close(self) -> bytes:
        """Lets it end, and returns what it said on standard error."""
        if self._process.returncode is not None:
            return b""
        try:
            return self._process.communicate(timeout=5)[1]
        except subprocess.TimeoutExpired:
            self.kill()
            return b""

    def kill(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._process:
            self._process.kill()

    def _take(self, size: int) -> bytes:
        while len(self._unread) < size:
            self._read_more()
        taken = bytes(memoryview(self._unread)[:size])
        del self._unread[:size]
        return taken

    def _read_more(self, patience_s: float | None = None) -> None:
        assert self._process.stdout
        patience_s = patience_s or self._patience_s
        if not select.select([self._process.stdout], [], [], patience_s)[0]:
            self.close()
            where = f"{self._title} on the {self._node.name}"
            raise CommandError(f"{where} gave no answer in {patience_s:g} s.", 124, "")
        if not (chunk := os.read(self._process.stdout.fileno(), 1 << 20)):
            raise self._failure()
        self._unread += chunk

    def _failure(self) -> CommandError:
        stderr = self.close()
        return self._node.failure(self._title, self._process.returncode, stderr)


class Shell(Program):
    """Runs a node's commands one after another."""

    def __init__(self, place: NetworkNode) -> None:
        super().__init__(place.node, "sh")
        self.place = place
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
