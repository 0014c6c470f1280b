"""Whether `compare` finds what was put in: wide intervals must be no way to pass `repeat`."""

import subprocess
from itertools import cycle
from pathlib import Path

from benchmarks.support.kept_runs import MATRIX, home, kept_run, matrices
from benchmarks.support.timed_run import verdict
from pqtls.analysis.compare.runs import Threshold, Verdict, compare_runs
from pqtls.testbed.engine.command import engine_command
from pqtls.testbed.engine.images.image import ensure_image

SOURCE = Path(__file__).parents[2] / "tests/support/repeat/busy_provider.c"
SLOWED = "mlkem768-mldsa65"
RUNS, MUST_NAME = 10, 9


def busy_server(setting: str) -> tuple[str, str]:
    """The flag that gives the server more work. `SOURCE` has the settings."""
    build = f"gcc -Wall -Wextra -Werror -O2 -shared -fPIC -D{setting} -x c - -o /tmp/m.so"
    script = f"{build} -Wl,-z,nodelete -lssl -lcrypto && cat /tmp/m.so"
    command = [engine_command(), "run", "--rm", "-i", "--network=none", ensure_image("checks").tag]
    module = subprocess.run(
        [*command, "sh", "-c", script],
        input=SOURCE.read_bytes(),
        stdout=subprocess.PIPE,
        check=True,
    )
    path = home() / f"{setting.replace('=', '-').lower()}.so"
    path.write_bytes(module.stdout)
    return "--server-provider", str(path)


def regressions(old: Path, new: Path) -> list[str]:
    cells = compare_runs(old, new, Threshold()).cells
    return [c.new.axes["cell_id"] for c in cells if c.new and c.verdict == Verdict.REGRESSION]


def one_cell() -> bool:
    flags, right = busy_server("MORE_US=1000"), 0
    for number, old in zip(range(1, RUNS + 1), cycle(matrices(beside_neighbour=False))):
        named = regressions(old, kept_run(f"1ms-{number}", *MATRIX, *flags))
        right += named == [SLOWED]
        if named != [SLOWED]:
            print(f"  Run {number} names {', '.join(named) or 'no cell'}.", flush=True)
    what = f"1 ms in {SLOWED}: runs that name it alone"
    return verdict(what, f"{right} of {RUNS}", right >= MUST_NAME, f"at least {MUST_NAME}")


def every_cell() -> bool:
    olds = [*matrices(beside_neighbour=False), *matrices(beside_neighbour=True)]
    new = kept_run("20-percent", *MATRIX, *busy_server("MORE_PERCENT=20"), beside_neighbour=True)
    counts = [len(regressions(old, new)) for old in olds]
    what = "20 % more work beside a neighbour: regressions"
    return verdict(what, ", ".join(map(str, counts)), all(counts), "some against each run")


def longer_link() -> bool:
    old, new = (
        kept_run(f"{ms}ms", "quick", "--link", f"rtt={ms}ms", beside_neighbour=True)
        for ms in (50, 56)
    )
    count = len(regressions(old, new))
    return verdict(
        "50 to 56 ms beside a neighbour: regressions", f"{count} of 6", count == 6, "all"
    )


def main() -> bool:
    return all([longer_link(), every_cell(), one_cell()])
