"""`pqtls bench`'s times against liboqs's own `speed_kem` and `speed_sig`, on the same library.

The two take turns, and each figure is the median of the turns' ratios: a shared host's speed
changes by the second.
"""

import re
import statistics
from collections import defaultdict
from contextlib import closing

from benchmarks.timed_run import verdict
from pqtls.analysis.algorithms import Algorithm, algorithms
from pqtls.analysis.bench.evidence import Subject
from pqtls.analysis.bench.implementations import LIBOQS
from pqtls.testbed.bench.jobs import TURNS, arguments
from pqtls.testbed.bench.plan import Task
from pqtls.testbed.bench.worker import Worker
from pqtls.testbed.image import ensure_image
from pqtls.testbed.node import HOST, Node
from pqtls.testbed.toolbox import open_toolbox

KEMS = ("mlkem512", "mlkem768", "mlkem1024", "kyber768", "frodo640aes", "bikel1", "hqc128")
SIGS = ("mayo1", "sphincssha2128fsimple", "CROSSrsdp128fast", "mldsa65", "falcon512")
# liboqs prints only a mean. These repeat until a draw is accepted, so theirs is above the median.
SKEWED = {("mldsa65", "sign"), ("falcon512", "keygen")}
ROUNDS = 7
TOLERANCE = 0.1

_BUILD = """cd /tmp; tar -xzf /src/oqs-sys.crate --strip-components=3 --wildcards '*/tests/*.[ch]'
for kind in kem sig; do
    gcc -O2 -DOQS_COMPILE_OPTIONS='""' -o speed_$kind speed_$kind.c -loqs -lcrypto -lm
done
tar -c speed_kem speed_sig"""


def _theirs_us(node: Node, row: Algorithm) -> list[float]:
    said = node.run(f"./speed_{row.kind}", "--duration", "1", row.liboqs_name).decode()
    return [float(us) for us in re.findall(r"(?m)^\w+ +\| +\d+ \| +[\d.]+ \| +([\d.]+)", said)]


def _ours_us(worker: Worker, row: Algorithm) -> dict[str, float]:
    kem, sig = (row.name, "") if row.kind == "kem" else ("", row.name)
    task = Task(Subject(row.kind, kem, sig, implementation=LIBOQS), 1.5 * TURNS, metered=False)
    found = {}
    for step in worker.run(arguments(task, 1, None))[0]["steps"]:
        (side,) = step["sides"]
        middle = statistics.fmean if (row.name, side["name"]) in SKEWED else statistics.median
        found[side["name"]] = middle(side["ns"]) / 1e3
    return found


def main() -> bool:
    tools = HOST.run(
        *(
            "docker",
            "run",
            "--rm",
            "--network=none",
            ensure_image("checks").tag,
            "sh",
            "-ec",
            _BUILD,
        )
    )
    rows = [*(algorithms("kem")[n] for n in KEMS), *(algorithms("sig")[n] for n in SIGS)]
    holds = []
    with open_toolbox(ensure_image().tag) as box, closing(Worker(box.node)) as worker:
        box.node.run("tar", "-x", stdin=tools)
        for row in rows:
            ratios = defaultdict(list)
            for _ in range(ROUNDS):
                theirs, ours = _theirs_us(box.node, row), _ours_us(worker, row)
                for (operation, us), their_us in zip(ours.items(), theirs, strict=True):
                    ratios[operation].append(us / their_us)
            middles = {name: statistics.median(each) for name, each in ratios.items()}
            names = ", ".join(f"{n}{' (mean)' * ((row.name, n) in SKEWED)}" for n in middles)
            figures = "  ".join(f"{ratio:.3f}" for ratio in middles.values())
            near = all(abs(ratio - 1) <= TOLERANCE for ratio in middles.values())
            holds.append(
                verdict(f"{row.name}: {names}", figures, near, "ours / theirs, 0.9 to 1.1")
            )
    return all(holds)
