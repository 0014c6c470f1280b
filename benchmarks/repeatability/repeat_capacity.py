"""Whether a second capacity run of a 3 x 3 matrix says the same."""

from tempfile import mkdtemp

import numpy as np

from benchmarks.support.kept_runs import home
from benchmarks.support.timed_run import timed_capacity, verdict

MATRIX = ("--kem", "x25519,X25519MLKEM768,mlkem1024", "--sig", "ecdsap256,mldsa44,falcon512")
COLUMNS = [f"handshakes_per_s{bound}" for bound in ("", "_low", "_high")]
LEAST_AGREEING, MAX_HALF_WIDTH, MAX_S = 8, 0.15, 300


def main() -> bool:
    runs = [timed_capacity(*MATRIX, out=mkdtemp(prefix="capacity-", dir=home())) for _ in range(2)]
    a, b = (found.capacity[COLUMNS].to_numpy(dtype=float).T for found, _ in runs)
    factor = np.median(b[0] / a[0])
    agreeing = int(((a[1] <= b[2] / factor) & (b[1] / factor <= a[2])).sum())
    widths = [float(np.median((high - low) / 2 / value)) for value, low, high in (a, b)]
    held = [
        verdict(
            f"cells whose intervals meet, less the common factor of {factor:.2f}",
            f"{agreeing} of {a.shape[1]}",
            agreeing >= LEAST_AGREEING,
            f"at least {LEAST_AGREEING}",
        ),
        verdict(
            "median half-width of the rates",
            ", ".join(f"{width:.1%}" for width in widths),
            all(width <= MAX_HALF_WIDTH for width in widths),
            f"at most {MAX_HALF_WIDTH:.0%}",
        ),
        verdict(
            "time of each run",
            ", ".join(f"{seconds:.0f} s" for _, seconds in runs),
            all(seconds < MAX_S for _, seconds in runs),
            f"under {MAX_S} s",
        ),
    ]
    return all(held)
