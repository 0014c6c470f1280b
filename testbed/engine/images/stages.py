"""The Dockerfile's stages: what each is built from, its hash, and its build context."""

import hashlib
import io
import os
import re
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from pqtls.analysis.errors import PqtlsError

# The checkout, or the installed package: both hold images/ and scenarios/.
SOURCE_ROOT = Path(__file__).resolve().parents[3]
DOCKERFILE = "images/Dockerfile"
HOST_CA = "host-ca.crt"
CA_VARIABLES = ("CARGO_HTTP_CAINFO", "SSL_CERT_FILE")
CA_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Arch, Alpine
    "/etc/pki/tls/certs/ca-bundle.crt",  # Fedora
    "/etc/ssl/ca-bundle.pem",  # SUSE
    "/etc/ssl/cert.pem",  # macOS
)


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    head: str  # The Dockerfile's lines before its first stage.
    text: str
    files: Mapping[str, bytes]
    needs: tuple["Stage", ...]  # The stages that it starts from or copies from.
    is_emulated: bool

    @cached_property
    def digest(self) -> str:
        """Of names and contents alone: times and modes differ between a checkout and a wheel."""
        parts = (self.text, sorted(self.files.items()), [stage.digest for stage in self.needs])
        return short_hash(ascii(parts))


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def read_stages(root: Path, *, cross: bool = False) -> dict[str, Stage]:
    """Each file is read once, so that a stage's hash and its context agree."""
    dockerfile = re.sub(r"(?m)^(#.*)?\n", "", _read(root, DOCKERFILE).decode().replace("\r", ""))
    head, *texts = re.split(r"(?m)^(?=FROM )", dockerfile)
    files = _files_by_source(root, _copied(dockerfile))
    stages: dict[str, Stage] = {}
    for text in texts:
        first_line = text.partition("\n")[0].replace("${BUILD}", "cross" if cross else "native")
        *_, parent, _, name = first_line.split()
        named = dict.fromkeys((parent, *re.findall(r"--from=(\S+)", text)))
        needs = tuple(stages[each] for each in named if each in stages)
        own = {path: content for source in _copied(text) for path, content in files[source].items()}
        is_emulated = stages[parent].is_emulated if parent in stages else "--platform" in first_line
        stages[name] = Stage(name, head, text, own, needs, is_emulated)
    return stages


def make_context(dockerfile: str, sources: Mapping[str, bytes]) -> bytes:
    """A tar archive for `docker build -`. Fixed owners, modes and times keep the cache valid."""
    files = {**sources, "Dockerfile": dockerfile.encode(), HOST_CA: _host_ca_bundle()}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            entry.mode = 0o755 if content.startswith(b"#!") else 0o644
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def _copied(text: str) -> set[str]:
    """The files and folders that the COPY lines take from the checkout."""
    lines = re.findall(r"(?m)^COPY (?!--from)(.+) \S+$", text)
    return {source for line in lines for source in line.split()} - {HOST_CA}


def _files_by_source(root: Path, sources: set[str]) -> dict[str, dict[str, bytes]]:
    """A file belongs to the source that names it most closely."""
    taken, files = {DOCKERFILE}, {}
    for source in sorted(sources, key=len, reverse=True):
        folder = root / source
        found = (p.relative_to(root) for p in folder.rglob("*") if p.is_file())
        names = {p.as_posix() for p in found if _is_source(p)} if folder.is_dir() else {source}
        files[source] = {name: _read(root, name) for name in names - taken}
        taken |= names
    return files


def _is_source(path: PurePath) -> bool:
    """Leave out what editors and pip strew about, and the hidden files that a wheel lacks."""
    hidden = any(part.startswith(".") or part == "__pycache__" for part in path.parts)
    return not hidden and not path.name.endswith(("~", ".pyc"))


def _read(root: Path, name: str) -> bytes:
    try:
        return (root / name).read_bytes()
    except OSError as error:
        raise PqtlsError(
            f"Cannot read {error.filename}, a source of the image: {error.strerror}. "
            "Restore it, or install pqtls again."
        ) from None


def _host_ca_bundle() -> bytes:
    """The certificates that this machine trusts, which include a re-signing proxy's."""
    for name in (*filter(None, map(os.environ.get, CA_VARIABLES)), *CA_BUNDLES):
        try:
            return Path(name).read_bytes()
        except OSError:
            continue
    return b""
