"""The same work done by other code, paired by round, or by another host."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pqtls.analysis.report.cells import PICTURE_FLAGS, grouped
from pqtls.analysis.report.device.costs import DEFAULT, operations_of
from pqtls.analysis.report.device.rows import Row, doubts, flags_on, state_of, time_of
from pqtls.analysis.tables.bench.figures import series_by_name, total
from pqtls.analysis.tables.bench.precision import digits_of, significant
from pqtls.analysis.tables.statistics.paired import Series, paired_ratio, unpaired
from pqtls.analysis.tables.statistics.percentiles import Estimate

_CODE = ("kind", "algorithm", "implementation")
Key = tuple[object, ...]


def _key(cost: Row) -> Key:
    return tuple(cost[field] for field in (*_CODE, "measure", "message_bytes"))


def side_by_side(cost: Row, base: Row) -> Estimate:
    """The ratio of two medians, with the widest interval that their own allow."""
    own, other = (Estimate(row["time_us"], row["low_us"], row["high_us"]) for row in (cost, base))
    found = unpaired(own, other, np.divide)
    return Estimate(found.value) if None in (found.low, found.high) else found


class Pairing:
    """Its methods take rows of `costs.costs`. Format 1 and a chip have no turns to pair."""

    def __init__(self, turns: pd.DataFrame, host: str) -> None:
        own = turns[turns["host"] == host]
        self._operations = {name[1:]: series for name, series in series_by_name(own).items()}
        self._totals: dict[Key, Series | None] = {}
        self._ratios: dict[tuple[Key, Key], Estimate] = {}

    def of_operation(self, row: Row, operation: str) -> Series | None:
        """The turns of the row's code, at its message if the operation takes one."""
        name = (*(row[field] for field in _CODE), operation)
        found = (self._operations.get((*name, size)) for size in (row["message_bytes"], 0))
        return next(filter(None, found), None)

    def _series(self, cost: Row) -> Series | None:
        if (key := _key(cost)) not in self._totals:
            names = operations_of(cost["measure"], cost["implementation"])
            parts = [self.of_operation(cost, name) for name in names]
            self._totals[key] = total([part for part in parts if part]) if all(parts) else None
        return self._totals[key]

    def ratio(self, cost: Row, base: Row) -> Estimate:
        if (key := (_key(cost), _key(base))) not in self._ratios:
            own, other = self._series(cost), self._series(base)
            paired = paired_ratio(own, other) if own and other else Estimate()
            bounded = None not in (paired.low, paired.high)
            self._ratios[key] = paired if bounded else side_by_side(cost, base)
        return self._ratios[key]

    def surely_faster(self, cost: Row, other: Row) -> bool:
        if None in (cost["high_us"], other["low_us"]) or cost["time_us"] >= other["time_us"]:
            return False
        # Far apart, they need no pairing, and most of a ranking's thousands of pairs are.
        if 2 * cost["high_us"] < other["low_us"]:
            return True
        high = self.ratio(cost, other).high
        return high is not None and high < 1


def _twin(name: str) -> str:
    """SLH-DSA has the sizes and the structure of the SPHINCS+ set from which it was made."""
    return re.sub(r"^slhdsa(\w+)$", r"sphincs\1simple", name)


def _ratio(ratio: Estimate) -> Row:
    ends = {"ratio": ratio.value, "ratio_low": ratio.low, "ratio_high": ratio.high}
    digits = digits_of(ratio.value, ratio.low, ratio.high)
    return {
        **{name: value and float(f"{value:.6g}") for name, value in ends.items()},
        "ratio_text": f"{significant(ratio.value or 0, digits)}×",
    }


def implementations(costs: Sequence[Row], pairing: Pairing) -> Iterator[Row]:
    """Each against the fastest of its algorithm, paired by round."""
    twins = (cost | {"twin": _twin(cost["algorithm"])} for cost in costs)
    for group in grouped(twins, "kind", "twin", "measure").values():
        if len(group) < 2:
            continue
        group.sort(key=lambda cost: cost["time_us"])
        first = min(cost["prominence"] for cost in group)
        # A search for either twin finds both.
        names = {f: " ".join(dict.fromkeys(cost[f] for cost in group)) for f in ("name", "ids")}
        for place, cost in enumerate(group):
            ratio = _ratio(pairing.ratio(cost, group[0]) if place else Estimate(1))
            yield cost | {
                **names,
                **{"prominence": first, "order": first * 100 + place},
                "slot": f"{cost['algorithm']} {cost['implementation']}",
                "label": f"{cost['name']} · {cost['code']}{doubts(cost)}",
                "text": f"{time_of(cost)} · {ratio['ratio_text']}",
                **ratio,
            }


def against_host(own: Sequence[Row], other: Sequence[Row], reference: str) -> Iterator[Row]:
    """Both are rows of `costs.picked`. A chip's default code is another than a Linux host's."""
    key = ("kind", "algorithm", "measure", "pick")
    theirs = grouped(other, *key)
    for cost in (each for each in own if each["pick"] == DEFAULT):
        for base in theirs.get(tuple(cost[field] for field in key), ()):
            row = cost | state_of([cost, base]) | _ratio(side_by_side(cost, base))
            row["n"] = min(cost["n"], base["n"])
            # QEMU's times stay in doubt beside a chip's, which are a model's.
            row["modelled"] &= all(each["modelled"] for each in (cost, base) if each["emulated"])
            row |= {"too_big": cost["too_big"], "low_us": row["ratio_low"] and cost["low_us"]}
            own_flags = {column: cost[column] for column in PICTURE_FLAGS}
            marks = doubts(row | own_flags, elsewhere=flags_on(base, reference))
            yield row | {
                **{"reference": reference, "order": row["ratio"]},
                "label": f"{cost['name']} · {cost['implementation']}{marks}",
                "flagged_host": reference if cost["modelled"] or not cost["flags"] else None,
                "text": row["ratio_text"],
                "here": f"{time_of(cost)}, {cost['code']}",
                "there": f"{time_of(base)}, {base['code']}",
            }
