"""The image's tshark, as the decoder wants it: files go in through standard input."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from pqtls.analysis.capture import Tshark
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.node import Node

CHUNK_BYTES = 1 << 20


def tshark_on(node: Node) -> Tshark:
    """tshark on a node that runs the lab's image. Several calls may run at once."""
    return partial(_tshark, node)


def _tshark(node: Node, arguments: Sequence[str], capture: Path, keylog: Path | None) -> list[str]:
    try:
        secrets = keylog.read_bytes() if keylog else b""
        file = capture.open("rb")
    except OSError as error:
        raise PqtlsError(f"Cannot read {error.filename}: {error.strerror}.") from error
    with (
        file,
        node.spawn("pqtls-tshark", str(len(secrets)), *arguments) as process,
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
        return _tshark(node, arguments, capture, keylog)
    if status != 0:
        raise node.failure("tshark", status, stderr.result())
    feeding.result()
    return stdout.decode(errors="replace").splitlines()


def _feed(stdin: IO[bytes], secrets: bytes, capture: IO[bytes]) -> None:
    # A tshark that stops reading says why in its exit status.
    with suppress(BrokenPipeError), stdin:
        stdin.write(secrets)
        shutil.copyfileobj(capture, stdin, CHUNK_BYTES)
