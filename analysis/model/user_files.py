"""Reading the files that users write or save: scenarios, hosts files and PEM."""

import os
from pathlib import Path

from pqtls.analysis.errors import PqtlsError

# Only one code page: a short file has too few accented letters to choose among several.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def user_path(text: str | os.PathLike[str]) -> Path:
    """`~name` of no user is a file's name like any other, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def read_at_most(path: Path, limit_bytes: int, what: str, remedy: str) -> bytes:
    """`what` is the kind of file, and `remedy` is said if it is too large."""
    try:
        with path.open("rb") as file:
            content = file.read(limit_bytes + 1)
    except (OSError, ValueError) as error:  # A ValueError is a zero byte in the path.
        raise PqtlsError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if len(content) > limit_bytes:
        limit = f"{limit_bytes >> 20} MiB" if limit_bytes >> 20 else f"{limit_bytes >> 10} KiB"
        raise PqtlsError(f"{path} is over the limit of {limit} for {what}. {remedy}")
    return content


def to_text(content: bytes) -> str:
    """Bytes that are no text stay as junk in the result, for the file's own parser to judge."""
    import chardet  # Slow to load, and most commands read no such file.

    found = chardet.detect(content, include_encodings=ENCODINGS, max_bytes=1 << 20)
    return content.decode(found["encoding"] or "utf-8", errors="replace")
