"""A run's folder: its files, the blocks under `evidence/`, and writes that survive a kill."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path

from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.manifest import Manifest

MANIFEST = Manifest.file
HANDSHAKES = "handshakes.csv"
SUMMARY = "summary.csv"
EVIDENCE = "evidence"
CERTIFICATES = "certificates"
BENCH = "bench"
CAPACITY = "capacity"
PARTIAL = ".partial"

# Both tables begin with these columns. The other axes follow `outcome` and `reason`.
FIRST_COLUMNS = ("cell_id", "kem", "sig", "link", "mode", "chain")
SETTING_COLUMNS = (*(name for name in AXES if name not in FIRST_COLUMNS), "server")


def without_user(name: str) -> str:
    """A host's name as results give it: `pi@pi-a.local:2222` is `pi-a.local:2222`."""
    return name.rpartition("@")[2]


def public_names(client: str, server: str) -> tuple[str, str]:
    """Both without the user. Two that differ in nothing else are told apart by their ends."""
    names = without_user(client), without_user(server)
    if client != server and names[0] == names[1]:
        return f"{names[0]} (client)", f"{names[1]} (server)"
    return names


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


def block_folders(folder: Path) -> list[Path]:
    """The committed blocks, in order."""
    found = (path for path in (folder / EVIDENCE).glob("[0-9]*") if path.name.isdecimal())
    return sorted(found, key=lambda path: int(path.name))


def kept_leaf(block: Path, sig: str, fingerprint: str) -> Path:
    return block.parent / CERTIFICATES / f"{sig}-{fingerprint}-leaf.crt"


def kept_lab_leaves(folder: Path, manifest: Manifest) -> list[Path]:
    """Of the chains that pqtls made for the run, without the user's own."""
    own = {*manifest.scenario.own_chains.values(), *manifest.scenario.own_client_chains.values()}
    leaves = (folder / EVIDENCE / CERTIFICATES).glob("*-*-leaf.crt")
    return sorted(leaf for leaf in leaves if leaf.name.split("-")[-2] not in own)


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
