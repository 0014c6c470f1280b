"""Lets whatever reads a run's folder read an archive: `opened(path)` gives a folder for either.

An archive is unpacked once into a temporary folder, which goes when the process ends.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PosixPath

from pqtls.analysis.store.archive.layout import CHECKSUMS
from pqtls.analysis.store.archive.scratch import Scratch
from pqtls.analysis.store.archive.unpack import unpack
from pqtls.analysis.store.run_folder import MANIFEST

SUFFIX = ".zip"
_MAGIC = b"PK\x03\x04"


class _Unpacked(PosixPath):
    """A path in an unpacked archive. In an f-string it reads `study.zip/run.json`.

    Messages thus name what the user gave. `str` and `os.fspath` give the real path.
    """

    def __format__(self, spec: str) -> str:
        return format(as_given(str(self)), spec)


class _Copy:
    """Its folder has the archive's name, which labels the run."""

    def __init__(self, archive: Path) -> None:
        self.archive, self.stamp = archive, _stamp(archive)
        self.scratch = Scratch()
        self.folder = _Unpacked(self.scratch.path, archive.name)
        try:
            unpack(archive, self.folder)
        except BaseException:
            self.scratch.remove()
            raise


_copies: dict[Path, _Copy] = {}  # By the archive's real path.
_unpacking = threading.Lock()  # The dashboard answers in threads.


def _stamp(archive: Path) -> tuple[int, ...]:
    status = archive.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def is_archive(path: Path) -> bool:
    """Whether it is a file that claims to be a zip, by its name or by its first bytes."""
    with suppress(OSError, ValueError):
        if path.is_file():
            if path.suffix.lower() == SUFFIX:
                return True
            with path.open("rb") as file:
                return file.read(len(_MAGIC)) == _MAGIC
    return False


def _inner_folder(folder: Path) -> Path:
    """Unpacking an archive that has a top folder often puts a second one around it."""
    with suppress(OSError, ValueError):
        if not (folder / MANIFEST).exists():
            inside = [p for p in folder.iterdir() if p.name[0] != "." and p.name != "__MACOSX"]
            if len(inside) == 1 and (inside[0] / CHECKSUMS).exists():
                return inside[0]
    return folder


def opened(path: Path) -> Path:
    """The folder of the run that `path` names. Read it, and write nothing there that must last."""
    if not is_archive(path):
        return _inner_folder(path)
    with _unpacking:
        key = path.resolve()
        if key in _copies and _copies[key].stamp != _stamp(path):
            _copies.pop(key).scratch.remove()
        if key not in _copies:
            _copies[key] = _Copy(path)
        return _copies[key].folder


def archive_of(folder: Path) -> Path | None:
    """The archive, as the user named it, that `opened` made this folder of."""
    return next((each.archive for each in _copies.values() if each.folder == folder), None)


def as_given(text: str) -> str:
    """With each archive's name in place of its temporary folder."""
    for each in list(_copies.values()):
        text = text.replace(str(each.folder), str(each.archive))
    return text


def close_all_but(kept: set[Path]) -> None:
    """Removes the copies of other archives than these, in a process that goes on."""
    with _unpacking:
        for key in _copies.keys() - {path.resolve() for path in kept}:
            _copies.pop(key).scratch.remove()


@contextmanager
def closing_archives() -> Iterator[None]:
    """Those that are first opened within it are removed at its end."""
    earlier = set(_copies)
    try:
        yield
    finally:
        close_all_but(earlier)
