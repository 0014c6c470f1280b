"""Unpacks an archive, and refuses one that is not whole, not ours, or too large."""

import hashlib
import lzma
import re
import shutil
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.archive import layout
from pqtls.analysis.store.archive.layout import CHECKSUMS, belongs_to_a_run
from pqtls.analysis.store.run_folder import MANIFEST

CHUNK_BYTES = 1 << 20
# What zipfile raises for damage. A RuntimeError is a password, or a compression that it lacks.
UNREADABLE = (BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)

_LINE = re.compile(r"([0-9a-f]{64}) [ *](.+)")
_MAX_LINE_BYTES = 400
_ALTERED = "Get it again from its source. To read it as it is, unpack it and name the folder."


def _members(zipped: ZipFile) -> dict[str, ZipInfo]:
    """By their names within the run, or none if there is no run with its checksums.

    An archive that was unpacked and zipped again may have a folder around it.
    """
    # Some of Windows's tools write backslashes.
    files = {each.filename.replace("\\", "/"): each for each in zipped.infolist()}
    tops = [name.removesuffix(CHECKSUMS) for name in files if name.split("/")[-1] == CHECKSUMS]
    tops = [top for top in tops if top + MANIFEST in files]
    if len(tops) != 1:
        return {}
    return {name[len(tops[0]) :]: each for name, each in files.items() if name.startswith(tops[0])}


def holds_a_run(path: Path) -> bool:
    """By its list of files alone."""
    with suppress(OSError, *UNREADABLE), ZipFile(path) as zipped:
        return bool(_members(zipped))
    return False


def _check_names(archive: Path, listed: list[ZipInfo]) -> None:
    for each in listed:
        path = PurePosixPath(each.filename.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise PqtlsError(
                f"{archive} has a path that leads out of its folder, {each.filename[:80]!r}, so "
                "`pqtls archive` did not make it. Do not unpack it."
            )
    if len({each.filename for each in listed}) < len(listed):
        raise PqtlsError(f"{archive} was altered: it has two files of one name. {_ALTERED}")


def check_size(name: Path, files: int, size_bytes: int, remedy: str) -> None:
    if files > layout.MAX_FILES or size_bytes > layout.MAX_BYTES:
        raise PqtlsError(
            f"{name} holds {size_bytes / 1e9:,.1f} GB in {files:,} files, and an archive's limits "
            f"are {layout.MAX_BYTES / 1e9:,.0f} GB and {layout.MAX_FILES:,} files. {remedy}"
        )


def _checksums(archive: Path, zipped: ZipFile, found: dict[str, ZipInfo]) -> dict[str, str]:
    with zipped.open(found[CHECKSUMS]) as file:
        lines = file.read(_MAX_LINE_BYTES * len(found)).decode(errors="replace").splitlines()
    if not (matches := [line for line in map(_LINE.fullmatch, lines) if line]):
        raise PqtlsError(f"{archive} was altered: its {CHECKSUMS} has no checksum. {_ALTERED}")
    sums = {line[2]: line[1] for line in matches}
    if absent := sums.keys() - found.keys():
        raise PqtlsError(f"{archive} was altered: it lacks {min(absent)[:80]!r}. {_ALTERED}")
    if added := [name for name in found if belongs_to_a_run(name) and name not in sums]:
        raise PqtlsError(f"{archive} was altered: {min(added)} has no checksum. {_ALTERED}")
    return sums


def _extract(zipped: ZipFile, member: ZipInfo, to: Path) -> str:
    """Returns its SHA-256. zipfile reads no more than the size that the member declares."""
    digest = hashlib.sha256()
    to.parent.mkdir(parents=True, exist_ok=True)
    with zipped.open(member) as source, to.open("wb") as file:
        while chunk := source.read(CHUNK_BYTES):
            digest.update(chunk)
            file.write(chunk)
    return digest.hexdigest()


def _unpack(archive: Path, zipped: ZipFile, folder: Path) -> None:
    listed = zipped.infolist()
    size_bytes = sum(each.file_size for each in listed)
    check_size(archive, len(listed), size_bytes, "If you trust it, unpack it and name the folder.")
    _check_names(archive, listed)
    if not (found := _members(zipped)):
        raise PqtlsError(
            f"{archive} is not from `pqtls archive`, which stores one {MANIFEST} with its "
            f"{CHECKSUMS}. If it holds a run, unpack it and name the run's folder."
        )
    sums = _checksums(archive, zipped, found)
    if size_bytes > shutil.disk_usage(folder.parent).free:
        raise PqtlsError(
            f"{archive} needs {size_bytes / 1e9:,.1f} GB while it is read, and the temporary "
            "folder has less. Set TMPDIR to a folder with more space."
        )
    for name, expected in sums.items():
        # Without `lstrip`, the name `top//etc/x` would give an absolute path.
        if _extract(zipped, found[name], folder / name.lstrip("/")) != expected:
            raise PqtlsError(f"{archive} was altered: {name} has another checksum. {_ALTERED}")


def unpack(archive: Path, folder: Path) -> None:
    """Into `folder`, which must not exist yet. Only files that have a checksum are taken."""
    try:
        with ZipFile(archive) as zipped:
            _unpack(archive, zipped, folder)
    except UNREADABLE as error:
        raise PqtlsError(
            f"{archive} is cut off or damaged, or is no zip file ({str(error)[:120]}). "
            "Get it again from its source."
        ) from error
    except OSError as error:
        raise PqtlsError(
            f"Cannot unpack {archive}: {error.strerror or error}. Check the file, and that the "
            "temporary folder (TMPDIR) has space."
        ) from error
