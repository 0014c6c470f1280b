"""The same work done by other code, or by another host."""

import re
from collections.abc import Iterator, Sequence

from pqtls.analysis.report.device.costs import DEFAULT
from pqtls.analysis.report.device.pairing import Pairing, side_by_side
from pqtls.analysis.report.device.rows import Row, doubts, grouped, state_of, time_of
from pqtls.analysis.tables.bench.precision import digits_of, significant
from pqtls.analysis.tables.statistics.percentiles import Estimate


def _twin(name: str) -> str:
    """SLH-DSA has the sizes and the structure of the SPHINCS+ set from which it was made."""
    return re.sub(r"^slhdsa(\w+)$", r"sphincs\1simple", name)


def _ratio(ratio: Estimate) -> Row:
    ends = {"ratio": ratio.value, "ratio_low": ratio.low, "ratio_high": ratio.high}
    digits = digits_of(ratio.value, ratio.low, ratio.high)
    return {
        **{name: value and round(value, 5) for name, value in ends.items()},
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
        names = " ".join(dict.fromkeys(cost["algorithm"] for cost in group))
        for place, cost in enumerate(group):
            ratio = _ratio(pairing.ratio(cost, group[0]) if place else Estimate(1))
            yield cost | {
                **{"name": names, "prominence": first, "order": first * 100 + place},
                "slot": f"{cost['algorithm']} {cost['implementation']}",
                "label": f"{cost['algorithm']} · {cost['code']}{doubts(cost)}",
                "text": f"{time_of(cost)} · {ratio['ratio_text']}",
                **ratio,
            }


def against_host(own: Sequence[Row], other: Sequence[Row], reference: str) -> Iterator[Row]:
    """Both are rows of `costs.picked`."""
    key = ("kind", "algorithm", "implementation", "measure", "pick")
    theirs = grouped(other, *key)
    for cost in (each for each in own if each["pick"] == DEFAULT):
        for base in theirs.get(tuple(cost[field] for field in key), ()):
            row = cost | state_of([cost, base]) | _ratio(side_by_side(cost, base))
            row["n"] = min(cost["n"], base["n"])
            yield row | {
                **{"reference": reference, "order": row["ratio"]},
                "label": f"{cost['algorithm']} · {cost['implementation']}{doubts(row)}",
                "text": row["ratio_text"],
                "here": f"{time_of(cost)}, {cost['code']}",
                "there": f"{time_of(base)}, {base['code']}",
            }
