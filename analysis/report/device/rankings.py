"""Algorithms against each other: in order of time, by memory, and by every cost in a radar."""

import math
from collections.abc import Iterator, Sequence

from pqtls.analysis.report.cells import grouped
from pqtls.analysis.report.device.costs import MEASURES, SENT
from pqtls.analysis.report.device.ratios import Pairing
from pqtls.analysis.report.device.rows import Row, amount, doubts, duration, state_of, time_of

ALL = "all"
INNER = 0.15  # Of a radar's radius. The cheapest algorithm would otherwise shrink to a point.


def group_name(field: str, value: str) -> str:
    """Of a level or a family."""
    return value if value == "classical" else f"{field} {value}"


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
        label = f"{rank} {cost['label']}"
        yield cost | {"among": among, "label": label, "order": place, "prominence": place}


def rankings(costs: Sequence[Row], pairing: Pairing) -> list[Row]:
    """Of the rows of `points`. A chip often has only one algorithm at a level, so it gets `ALL`."""
    rows: list[Row] = []
    on_chip = (cost for cost in costs if cost["modelled"])
    for group in grouped(on_chip, "kind", "measure", "pick", "message_bytes").values():
        rows += _ranked(group, ALL, pairing)
    for field in ("level", "family"):
        groups = grouped(costs, field, "kind", "measure", "pick", "message_bytes")
        for (value, *_), group in sorted(groups.items(), key=lambda item: str(item[0][0])):
            # An exported file's name has the family's id.
            shown = {"among_name": group_name(field, group[0].get(f"{field}_name", value))}
            rows += (row | shown for row in _ranked(group, group_name(field, value), pairing))
    return rows


def points(costs: Sequence[Row]) -> list[Row]:
    """For the charts in which an algorithm is one mark."""
    return [
        cost
        | {"label": f"{cost['name']} · {cost['implementation']}{doubts(cost)}"}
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


def _corners(kind: str, group: Sequence[Row]) -> dict[str, float | None]:
    times = {cost["measure"]: cost["time_us"] for cost in group}
    peaks = [cost["memory_bytes"] for cost in group]
    return {
        **{operation: times.get(operation) for operation in MEASURES[kind][1:]},
        "memory": None if None in peaks else max(peaks),
        SENT[kind].removesuffix("_bytes"): group[0]["sent_bytes"],
        "public key": group[0]["key_bytes"],
    }


def _polygons(kind: str, costs: Sequence[Row]) -> Iterator[Row]:
    groups = list(grouped(costs, "algorithm").values())
    if len(groups) < 2:
        return  # The axes would span nothing.
    figures = [_corners(kind, group) for group in groups]
    known = {axis: [value for each in figures if (value := each[axis])] for axis in figures[0]}
    ranges = {axis: (min(values), max(values)) for axis, values in known.items() if values}
    for group, own in zip(groups, figures, strict=True):
        values = {axis: value for axis in ranges if (value := own[axis])}
        if len(values) < max(len(ranges), 3):
            continue  # A missing corner would look like a cheap one.
        level, state = group[0]["level"], state_of(group)
        label = group[0]["name"] + doubts(min(group, key=lambda cost: cost["n"]) | state)
        texts = {cost["measure"]: time_of(cost) for cost in group}
        for place, (axis, value) in enumerate(values.items()):
            low, high = ranges[axis]
            show = duration if axis in MEASURES[kind] else amount
            share = math.log(value / low) / math.log(high / low) if high > low else 0.5
            yield {
                **group[0],
                **state,
                "label": label,
                "among": group_name("level", level),
                "spoke": axis,
                "span": f"{show(low)} – {show(high)}",
                "text": texts.get(axis) or show(value),
                "turn": place / len(values),
                "radius": round(INNER + (1 - INNER) * share, 4),
            }


def radar(costs: Sequence[Row]) -> list[Row]:
    """Of the default implementations. Each axis spans all algorithms of the kind."""
    kinds = grouped((cost for cost in costs if cost["in_tls"]), "kind")
    rows = [row for (kind,), group in kinds.items() for row in _polygons(kind, group)]
    together = [row | {"among": ALL} for row in rows if row["modelled"]]
    return together + sorted(rows, key=lambda row: row["level"])
