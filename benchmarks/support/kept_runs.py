"""The runs that `repeat`, `detect` and `ten-runs` share. Each is measured once.

They are thrown away at the end, unless the environment variable BENCHMARK_OUT names a folder for
them. A run that is already finished there is used as it is.
"""

import os
import tempfile
import zlib
from contextlib import nullcontext
from functools import cache
from pathlib import Path

from benchmarks.overhead import KEMS, SIGS
from benchmarks.support.neighbour import neighbour
from benchmarks.support.timed_run import timed_run
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import MANIFEST

MATRIX = ("--kem", KEMS, "--sig", SIGS, "-n", "100")
REPEATS = 3


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="pqtls-")


def home() -> Path:
    folder = Path(os.environ.get("BENCHMARK_OUT") or _scratch().name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def kept_run(name: str, *arguments: str, beside_neighbour: bool = False) -> Path:
    folder = home() / name
    if (folder / MANIFEST).exists() and read_manifest(folder).finished:
        print(f"  {folder} was measured earlier.", flush=True)
        return folder
    with neighbour(zlib.crc32(name.encode())) if beside_neighbour else nullcontext():
        run = timed_run(*arguments, out=folder)
    if len(failed := run.summary[run.summary["outcome"] != "ok"]):
        raise PqtlsError(f"In {name}, {failed['cell_id'].iloc[0]}: {failed['reason'].iloc[0]}")
    return folder


def matrices(beside_neighbour: bool) -> list[Path]:
    """Of unchanged software."""
    name = "neighbour" if beside_neighbour else "quiet"
    return [
        kept_run(f"{name}-{number}", *MATRIX, beside_neighbour=beside_neighbour)
        for number in range(1, REPEATS + 1)
    ]
