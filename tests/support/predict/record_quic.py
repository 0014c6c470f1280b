"""Makes tests/fixtures/predict/quic. Run `python -m tests.support.predict.record_quic`."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

from tests.support.predict import record
from tests.support.product import pqtls

FIXTURE = record.FIXTURE / "quic"
RUNS = {
    "modes": "--kem X25519MLKEM768 --sig mldsa65 --chain web "
    "--mode full,mutual,resumed,hello-retry --retry off,on",
    "limits": "--kem x25519,frodo1344aes --sig mldsa44 --padding 0,2400",
    "response": "--kem mlkem512 --sig falcon512 --response 200kB",
}
BOTH = "--kem mlkem768 --sig ecdsap256 --transport tcp,quic"
LINKS = ("rtt=200ms", "rtt=60ms,rate=500kbit", "rtt=1200ms")
KEY = ["kem", "sig", "mode", "padded_to_bytes", "retry", "link"]
TIMES = record.TIMES


def keep(raw):
    """Of the evidence, a prediction over QUIC reads only the leaf, and that only for --mtc."""
    measured = []
    shutil.rmtree(FIXTURE, ignore_errors=True)
    for name in RUNS:
        patterns = ["run.json", "summary.csv", "handshakes.csv"]
        patterns += ["evidence/*/block.json", "evidence/*/*-leaf.crt"] * (name == "modes")
        for path in (path for pattern in patterns for path in (raw / name).glob(pattern)):
            kept = FIXTURE / path.relative_to(raw)
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, kept)
        cells = record.attempts(raw / f"{name}-links").groupby(KEY)
        counts = cells[["round_trips", "server_segments"]].median().astype(int)
        measured.append(counts.join(cells[TIMES].min().add_suffix("_min")))
    pd.concat(measured).to_csv(FIXTURE / "measured.csv")
    record.keep_unshaped(raw / "both", FIXTURE / "both")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, cells in RUNS.items():
            command = ("run", "--transport", "quic", *cells.split(), "-n", 5)
            links = [f"--link={link}" for link in LINKS]
            pqtls(*command, *links, "--out", f"{scratch}/{name}-links")
            pqtls(*command, "--out", f"{scratch}/{name}")
        pqtls("run", *BOTH.split(), "-n", 5, "--out", f"{scratch}/both")
        keep(Path(scratch))
