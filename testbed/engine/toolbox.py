"""A container with no network, for the image's `openssl` and `tshark`.

It ends when its standard input closes, so it cannot outlive this process, even after `kill -9`.
So a lab whose toolbox is gone is a leftover, which the next run removes.
"""

import io
import secrets
import tarfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from pqtls.testbed.engine.node import HOST, Node

LEASE_LABEL = "pqtls.lease"  # Has the id of the run that this toolbox keeps alive.
CONFINED = ("--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only")
POLL_S = 0.005


@dataclass(frozen=True)
class Toolbox:
    id: str
    node: Node
    stop: Callable[[], None]  # Lets it end early, without waiting for that.


def new_run_id() -> str:
    return secrets.token_hex(4)


def in_container(name: str, container: str, *options: str) -> Node:
    return Node(name, ("docker", "exec", "-i", *options, container))


@contextmanager
def open_toolbox(
    image: str,
    *,
    for_run: bool = False,
    options: Sequence[str] = ("--network=none",),
    run_id: str = "",
    once_made: Callable[[], None] | None = None,
) -> Iterator[Toolbox]:
    """`once_made` is called as soon as the container exists, which is well before it runs."""
    run_id = run_id or new_run_id()
    container = f"pqtls-{run_id}-toolbox"
    with (
        TemporaryDirectory(prefix="pqtls-") as scratch,
        HOST.spawn(
            *("docker", "run", "-i", "--rm", "--name", container, *options, *CONFINED),
            *("--cidfile", str(made := Path(scratch, "id"))),
            *(("--label", f"{LEASE_LABEL}={run_id}") if for_run else ()),
            *("--tmpfs=/tmp:exec,mode=1777", image, "sh", "-c", "echo; exec cat"),
        ) as process,
    ):
        assert process.stdin and process.stdout and process.stderr
        try:
            while once_made and process.poll() is None:
                # Docker makes the file first, and fills it later.
                with suppress(FileNotFoundError):
                    if made.stat().st_size:
                        once_made()
                        break
                time.sleep(POLL_S)
            if not process.stdout.readline():
                said = process.stderr.read()
                raise HOST.failure("docker run", process.wait(), said)
            yield Toolbox(run_id, in_container("toolbox", container), process.stdin.close)
        finally:
            process.stdin.close()
            process.wait()


def openssl_on(
    node: Node, arguments: Sequence[str], files: Mapping[str, bytes]
) -> dict[str, bytes]:
    """With its node bound, this is a `pqtls.certs.builder.Openssl`."""
    output = node.run("pqtls-scratch", "openssl", *arguments, stdin=pack(files))
    return {name: content.read() for name, content in unpack(io.BytesIO(output))}


def pack(files: Mapping[str, bytes]) -> bytes:
    """Files travel to and from containers as tar streams, since those have no bind mounts."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o600
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def unpack(stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    """Each regular file, by its last name alone, so that none can point outside a folder."""
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield PurePosixPath(member.name).name, content
