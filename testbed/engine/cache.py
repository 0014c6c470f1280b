"""Where pqtls keeps things outside a run's folder, such as what an image says of itself."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.node import Node

ANSWERS = "answers"


def cache_dir() -> Path:
    """The user's own cache. It holds private keys, so nobody else may enter it."""
    try:
        base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = base / "pqtls"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError) as error:
        raise PqtlsError(
            f"Cannot make the cache folder: {error}. Set XDG_CACHE_HOME to a folder you can write."
        ) from error
    return folder


def ask_once(node: Node, key: str | None, *argv: str, timeout_s: float | None = None) -> bytes:
    """The output of a command that depends on `key` alone, such as an image's id, if it has one."""
    if key is None:
        return node.run(*argv, timeout_s=timeout_s)
    return remembered((key, argv), lambda: node.run(*argv, timeout_s=timeout_s))


def remembered(question: object, ask: Callable[[], bytes]) -> bytes:
    kept = cache_dir() / ANSWERS / _digest(repr(question).encode()).decode()[:32]
    with suppress(OSError):
        digest, _, answer = kept.read_bytes().partition(b"\n")
        if digest == _digest(answer):  # Or it was damaged, or is still being written.
            return answer
    answer = ask()
    with suppress(OSError):
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(b"%s\n%s" % (_digest(answer), answer))
    return answer


def forget_answers() -> None:
    shutil.rmtree(cache_dir() / ANSWERS, ignore_errors=True)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
