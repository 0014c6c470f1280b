"""Holds a run's cells against rules. See docs/guides/ci.md."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.capture import ip_bytes
from pqtls.analysis.capture.figures import QUIC_COLUMNS
from pqtls.analysis.tables.latency import deadlines
from pqtls.analysis.tables.latency.summary import QUIC_STACKS
from pqtls.analysis.tables.results import Run
from pqtls.analysis.tables.rules import Row, Rule, Value, value_in

# `run` fails on a failed cell, whose figures may yet meet every rule.
NOT_FAILED = Rule("outcome", "!=", ("failed",), "failed")


@dataclass(frozen=True)
class Miss:
    cell_id: str
    rule: Rule
    value: Value | None
    why_empty: str  # A clause, if the cause is known.


@dataclass(frozen=True)
class Judgement:
    judged: int  # Cells.
    misses: tuple[Miss, ...]
    unmeasured: tuple[str, ...]  # The ids of cells that have no row.
    unfinished: tuple[Path, ...]

    @property
    def passed(self) -> bool:
        return not (self.misses or self.unmeasured or self.unfinished)


def judge(shards: Sequence[Run], rules: Sequence[Rule], cell_ids: Sequence[str]) -> Judgement:
    """`shards` are one run, or its parts. Each of `cell_ids` must be there and meet every rule."""
    if not any(rule.column == "outcome" for rule in rules):
        rules = [*rules, NOT_FAILED]
    rows = {row["cell_id"]: row for run in shards for row in run.summary.to_dict("records")}
    unshaped = shards[0].manifest.unshaped_links
    misses = []
    for row in (rows[cell_id] for cell_id in cell_ids if cell_id in rows):
        for rule in (rule for rule in rules if not rule.holds(row)):
            value = value_in(row, rule.column)
            why = _why_empty(row, rule.column, row["link"] in unshaped) if value is None else ""
            misses.append(Miss(row["cell_id"], rule, value, why))
    unmeasured = tuple(cell_id for cell_id in cell_ids if cell_id not in rows)
    unfinished = tuple(run.folder for run in shards if not run.manifest.finished)
    return Judgement(len(cell_ids) - len(unmeasured), tuple(misses), unmeasured, unfinished)


def _why_empty(row: Row, column: str, unshaped: bool) -> str:
    if row["outcome"] != "ok":
        return "the cell failed" if row["outcome"] == "failed" else "the cell is unsupported"
    if column in deadlines.COLUMNS:
        if value_in(row, "deadline_ms") is None:
            return "the run has no deadline"
        if column == deadlines.SHARE:
            return "attempts timed out before the deadline"
        return "too short a run for times so near the deadline"
    if column in ip_bytes.COLUMNS:
        return "no capture shows all of the real path's packets"
    if column not in row:
        return "the run is older than this column"
    if row["transport"] == "quic" and column.startswith("tcp_ms"):
        return "the cell is over QUIC"
    if row["transport"] == "tcp" and column in (*QUIC_COLUMNS, *QUIC_STACKS):
        return "the cell is over TCP"
    if column == "link_busy_share":
        return "the link has no rate"
    if column.startswith(("handshakes_per_s", "server_cpu_ms_low", "server_cpu_ms_high")):
        return "too few turns"
    if column == "padding_to_save_bytes":
        return "no padding would save a round trip"
    if column == "round_trips" and unshaped:
        return "the path is too short to show round trips"
    if re.search(r"_p\d+(_low|_high)$|_p9\d$", column):
        return "too few attempts, too short a run, or time-outs"
    return ""
