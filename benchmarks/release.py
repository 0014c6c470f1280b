"""This checkout side by side with the last release, in alternating turns.

`python -m benchmarks.release PART..` runs some parts alone. The release is checked out of this
repository's history into build/release, unless PQTLS_RELEASE names a checkout of it.
"""

import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.overhead import KEMS, SIGS
from benchmarks.support.timed_run import TimedRun, timed_command, verdict
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.experiments.latency.estimate import run_s
from pqtls.testbed.scenario.resolver import resolve

RELEASE = "17575e4"
ROOT = Path(__file__).resolve().parent.parent
SHARD, RELEASE_SITES = "1/21", 256  # Past that many cells, the release restarts nginx.
STRAGGLERS: dict[str, Any] = {
    "kem": "x25519,mlkem768,X25519MLKEM768",
    "sig": "ecdsap256,falcon512,mldsa44",
    "link": "rtt=200ms,loss=10%",
}
TAIL_MS = (610, 1000, 2000, 4000, 8000)  # With no loss, the first byte takes just over 600.
Z_95 = statistics.NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Checkout:
    folder: Path
    environment: Mapping[str, str]

    def run(self, *arguments: str) -> TimedRun:
        command = str(self.folder / ".venv/bin/pqtls")
        return self._timed(lambda out: (command, "run", *arguments, "--out", out))

    def make_scenario(self, *options: str) -> TimedRun:
        return self._timed(lambda out: (*self._make, "scenario", *options, f"OUT={out}"))

    def set_up(self) -> None:
        if subprocess.run(
            (*self._make, "images"), env=self.environment, stdout=subprocess.DEVNULL, check=False
        ).returncode:
            raise PqtlsError(f"`make images` failed in {self.folder}, for the reason above.")

    @property
    def _make(self) -> tuple[str, ...]:
        return ("make", "--no-print-directory", "-C", str(self.folder))

    def _timed(self, command: Callable[[str], Sequence[str]]) -> TimedRun:
        self.set_up()  # Takes the name pqtls:latest back from the other checkout, untimed.
        with tempfile.TemporaryDirectory() as out:
            return timed_command(command(out), Path(out), self.environment)


Turns = list[tuple[TimedRun, TimedRun]]  # The release's run, and this checkout's.


@dataclass(frozen=True)
class Sides:
    old: Checkout
    new: Checkout

    def alternate(self, count: int, run: Callable[[Checkout, str], TimedRun]) -> Turns:
        """Old, new, new, old, and so on, so that a steady drift favours neither.

        `run` gets a seed, which the two runs of a turn share.
        """
        turns = []
        for number in range(count):
            seed = str(number + 1)
            if number % 2:
                new, old = run(self.new, seed), run(self.old, seed)
            else:
                old, new = run(self.old, seed), run(self.new, seed)
            if _good_cells(old) != _good_cells(new):
                odd = min(_good_cells(old) ^ _good_cells(new))
                raise PqtlsError(f"{odd} is ok on one side only, so the times do not compare.")
            turns.append((old, new))
        return turns

    def warm_up(self, kem: str, sigs: str) -> None:
        """Fills the caches: certificates, the chart library and Python's bytecode."""
        for checkout in (self.old, self.new):
            checkout.run("--kem", kem, "--sig", sigs, "-n", "1")


def _good_cells(run: TimedRun) -> set[str]:
    return set(run.summary["cell_id"][run.summary["outcome"] == "ok"])


def _ratio(
    what: str,
    turns: Turns,
    most: float,
    seconds: Callable[[TimedRun], float] = lambda run: run.seconds,
) -> bool:
    old_s, new_s = (statistics.fmean(map(seconds, side)) for side in zip(*turns, strict=True))
    figure = f"{new_s:.2f} s / {old_s:.2f} s = {new_s / old_s:.2f}"
    return verdict(f"{what}, new / old", figure, new_s / old_s <= most, f"at most {most:g}")


def _handshakes_s(run: TimedRun) -> float:
    return float(run.measured["first_byte_ms"].sum()) / 1e3


def first(sides: Sides) -> bool:
    sides.warm_up("mlkem768", "falcon1024")
    turns = sides.alternate(8, lambda at, _: at.make_scenario("KEM=mlkem768", "SIG=falcon1024"))
    return _ratio("the README's first command", turns, 0.7)


def matrix(sides: Sides) -> bool:
    sides.warm_up("x25519", SIGS)
    cells = ("--kem", KEMS, "--sig", SIGS, "-n", "100")
    turns = sides.alternate(2, lambda at, seed: at.run(*cells, "--seed", seed))
    quicker = _ratio("100 cells of 100", turns, 0.9)
    # The margin is for the host, whose speed differs from one minute to the next.
    return _ratio("their summed first_byte_ms", turns, 1.1, _handshakes_s) and quicker


def shard(sides: Sides) -> bool:
    sides.warm_up("x25519", "all")
    turns = sides.alternate(1, lambda at, _: at.run("full-matrix", "--shard", SHARD))
    old, new = turns[0]
    if (cells := len(_good_cells(new))) <= RELEASE_SITES:
        raise PqtlsError(f"Shard {SHARD} of full-matrix has only {cells} ok cells.")
    print(f"  {len(new.measured):,} handshakes, and {len(old.measured):,} in the release")
    return _ratio(f"{cells} cells of full-matrix", turns, 1)


