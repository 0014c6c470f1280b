"""Runs one of the experiments as a user does, and times the whole command."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pandas as pd

from pqtls.analysis import load_bench, load_capacity
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.bench_results import Bench
from pqtls.analysis.store.capacity_results import Capacity
from pqtls.testbed.engine.images.image import ensure_image

COMMAND = str(Path(sys.executable).with_name("pqtls"))

T = TypeVar("T")


@dataclass(frozen=True)
class TimedRun:
    seconds: float
    summary: pd.DataFrame
    handshakes: pd.DataFrame

    @property
    def measured(self) -> pd.DataFrame:
        return self.handshakes[self.handshakes["warmup"] == 0]


def timed_run(*arguments: str, out: Path | None = None) -> TimedRun:
    """The results are thrown away unless `out` is given. A failed cell is the caller's to judge."""
    ensure_image()
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        return timed_command([COMMAND, "run", *arguments, "--out", str(folder)], folder)


def timed_command(
    command: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None
) -> TimedRun:
    """Of any command that leaves a run in `folder`."""
    start = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    seconds = time.monotonic() - start
    if done.returncode not in (0, 1):
        raise PqtlsError(done.stderr.strip())
    for line in done.stderr.splitlines():
        if line.startswith("Warning: Busy"):
            print(f"  {line}")
    tables = (folder / name for name in ("summary.csv", "handshakes.csv"))
    return TimedRun(seconds, *(pd.read_csv(table, low_memory=False) for table in tables))


def _timed(
    experiment: str, arguments: Sequence[str], read: Callable[[Path], T], out: str | None = None
) -> tuple[T, float]:
    """Its tables, and the command's seconds. Its folder is thrown away unless `out` is given."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or scratch
        start = time.monotonic()
        command = [COMMAND, experiment, *arguments, "--out", folder]
        done = subprocess.run(command, capture_output=True, text=True)
        seconds = time.monotonic() - start
        if done.returncode != 0:
            raise PqtlsError(done.stderr.strip() or done.stdout.strip())
        return read(Path(folder)), seconds


def timed_bench(*arguments: str) -> tuple[Bench, float]:
    return _timed("bench", arguments, load_bench)


def timed_capacity(*arguments: str, out: str | None = None) -> tuple[Capacity, float]:
    ensure_image()
    return _timed("capacity", arguments, load_capacity, out)


def verdict(what: str, figure: str, holds: bool, target: str) -> bool:
    print(f"  {what:<58} {figure:>28}  ({target})  {'ok' if holds else 'MISSED'}", flush=True)
    return holds
