"""The provider slot: fills it, and asks the image what TLS can then use."""

import hashlib
import struct
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm
from pqtls.testbed.engine.cache import ask_once
from pqtls.testbed.engine.node import CRASHES, CommandError, Node

MAX_BYTES = 256 << 20
BUNDLED = "/usr/local/lib/pqtls/bundled.so"

_PRINT_PACKAGED_MODULE = """set -e; cd "$(mktemp -d)"; cat >package
dpkg-deb --extract package files
module=$(find files -type f -name 'oqsprovider*.so*' | sort | head -n 1)
[ -n "$module" ] || module=$(find files -type f -path '*/ossl-modules/*.so*' | sort | head -n 1)
[ -n "$module" ] || { echo 'it holds no oqsprovider.so' >&2; exit 1; }
cat "$module"
"""


@dataclass(frozen=True)
class ProviderFile:
    path: Path
    content: bytes = field(repr=False)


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


def _missing_bytes(module: bytes) -> int:
    """How much a cut-off 64-bit ELF file lacks. The loader may crash on one, or not notice."""
    if not module.startswith(b"\x7fELF\x02\x01") or len(module) < 64:
        return 0
    # elf(5): e_shoff, e_shentsize and e_shnum. Linkers put the section headers last.
    offset, size, count = struct.unpack_from("<Q10xHH", module, 40)
    return max(0, int(offset + size * count) - len(module))


@dataclass(frozen=True)
class ProviderOffer:
    code_point: int
    implementation: str


@dataclass(frozen=True)
class Provider:
    """What one end of the lab has: OpenSSL's own algorithms, and the module in the slot."""

    description: str
    openssl: str
    offers: dict[tuple[str, str], ProviderOffer]
    module: bytes | None = None  # None: the bundled one, which is in the image.
    sha256: str = ""
    stand_in: "Provider | None" = None  # If the module is for another architecture than ours.

    @property
    def in_toolbox(self) -> "Provider":
        """The provider that makes this end's keys, on the controller."""
        return self.stand_in or self

    def offer(self, algorithm: Algorithm) -> ProviderOffer | None:
        found = self.offers.get((algorithm.kind, algorithm.tls_name.lower()))
        if not found and algorithm.kind == "sig" and algorithm.status == "classical":
            # libssl has these built in; no provider announces them.
            return ProviderOffer(algorithm.code_point or 0, self.openssl)
        return found

    def install(self, node: Node) -> Node:
        """The same node, with this provider in the slot for every command that it runs."""
        if self.module is None:
            return node
        setting = f"PQTLS_PROVIDER={_upload(node, self.module)}"
        return replace(node, prefix=(*node.prefix, "env", setting))


def _upload(node: Node, module: bytes) -> str:
    path = f"/tmp/provider-{hashlib.sha256(module).hexdigest()[:12]}.so"
    # By a rename: another command may have the module mapped.
    node.run("sh", "-c", 'cat >"$0.$$" && mv "$0.$$" "$0"', path, stdin=module)
    return path


def _ask(node: Node, path: str, image_id: str | None = None) -> Provider:
    offered = ask_once(node, image_id, "pqtls-offers", path)
    rows = [line.split("\t") for line in offered.decode().splitlines()]
    names = {}
    for _, key, name, version, build in (row for row in rows if row[0] == "provider"):
        own = key == "default"
        names[key] = f"OpenSSL {version}" if own else f"{name} {version} ({build})"
    offers = {
        (kind, name.lower()): ProviderOffer(int(code_point), names[key])
        for kind, name, code_point, key in (row for row in rows if row[0] != "provider")
    }
    return Provider(names[path], names["default"], offers)


def load_provider(
    toolbox: Node, file: ProviderFile | None, image_id: str | None = None
) -> Provider:
    """Refuses a module that does not load, with the loader's reason.

    Given the id of the toolbox's image, it asks the bundled provider only once.
    """
    if file is None:
        return _ask(toolbox, BUNDLED, image_id)
    module = file.content
    if module.startswith(b"!<arch>\n"):  # A Debian package.
        try:
            module = toolbox.run("sh", "-c", _PRINT_PACKAGED_MODULE, stdin=file.content)
        except CommandError as error:
            raise PqtlsError(
                f"Cannot take a provider from {file.path}: {error.stderr}. "
                "Name the package that holds the module, or the module itself."
            ) from error
    path = _upload(toolbox, module)
    reasons = []
    if missing := _missing_bytes(module):
        reasons.append(f"the file is cut off: its last {missing:,} bytes are missing")
    try:
        provider = _ask(toolbox, path)
    except CommandError as error:
        crash = CRASHES.get(error.status)
        said = error.stderr.partition("\n")[0].rpartition(f"({path}): ")[2]
        said = said.replace(path, file.path.name) or f"status {error.status}"
        reasons.append(f"the loader died of {crash}" if crash else f"the loader says: {said}")
    if reasons:
        raise PqtlsError(
            f"The provider {file.path} does not load: {'; '.join(reasons)}. "
            "It must be a whole OpenSSL 3 provider module for Debian 13 on the lab's "
            "architecture. Leave PROVIDER out to use the bundled one."
        )
    return replace(provider, module=module, sha256=hashlib.sha256(module).hexdigest())


@dataclass(frozen=True)
class Providers:
    client: Provider
    server: Provider

    @classmethod
    def load(
        cls,
        toolbox: Node,
        both: ProviderFile | None,
        server: ProviderFile | None,
        image_id: str | None = None,
    ) -> Self:
        common = load_provider(toolbox, both, image_id)
        return cls(common, load_provider(toolbox, server) if server else common)

    def obstacle(self, algorithm: Algorithm) -> str:
        """Why the algorithm is `unsupported`, or nothing. See docs/method/measuring.md."""
        if algorithm.unsupported:
            return algorithm.unsupported
        client, server = self.client.offer(algorithm), self.server.offer(algorithm)
        if not client or not server:
            end, provider = ("server", self.server) if client else ("client", self.client)
            return f"The {end}'s provider, {provider.description}, has no {algorithm.name} for TLS."
        if client.code_point != server.code_point:
            return (
                f"The two providers give {algorithm.name} different code points: "
                f"0x{client.code_point:04x} on the client, 0x{server.code_point:04x} on the server."
            )
        return ""
