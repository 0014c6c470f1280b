"""What the advice needs besides the handshakes. web/device/advice.js judges them."""

import csv
from collections.abc import Sequence

from pqtls.analysis.model.algorithms import TABLE
from pqtls.analysis.report.device.names import KINDS, find
from pqtls.analysis.report.device.rows import Row

CLASSES = TABLE.parent / "device-classes.csv"
BUDGETS = ("level", "bytes", "time_ms", "memory_bytes", "energy_uj")


def device_classes() -> list[Row]:
    with CLASSES.open(newline="", encoding="utf-8") as file:
        return [
            {**row, **{name: float(row[name]) if row[name] else None for name in BUDGETS}}
            for row in csv.DictReader(file)
        ]


def outside_tls(operations: Sequence[Row], suites: Sequence[Row]) -> list[tuple[str, str]]:
    """Each measured algorithm that TLS cannot carry, and why."""
    names = [(row["kind"], row["algorithm"]) for row in operations]
    names += [(kind, row[kind]) for row in suites for kind in KINDS]
    found = (find(kind, name) for kind, name in dict.fromkeys(names))
    return [(each.name, each.unsupported) for each in found if each and each.unsupported]