def loss(sides: Sides) -> bool:
    sigs = "ecdsap256,mldsa44"
    sides.warm_up("x25519", sigs)
    cells = ("--kem", "x25519,mlkem768", "--sig", sigs, "--link", "rtt=31ms,loss=10%", "-n", "50")
    turns = sides.alternate(2, lambda at, seed: at.run(*cells, "--seed", seed))
    return _ratio("4 cells of 50 at 10 % loss", turns, 1)


def tail(sides: Sides) -> bool:
    cell = ("--kem", "mlkem768", "--sig", "mldsa44", "--link", "rtt=31ms,loss=3%", "-n", "750")
    turns = sides.alternate(2, lambda at, seed: at.run(*cell, "--seed", seed))
    shares, variance = [], 0.0
    for side in zip(*turns, strict=True):
        rows = [run.summary.iloc[0] for run in side]
        n = sum(row["n"] for row in rows)
        shares.append(share := sum(row["share_over_1s"] * row["n"] for row in rows) / n)
        variance += share * (1 - share) / n
    old, new = shares
    margin = Z_95 * math.sqrt(variance)
    return verdict(
        "connections over 1 s at 3 % loss, new - old",
        f"{new:.1%} - {old:.1%} = {new - old:+.1%}",
        old > 0 and abs(new - old) <= margin,
        f"within {margin:.1%}, its 95 % sampling error",
    )


def _slow_shares(runs: Sequence[TimedRun]) -> tuple[int, list[float]]:
    """The attempts, and the share of them whose first byte took longer than each of `TAIL_MS`."""
    times_ms = pd.concat(run.measured["first_byte_ms"] for run in runs).fillna(math.inf)
    return len(times_ms), [float((times_ms > limit_ms).mean()) for limit_ms in TAIL_MS]


def stragglers(sides: Sides) -> bool:
    """The release waits for its slow attempts, so it also gives the distribution to agree with."""
    sides.warm_up("x25519", STRAGGLERS["sig"])
    cells = [f"--{name}={values}" for name, values in STRAGGLERS.items()]
    turns = sides.alternate(2, lambda at, seed: at.run(*cells, "-n", "200", "--seed", seed))
    results = [_ratio("9 cells of 200 at 200 ms and 10 % loss", turns, 0.5)]
    scenario = resolve(**STRAGGLERS, n="200")
    estimate_s = run_s(scenario.cells, scenario)
    for _, new in turns:
        ratio = new.seconds / estimate_s
        figure = f"{new.seconds:.0f} s / {estimate_s:.0f} s = {ratio:.2f}"
        results.append(
            verdict("its time / its estimate", figure, 1 / 1.5 <= ratio <= 1.5, "0.67 to 1.5")
        )
    (old_n, olds), (new_n, news) = (_slow_shares(side) for side in zip(*turns, strict=True))
    z = statistics.NormalDist().inv_cdf(1 - 0.025 / len(TAIL_MS))  # Bonferroni's.
    for limit_ms, old_share, new_share in zip(TAIL_MS, olds, news, strict=True):
        both = (old_share * old_n + new_share * new_n) / (old_n + new_n)
        margin = z * math.sqrt(both * (1 - both) * (1 / old_n + 1 / new_n))
        figure = f"{new_share:.1%} - {old_share:.1%} = {new_share - old_share:+.1%}"
        what = f"first bytes after {limit_ms:,} ms, new - old"
        holds = abs(new_share - old_share) <= margin
        results.append(verdict(what, figure, holds, f"within {margin:.1%}"))
    return all(results)


PARTS = {part.__name__: part for part in (first, matrix, shard, loss, tail, stragglers)}


def _release_folder() -> Path:
    if named := os.environ.get("PQTLS_RELEASE"):
        folder = Path(named).expanduser().resolve()
        if not _git("-C", str(folder), "rev-parse", "HEAD").startswith(RELEASE):
            raise PqtlsError(
                f"{folder} is not at {RELEASE}. Check that out, or unset PQTLS_RELEASE."
            )
        return folder
    folder = ROOT / "build/release" / RELEASE
    if not folder.exists():
        draft = folder.with_suffix(".partial")
        shutil.rmtree(draft, ignore_errors=True)
        _git("clone", "--no-checkout", str(ROOT), str(draft))
        _git("-C", str(draft), "checkout", "--detach", RELEASE)
        draft.rename(folder)
    return folder


def _git(*arguments: str) -> str:
    try:
        return subprocess.run(
            ("git", *arguments), capture_output=True, text=True, check=True
        ).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        said = str(getattr(error, "stderr", error)).strip()
        raise PqtlsError(
            f"git cannot give the release {RELEASE}: {said}\nRun this in a clone with the whole "
            "history (`git fetch --unshallow`), or name a checkout of it in PQTLS_RELEASE."
        ) from error


def main(names: Sequence[str] = ()) -> bool:
    if unknown := [name for name in names if name not in PARTS]:
        raise PqtlsError(f"No part is called {unknown[0]}. Use: {' '.join(PARTS)}")
    release = _release_folder()
    with tempfile.TemporaryDirectory() as bytecode:
        # Both sides run from cached bytecode, and neither takes the options of a calling make.
        left_out = ("MAKE", "MFLAGS", "PYTHONDONTWRITEBYTECODE")
        environment = {name: v for name, v in os.environ.items() if not name.startswith(left_out)}
        environment["PYTHONPYCACHEPREFIX"] = bytecode
        sides = Sides(Checkout(release, environment), Checkout(ROOT, environment))
        results = [PARTS[name](sides) for name in names or PARTS]
        sides.new.set_up()
    return all(results)


if __name__ == "__main__":
    try:
        sys.exit(not main(sys.argv[1:]))
    except PqtlsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
