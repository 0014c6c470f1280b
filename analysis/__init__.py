"""Capture decoding, the result format, statistics and reports. Starts no lab."""

from os import PathLike
from typing import TYPE_CHECKING

from pqtls.analysis.errors import PqtlsError

if TYPE_CHECKING:
    from pqtls.analysis.store.bench_results import Bench
    from pqtls.analysis.store.capacity_results import Capacity
    from pqtls.analysis.tables.results import Results


def load(folder: str | PathLike[str], *more: str | PathLike[str]) -> "Results":
    """The `summary` and `handshakes` of a run as pandas frames; of several runs or shards, merged.

    An archive stands for its folder, here and below. docs/guides/analysis.md has a worked example.
    """
    # The command line imports this package on every start, and pandas is slow to load.
    from pqtls.analysis.store.archive.opening import closing_archives
    from pqtls.analysis.tables.results import load_results

    with closing_archives():
        return load_results((folder, *more))


def load_bench(folder: str | PathLike[str]) -> "Bench":
    """What `pqtls bench` left in a run's folder, as pandas frames.

    It has `operations`, `handshakes`, `suites`, `profile` and `samples()`.
    """
    from pqtls.analysis.model.user_files import user_path
    from pqtls.analysis.store.bench_results import read_bench
    from pqtls.analysis.tables.results import run_folder_of

    if (bench := read_bench(run_folder_of(user_path(folder)))) is None:
        raise PqtlsError(f"{folder} has no bench/. Name the --out folder of a `pqtls bench`.")
    return bench


def load_capacity(folder: str | PathLike[str]) -> "Capacity":
    """What `pqtls capacity` left in a run's folder, as pandas frames.

    It has `capacity`, `load`, `turns` and `samples`.
    """
    from pqtls.analysis.model.user_files import user_path
    from pqtls.analysis.store.capacity_results import read_capacity
    from pqtls.analysis.tables.results import run_folder_of

    if (capacity := read_capacity(run_folder_of(user_path(folder)))) is None:
        raise PqtlsError(f"{folder} has no capacity/. Name the --out folder of a `pqtls capacity`.")
    return capacity
