"""A program that keeps running in one of the lab's containers, and answers with lines and files."""

from contextlib import suppress

from pqtls.testbed.engine.node import CommandError, Node


class Resident:
    """It is waited for without a limit, since a handshake may take minutes. It must be closed."""

    def __init__(self, title: str, node: Node, *argv: str) -> None:
        self._title = title
        self._node = node
        self._process = node.spawn(*argv)

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # Reading then finds out why.
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def read_line(self) -> str:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return line.decode().strip()
        raise self._failure()

    def ask(self, question: bytes) -> str:
        self.send(question)
        return self.read_line()

    def ask_for_files(self, question: bytes) -> dict[str, bytes]:
        """By name. The answer is that of images/bin/pqtls-print."""
        assert self._process.stdout
        files = {}
        for name, size in (entry.split("=") for entry in self.ask(question).split()):
            files[name] = self._process.stdout.read(int(size))
            if len(files[name]) < int(size):
                raise self._failure()
        return files

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def _failure(self) -> CommandError:
        assert self._process.stderr
        said = self._process.stderr.read()
        return self._node.failure(self._title, self._process.wait(), said)
