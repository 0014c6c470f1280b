"""`pqtls predict` over QUIC against measurements, on cells that played no part in its model.

The model was built on DEVELOPMENT (`python -m benchmarks.predict_quic`), and must not be tuned on
VALIDATION. Whoever does that moves those cells up, and writes new ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from benchmarks.predict import predict_from, report_bytes
from benchmarks.support.timed_run import timed_run, verdict


class Study(NamedTuple):
    runs: Sequence[str]  # The flags of each.
    links: Sequence[str]


DEVELOPMENT = Study(
    (
        "--kem X25519MLKEM768 --sig mldsa65 --chain web --mode full,mutual,resumed,hello-retry "
        "--retry off,on",
        "--kem x25519,frodo640aes --sig ed25519,mldsa44,sphincssha2128ssimple --padding 0,3600",
        "--kem mlkem512 --sig falcon512 --response 30kB,200kB",
        "--kem frodo1344aes,mlkem512 --sig sphincssha2128fsimple --mode mutual,hello-retry "
        "--retry off,on",
    ),
    (
        *("rtt=50ms", "rtt=30ms,rate=500kbit", "rtt=400ms,rate=20mbit"),
        *("rtt=60ms,rate=64kbit", "rtt=1200ms"),
    ),
)
VALIDATION = Study(
    (
        # The flights of the first two lie on both sides of the amplification limit, some close by.
        "--kem secp384r1,mlkem768,bikel1 --sig rsa4096,falconpadded1024,dilithium2",
        "--kem mlkem1024 --sig mldsa87 --padding 2400,4800,6000",
        "--kem hqc192 --sig mldsa87 --chain intermediate --mode full,mutual,resumed,hello-retry",
        "--kem frodo976shake --sig sphincsshake128fsimple --mode full,mutual+hello-retry "
        "--retry off,on",
        "--kem SecP256r1MLKEM768 --sig ecdsap384 --chain web --mode full,mutual --response 100kB",
    ),
    (
        "rtt=35ms,rate=100mbit",
        "rtt=90ms,rate=256kbit",
        "rtt=140ms,rate_down=8mbit,rate_up=1mbit,mtu=1280",
        "rtt=250ms",
        "rtt=700ms,rate=2mbit",
    ),
)
KEY = ["kem", "sig", "link", "mode", "chain", "response_bytes", "padded_to_bytes", "retry"]
TIMES = ("connect_ms", "first_byte_ms", "last_byte_ms")
WITHIN = 0.05


def errors(flags: str, links: Sequence[str]) -> pd.DataFrame:
    """A cell that failed, or was not predicted, has no errors and counts as a miss."""
    cells = ("--transport", "quic", *flags.split())
    asked = [word for link in links for word in ("--link", link)]
    predicted = predict_from(cells, asked, n=9)
    columns = [*KEY, "cell_id", "round_trips", "connection_bytes", *(f"{t}_p50" for t in TIMES)]
    measured = timed_run(*cells, *asked, "-n", "7").summary[columns]
    table = measured.merge(predicted, "left", on=KEY)
    for time in TIMES:
        table[time] = table[f"predicted_{time}"] / table[f"{time}_p50"] - 1
    table["trips_right"] = table["predicted_round_trips"] == table["round_trips"]
    table["connect_right"] = table["connect_ms"].abs() <= WITHIN
    table["all_right"] = (table[list(TIMES)].abs() <= WITHIN).all(axis=1)
    return table


def _line(name: str, table: pd.DataFrame) -> str:
    counts = (len(table), *table[["trips_right", "connect_right", "all_right"]].sum())
    percents = 100 * table["connect_ms"].dropna()
    worst = max(percents, key=abs, default=float("nan"))
    figures = (*map(str, counts), f"{percents.median():+.1f} %", f"{worst:+.1f} %")
    return f"| {name} | {' | '.join(figures)} |"


def report(table: pd.DataFrame) -> bool:
    print(
        "| | Cells | Round trips right | `connect_ms` within 5 % | All times within 5 % "
        "| Median error | Worst error |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for axis in ("link", "mode"):
        for name, own in table.groupby(axis, sort=False):
            print(_line(f"`{name}`", own))
    print(_line("All", table))
    for row in table[~(table["trips_right"] & table["all_right"])].to_dict("records"):
        times = ", ".join(f"{time} {100 * row[time]:+.1f} %" for time in TIMES)
        print(
            f"  Missed {row['cell_id']}: {row['predicted_round_trips']:g} round trips for "
            f"{row['round_trips']:g}, {times}"
        )
    report_bytes(table)
    trips = table["trips_right"].mean()
    return all(
        [
            verdict("cells", str(len(table)), len(table) >= 60, "at least 60"),
            verdict("round trips right", f"{trips:.3f}", trips >= 0.95, "at least 0.95"),
        ]
    )


def main(study: Study = VALIDATION) -> bool:
    return report(pd.concat([errors(run, study.links) for run in study.runs], ignore_index=True))


if __name__ == "__main__":
    main(DEVELOPMENT)
