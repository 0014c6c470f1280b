"""The user's two files, as they come: compressed, piped, cut off, or saved by an editor."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import NamedTemporaryFile

from pqtls.analysis.errors import PqtlsError

GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 1 << 16
# A label, the ClientHello's random and a secret (RFC 9850). A secret that was cut short is none.
SECRET = re.compile(
    r"([A-Z][A-Z0-9_]*)[^\S\r\n]+([0-9A-F]{64})[^\S\r\n]+([0-9A-F]{96}|[0-9A-F]{64})(?![0-9A-F])",
    re.IGNORECASE | re.ASCII,
)
NOT_IN_A_KEY_LOG = re.compile(r"[^\w\r\n#]", re.ASCII)

# By the ClientHello's random, then by label.
Secrets = dict[str, dict[str, str]]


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


def read_key_log(path: Path) -> Secrets:
    try:
        content = path.read_bytes()
        if content.startswith(GZIP_MAGIC):
            content = gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise PqtlsError(f"Cannot read the key log {path}: {reason}.") from error
    if not (secrets := parse_secrets(content)):
        raise PqtlsError(
            f"The key log {path} {'holds no TLS secrets' if content else 'is an empty file'}. "
            "Its lines read `LABEL RANDOM SECRET`, as SSLKEYLOGFILE and `openssl s_client "
            "-keylogfile` write them."
        )
    return secrets


def parse_secrets(content: bytes) -> Secrets:
    """The format is ASCII, and other bytes are left out. So no encoding needs to be known."""
    secrets: Secrets = {}
    text = content.replace(b"\0", b"").decode("ascii", errors="replace")
    for line in NOT_IN_A_KEY_LOG.sub(" ", text).splitlines():
        for label, random, secret in SECRET.findall(line.partition("#")[0]):
            secrets.setdefault(random.lower(), {})[label.upper()] = secret.lower()
    return secrets


def key_log_of(secrets: Secrets) -> bytes:
    """In the strict form that tshark reads."""
    return "".join(
        f"{label} {random} {secret}\n"
        for random, by_label in secrets.items()
        for label, secret in by_label.items()
    ).encode()
