"""The image's tshark, as the decoder wants it: files go in through standard input."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from pqtls.analysis.capture import Tshark
from pqtls.analysis.capture.tcp.dissect import ARGUMENTS
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.node import Node

CHUNK_BYTES = 1 << 20


@dataclass
class _Loaded:
    processes: "list[subprocess.Popen[bytes]]"

    def take(self) -> "subprocess.Popen[bytes] | None":
        with suppress(IndexError):
            return self.processes.pop()
        return None

    def __reduce__(self) -> tuple[type["_Loaded"], tuple[list[None]]]:
        """A worker process gets none."""
        return _Loaded, ([],)


def tshark_on(node: Node) -> Tshark:
    """tshark on a node that runs the lab's image. Several calls may run at once."""
    return partial(_tshark, node, _Loaded([]))


@contextmanager
def loaded_tshark(node: Node) -> Iterator[Tshark]:
    """The same, with a first tshark that loads now, and then sleeps until it has a block to decode.

    Loading takes it as long as decoding 1,000 handshakes does.
    """
    with node.spawn("pqtls-tshark", "0", *ARGUMENTS) as process:
        try:
            yield partial(_tshark, node, _Loaded([process]))
        finally:
            process.kill()


def _tshark(
    node: Node, loaded: _Loaded, arguments: Sequence[str], capture: Path, keylog: Path | None
) -> list[str]:
    try:
        secrets = keylog.read_bytes() if keylog else b""
        file = capture.open("rb")
    except OSError as error:
        raise PqtlsError(f"Cannot read {error.filename}: {error.strerror}.") from error
    ready = loaded.take() if tuple(arguments) == ARGUMENTS and not secrets else None
    with (
        file,
        ready or node.spawn("pqtls-tshark", str(len(secrets)), *arguments) as process,
        ThreadPoolExecutor(2) as threads,
    ):
        assert process.stdin and process.stdout and process.stderr
        try:
            feeding = threads.submit(_feed, process.stdin, secrets, file)
            stderr = threads.submit(process.stderr.read)
            stdout = process.stdout.read()
            status = process.wait()
        finally:
            process.kill()
    if status != 0 and b" is paused" in stderr.result():
        node.run("true")  # Waits until the container runs again.
        return _tshark(node, loaded, arguments, capture, keylog)
    if status != 0:
        raise node.failure("tshark", status, stderr.result())
    feeding.result()
    return stdout.decode(errors="replace").splitlines()


def _feed(stdin: IO[bytes], secrets: bytes, capture: IO[bytes]) -> None:
    # A tshark that stops reading says why in its exit status.
    with suppress(BrokenPipeError), stdin:
        stdin.write(secrets)
        shutil.copyfileobj(capture, stdin, CHUNK_BYTES)
