"""Time and memory at 10,000 and at 100,000 handshakes. Needs Linux, with the engine on it."""

import threading
from contextlib import suppress
from pathlib import Path

from benchmarks.support.timed_run import timed_run, verdict
from pqtls.analysis.tables import workers

PAIR = ("--kem", "mlkem768", "--sig", "falcon1024")
PROGRAMS = ("pqtls", "pqtls-client", "nginx", "tshark", "docker", "dockerd", "decoder")
WORKER = workers.__name__.encode()


def _watch(peaks_kb: dict[str, int], stop: threading.Event) -> None:
    """The kernel keeps each process's own peak, so a look now and then misses little."""
    while not stop.wait(0.2):
        for path in Path("/proc").glob("[0-9]*/status"):
            with suppress(OSError, KeyError):
                status = dict(
                    line.split(":\t", 1) for line in path.read_text().splitlines() if ":\t" in line
                )
                name = status["Name"]
                if name.startswith("python") and WORKER in path.with_name("cmdline").read_bytes():
                    name = "decoder"
                if name in PROGRAMS:
                    peaks_kb[name] = max(peaks_kb.get(name, 0), int(status["VmHWM"].split()[0]))


def main() -> bool:
    peaks_kb: dict[str, int] = {}
    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(peaks_kb, stop))
    watcher.start()
    try:
        small, large = (timed_run(*PAIR, "-n", str(n)) for n in (10_000, 100_000))
    finally:
        stop.set()
        watcher.join()
    whole = (large.measured["outcome"] == "ok").sum() == 100_000
    ratio = large.seconds / small.seconds
    figure = f"{large.seconds:.1f} s / {small.seconds:.1f} s = {ratio:.2f}"
    results = [verdict("100,000 / 10,000 handshakes", figure, whole and ratio <= 11, "at most 11")]
    for name, peak_kb in sorted(peaks_kb.items(), key=lambda item: -item[1]):
        share = peak_kb * 1024 / 1e9
        results.append(
            verdict(f"peak memory of {name} / 1 GB", f"{share:.3f}", share < 1, "below 1")
        )
    return all(results) and "tshark" in peaks_kb
