"""Chains on disk: the cache, and copies for use elsewhere."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pqtls.certs.builder import EXTENSIONS, VALIDITY, Chain

ROOT, LEAF, KEY = "root.crt", "leaf.crt", "leaf.key"
INTERMEDIATE, SENT = "intermediate.crt", "chain.crt"
FILES = (ROOT, LEAF, KEY, INTERMEDIATE, SENT)


def files_of(chain: Chain) -> dict[str, bytes]:
    more = {INTERMEDIATE: chain.intermediates, SENT: chain.sent} if chain.intermediates else {}
    return {ROOT: chain.root, LEAF: chain.leaf, KEY: chain.key} | more


def write_chain(chain: Chain, folder: Path) -> None:
    """Raises FileExistsError rather than replace a file."""
    for name, pem in files_of(chain).items():
        mode = 0o600 if name.endswith(".key") else 0o644
        with open(folder / name, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(pem)


def _read_chain(folder: Path) -> Chain | None:
    names = (ROOT, LEAF, KEY, *((INTERMEDIATE,) if (folder / SENT).exists() else ()))
    try:
        parts = [(folder / name).read_bytes() for name in names]
    except FileNotFoundError:
        return None
    if not all(pem.endswith(b"-----\n") for pem in parts):
        return None
    root, leaf, key, *between = parts
    return Chain(root, leaf, key, b"".join(between))


def cached_chain(cache: Path, name: str, recipe: str, build: Callable[[], Chain]) -> Chain:
    """Built on first use, and again when the recipe or the profiles change."""
    digest = hashlib.sha256(repr((recipe, VALIDITY)).encode() + EXTENSIONS.read_bytes())
    folder = cache / f"{name}-{digest.hexdigest()[:12]}"
    present = folder.exists()
    if present and (chain := _read_chain(folder)):
        return chain
    if present:
        shutil.rmtree(folder, ignore_errors=True)
    chain = build()
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    staged = Path(tempfile.mkdtemp(prefix=".", dir=cache))
    try:
        write_chain(chain, staged)
        staged.rename(folder)
    except OSError:
        shutil.rmtree(staged)
        if not folder.exists():  # Otherwise another run got there first, which is as good.
            raise
    return _read_chain(folder) or chain
