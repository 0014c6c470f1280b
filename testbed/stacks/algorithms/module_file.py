"""The file that a user names as a provider: a module, or a Debian package with one."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.user_files import user_path
from pqtls.testbed.engine.node import CRASHES, CommandError, Node
from pqtls.testbed.stacks.algorithms.declared import Declared, read_declared

MAX_BYTES = 256 << 20

_PRINT_PACKAGED_MODULE = """set -e; cd "$(mktemp -d)"; cat >package
dpkg-deb --extract package files
module=$(find files -type f -name 'oqsprovider*.so*' | sort | head -n 1)
[ -n "$module" ] || module=$(find files -type f -path '*/ossl-modules/*.so*' | sort | head -n 1)
[ -n "$module" ] || { echo 'it holds no oqsprovider.so' >&2; exit 1; }
cat "$module"
"""
_ASK = """set -e; cd "$(mktemp -d)"; cat >module.so
PQTLS_PROVIDER=$PWD/module.so timeout 60 pqtls-offers"""


@dataclass(frozen=True)
class ProviderFile:
    path: Path
    content: bytes = field(repr=False)


BUNDLED = ProviderFile(Path("bundled"), b"")  # The word that asks for the image's own.


def read_provider(path: Path) -> ProviderFile:
    if path == BUNDLED.path:
        return BUNDLED
    try:
        with user_path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PqtlsError(
            f"Cannot read the provider {path}: {error.strerror}. "
            "Name a prebuilt oqsprovider.so, or a .deb that holds one."
        ) from error
    if len(content) > MAX_BYTES:
        raise PqtlsError(f"{path} is over {MAX_BYTES >> 20} MB, so it is not a provider module.")
    return ProviderFile(path, content)


def _missing_bytes(module: bytes) -> int:
    """How much a cut-off 64-bit ELF file lacks. The loader may crash on one, or not notice."""
    if not module.startswith(b"\x7fELF\x02\x01") or len(module) < 64:
        return 0
    # elf(5): e_shoff, e_shentsize and e_shnum. Linkers put the section headers last.
    offset, size, count = struct.unpack_from("<Q10xHH", module, 40)
    return max(0, int(offset + size * count) - len(module))


def open_module(node: Node, file: ProviderFile) -> tuple[bytes, Declared]:
    """Refuses one that does not load, with the loader's reason. It keeps nothing on the node."""
    module = file.content
    if module.startswith(b"!<arch>\n"):  # A Debian package.
        try:
            module = node.run("sh", "-c", _PRINT_PACKAGED_MODULE, stdin=file.content)
        except CommandError as error:
            raise PqtlsError(
                f"Cannot take a provider from {file.path}: {error.stderr}. "
                "Name the package that holds the module, or the module itself."
            ) from error
    reasons = []
    if missing := _missing_bytes(module):
        reasons.append(f"the file is cut off: its last {missing:,} bytes are missing")
    try:
        listing = node.run("sh", "-c", _ASK, stdin=module)
    except CommandError as error:
        crash = CRASHES.get(error.status)
        said = error.stderr.partition("\n")[0].rpartition("/module.so): ")[2]
        said = re.sub(r"/tmp/\S*/module\.so", lambda _: file.path.name, said)
        said = said or f"status {error.status}"
        reasons.append(f"the loader died of {crash}" if crash else f"the loader says: {said}")
    if reasons:
        raise PqtlsError(
            f"The provider {file.path} does not load: {'; '.join(reasons)}. "
            "It must be a whole OpenSSL 3 provider module for Debian 13 on the lab's "
            "architecture. Leave PROVIDER out to use the bundled one."
        )
    return module, read_declared(listing)
