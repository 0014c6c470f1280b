"""Ten runs of the README's first command, and ten with the setting that it suggests."""

import time
from itertools import combinations

import pandas as pd

from benchmarks.support.kept_runs import kept_run
from benchmarks.support.timed_run import verdict
from pqtls.analysis.tables.results import read_run
from pqtls.analysis.tables.warnings import n_for_interval

CELL = ("--kem", "mlkem768", "--sig", "falcon1024")
RUNS, PAUSE_S = 10, 2
MAX_DISJOINT = 7


def ten_runs(name: str, *flags: str) -> pd.DataFrame:
    summaries = []
    for number in range(1, RUNS + 1):
        time.sleep(PAUSE_S)
        summaries.append(read_run(kept_run(f"{name}-{number}", *CELL, *flags)).summary)
    return pd.concat(summaries, ignore_index=True)


def agree(what: str, runs: pd.DataFrame, need_intervals: bool) -> bool:
    medians = runs["connect_ms_p50"]
    bounds = runs[["connect_ms_p50_low", "connect_ms_p50_high"]].dropna().to_numpy().tolist()
    disjoint = sum(a[1] < b[0] or b[1] < a[0] for a, b in combinations(bounds, 2))
    print(
        f"  {what}: medians from {medians.min():.2f} to {medians.max():.2f} ms, "
        f"{len(bounds)} of {RUNS} with an interval"
    )
    return verdict(
        "pairs of runs with disjoint intervals",
        f"{disjoint} of {RUNS * (RUNS - 1) // 2}",
        disjoint <= MAX_DISJOINT and (len(bounds) == RUNS or not need_intervals),
        f"at most {MAX_DISJOINT}" + ", and an interval in each run" * need_intervals,
    )


def main() -> bool:
    short = ten_runs("short")
    held = agree("As in the README", short, need_intervals=False)
    n = n_for_interval(int(short["n"].iloc[0]), float(short["span_s"].iloc[0]))
    return agree(f"With -n {n}", ten_runs("long", "-n", str(n)), need_intervals=True) and held
