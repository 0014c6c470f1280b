"""Writes the zip. Its bytes depend on the files' names and contents, and on nothing else."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from pqtls.analysis.store.archive.layout import CHECKSUMS
from pqtls.analysis.store.archive.unpack import CHUNK_BYTES
from pqtls.analysis.store.run_folder import replacing

_UNIX, _READABLE_FILE = 3, 0o100644 << 16


def _entry(name: str, size_bytes: int = 0) -> ZipInfo:
    entry = ZipInfo(name)  # Its date is the earliest that a zip can have.
    entry.create_system, entry.external_attr = _UNIX, _READABLE_FILE
    entry.compress_type = ZIP_STORED if name.endswith(".gz") else ZIP_DEFLATED
    entry.file_size = size_bytes  # zipfile must know beforehand if it needs ZIP64.
    return entry


def pack(folder: Path, names: Sequence[str], out: Path) -> None:
    """These files in this order, and then their checksums as `sha256sum` writes them."""
    lines = []
    with replacing(out) as file, ZipFile(cast(BinaryIO, file.buffer), "w") as zipped:
        for name in names:
            path, digest = folder / name, hashlib.sha256()
            entry = _entry(name, path.stat().st_size)
            with path.open("rb") as source, zipped.open(entry, "w") as member:
                while chunk := source.read(CHUNK_BYTES):
                    digest.update(chunk)
                    member.write(chunk)
            lines.append(f"{digest.hexdigest()}  {name}\n")
        zipped.writestr(_entry(CHECKSUMS), "".join(lines))
