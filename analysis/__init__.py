"""Capture decoding, the result format, statistics and reports. Starts no lab."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pqtls.analysis.results import Results


def load(folder: str | PathLike[str], *more: str | PathLike[str]) -> "Results":
    """The `summary` and `handshakes` of a run as pandas frames; of several runs or shards, merged.

    docs/analysis.md has a worked example.
    """
    # The command line imports this package on every start, and pandas is slow to load.
    from pqtls.analysis.results import load_results

    return load_results((folder, *more))
