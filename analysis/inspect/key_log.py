"""A key log of any size, compressed or saved by an editor, read for a few connections' secrets."""

import gzip
import re
import string
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.inspect.files import GZIP_MAGIC

LIMIT_BYTES = 1 << 30  # Once unpacked.
CHUNK_BYTES = 1 << 20
RANDOM_DIGITS = 64
# A label, the ClientHello's random and a secret (RFC 9850). A secret that was cut short is none.
# eCapture fills a secret up with zeros, to the size of its buffer.
SECRET = re.compile(
    rb"\b([a-z]\w*+) ++([0-9a-f]{64}) ++([0-9a-f]{64}|[0-9a-f]{96})(?:00)*(?![0-9a-f])"
)
# Of TLS 1.3 and TLS 1.2. No others are kept, so a file cannot make the memory grow.
LABELS = {
    *(b"client_handshake_traffic_secret", b"server_handshake_traffic_secret"),
    *(b"client_traffic_secret_0", b"server_traffic_secret_0", b"client_early_traffic_secret"),
    *(b"exporter_secret", b"early_exporter_secret", b"client_random"),
}
COMMENT = re.compile(rb"#[^\n]*")
# The format is ASCII, and other bytes are left out. So no encoding needs to be known.
_KEPT = {c: c.lower() for c in string.ascii_letters + string.digits + "_#\n"} | {"\r": "\n"}
_CLEANING = "".join(_KEPT.get(chr(byte), " ") for byte in range(256)).encode()
FORMAT = (
    "Its lines read `LABEL RANDOM SECRET`, as SSLKEYLOGFILE and `openssl s_client -keylogfile` "
    "write them."
)


@dataclass
class Secrets:
    """Those of the connections whose ClientHellos have these randoms, in hex."""

    randoms: Collection[str]
    seen_any: bool = False  # Of whichever connection.
    _kept: dict[tuple[bytes, bytes], bytes] = field(default_factory=dict)  # By label and random.

    def read_file(self, path: Path) -> None:
        """A program that has had no secret yet leaves only a comment, or nothing. That may be."""
        try:
            with path.open("rb") as file:
                packed = file.peek().startswith(GZIP_MAGIC)
                stream: BufferedIOBase = gzip.GzipFile(fileobj=file) if packed else file
                if path.is_file():  # Skipping is much quicker than reading.
                    stream.seek(LIMIT_BYTES)
                    if stream.read(1):
                        raise _too_large(f"The key log {path}")
                    stream.seek(0)
                has_words = self.read(stream, f"The key log {path}")
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise PqtlsError(f"Cannot read the key log {path}: {reason}.") from error
        if has_words and not self.seen_any:
            raise no_secrets(path)

    def read(self, stream: BufferedIOBase, name: str) -> bool:
        """Whether it holds anything but comments. A later secret replaces an earlier one."""
        wanted, has_words = {random.encode() for random in self.randoms}, False
        for lines in _whole_lines(stream, name):
            text = COMMENT.sub(b"", lines)
            words = text.split()
            has_words |= bool(words)
            # Most of a large file is of other connections, and the pattern is the slow part.
            if wanted.isdisjoint(words) and (self.seen_any or RANDOM_DIGITS not in map(len, words)):
                continue
            for label, random, secret in SECRET.findall(text):
                self.seen_any = True
                if random in wanted and label in LABELS and secret.strip(b"0"):
                    self._kept[label.upper(), random] = secret
        return has_words

    def for_tshark(self) -> bytes:
        """In the strict form that it reads."""
        return b"".join(b"%s %s %s\n" % (*key, secret) for key, secret in self._kept.items())


def no_secrets(path: Path) -> PqtlsError:
    empty = path.is_file() and not path.stat().st_size
    state = "is an empty file" if empty else "holds no TLS secrets"
    return PqtlsError(f"The key log {path} {state}. {FORMAT}")


def _whole_lines(stream: BufferedIOBase, name: str) -> Iterator[bytes]:
    """Many at a time, in lower case, with a space for each byte that the format does not use."""
    rest, size_bytes = b"", 0
    while chunk := stream.read(CHUNK_BYTES):
        if (size_bytes := size_bytes + len(chunk)) > LIMIT_BYTES:
            raise _too_large(name)
        lines, _, rest = (rest + chunk.translate(_CLEANING, b"\0")).rpartition(b"\n")
        if len(rest) > CHUNK_BYTES:
            raise PqtlsError(f"{name} has a line of over {CHUNK_BYTES >> 20} MiB. {FORMAT}")
        yield lines
    yield rest


def _too_large(name: str) -> PqtlsError:
    return PqtlsError(
        f"{name} is over the limit of {LIMIT_BYTES >> 30} GiB, unpacked. Give only its part from "
        "the time of the capture, as `tail -n 100000` gives the latest."
    )
