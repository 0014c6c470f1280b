"""Which program `docker` means in an argument list: Docker's client, or Podman.

Podman takes the same arguments, so the rest of pqtls writes `docker` for both. The choice is kept
in the environment, where the decoding processes inherit it.
"""

import os
import shutil
from collections.abc import Sequence

from pqtls.analysis.errors import PqtlsError

VARIABLE = "PQTLS_ENGINE"
DOCKER, PODMAN = "docker", "podman"


def engine_command() -> str:
    if not (chosen := os.environ.get(VARIABLE)):
        return PODMAN if not shutil.which(DOCKER) and shutil.which(PODMAN) else DOCKER
    if chosen not in (DOCKER, PODMAN):
        raise PqtlsError(f"{VARIABLE} is {chosen!r}. Set it to {DOCKER} or {PODMAN}, or unset it.")
    return chosen


def for_this_engine(argv: Sequence[str]) -> tuple[str, ...]:
    return (engine_command(), *argv[1:]) if argv[0] == DOCKER else tuple(argv)
