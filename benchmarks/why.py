"""How true `why` and `compare` are, and what `why` costs.

Run it as `python -m benchmarks.why`, on a quiet host.
"""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.support.timed_run import verdict
from pqtls.analysis.capture import read_handshakes
from pqtls.analysis.compare.runs import Threshold, Verdict, compare_runs
from pqtls.analysis.model.link import Direction, Link
from pqtls.analysis.store import evidence
from pqtls.analysis.store.run_folder import HANDSHAKES, SUMMARY, block_folders
from pqtls.analysis.tables.warnings import n_for_interval
from pqtls.analysis.why import PART_COLUMNS, PARTS, ladders
from pqtls.analysis.why.explain import explain
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.store import LADDERS, ladder_line
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.engine.tshark import tshark_on
from tests.support.why.lab import DELAY_MS, delayed_runs, pqtls, quick_runs

ALLOWED_MS = 2
EXPLAIN_MS = 0.15
# Cells, attempts in each, and the seconds that choosing their ladders may take.
RUNS = ((100, 100, 0.2), (5700, 20, 8.0))
BLOCK_ATTEMPTS = 2000


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _within(name: str, measured: float, limit: float) -> bool:
    return verdict(name, f"{measured:.3f}", measured <= limit, f"at most {limit:g}")


def delays(folder: Path) -> list[bool]:
    runs = delayed_runs(ensure_image("checks").tag, folder, 50)
    parts = {n: pd.read_csv(run / SUMMARY).iloc[0][list(PART_COLUMNS)] for n, run in runs.items()}
    held = []
    for slowed in ("server", "client", "link"):
        moved = dict(zip(PARTS, parts[slowed] - parts["plain"], strict=True))
        print(f"  {DELAY_MS} ms in the {slowed}:", *(f"{n} {ms:+.2f}" for n, ms in moved.items()))
        error_ms = max(abs(ms - DELAY_MS * (part == slowed)) for part, ms in moved.items())
        held.append(_within("largest error, ms", error_ms, ALLOWED_MS))
    return held


def comparisons(folder: Path) -> list[bool]:
    # A run as short as `quick` has no intervals, and without them nothing is called unchanged.
    (pilot,) = quick_runs(folder, pilot=50)
    cells = pd.read_csv(pilot / SUMMARY)
    n = n_for_interval(int(cells["n"].min()), cells["span_s"].min())
    first, second, slower = (folder / name for name in ("first", "second", "slower"))
    for run, rtt_ms in ((first, 50), (second, 50), (slower, 56)):
        pqtls("run", "quick", "--link", f"rtt={rtt_ms}ms", "-n", n, "--out", run)
    held = []
    for rtt_ms, run, due in ((50, second, Verdict.UNCHANGED), (56, slower, Verdict.REGRESSION)):
        right = [change.verdict == due for change in compare_runs(first, run, Threshold()).cells]
        name = f"quick at 50 and {rtt_ms} ms: {due}"
        held.append(verdict(name, f"{sum(right)} / {len(right)}", all(right), "all"))
    return held


def cost(run: Path) -> bool:
    with open_toolbox(ensure_image().tag) as toolbox:
        tshark = tshark_on(toolbox.node)
        captures = [block / evidence.CAPTURE for block in block_folders(run)]
        handshakes = [each for path in captures for each in read_handshakes(path, tshark)]
    known = Known(Link("50ms", Direction(25), Direction(25)), 2)

    def work() -> None:
        for handshake in handshakes:
            account = explain(handshake, 2, known)
            account.parts_ms()
            ladder_line(1, 2, account.to_json(1))

    return _within("explaining a handshake, ms", 1e3 * _seconds(work) / len(handshakes), EXPLAIN_MS)


def enlarged(run: Path, folder: Path, cells: int, n: int) -> Path:
    """The run's rows and ladders, repeated until there are this many."""
    blocks = block_folders(run)
    lines = [line for block in blocks for line in (block / LADDERS).read_text().splitlines()]
    table = pd.read_csv(run / HANDSHAKES).sample(cells * n, replace=True, random_state=1)
    numbers = pd.RangeIndex(cells * n)
    table["cell_id"] = (numbers % cells).astype(str) + "-cell"
    table["block"], table["client_port"] = numbers // BLOCK_ATTEMPTS, numbers % BLOCK_ATTEMPTS
    table["server_port"] = 443
    shutil.rmtree(folder, ignore_errors=True)
    for number in table["block"].unique():
        block = folder / "evidence" / f"{number:06d}"
        block.mkdir(parents=True)
        stored = (lines[port % len(lines)].rpartition("\t")[2] for port in range(BLOCK_ATTEMPTS))
        (block / LADDERS).write_text("".join(f"{i}\t443\t{s}\n" for i, s in enumerate(stored)))
    table.to_csv(folder / HANDSHAKES, index=False)
    return folder


def speeds(folder: Path) -> list[bool]:
    run, large = folder / "ordinary", folder / "large"
    cells = ("--kem", "mlkem768", "--sig", "falcon512,mldsa44,mldsa65,mldsa87")
    pqtls("run", *cells, "--link", "rtt=50ms", "-n", 25, "--out", run)
    held = [cost(run)]
    for count, n, limit_s in RUNS:
        enlarged(run, large, count, n)
        held.append(
            _within(f"ladders of {count} x {n}, s", _seconds(lambda: ladders(large)), limit_s)
        )
    both = [[each.to_json() for each in cell.values()] for cell in ladders(large).values()]
    size_mb = len(json.dumps(both, separators=(",", ":"))) / 1e6
    return [*held, _within("the last ones' JSON, MB", size_mb, 5)]


def main() -> bool:
    print("Why (measured / limit)", flush=True)
    with tempfile.TemporaryDirectory(prefix="pqtls-") as folder:
        checks = (delays, comparisons, speeds)
        held = [each for check in checks for each in check(Path(folder))]
    return all(held)


if __name__ == "__main__":
    sys.exit(not main())
