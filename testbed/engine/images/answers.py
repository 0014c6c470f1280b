"""What an image says of itself, asked only once: an image with the same id cannot change."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

from pqtls.testbed.engine.cache import cache_dir
from pqtls.testbed.engine.node import Node


def ask_once(container: Node, image_id: str | None, *argv: str) -> bytes:
    """The output of a command that depends on the image alone. With no id, nothing is kept."""
    if image_id is None:
        return container.run(*argv)
    kept = _folder() / _digest(repr((image_id, argv)).encode()).decode()[:32]
    with suppress(OSError):
        digest, _, answer = kept.read_bytes().partition(b"\n")
        if digest == _digest(answer):  # Or it was damaged, or is still being written.
            return answer
    answer = container.run(*argv)
    with suppress(OSError):
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(b"%s\n%s" % (_digest(answer), answer))
    return answer


def forget_answers() -> None:
    shutil.rmtree(_folder(), ignore_errors=True)


def _folder() -> Path:
    return cache_dir() / "answers"


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
