"""Which of the choices on one link and device fit, and which come nearest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pqtls.analysis.budget.table import NO, POST_QUANTUM, UNSETTLED, YES, Row


class Verdict(NamedTuple):
    fitting: list[Row]  # The best first.
    unsettled: list[Row]
    # If nothing fits, the nearest of all. Then the nearest of each more post-quantum kind.
    nearest: list[Row]


def _protection(row: Row) -> int:
    return POST_QUANTUM.index(row["post_quantum"] or POST_QUANTUM[0])


def _size(row: Row) -> float:
    return float(row["monthly_bytes"] or math.inf)


def _distance(row: Row) -> tuple[float, ...]:
    """What a longer interval cures is nearer than what it does not."""
    share = row["missed_share"] or row["missed_share_low"] or 0
    missed = share if row["within_deadline"] == NO else 0
    every_s = row["fits_every_s"] or math.inf
    return row["within_chip"] == NO, missed, row["fits"] != UNSETTLED, every_s, _size(row)


def verdict_of(rows: Sequence[Row]) -> Verdict:
    """The best is the most post-quantum; then one that is standardised; then the smallest."""
    fitting = [row for row in rows if row["fits"] == YES]
    fitting.sort(key=lambda row: (-_protection(row), not row["standard"], _size(row)))
    reached = _protection(fitting[0]) if fitting else -1
    nearest = []
    for row in sorted((row for row in rows if row["fits"] in (NO, UNSETTLED)), key=_distance):
        if _protection(row) > reached:
            nearest.append(row)
            reached = _protection(row)
    return Verdict(fitting, [row for row in rows if row["fits"] == UNSETTLED], nearest)
