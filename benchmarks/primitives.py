"""`pqtls bench`'s times against liboqs's own `speed_kem` and `speed_sig`, on the same library.

A shared host's speed changes by half, several times a second. So the two take many short turns,
and each figure is the median of the turns' ratios.
"""

import re
import statistics
from collections import defaultdict
from contextlib import closing

import numpy as np

from benchmarks.support.timed_run import verdict
from pqtls.analysis.model.algorithms import Algorithm, shipped_catalogue
from pqtls.analysis.store.bench_evidence import Subject
from pqtls.analysis.tables.bench.implementations import LIBOQS
from pqtls.analysis.tables.statistics.percentiles import percentile
from pqtls.testbed.engine.images.image import BENCH, ensure_image
from pqtls.testbed.engine.node import HOST
from pqtls.testbed.engine.process import Program
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.experiments.bench.plan import Task
from pqtls.testbed.experiments.bench.program import BenchProgram, arguments
from pqtls.testbed.experiments.bench.target import Job

KEMS = ("mlkem512", "mlkem768", "mlkem1024", "kyber768", "frodo640aes", "bikel1", "hqc128")
SIGS = ("mayo1", "sphincssha2128fsimple", "CROSSrsdp128fast", "mldsa65", "falcon512")
# liboqs prints only a mean. These repeat until a draw is accepted, so theirs is above the median.
SKEWED = {("mldsa65", "sign"), ("falcon512", "keygen")}
ROUNDS = 101
OPERATION_MS = 100  # In one turn.
MAX_SAMPLES = 6000  # Of each operation in a turn.
TOLERANCE = 0.1

# Two changes let their programs take short turns: the duration is in milliseconds, and an untimed
# call comes first. Without it, OpenSSL's start-up would add 3 ms to the key generations' total.
_BUILD = """cd /tmp; tar -xzf /src/oqs-sys.crate --strip-components=3 --wildcards '*/tests/*.[ch]'
sed -i '/_goal_usecs =/{s/1000000/1000/; s/^/{ op; }/}' ds_benchmark.h
for kind in kem sig; do
    gcc -O2 -DOQS_COMPILE_OPTIONS='""' -o speed_$kind speed_$kind.c -loqs -lcrypto -lm
done
tar -c speed_kem speed_sig"""


def _theirs_us(shell: Program, row: Algorithm) -> list[float]:
    shell.send(f"./speed_{row.kind} -d {OPERATION_MS} {row.liboqs_name} | tr '\\n' ';'; echo\n")
    means = re.findall(r";\w+ +\| +\d+ \| +[\d.]+ \| +([\d.]+)", shell.read_line())
    return [float(us) for us in means]


def _ours_us(program: BenchProgram, row: Algorithm) -> dict[str, float]:
    kem, sig = (row.name, "") if row.kind == "kem" else ("", row.name)
    task = Task(Subject(row.kind, kem, sig, implementation=LIBOQS), 0.1, False, (row,))
    longer = (f"budget_ms={3 * OPERATION_MS}", f"max_samples={MAX_SAMPLES}")
    found = {}
    for step in program.run([*arguments(Job(task, 1)), *longer])[0]["steps"]:
        (side,) = step["sides"]
        middle = statistics.fmean if (row.name, side["name"]) in SKEWED else statistics.median
        found[side["name"]] = middle(side["ns"]) / 1e3
    return found


def _holds(shell: Program, program: BenchProgram, row: Algorithm) -> bool:
    ratios = defaultdict(list)
    for _ in range(ROUNDS):
        theirs, ours = _theirs_us(shell, row), _ours_us(program, row)
        for (operation, us), their_us in zip(ours.items(), theirs, strict=True):
            ratios[operation].append(us / their_us)
    holds = []
    for operation, each in ratios.items():
        what = f"{row.name} {operation}{' (mean)' * ((row.name, operation) in SKEWED)}"
        middle, interval = statistics.median(each), percentile(np.sort(each), 50)
        figure = f"{middle:.3f} ({interval.low:.3f} to {interval.high:.3f})"
        near = abs(middle - 1) <= TOLERANCE
        holds.append(verdict(what, figure, near, "ours / theirs, 0.9 to 1.1"))
    return all(holds)


def main() -> bool:
    checks = ensure_image("checks").tag
    tools = HOST.run("docker", "run", "--rm", "--network=none", checks, "sh", "-ec", _BUILD)
    rows = [
        *(shipped_catalogue()["kem"][n] for n in KEMS),
        *(shipped_catalogue()["sig"][n] for n in SIGS),
    ]
    with (
        open_toolbox(ensure_image(BENCH).tag) as box,
        closing(BenchProgram(box.node)) as program,
        closing(Program(box.node, "sh")) as shell,
    ):
        box.node.run("tar", "-x", stdin=tools)
        holds = [_holds(shell, program, row) for row in rows]
    return all(holds)
