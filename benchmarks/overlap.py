"""Lanes against `--lanes 1`: how much faster, and how much the figures move."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.timed_run import TimedRun, timed_run, verdict

SPEED_UPS = {50: 10, 200: 25}
ALLOWED_MS = {"p50": 1.5, "p95": 2.0}
MIXED = """kem: mlkem768
sigs: [falcon1024, sphincssha2128ssimple]
link: rtt={rtt_ms}ms
n: 640
budget: 30s
"""


def _measuring_s(run: TimedRun) -> float:
    """From the first SYN to the last response, with all that happens between blocks."""
    rows = run.handshakes
    return float((rows["start_s"] + rows["first_byte_ms"] / 1e3).max() - rows["start_s"].min())


def _falcon(run: TimedRun) -> "pd.Series[float]":
    return run.summary[run.summary["sig"] == "falcon1024"].iloc[0]


def _agrees(what: str, run: TimedRun, sequential: TimedRun) -> bool:
    results = []
    for time in ("handshake_ms", "connect_ms"):
        for percent, allowed_ms in ALLOWED_MS.items():
            column = f"{time}_{percent}"
            ours, theirs = _falcon(run)[column], _falcon(sequential)[column]
            figure = f"{ours:.2f} - {theirs:.2f} = {ours - theirs:+.2f}"
            holds = abs(ours - theirs) <= allowed_ms
            results.append(verdict(f"{what}, {column}", figure, holds, f"within {allowed_ms:g}"))
    return all(results)


def main() -> bool:
    results = []
    for rtt_ms, target in SPEED_UPS.items():
        common = ("--kem", "mlkem768", "--link", f"rtt={rtt_ms}ms", "-n", "640")
        sequential = timed_run(*common, "--sig", "falcon1024", "--lanes", "1")
        overlapped = timed_run(*common, "--sig", "falcon1024")
        slow_s, fast_s = _measuring_s(sequential), _measuring_s(overlapped)
        what = f"{rtt_ms} ms: 1 lane / {_falcon(overlapped)['lanes']:.0f} lanes"
        figure = f"{slow_s:.1f} s / {fast_s:.1f} s = {slow_s / fast_s:.1f}"
        results.append(verdict(what, figure, slow_s / fast_s >= target, f"at least {target}"))
        print(f"  whole commands: {sequential.seconds:.1f} s and {overlapped.seconds:.1f} s")
        results.append(_agrees(f"{rtt_ms} ms", overlapped, sequential))
        with tempfile.TemporaryDirectory() as folder:
            # The budget lets Falcon reach its 640, and spares most of the slow signature's.
            (file := Path(folder, "mixed.yaml")).write_text(MIXED.format(rtt_ms=rtt_ms))
            mixed = timed_run(str(file))
        results.append(_falcon(mixed)["n"] == 640)
        results.append(_agrees(f"{rtt_ms} ms, beside SPHINCS+ 128s", mixed, sequential))
    return all(results)
