"""Algorithms against each other: in order of time, by family, and by memory."""

from collections.abc import Iterator, Sequence

from pqtls.analysis.report.device.pairing import Pairing
from pqtls.analysis.report.device.rows import Row, amount, doubts, grouped, state_of, time_of


def _ranked(group: Sequence[Row], among: str, pairing: Pairing) -> Iterator[Row]:
    """A rank counts those that are surely faster, and is never worse than a slower one's."""
    ordered = sorted(group, key=lambda cost: cost["time_us"])
    ahead = {
        place: sum(pairing.surely_faster(other, cost) for other in ordered[:place])
        for place, cost in enumerate(ordered)
        if cost["low_us"] is not None
    }
    for place, cost in enumerate(ordered):
        rank = "Unranked:"
        if place in ahead:
            rank = f"{1 + min(count for later, count in ahead.items() if later >= place)}."
        label = f"{rank} {cost['algorithm']} · {cost['implementation']}{doubts(cost)}"
        yield cost | {
            **{"among": among, "label": label, "text": time_of(cost)},
            **{"order": place, "prominence": place},
        }


def rankings(costs: Sequence[Row], pairing: Pairing) -> list[Row]:
    rows: list[Row] = []
    for field in ("level", "family"):
        groups = grouped(costs, field, "kind", "measure", "pick")
        for (value, *_), group in sorted(groups.items(), key=lambda item: str(item[0][0])):
            rows += _ranked(group, value if value == "classical" else f"{field} {value}", pairing)
    return rows


def points(costs: Sequence[Row]) -> list[Row]:
    """For the charts in which an algorithm is one mark."""
    return [
        cost
        | {"label": f"{cost['algorithm']} · {cost['implementation']}{doubts(cost)}"}
        | {"text": time_of(cost)}
        for cost in costs
    ]


def memory(rows: Sequence[Row]) -> list[Row]:
    """Of algorithms or of handshakes. What puts a time in doubt does not touch these figures."""
    return [
        row
        | state_of([])
        | {"label": " · ".join(filter(None, (row["name"], row.get("implementation"))))}
        | {"text": f"{amount(row['stack_bytes'])} + {amount(row['heap_bytes'])}"}
        | {"order": row["memory_bytes"]}
        for row in rows
        if row["memory_bytes"]
    ]
