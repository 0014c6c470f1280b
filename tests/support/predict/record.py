"""Makes tests/fixtures/predict. Run `python -m tests.support.predict.record` on a quiet host."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

from pqtls.analysis.capture import pcap
from tests.conftest import ROOT
from tests.support.decoding.captures import ETHERNET
from tests.support.product import pqtls

FIXTURE = ROOT / "tests" / "fixtures" / "predict"
RUNS = {
    "pairs": "--kem x25519,mlkem768,frodo976aes --sig falcon512,mldsa87,sphincssha2128fsimple",
    "modes": "--kem X25519MLKEM768 --sig mldsa65 --chain web "
    "--mode full,mutual,resumed,early-data,hello-retry",
    "response": "--kem mlkem512 --sig falcon512 --mode full,mutual --response 30kB",
}
LINKS = (
    "rtt=60ms",
    "rtt=100ms,initcwnd=3",
    "rtt=80ms,initcwnd=1",
    "rtt=150ms,rate=1mbit",
    "rtt=60ms,rate=384kbit",
    "rtt=200ms,rate=10mbit,mtu=1280,initcwnd=20",
    "rtt=120ms,rate_down=30mbit,rate_up=1mbit,mtu=1000,initcwnd=5",
)
KEY = ["kem", "sig", "mode", "link"]
TIMES = ["handshake_ms", "connect_ms", "first_byte_ms", "last_byte_ms"]


def keep_unshaped(run, kept):
    """The tables, and of the capture only each cell's median attempt, without its secrets."""
    for name in ("run.json", "summary.csv", "handshakes.csv"):
        kept.mkdir(exist_ok=True)
        shutil.copy(run / name, kept)
    primary = pd.read_csv(run / "summary.csv", index_col="cell_id")["primary_time"]
    medians = [
        rows.sort_values(primary[cell_id], kind="stable").iloc[(len(rows) - 1) // 2]
        for cell_id, rows in attempts(run).groupby("cell_id")
    ]
    for block, rows in pd.DataFrame(medians).groupby("block"):
        folder, ports = Path("evidence", f"{block:06d}"), set(rows["client_port"])
        capture, blocks = pcap.Capture(run / folder / "capture.pcapng"), []
        for time_ns, _, start, end in capture.frames():
            frame = capture.data[start:end]
            if ports & {int.from_bytes(frame[34:36]), int.from_bytes(frame[36:38])}:
                blocks.append(pcap.packet_block(frame, time_ns))
        (kept / folder).mkdir(parents=True, exist_ok=True)
        header = pcap.file_header(ETHERNET, b"")
        (kept / folder / "capture.pcapng").write_bytes(header + b"".join(blocks))
        shutil.copy(run / folder / "block.json", kept / folder)


def attempts(run):
    return pd.read_csv(run / "handshakes.csv").query("warmup == 0 and outcome == 'ok'")


def keep(raw):
    measured = []
    for name in RUNS:
        keep_unshaped(raw / name, FIXTURE / name)
        cells = attempts(raw / f"{name}-links").groupby(KEY)
        counts = cells[["round_trips"]].median().astype(int)
        counts = counts.join(
            cells["server_segments"].agg(["min", "max"]).add_prefix("server_segments_")
        )
        medians = cells[TIMES].median().round(3).add_suffix("_p50")
        measured.append(counts.join([medians, cells[TIMES].min().add_suffix("_min")]))
    pd.concat(measured).to_csv(FIXTURE / "measured.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, cells in RUNS.items():
            links = [f"--link={link}" for link in LINKS]
            pqtls("run", *cells.split(), *links, "-n", 7, "--out", f"{scratch}/{name}-links")
            pqtls("run", *cells.split(), "-n", 11, "--out", f"{scratch}/{name}")
        keep(Path(scratch))
