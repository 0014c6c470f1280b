"""This machine's tshark if it is new enough, or else the image's, started when first needed."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from pqtls.analysis.capture import Tshark
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.node import HOST, CommandError
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.engine.tshark import tshark_on

OLDEST = (4, 0)
# tshark 4.0 lacks the options that leave other protocols out. They only save time.
WITH_PROTOCOL_OPTIONS = (4, 4)


@contextmanager
def any_tshark() -> Iterator[Tshark]:
    with ExitStack() as stack:

        @cache
        def chosen() -> Tshark:
            version = _local_version()
            if version and version >= OLDEST:
                return _local(version, stack.enter_context(TemporaryDirectory(prefix="pqtls-")))
            # `ensure_image` would install Docker, which is much more than reading a file needs.
            if not shutil.which("docker"):
                has = "tshark {}.{}".format(*version) if version else "no tshark that runs"
                raise PqtlsError(
                    f"inspect needs tshark 4 or later, or Docker. This machine has {has}. "
                    "Install a current tshark, or run `make images`."
                )
            return tshark_on(stack.enter_context(open_toolbox(ensure_image().tag)).node)

        yield lambda arguments, capture, keylog: chosen()(arguments, capture, keylog)


def _local_version() -> tuple[int, int] | None:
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
