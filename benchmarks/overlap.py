"""Lanes against one lane: how much faster, and how much the figures move.

The host's speed drifts, so the agreement is taken from turns that alternate within one lab.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from benchmarks.support.timed_run import TimedRun, timed_run, verdict
from pqtls.analysis import load
from pqtls.testbed.experiments.latency import runner
from pqtls.testbed.experiments.latency.pilot import Paces
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.turns import Pace
from tests.support.in_process import run_here

SPEED_UPS = {50: 10, 200: 25}
SPEED_HANDSHAKES = 640
PAIRED_HANDSHAKES = {50: 340, 200: 192}
ALLOWED_MS = {"p50": 1.5, "p95": 2.0}
KEM, SIG, SLOW_SIG = "mlkem768", "falcon1024", "sphincssha2128ssimple"


def _measuring_s(run: TimedRun) -> float:
    """From the first SYN to the last response, with all that happens between blocks."""
    rows = run.handshakes
    return float((rows["start_s"] + rows["first_byte_ms"] / 1e3).max() - rows["start_s"].min())


def _paired(rtt_ms: int, n: int, sigs: Sequence[str]) -> pd.DataFrame:
    """One run, in which a twin of the Falcon cell has one lane. Its link differs in name alone."""
    scenario = resolve(kem=KEM, sig=",".join(sigs), link=[f"rtt={rtt_ms}ms"], n=str(n))
    first = scenario.cells[0]
    twin = replace(first, link=replace(first.link, name="one-lane"))
    scenario = replace(scenario, cells=(*scenario.cells, twin))

    class WithTheTwin(Paces):
        def __setitem__(self, cell_id: str, pace: Pace) -> None:
            super().__setitem__(cell_id, Pace(1, 0, pace.timeout_s) if cell_id == twin.id else pace)

    with tempfile.TemporaryDirectory() as folder, patch.object(runner, "Paces", WithTheTwin):
        run_here(scenario, Path(folder))
        return load(folder).summary.query("sig == @SIG").set_index("lanes").sort_index()


def _agrees(what: str, cells: pd.DataFrame) -> bool:
    results = []
    for percent, allowed_ms in ALLOWED_MS.items():
        one_ms, many_ms = cells[f"connect_ms_{percent}"]
        figure = f"{many_ms:.2f} - {one_ms:.2f} = {many_ms - one_ms:+.2f}"
        name = f"{what}, {cells.index[-1]:.0f} lanes less 1, connect_ms {percent}"
        holds = abs(many_ms - one_ms) <= allowed_ms
        results.append(verdict(name, figure, holds, f"within {allowed_ms:g}"))
    return all(results)


def main() -> bool:
    results = []
    for rtt_ms, target in SPEED_UPS.items():
        cells = _paired(rtt_ms, PAIRED_HANDSHAKES[rtt_ms], [SIG])
        results.append(_agrees(f"{rtt_ms} ms", cells))
        # One lane makes its handshakes back to back, so their sum is the least that it can take.
        slow_s = SPEED_HANDSHAKES * cells["first_byte_ms_p50"].iloc[0] / 1e3
        flags = ("--kem", KEM, "--sig", SIG, "--link", f"rtt={rtt_ms}ms")
        fast_s = _measuring_s(timed_run(*flags, "-n", str(SPEED_HANDSHAKES)))
        figure = f"{slow_s:.1f} s / {fast_s:.1f} s = {slow_s / fast_s:.1f}"
        what = f"{rtt_ms} ms: {SPEED_HANDSHAKES} handshakes, 1 lane / overlapped"
        results.append(verdict(what, figure, slow_s / fast_s >= target, f"at least {target}"))
    beside = _paired(50, PAIRED_HANDSHAKES[50] // 3, [SIG, SLOW_SIG])
    return all([*results, _agrees("50 ms, beside SPHINCS+ 128s", beside)])
