"""A temporary folder that goes with its object or its process, and at the latest with the next."""

import fcntl
import os
import shutil
import tempfile
import time
import weakref
from contextlib import suppress
from pathlib import Path

_PREFIX = "pqtls-archive-"
_UNLOCKED_S = 60  # A folder is made a moment before it is locked.


class Scratch:
    """`path` is locked until `remove` is called."""

    def __init__(self) -> None:
        _remove_orphans()
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        descriptor = os.open(self.path, os.O_RDONLY)
        self.remove = weakref.finalize(self, _remove, self.path, descriptor)
        with suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)


def _remove(folder: Path, descriptor: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.close(descriptor)


def _remove_orphans() -> None:
    """A process that was killed leaves its folders, but not its locks on them."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = folder.lstat()
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > _UNLOCKED_S:
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
                finally:
                    os.close(descriptor)
