"""A run's folder: `run.json`, the blocks under `evidence/`, and writes that survive a kill."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import AES_256

# tests/fixtures/runs/ keeps real runs of each version.
# 1: the first format. Cells are measured in batches, and intervals take attempts as independent.
# 2: rounds, yardsticks, disturbed blocks, and intervals by stretch of time.
FORMAT_VERSION = 2

MANIFEST = "run.json"
HANDSHAKES = "handshakes.csv"
SUMMARY = "summary.csv"
EVIDENCE = "evidence"
CERTIFICATES = "certificates"
BENCH = "bench"
PARTIAL = ".partial"

NGINX, S_SERVER = "nginx", "openssl s_server"  # The lab's servers.

_RESTORE = "Restore it from a copy: nothing can make it again."

Manifest = dict[str, Any]


@dataclass(frozen=True)
class CellNote:
    """What `run.json` says of a cell: its axes, and what the wire must show."""

    cell_id: str
    kem: str
    sig: str
    link: str
    mode: str
    chain: str
    unsupported: str
    lossy: bool
    initcwnd: int | None  # Unknown for a server that is not the lab's.
    group: int | None
    signature_scheme: int | None
    client_kem_implementation: str
    server_kem_implementation: str
    client_sig_implementation: str
    server_sig_implementation: str
    cipher: str = AES_256
    response_bytes: int = 0
    server: str = NGINX
    client_signature_scheme: int | None = None  # In mutual TLS.
    compressed_estimate_bytes: int | None = None  # Of a chain that OpenSSL cannot compress.
    failure: str = ""  # Why it failed before any attempt of its own.


# Both tables begin with these, and have the settings soon after.
AXES = ("cell_id", "kem", "sig", "link", "mode", "chain")
SETTINGS = ("cipher", "response_bytes", "server")


def without_user(name: str) -> str:
    """A host's name as results give it: `pi@pi-a.local:2222` is `pi-a.local:2222`."""
    return name.rpartition("@")[2]


def public_names(client: str, server: str) -> tuple[str, str]:
    """Both without the user. Two that differ in nothing else are told apart by their ends."""
    names = without_user(client), without_user(server)
    if client != server and names[0] == names[1]:
        return f"{names[0]} (client)", f"{names[1]} (server)"
    return names


def cells_of(manifest: Manifest) -> dict[str, CellNote]:
    return {cell["cell_id"]: CellNote(**cell) for cell in manifest["cells"]}


@contextmanager
def replacing(path: Path) -> Iterator[TextIOWrapper]:
    """A file that takes the place of `path` only once it is whole."""
    staged = path.with_name(f".{path.name}{PARTIAL}")
    try:
        with staged.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as file:
        file.write(json.dumps(manifest, indent=1) + "\n")


def read_manifest(folder: Path) -> Manifest:
    remedy = "Name the folder that a run printed, such as results/<time>-<name>."
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except OSError as error:
        raise PqtlsError(f"Cannot read {folder / MANIFEST}: {error.strerror}. {remedy}") from error
    except (ValueError, RecursionError):
        manifest = None
    if not (
        isinstance(manifest, dict)
        and isinstance(manifest.get("format_version"), int)
        and manifest.get("tool") == "pqtls"
    ):
        raise PqtlsError(
            f"{folder / MANIFEST} is damaged, or is not from pqtls. Restore it from a copy, or "
            "name the folder that a run printed."
        )
    if manifest["format_version"] > FORMAT_VERSION:
        raise PqtlsError(
            f"{folder} has format version {manifest['format_version']}, and this pqtls reads up "
            f"to {FORMAT_VERSION}. Upgrade pqtls."
        )
    # pydantic is slow to load, and the model needs this module's `CellNote`.
    from pqtls.analysis.model.manifest import fault_of

    if fault := fault_of(manifest):
        raise PqtlsError(f"{folder / MANIFEST} is damaged: {fault}. {_RESTORE}")
    return _without_private_names(manifest)


def _without_private_names(manifest: Manifest) -> Manifest:
    """Format 1 kept the SSH user in the hosts' names, and the path of a chain in a warning."""
    ends = [manifest["hosts"][end] for end in ("client", "server")]
    users = {host["name"].rpartition("@")[0] for host in ends} - {""}

    def public(text: str) -> str:
        for user in sorted(users, key=len, reverse=True):
            text = text.replace(f"{user}@", "")
        return re.sub(r"^.*/(?=[^/]* comes without its root)", "", text)

    for host, name in zip(ends, public_names(*(host["name"] for host in ends)), strict=True):
        host.update({key: public(text) for key, text in host.items() if isinstance(text, str)})
        host["name"] = name
    return manifest | {"warnings": list(map(public, manifest["warnings"]))}


def block_folders(folder: Path) -> list[Path]:
    """The committed blocks, in order."""
    found = (path for path in (folder / EVIDENCE).glob("[0-9]*") if path.name.isdecimal())
    return sorted(found, key=lambda path: int(path.name))


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty folder for the block in flight. What is not committed is dropped."""
    staged = folder / EVIDENCE / PARTIAL
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    try:
        yield staged
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def commit_block(staged: Path, number: int) -> Path:
    # Synced now, the kernel does not write these out in the middle of the next block's timing.
    for path in staged.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
    return staged.rename(staged.with_name(f"{number:06d}"))
