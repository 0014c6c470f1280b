"""The corners of each algorithm's polygon."""

import math
from collections.abc import Iterator, Sequence

from pqtls.analysis.report.device.costs import MEASURES
from pqtls.analysis.report.device.rows import (
    Row,
    amount,
    doubts,
    duration,
    grouped,
    state_of,
    time_of,
)

INNER = 0.15  # Of the radius. The cheapest algorithm would otherwise shrink to a point.
SENT = {"kem": "ciphertext", "sig": "signature"}


def _figures(kind: str, group: Sequence[Row]) -> dict[str, float | None]:
    times = {cost["measure"]: cost["time_us"] for cost in group}
    peaks = [cost["memory_bytes"] for cost in group]
    return {
        **{operation: times.get(operation) for operation in MEASURES[kind][1:]},
        "memory": None if None in peaks else max(peaks),
        SENT[kind]: group[0]["sent_bytes"],
        "public key": group[0]["key_bytes"],
    }


def _of_kind(kind: str, costs: Sequence[Row]) -> Iterator[Row]:
    groups = list(grouped(costs, "algorithm").values())
    if len(groups) < 2:
        return  # The axes would span nothing.
    figures = [_figures(kind, group) for group in groups]
    known = {axis: [value for each in figures if (value := each[axis])] for axis in figures[0]}
    ranges = {axis: (min(values), max(values)) for axis, values in known.items() if values}
    for group, own in zip(groups, figures, strict=True):
        values = {axis: value for axis in ranges if (value := own[axis])}
        if len(values) < max(len(ranges), 3):
            continue  # A missing corner would look like a cheap one.
        level, state = group[0]["level"], state_of(group)
        label = group[0]["algorithm"] + doubts(state | {"n": min(cost["n"] for cost in group)})
        texts = {cost["measure"]: time_of(cost) for cost in group}
        for place, (axis, value) in enumerate(values.items()):
            low, high = ranges[axis]
            show = duration if axis in MEASURES[kind] else amount
            share = math.log(value / low) / math.log(high / low) if high > low else 0.5
            yield {
                **group[0],
                **state,
                "label": label,
                "among": level if level == "classical" else f"level {level}",
                **{
                    "spoke": axis,
                    "span": f"{show(low)} – {show(high)}",
                    "text": texts.get(axis) or show(value),
                },
                "turn": place / len(values),
                "radius": round(INNER + (1 - INNER) * share, 4),
            }


def radar(costs: Sequence[Row]) -> list[Row]:
    """Of the default implementations. Each axis spans all algorithms of the kind."""
    kinds = grouped((cost for cost in costs if cost["in_tls"]), "kind")
    rows = [row for (kind,), group in kinds.items() for row in _of_kind(kind, group)]
    return sorted(rows, key=lambda row: row["level"])
