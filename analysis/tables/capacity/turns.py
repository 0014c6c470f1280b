"""A turn of load as a row of `turns.csv`, with the verdict on it."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from pqtls.analysis.model.axes import Settings
from pqtls.analysis.model.link import Link
from pqtls.analysis.store.capacity_evidence import Arrivals, Fate, LoadTurn
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.intervals import finite
from pqtls.analysis.tables.statistics.percentiles import percentile

Row = Mapping[Any, Any]

IN_SERIES = ("warm-up", "memory", "idle")
STAIRCASE = ("approach", "floor", "search")
ASTRAY = 5  # With so many equal verdicts in a row, the search was not near the rate.
LAST_SHARE = 0.2  # Of a turn's arrivals, in which a queue that grows has had time to show.
STOLEN_SHARE = 0.05  # Of either end's cores. With more, a turn is set aside.
ASIDE_AT_FIRST, ASIDE_FOR_EACH = 10, 1  # At most, for each turn that counts.
BUSIEST_TURNS = 3
FLOOR_FAILURES = 2  # In a row. Then no rate meets the limit.


def jitter_ms(link: Link) -> float:
    return link.up.jitter_ms + link.down.jitter_ms


def _quantile(values: Sample, share: float) -> float:
    """One of the values themselves, which may be infinite."""
    return float(np.quantile(values, share, method="lower"))


def ideal_waits_ms(due_ms: Sample, gap_ms: float) -> Sample:
    """At a server that takes exactly `gap_ms` for each arrival, in order: Lindley's recursion."""
    ahead_ms = np.arange(len(due_ms)) * gap_ms - due_ms
    waits_ms: Sample = ahead_ms - np.minimum.accumulate(ahead_ms)
    return waits_ms


def kept_up(due_ms: Sample, latency_ms: Sample, span_ms: float, jitter_ms: float = 0) -> bool:
    """Whether the last arrivals waited no longer than at a server that is just fast enough.

    A short turn ends before the queue of a slightly slower server reaches the limit. The lower
    quartile passes over those that a lost packet has held up.
    """
    beyond_ms = latency_ms - ideal_waits_ms(due_ms, span_ms / len(due_ms))
    last_ms = beyond_ms[int(len(due_ms) * (1 - LAST_SHARE)) :]
    unqueued_ms = _quantile(latency_ms, 0.05)
    return bool(np.isfinite(unqueued_ms) and _quantile(last_ms, 0.25) <= unqueued_ms + jitter_ms)


def _late_share(arrivals: Arrivals, latency_ms: Sample) -> float:
    """How much of the slowest tenth's waiting was for the generator to begin them."""
    unserved = (arrivals.fate == Fate.NO_SOCKET) | np.isinf(arrivals.late_ms)
    slowest = latency_ms >= _quantile(latency_ms, 0.9)
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = arrivals.late_ms / (latency_ms - _quantile(latency_ms, 0.05))
    return round(float(np.where(unserved, 1, np.nan_to_num(shares).clip(0, 1))[slowest].mean()), 4)


