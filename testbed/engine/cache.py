"""Where pqtls keeps things outside a run's folder."""

import os
from pathlib import Path

from pqtls.analysis.errors import PqtlsError


def cache_dir() -> Path:
    """The user's own cache. It holds private keys, so nobody else may enter it."""
    try:
        base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = base / "pqtls"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError) as error:
        raise PqtlsError(
            f"Cannot make the cache folder: {error}. Set XDG_CACHE_HOME to a folder you can write."
        ) from error
    return folder
