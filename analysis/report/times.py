"""A cell's times by name and as text, with no more digits than their intervals support."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pqtls.analysis.model.axes import PRIMARY_TIMES, latest_time
from pqtls.analysis.report.cells import FIRST_BYTE, MEDIAN, Cell
from pqtls.analysis.tables.statistics.rounding import at_place, last_place

CONNECT = PRIMARY_TIMES[0]
# What a primary time ends with, as a heading and within a sentence.
HEADINGS = {"connect_ms": "Connect", "first_byte_ms": "First byte", "last_byte_ms": "Last byte"}
UNTIL = {
    "connect_ms": "to connect",
    "first_byte_ms": "to the first byte",
    "last_byte_ms": "to the last byte",
}
# The parts of a time, in the order of `why.PARTS`.
CAUSES = {
    "why_link_ms": "link waits",
    "why_transmission_ms": "transmission",
    "why_client_ms": "client CPU",
    "why_server_ms": "server CPU",
    "why_cpu_wait_ms": "waiting for a CPU",
    "why_loss_ms": "loss recovery",
    "why_unexplained_ms": "unexplained",
}
MICROSECONDS = -3  # The last digit of an attempt's times, in ms.
SERVER_CPU = "server_cpu_ms_p50"


class Shown(NamedTuple):
    """Each is empty where it is unknown."""

    value: str = ""
    interval: str = ""
    spread: str = ""  # A median's quartiles, only in place of an interval.


def common_time(cells: Iterable[Cell]) -> str:
    """The time on which these cells are compared."""
    return latest_time({cell["time"] for cell in cells})


def median(cell: Cell) -> str:
    """The column of the median of the cell's primary time."""
    return f"{cell['time']}_p50"


def interval(cell: Cell, column: str) -> tuple[float, float] | None:
    """None if the run was too short for one; endless if time-outs hide its upper end."""
    low, high = cell.get(f"{column}_low"), cell.get(f"{column}_high")
    if cell.get(column) is None or low is None:
        return None
    return low, math.inf if high is None else high


def _bounds(cell: Cell, *columns: str) -> list[float]:
    return [cell[column] for column in columns if cell.get(column) is not None]


def _quartiles(cell: Cell, column: str) -> list[float]:
    """Those of a median, if both are known and they differ."""
    time, _, percent = column.rpartition("_p")
    found = _bounds(cell, f"{time}_p25", f"{time}_p75") if percent == "50" else []
    return found if len(set(found)) == 2 else []


def _place(cell: Cell, column: str) -> int:
    """The power of ten of a percentile's last digit.

    Only an interval with both ends earns a figure more digits than usual.
    """
    value, bounds = cell[column], _bounds(cell, f"{column}_low", f"{column}_high")
    if len(bounds) == 2:
        return max(MICROSECONDS, last_place(value, bounds))
    usual, middle = last_place(value, []), f"{column.rpartition('_p')[0]}_p50"
    if column != middle and cell.get(middle) is not None:
        # A tail is no surer than its median, and must not be rounded to below a precise one.
        own = _place(cell, middle)
        usual = min(usual, own + 1) if interval(cell, middle) else max(usual, own)
    known = bounds if interval(cell, column) else _quartiles(cell, column)
    return max(MICROSECONDS, usual, last_place(value, known) if known else usual)


def span_text(low: str | None, high: str | None) -> str:
    if low is None:
        return f"up to {high}"
    return f"from {low}" if high is None else f"{low} to {high}"


def shown(cell: Cell, column: str) -> Shown:
    """Of a percentile, such as `connect_ms_p50`."""
    if cell.get(column) is None:
        return Shown()
    place = _place(cell, column)
    value = at_place(cell[column], place)
    if bounds := interval(cell, column):
        high = None if math.isinf(bounds[1]) else at_place(bounds[1], place)
        return Shown(value, interval=span_text(at_place(bounds[0], place), high))
    return Shown(value, spread=" to ".join(at_place(q, place) for q in _quartiles(cell, column)))


def rough(value: float) -> str:
    """Two digits, for a difference, a share or a CPU time that has no interval."""
    return at_place(value, math.floor(math.log10(abs(value))) - 1 if value else 0)


def time_text(cell: Cell, column: str) -> str:
    """A percentile within a sentence."""
    return f"{'' if interval(cell, column) else 'about '}{shown(cell, column).value} ms"


def part_text(cell: Cell, part_ms: float) -> str:
    """A part of "why" ends at the same digit as the median that the parts add up to."""
    place = _place(cell, f"{cell['why_time']}_p50")
    return at_place(part_ms, place) if round(part_ms, -place) else f"<{at_place(10**place, place)}"


def add_texts(cells: Sequence[Cell]) -> None:
    """The page and the charts show these, and never round a cell's times themselves."""
    compared_on = sorted({cell["time"] for cell in cells})
    columns = [f"{time}_p{percent}" for time in compared_on for percent in (50, 95)]
    for cell in cells:
        for column in dict.fromkeys((*columns, MEDIAN, FIRST_BYTE, "handshake_ms_p50")):
            for kind, text in zip(("text", "span", "spread"), shown(cell, column), strict=True):
                if text:
                    cell[f"{column}_{kind}"] = text
        total, cpu_ms = f"{cell['why_time']}_p50", cell[SERVER_CPU]
        cell["why_place"] = None if cell[total] is None else _place(cell, total)
        cell[f"{SERVER_CPU}_text"] = None if cpu_ms is None else rough(cpu_ms)


def lacks_interval(cell: Cell) -> bool:
    """For want of time. A median that time-outs hide has no interval either, but no remedy."""
    return (
        cell["outcome"] == "ok"
        and cell[median(cell)] is not None
        and interval(cell, median(cell)) is None
    )
