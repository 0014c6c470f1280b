"""What goes into an image: its sources, their hash, and the build context made of them."""

import hashlib
import io
import os
import re
import string
import tarfile
from collections.abc import Mapping
from pathlib import Path

from pqtls.analysis.errors import PqtlsError

# The checkout, or the installed package: both hold images/ and scenarios/.
SOURCE_ROOT = Path(__file__).resolve().parents[3]
DOCKERFILE = "images/Dockerfile"
CA_VARIABLES = ("CARGO_HTTP_CAINFO", "SSL_CERT_FILE")
CA_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Arch, Alpine
    "/etc/pki/tls/certs/ca-bundle.crt",  # Fedora
    "/etc/ssl/ca-bundle.pem",  # SUSE
    "/etc/ssl/cert.pem",  # macOS
)


def read_sources(target: str, root: Path = SOURCE_ROOT) -> dict[str, bytes]:
    """The files that a target is built from, read once so that hash and context agree."""
    whole = target == "runtime"
    folder = root / ("images" if whole else "images/ascon")
    found = (path.relative_to(root) for path in folder.rglob("*") if path.is_file())
    names = [DOCKERFILE, *(path.as_posix() for path in found if _is_source(path))]
    names += ["scenarios/algorithms.csv"] * whole
    try:
        return {name: (root / name).read_bytes() for name in names}
    except OSError as error:
        raise PqtlsError(
            f"Cannot read {error.filename}, a source of the image: {error.strerror}. "
            "Restore it, or install pqtls again."
        ) from None


def hash_sources(sources: Mapping[str, bytes]) -> str:
    """A hash of names and contents. Times and modes differ between a checkout and a wheel."""
    digest = hashlib.sha256()
    for name, content in sorted(sources.items()):
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(content).digest())
    return digest.hexdigest()[:12]


def stages_for(dockerfile: str, target: str, arguments: Mapping[str, str] | None = None) -> str:
    """The Dockerfile less the stages that a target does not use, given these build arguments.

    The classic builder would build every stage that stands before the target.
    """
    head, *stages = re.split(r"(?m)^(?=FROM )", dockerfile)
    values = {**dict(re.findall(r"(?m)^ARG (\w+)=(\S+)", head)), **(arguments or {})}
    needed, kept = {target}, []
    for stage in reversed(stages):
        first_line = string.Template(stage.splitlines()[0]).safe_substitute(values).split()
        if first_line[-1] in needed:
            needed |= {first_line[-3], *re.findall(r"--from=(\S+)", stage)}
            kept.append(stage)
    return head + "".join(reversed(kept))


def make_context(
    sources: Mapping[str, bytes], target: str, arguments: Mapping[str, str] | None = None
) -> bytes:
    """A tar archive for `docker build -`. Fixed owners, modes and times keep the cache valid."""
    dockerfile = stages_for(sources[DOCKERFILE].decode(), target, arguments).encode()
    files = {**sources, "Dockerfile": dockerfile, "host-ca.crt": host_ca_bundle()}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            entry.mode = 0o755 if content.startswith(b"#!") else 0o644
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def host_ca_bundle() -> bytes:
    """The certificates that this machine trusts, which include a re-signing proxy's."""
    for name in (*filter(None, map(os.environ.get, CA_VARIABLES)), *CA_BUNDLES):
        try:
            return Path(name).read_bytes()
        except OSError:
            continue
    return b""


def _is_source(path: Path) -> bool:
    """Leave out what editors and pip strew about, and the hidden files that a wheel lacks."""
    hidden = any(part.startswith(".") or part == "__pycache__" for part in path.parts)
    return not hidden and not path.name.endswith(("~", ".pyc"))
