"""Three benches of one selection must agree: on a quiet host, and beside a busy neighbour."""

import subprocess
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.support.neighbour import neighbour
from benchmarks.support.timed_run import COMMAND, verdict
from pqtls.analysis import load_bench
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.bench_evidence import SMALLEST_MESSAGE_BYTES
from pqtls.analysis.store.bench_results import Name
from pqtls.analysis.tables.bench.figures import series_by_name
from pqtls.analysis.tables.statistics.paired import paired_ratio
from pqtls.testbed.engine.images.image import ensure_image

SELECTION = (
    *("--kem", "x25519,X25519MLKEM768,mlkem512,mlkem768,kyber768"),
    *("--sig", "ecdsap256,ed25519,mldsa44", "--aead", "aes256gcm"),
    *("--only", "operations,handshakes", "--budget", "600ms", "--meter", "none"),
)
BENCHES = 3
MAX_REVERSALS, MAX_DISJOINT_SHARE = 2, 0.1
SEED = 11


def _bench(folder: Path) -> Path:
    command = [COMMAND, "bench", *SELECTION, "--out", str(folder)]
    if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        raise PqtlsError(done.stderr.strip())
    return folder


def _sure_orders(folder: Path) -> set[tuple[Name, Name]]:
    """The faster and the slower of each pair of rows that the bench tells apart."""
    series = series_by_name(load_bench(folder).turns)
    names = [name for name in series if name[-1] <= SMALLEST_MESSAGE_BYTES and name[-2] != "both"]
    orders = set()
    for one, other in combinations(sorted(names), 2):
        ratio = paired_ratio(series[one], series[other])
        if ratio.high is not None and ratio.high < 1:
            orders.add((one, other))
        elif ratio.low is not None and ratio.low > 1:
            orders.add((other, one))
    return orders


def _intervals(folder: Path) -> dict[tuple[object, ...], list[float]]:
    """The median and its bounds, of every row that is ranked. Each must have them."""
    bench = load_bench(folder)
    small = bench.operations[~(bench.operations["message_bytes"] > SMALLEST_MESSAGE_BYTES)]
    sides = bench.handshakes[bench.handshakes["side"] != "both"]
    tables = (
        (small, ("algorithm", "implementation", "operation")),
        (sides, ("kem", "sig", "side")),
    )
    return {
        tuple(row[name] for name in names): [
            row[f"median_us{end}"] for end in ("", "_low", "_high")
        ]
        for table, names in tables
        for row in table.to_dict("records")
    }


def _agree(title: str, folders: list[Path]) -> bool:
    orders, intervals = [*map(_sure_orders, folders)], [*map(_intervals, folders)]
    holds = []
    for a, b in combinations(range(len(folders)), 2):
        what = f"{title}, benches {a + 1} and {b + 1}"
        reversals = sum((slower, faster) in orders[b] for faster, slower in orders[a])
        figure = f"{reversals}, with {len(orders[a] & orders[b]):,} agreed"
        few = reversals <= MAX_REVERSALS
        holds.append(verdict(f"{what}: sure orders reversed", figure, few, "up to 2"))

        old, new = (np.array([intervals[each][row] for row in intervals[a]]) for each in (a, b))
        new = new / np.median(new[:, 0] / old[:, 0])
        # A row with no interval counts as disjoint.
        disjoint = ~((old[:, 1] <= new[:, 2]) & (new[:, 1] <= old[:, 2]))
        figure = f"{disjoint.sum()} of {len(disjoint)}"
        few = bool(disjoint.mean() <= MAX_DISJOINT_SHARE)
        holds.append(verdict(f"{what}: disjoint intervals", figure, few, "up to 10 %"))

        command = [COMMAND, "compare", str(folders[a]), str(folders[b])]
        status = subprocess.run(command, capture_output=True, check=False).returncode
        holds.append(verdict(f"{what}: compare's exit status", str(status), not status, "0"))
    rows = np.array([row for each in intervals for row in each.values()])
    reach = np.nanmedian((rows[:, 2] - rows[:, 1]) / rows[:, 0] / 2)
    print(f"  {title}: a median's interval is typically ±{reach:.1%}")
    return all(holds)


def main() -> bool:
    ensure_image()
    with tempfile.TemporaryDirectory() as scratch:
        quiet = [_bench(Path(scratch, f"quiet-{number}")) for number in range(BENCHES)]
        with neighbour(SEED):
            busy = [_bench(Path(scratch, f"busy-{number}")) for number in range(BENCHES)]
        return all([_agree("Quiet", quiet), _agree("Beside a neighbour", busy)])
