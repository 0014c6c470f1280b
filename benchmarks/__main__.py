"""`make benchmark [ONLY="name .."]`: measures the testbed itself. Run it on a quiet machine.

Each benchmark prints ratios from one run beside their targets. The exit status is 1 if one missed.
"""

import importlib
import sys

from pqtls.analysis.errors import PqtlsError

REPEATABILITY = ("repeat", "detect", "ten-runs", "repeat-capacity")
# In this order: `report` reads the run that `matrix` leaves.
BENCHMARKS = (
    *("overhead", "release", "scale", "overlap", "link", "why", "predict", "papers"),
    *("matrix", "report", "deploy", "primitives", "device", "microcontroller", "disorder"),
    *("key-log", "predict-quic", "quic", "capacity"),
    *REPEATABILITY,
)
ON_REQUEST = ("costs",)


def main(names: list[str]) -> int:
    known = (*BENCHMARKS, *ON_REQUEST)
    if unknown := [name for name in names if name not in known]:
        print(f"No benchmark is called {unknown[0]}. Use: {' '.join(known)}", file=sys.stderr)
        return 2
    missed = []
    for name in names or BENCHMARKS:
        print(f"\n== {name}", flush=True)
        module = "repeatability." * (name in REPEATABILITY) + name.replace("-", "_")
        try:
            if not importlib.import_module(f"benchmarks.{module}").main():
                missed.append(name)
        except PqtlsError as error:
            print(f"Error: {error}", file=sys.stderr)
            missed.append(name)
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery target holds.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
