"""What only a microcontroller has: its room, and the count of ML-DSA's rejections."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pqtls.analysis.model.bench import Chip
from pqtls.analysis.report.cells import grouped
from pqtls.analysis.report.device.costs import MEASURES, at_smallest_message
from pqtls.analysis.report.device.names import Names
from pqtls.analysis.report.device.rows import Row, amount, duration, state_of, three_digits

ALL = "all"
MAX_STEPS = 200
KIB = 1024


def _in_kib(size_bytes: float) -> str:
    return amount(size_bytes) if size_bytes < 1000 else f"{three_digits(size_bytes / KIB)} KiB"


def _against(used_bytes: float, room_bytes: int) -> Row:
    """In KiB if the chip's size is a whole number of them, as a data sheet gives it."""
    binary, over = room_bytes % KIB == 0 and room_bytes % 1000 != 0, used_bytes - room_bytes
    shown = _in_kib if binary else amount
    rest = f"{shown(over)} too much" if over > 0 else f"{100 * used_bytes / room_bytes:.3g} %"
    return {
        **{"used_bytes": used_bytes, "room_bytes": room_bytes, "over": over > 0},
        **{"text": shown(used_bytes), "verdict": rest, "order": used_bytes},
        "unit_bytes": KIB if binary else 1000,
    }


def _operations(operations: Sequence[Row], names: Names) -> Iterator[Row]:
    """Each operation; and first, for each algorithm, what it takes to run them all in turn."""
    rows = [
        row
        | names.about(row["kind"], row["algorithm"])
        | state_of([row])
        | {"label": f"{names.shown(row['algorithm'])} · {row['implementation']}"}
        for row in at_smallest_message(operations)
        if row["kind"] in MEASURES and row["ram_bytes"]
    ]
    for group in grouped(rows, "kind", "label").values():
        largest = max(group, key=lambda row: row["ram_bytes"])
        yield largest | {"operation": ALL, "flash_bytes": largest["all_flash_bytes"]}
    yield from rows


def room(operations: Sequence[Row], chip: Chip | None, names: Names) -> dict[str, list[Row]]:
    """The tables `ram` and `flash`."""
    if chip is None:
        return {"ram": [], "flash": []}
    rows = list(_operations(operations, names))
    return {
        "ram": [row | _against(row["ram_bytes"], chip.ram_bytes) for row in rows],
        "flash": [
            row | _against(row["flash_bytes"], chip.flash_bytes)
            for row in rows
            if row["flash_bytes"]
        ],
    }


def rejections(operations: Sequence[Row], samples: pd.DataFrame, names: Names) -> Iterator[Row]:
    """Where they were counted: the share of calls at each count, and beyond each time."""
    counted = samples[samples["rejections"].notna()]
    for row in at_smallest_message(operations):
        if row["rejections_mean"] is None:
            continue
        key = ["algorithm", "implementation", "message_bytes"]
        own = counted[(counted[key] == [row[column] for column in key]).all(axis=1)]
        if own.empty:
            continue
        counts = np.bincount(own["rejections"].to_numpy(int))
        times_us, n = np.sort(own["time_us"].to_numpy(float)), len(own)
        # Counted from the slowest call, and ever further apart, so that the tail keeps every call.
        ranks = np.unique(np.geomspace(1, n, MAX_STEPS).round().astype(int))[::-1]
        figures = {"mean": row["mean_us"], "p99": row["p99_us"], "most": row["max_us"]}
        tail = ", ".join(f"{word} {duration(us)}" for word, us in figures.items() if us)
        name = names.shown(row["algorithm"])
        yield (
            names.about(row["kind"], row["algorithm"])
            | state_of([row])
            | {
                "n": n,
                "tail": f"{name}: {tail}",
                "times_us": times_us[n - ranks].round(1).tolist(),
                "beyond": (ranks / n).round(6).tolist(),
                "tries": f"{name}: mean {row['rejections_mean']:.2f}, most "
                f"{row['rejections_max']:.0f}, in {n:,} calls",
                "counts": list(range(len(counts))),
                "shares": (counts / n).round(6).tolist(),
            }
        )
