"""tshark, as the decoder wants it: files go in through standard input."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from pqtls.analysis.capture import Tshark
from pqtls.analysis.capture.quic.dissect import arguments_for
from pqtls.analysis.capture.tcp.dissect import ARGUMENTS
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.command import engine_command
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.node import HOST, CommandError, Node
from pqtls.testbed.engine.toolbox import open_toolbox

_ARGUMENTS = {"tcp": ARGUMENTS, "quic": arguments_for()}  # With which a run decodes each transport.
CHUNK_BYTES = 1 << 20
OLDEST = (4, 0)
# tshark 4.0 lacks the options that leave other protocols out. They only save time.
WITH_PROTOCOL_OPTIONS = (4, 4)


@dataclass
class _Loaded:
    processes: "dict[tuple[str, ...], subprocess.Popen[bytes]]"  # By their arguments.

    def __reduce__(self) -> tuple[type["_Loaded"], tuple[dict[None, None]]]:
        """A worker process gets none."""
        return _Loaded, ({},)


def tshark_on(node: Node) -> Tshark:
    """tshark on a node that runs the lab's image. Several calls may run at once."""
    return partial(_tshark, node, _Loaded({}))


@contextmanager
def loaded_tshark(node: Node, transports: Iterable[str]) -> Iterator[Tshark]:
    """The same, with a tshark for each transport that loads now, and sleeps until it has a block.

    Loading takes it as long as decoding 1,000 handshakes does.
    """
    with ExitStack() as stack:
        processes = {}
        for arguments in map(_ARGUMENTS.__getitem__, transports):
            processes[arguments] = stack.enter_context(node.spawn("pqtls-tshark", "0", *arguments))
            stack.callback(processes[arguments].kill)
        yield partial(_tshark, node, _Loaded(processes))


def _tshark(
    node: Node, loaded: _Loaded, arguments: Sequence[str], capture: Path, keylog: Path | None
) -> list[str]:
    try:
        secrets = keylog.read_bytes() if keylog else b""
        file = capture.open("rb")
    except OSError as error:
        raise PqtlsError(f"Cannot read {error.filename}: {error.strerror}.") from error
    ready = None if secrets else loaded.processes.pop(tuple(arguments), None)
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


@contextmanager
def any_tshark() -> Iterator[Tshark]:
    """This machine's if it is new enough, or else the image's, started when first needed."""
    with ExitStack() as stack:

        @cache
        def chosen() -> Tshark:
            version = local_version()
            if version and version >= OLDEST:
                return _local(version, stack.enter_context(TemporaryDirectory(prefix="pqtls-")))
            # `ensure_image` would install Docker, which is much more than reading a file needs.
            if not shutil.which(engine_command()):
                has = "tshark {}.{}".format(*version) if version else "no tshark that runs"
                raise PqtlsError(
                    f"inspect needs tshark 4 or later, or Docker. This machine has {has}. "
                    "Install a current tshark, or run `make images`."
                )
            return tshark_on(stack.enter_context(open_toolbox(ensure_image().tag)).node)

        yield lambda arguments, capture, keylog: chosen()(arguments, capture, keylog)


def local_version() -> tuple[int, int] | None:
    if not shutil.which("tshark"):
        return None
    try:
        said = HOST.run("tshark", "--version", timeout_s=60).decode(errors="replace")
    except CommandError:
        return None
    found = re.search(r"(\d+)\.(\d+)\.\d", said)
    return (int(found[1]), int(found[2])) if found else None


def _local(version: tuple[int, int], empty_folder: str) -> Tshark:
    # The user's Wireshark profile may turn protocols off, or decode ports as something else.
    environment = os.environ | {"WIRESHARK_CONFIG_DIR": empty_folder}

    def tshark(arguments: Sequence[str], capture: Path, keylog: Path | None) -> Iterable[str]:
        argv = ["tshark", "-r", "-", *arguments]
        if version < WITH_PROTOCOL_OPTIONS and "--disable-all-protocols" in argv:
            at = argv.index("--disable-all-protocols")
            del argv[at : at + 3]
        if keylog:
            argv += ("-o", f"tls.keylog_file:{keylog}")
        # By standard input, as a confined tshark may not open our temporary files.
        with capture.open("rb") as file:
            done = subprocess.run(argv, stdin=file, capture_output=True, env=environment)
        if done.returncode != 0:
            raise HOST.failure("tshark", done.returncode, done.stderr)
        return done.stdout.decode(errors="replace").splitlines()

    return tshark
