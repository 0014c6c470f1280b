"""Rows of the bench's tables, their flags, and their figures as text."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from pqtls.analysis.report.cells import PICTURE_FLAGS

Row = dict[str, Any]  # An empty figure is None.

# The fewest calls for which a median has a 95 % interval.
ENOUGH_CALLS = 6


def records(table: pd.DataFrame, host: str) -> list[Row]:
    rows: list[Row] = json.loads(
        table[table["host"] == host].drop(columns="host").to_json(orient="records")
    )
    return rows


def sound(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["outcome"] == "ok" and row["median_us"]]


def grouped(rows: Iterable[Row], *fields: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[field] for field in fields)].append(row)
    return groups


def margin(row: Row) -> Row:
    """The median's 95 % interval, widened to what the median moved between the bench's turns.

    Thousands of calls give an interval of 0.1 %, on a host whose speed may drift by 30 %.
    """
    median, low, high = row["median_us"], row["median_us_low"], row["median_us_high"]
    if None in (median, low, high):
        return {"low_us": None, "high_us": None}
    drift = 1 + (row.get("turn_spread") or 0) / 2
    return {"low_us": min(low, median / drift), "high_us": max(high, median * drift)}


def state_of(rows: Sequence[Row]) -> Row:
    """A figure that is made of several rows is in doubt if one of them is."""
    state = {column: any(row[column] for row in rows) for column in PICTURE_FLAGS}
    return {**state, "flags": ", ".join(w for column, w in PICTURE_FLAGS.items() if state[column])}


def doubts(row: Row, with_calls: bool = True) -> str:
    """For the end of a chart's label. Emulation holds for every row, and is in the title."""
    words = [w for column, w in PICTURE_FLAGS.items() if row[column] and column != "emulated"]
    if with_calls and row["n"] < ENOUGH_CALLS:
        words.insert(0, f"n = {row['n']:.0f}")
    return f" ({', '.join(words)})" if words else ""


def three_digits(value: float) -> str:
    return f"{value:,.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


def _scaled(value: float, units: Sequence[str]) -> str:
    for unit in units[:-1]:
        if value < 999.5:
            return f"{three_digits(value)} {unit}"
        value /= 1000
    return f"{three_digits(value)} {units[-1]}"


def duration(time_us: float) -> str:
    return _scaled(time_us, ("µs", "ms", "s"))


def amount(size_bytes: float) -> str:
    return f"{size_bytes:.0f} B" if size_bytes < 1000 else _scaled(size_bytes / 1000, ("kB", "MB"))
