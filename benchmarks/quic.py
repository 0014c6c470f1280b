"""A matrix over QUIC against the same matrix over TCP, in alternating turns."""

from benchmarks.overhead import KEMS, SIGS
from benchmarks.support.timed_run import timed_run, verdict

MOST = 1.5
# Each turn has two of the KEMs.
_PAIRS = [",".join(KEMS.split(",")[at::5]) for at in range(5)]
MATRICES: dict[str, list[tuple[str, ...]]] = {
    "100 unshaped cells of 100": [("--kem", kems, "--sig", SIGS, "-n", "100") for kems in _PAIRS],
    "40 cells of 20 at 50 ms": [
        ("--kem", kems, "--sig", SIGS, "-n", "20", "--link", "rtt=50ms") for kems in _PAIRS[1:3]
    ],
}


def _holds(what: str, turns: list[tuple[str, ...]]) -> bool:
    seconds, all_ok = {"tcp": 0.0, "quic": 0.0}, True
    for number, arguments in enumerate(turns):
        for transport in sorted(seconds, reverse=bool(number % 2)):
            run = timed_run(*arguments, "--transport", transport)
            seconds[transport] += run.seconds
            all_ok &= bool((run.summary["outcome"] == "ok").all())
    ratio = seconds["quic"] / seconds["tcp"]
    figure = f"{seconds['quic']:.1f} s / {seconds['tcp']:.1f} s = {ratio:.2f}"
    return verdict(f"{what}, QUIC / TCP", figure, all_ok and ratio <= MOST, f"at most {MOST:g}")


def main() -> bool:
    timed_run("--kem", "x25519", "--sig", SIGS, "-n", "1")  # Fills the certificate cache.
    results = [_holds(what, turns) for what, turns in MATRICES.items()]
    return all(results)
