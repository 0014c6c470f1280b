"""Reads the module that a user names for the provider slot."""

import struct
from dataclasses import dataclass, field
from pathlib import Path

from pqtls.analysis.errors import PqtlsError

MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class ProviderFile:
    path: Path
    content: bytes = field(repr=False)

    @property
    def is_package(self) -> bool:
        return self.content.startswith(b"!<arch>\n")


def read_provider(path: Path) -> ProviderFile:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PqtlsError(
            f"Cannot read the provider {path}: {error.strerror}. "
            "Name a prebuilt oqsprovider.so, or a .deb that holds one."
        ) from error
    if len(content) > MAX_BYTES:
        raise PqtlsError(f"{path} is over {MAX_BYTES >> 20} MB, so it is not a provider module.")
    return ProviderFile(path, content)


def missing_bytes(module: bytes) -> int:
    """How much a cut-off 64-bit ELF file lacks. The loader may crash on one, or not notice."""
    if not module.startswith(b"\x7fELF\x02\x01") or len(module) < 64:
        return 0
    # elf(5): e_shoff, e_shentsize and e_shnum. Linkers put the section headers last.
    offset, size, count = struct.unpack_from("<Q10xHH", module, 40)
    return max(0, int(offset + size * count) - len(module))
