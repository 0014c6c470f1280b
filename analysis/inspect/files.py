"""The user's capture, as it comes: compressed, piped or cut off."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import NamedTemporaryFile

from pqtls.analysis.errors import PqtlsError

GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 1 << 16


@contextmanager
def plain_file(path: Path) -> Iterator[tuple[Path, bool]]:
    """A regular, uncompressed file with the capture in it, and whether that is all of it."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise PqtlsError(f"Cannot read the capture {path}: {error.strerror}.") from error
    with file, NamedTemporaryFile(prefix="pqtls-") as copy:
        packed = file.peek().startswith(GZIP_MAGIC)
        plain, whole = path, True
        if packed or not path.is_file():
            source: BufferedIOBase = gzip.GzipFile(fileobj=file) if packed else file
            try:
                while chunk := source.read1(CHUNK_BYTES):
                    copy.write(chunk)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                # What comes before a cut is sound. After other damage, none of it is known to be.
                if not isinstance(error, EOFError):
                    raise PqtlsError(f"{path} is a damaged gzip file. Copy it again.") from error
                whole = False
            copy.flush()
            plain = Path(copy.name)
        if not plain.stat().st_size:
            state = "an empty file" if whole else "cut off before its first packet"
            raise PqtlsError(f"The capture {path} is {state}. Capture again.")
        yield plain, whole