def _verdict(turn: LoadTurn, cell: Settings, link: Link, limit_ms: float) -> dict[str, Any]:
    note, arrivals = turn.note, turn.arrivals
    latency_ms = arrivals.connect_ms if cell.primary_time == "connect_ms" else arrivals.done_ms
    # The server may never finish a handshake that the client takes for done.
    latency_ms = np.where(arrivals.fate == Fate.ANSWERED, latency_ms, np.inf)
    answered, ordered = int((arrivals.fate == Fate.ANSWERED).sum()), np.sort(latency_ms)
    row: dict[str, Any] = {"failures": note.n - answered}
    row["broken"] = int(note.broken or bool((arrivals.fate == Fate.REFUSED).all()))
    row |= {f"latency_ms_p{p}": percentile(ordered, p).value for p in (50, 99)}
    row["over_limit"] = int((latency_ms > limit_ms).sum())
    row["connection_ms"] = finite(arrivals.done_ms.min())
    if answered >= 0.99 * note.n:  # Or the rest's work would be in it.
        row["server_cpu_ms"] = 1e3 * note.server_cpu_s / answered
        row["client_cpu_ms"] = 1e3 * note.client_cpu_s / answered
    if note.kind in IN_SERIES:
        return row | {"passed": int(row["over_limit"] < note.n)}
    row["kept_up"] = int(kept_up(arrivals.due_ms, latency_ms, 1e3 * note.span_s, jitter_ms(link)))
    row["passed"] = int(row["kept_up"] and row["over_limit"] <= note.n // 100)
    return row | {"late_share": _late_share(arrivals, latency_ms)}


def turn_row(
    turn: LoadTurn, cell: Settings, link: Link, limit_ms: float, cores: int
) -> dict[str, Any]:
    note = turn.note
    row: dict[str, Any] = {"cell_id": note.cell_id, "kind": note.kind, "n": note.n}
    row |= {"start_s": note.start_s, "span_s": note.span_s}
    if not note.n:
        return row | {"broken": 1, "passed": 0}
    row |= _verdict(turn, cell, link, limit_ms)
    row |= {"client_bytes": note.sent_bytes, "server_bytes": note.received_bytes}
    row["server_yardstick_ms"] = note.server_yardstick_ms
    if note.memory_bytes is not None:
        row["server_memory_bytes"] = round(note.memory_bytes / note.n)
    if note.kind not in IN_SERIES:
        core_s = cores * note.span_s
        row["offered_per_s"] = note.n / note.span_s
        row["server_busy_share"] = max(note.server_busy_s, note.server_cpu_s) / core_s
        other_s = note.server_busy_s - note.server_cpu_s - note.server_interrupts_s
        row["server_other_share"] = max(0, other_s, note.server_stolen_s) / core_s
        thread_s = note.threads * note.span_s
        row["client_busy_share"] = note.client_cpu_s / thread_s
        row["stolen_share"] = max(note.server_stolen_s / core_s, note.client_stolen_s / thread_s)
    return {name: round(x, 6) if isinstance(x, float) else x for name, x in row.items()}


def undisturbed(turns: Sequence[Row]) -> list[Row]:
    """A cell's turns, less those from which a hypervisor took time, whether they passed or not.

    On a host that loses time throughout, some of them count all the same.
    """
    kept: list[Row] = []
    for number, turn in enumerate(turns):
        spare = ASIDE_AT_FIRST + ASIDE_FOR_EACH * len(kept) > number - len(kept)
        if turn["broken"] or not (spare and turn.get("stolen_share", 0) > STOLEN_SHARE):
            kept.append(turn)
    return kept


def of_kind(turns: Sequence[Row], *kinds: str) -> list[Row]:
    return [turn for turn in turns if turn["kind"] in kinds]


def counted_turns(turns: Sequence[Row]) -> list[Row]:
    """Those whose offered rates give the cell's."""
    steps = of_kind(turns, *STAIRCASE)
    streaks = (list(streak) for _, streak in groupby(steps, key=lambda turn: turn["passed"]))
    return [turn for each in streaks if len(each) < ASTRAY for turn in of_kind(each, "search")]


def turns_by_cell(table: pd.DataFrame) -> dict[str, list[Row]]:
    """The undisturbed ones of turns.csv."""
    return {str(key): undisturbed(own.to_dict("records")) for key, own in table.groupby("cell_id")}


def cpu_turns(turns: Sequence[Row], limited_by: str) -> list[Row]:
    """Those that give a cell's CPU time: the ones in which its server was busiest."""
    known, counted = (
        [turn for turn in each if turn.get("server_cpu_ms", 0) > 0]
        for each in (turns, counted_turns(turns))
    )
    if own := (limited_by != "server" and of_kind(known, "cost")) or counted:
        return own
    tried = sorted(of_kind(known, *STAIRCASE), key=lambda turn: -turn["offered_per_s"])
    return tried[:BUSIEST_TURNS] or of_kind(known, "idle")


def values(rows: Sequence[Row], column: str) -> Sample:
    return np.array([row.get(column) for row in rows], dtype=float)


def meets_nothing(turns: Sequence[Row]) -> bool:
    """Whether a cell's turns show that even the lightest load misses the limit."""
    last = of_kind(turns, *STAIRCASE)[-FLOOR_FAILURES:]
    at_floor = [turn for turn in of_kind(last, "floor") if not turn["passed"]]
    idle = of_kind(turns, "idle")
    return len(at_floor) == FLOOR_FAILURES or any(not turn["passed"] for turn in idle)
