"""`pqtls predict` against measurements, on links that played no part in building its model.

The model was built on DEVELOPMENT_LINKS (`python -m benchmarks.predict`), and must not be tuned on
VALIDATION_LINKS. Whoever does that moves them up, and writes new ones.
"""

import io
import math
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.support.timed_run import COMMAND, timed_run, verdict
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import PRIMARY_TIMES

DEVELOPMENT_LINKS = (
    "rtt=22ms,rate=60mbit",
    "rtt=30ms,rate=500kbit",
    "rtt=50ms",
    "rtt=100ms,rate=5mbit,mtu=1000,initcwnd=16",
)
VALIDATION_LINKS = (
    "rtt=20ms,rate=100mbit",
    "rtt=25ms,rate=2mbit,mtu=1280,initcwnd=20",
    "rtt=45ms,rate=256kbit",
    "rtt=80ms,rate_down=30mbit,rate_up=6mbit,mtu=1280",
    "rtt=160ms,rate=1mbit,initcwnd=20",
    "rtt=300ms,rate=10mbit,mtu=1280",
    "rtt=600ms,rate=50mbit,mtu=1280,initcwnd=20",
)
# Each is a run. They hold small and large flights of either end, and quick and slow computing.
CELLS = (
    (
        *("--kem", "x25519,bikel3,frodo976aes"),
        *("--sig", "falcon512,mldsa87,sphincssha2128fsimple"),
    ),
    (
        *("--kem", "X25519MLKEM768", "--sig", "mldsa65", "--chain", "web"),
        *("--mode", "full,mutual,resumed,early-data,hello-retry"),
    ),
    ("--kem", "hqc128", "--sig", "rsa2048", "--chain", "intermediate", "--mode", "compressed"),
    ("--kem", "mlkem512", "--sig", "falcon512", "--mode", "full,mutual", "--response", "30kB"),
)
KEY = ["kem", "sig", "link", "mode", "chain"]
TIMES = ("handshake_ms", "connect_ms")
ALL_TIMES = ("handshake_ms", *PRIMARY_TIMES)
MEASURED = (
    *("cell_id", "round_trips", "why_unexplained_ms", "connection_bytes"),
    *(f"{time}_p50" for time in ALL_TIMES),
)
WITHIN = 0.05


def predict_from(cells: Sequence[str], link_flags: Sequence[str], n: int) -> pd.DataFrame:
    """What `pqtls predict` says after `n` unshaped attempts of each cell."""
    with tempfile.TemporaryDirectory() as scratch:
        timed_run(*cells, "-n", str(n), out=Path(scratch))
        command = [COMMAND, "predict", scratch, *link_flags, "--csv"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise PqtlsError(done.stderr.strip())
    return pd.read_csv(io.StringIO(done.stdout))


def errors(cells: Sequence[str], links: Sequence[str]) -> pd.DataFrame:
    """A cell that failed, or was not predicted, has no errors and counts as a miss."""
    flags = [word for link in links for word in ("--link", link)]
    predicted = predict_from(cells, flags, n=41)
    n = "5" if "compressed" in cells else "15"  # That mode's handshakes cannot overlap.
    measured = timed_run(*cells, *flags, "-n", n).summary[[*KEY, *MEASURED]]
    table = measured.merge(predicted, "left", on=KEY)
    for time in ALL_TIMES:
        table[time] = table[f"predicted_{time}"] / table[f"{time}_p50"] - 1
    table["trips_right"] = table["predicted_round_trips"] == table["round_trips"]
    table["primary"] = [row.get(row["primary_time"], math.nan) for row in table.to_dict("records")]
    table["time_right"] = (table[[*TIMES, "primary"]].abs() <= WITHIN).all(axis=1)
    return table


def _line(name: str, table: pd.DataFrame) -> str:
    counts = (len(table), table["trips_right"].sum(), table["time_right"].sum())
    percents = 100 * table["handshake_ms"].dropna()
    worst = max(percents, key=abs, default=float("nan"))
    figures = (*map(str, counts), f"{percents.median():+.1f} %", f"{worst:+.1f} %")
    return f"| {name} | {' | '.join(figures)} |"


def report_bytes(table: pd.DataFrame) -> None:
    percents = 100 * (table["predicted_connection_bytes"] / table["connection_bytes"] - 1)
    worst = int(percents.abs().argmax())
    print(
        f"connection_bytes: within 5 % in {(percents.abs() <= 100 * WITHIN).sum()} of {len(table)} "
        f"cells, median error {percents.median():+.1f} %, worst {percents.iloc[worst]:+.1f} % "
        f"({table['cell_id'].iloc[worst]})"
    )


def report(table: pd.DataFrame) -> bool:
    print("| | Cells | Round trips right | Times within 5 % | Median error | Worst error |")
    print("|---|--:|--:|--:|--:|--:|")
    for axis in ("link", "mode"):
        for name, own in table.groupby(axis, sort=False):
            print(_line(f"`{name}`", own))
    print(_line("All", table))
    for row in table[~(table["trips_right"] & table["time_right"])].to_dict("records"):
        print(
            f"  Missed {row['cell_id']}: {row['predicted_round_trips']:g} round trips for "
            f"{row['round_trips']:g}, {row['predicted_handshake_ms']:.1f} ms for "
            f"{row['handshake_ms_p50']:.1f} ({row['why_unexplained_ms']:.1f} unexplained), "
            f"{row['primary_time']} {100 * row['primary']:+.1f} %"
        )
    report_bytes(table)
    trips, times = table["trips_right"].mean(), table["time_right"].mean()
    return all(
        [
            verdict("cells", str(len(table)), len(table) >= 100, "at least 100"),
            verdict("round trips right", f"{trips:.3f}", trips >= 0.95, "at least 0.95"),
            verdict("all times within 5 %", f"{times:.3f}", times >= 0.9, "at least 0.90"),
        ]
    )


def main(links: Sequence[str] = VALIDATION_LINKS) -> bool:
    return report(pd.concat([errors(cells, links) for cells in CELLS], ignore_index=True))


if __name__ == "__main__":
    main(DEVELOPMENT_LINKS)
