"""Within one algorithm: its time by message size, its spread, and its profile."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pqtls.analysis.report.cells import grouped
from pqtls.analysis.report.device.costs import at_smallest_message
from pqtls.analysis.report.device.names import Names
from pqtls.analysis.report.device.rows import (
    Row,
    doubts,
    duration,
    margin,
    sound,
    state_of,
    three_digits,
)
from pqtls.analysis.tables.bench.implementations import PORTABLE

PERCENTILES = np.arange(1, 100)
SIGNING = ("sign", "verify")
MAX_FUNCTIONS = 3


def by_message(operations: Sequence[Row], names: Names) -> Iterator[Row]:
    rows = (row for row in sound(operations) if row["in_tls"] and row["message_bytes"])
    for (kind, name, _), group in grouped(rows, "kind", "algorithm", "operation").items():
        for row in group if len(group) > 1 else ():
            yield {
                **names.about(kind, name),
                **{column: row[column] for column in ("operation", "message_bytes", "code", "n")},
                "time_us": row["median_us"],
                "text": duration(row["median_us"], margin(row)["digits"]) + doubts(row),
                **margin(row),
                **state_of([row]),
            }


def signing(operations: Sequence[Row], samples: pd.DataFrame, names: Names) -> Iterator[Row]:
    """Each call over its operation's median, so that a tail shows whatever the speed."""
    key = ["algorithm", "implementation", "operation", "message_bytes"]
    calls = samples[samples["operation"].isin(SIGNING)].groupby(key)["time_us"]
    times = {call: group.to_numpy(float) for call, group in calls}
    for row in at_smallest_message(operations):
        own = times.get(tuple(row[column] for column in key))
        if own is None or row["implementation"] == PORTABLE:
            continue
        if len(own) > len(PERCENTILES):
            own = np.percentile(own, PERCENTILES, method="inverted_cdf")
        median, tail = row["median_us"], row["p95_us"]
        end = f"p95 {three_digits(tail / median)}×" if tail else f"n = {row['n']:.0f}"
        about = names.about(row["kind"], row["algorithm"])
        yield {
            **about,
            **{column: row[column] for column in ("operation", "code", "n")},
            "label": f"{about['name']} · {row['implementation']}{doubts(row, False)}",
            "text": f"{duration(median, margin(row)['digits'])} · {end}",
            "sample": (np.sort(own) / median).round(3).tolist(),
            **state_of([row]),
        }


def profiles(profile: Sequence[Row], emulated: bool, names: Names) -> Iterator[Row]:
    groups = grouped(profile, "kind", "algorithm", "implementation", "operation")
    for place, ((kind, name, implementation, operation), group) in enumerate(groups.items()):
        whole = names.about(kind, name)
        for (part,), functions in grouped(group, "part").items():
            functions.sort(key=lambda row: -row["share"])
            named = (f"{row['function']} {row['share']:.0%}" for row in functions[:MAX_FUNCTIONS])
            yield whole | {
                "label": f"{whole['name']} · {implementation} · {operation}",
                **{"part": part, "share": round(sum(row["share"] for row in functions), 5)},
                **{"functions": ", ".join(named), "emulated": emulated},
                "text": f"{sum(row['samples'] for row in group):,.0f} samples",
                "order": whole["prominence"] * len(groups) + place,
            }
