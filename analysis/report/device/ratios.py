"""The same work done by other code, or by another host."""

import re
from collections.abc import Iterator, Sequence

from pqtls.analysis.report.device.costs import DEFAULT
from pqtls.analysis.report.device.rows import (
    Row,
    doubts,
    duration,
    grouped,
    state_of,
    three_digits,
)


def _twin(name: str) -> str:
    """SLH-DSA has the sizes and the structure of the SPHINCS+ set from which it was made."""
    return re.sub(r"^slhdsa(\w+)$", r"sphincs\1simple", name)


def _ratio(cost: Row, base: Row) -> Row:
    """The interval is the widest that the two medians' own allow."""
    bounded = None not in (cost["low_us"], base["low_us"], cost["high_us"], base["high_us"])
    return {
        "ratio": round(cost["time_us"] / base["time_us"], 5),
        "ratio_low": round(cost["low_us"] / base["high_us"], 5) if bounded else None,
        "ratio_high": round(cost["high_us"] / base["low_us"], 5) if bounded else None,
    }


def implementations(costs: Sequence[Row]) -> Iterator[Row]:
    twins = (cost | {"twin": _twin(cost["algorithm"])} for cost in costs)
    for group in grouped(twins, "kind", "twin", "measure").values():
        if len(group) < 2:
            continue
        group.sort(key=lambda cost: cost["time_us"])
        first = min(cost["prominence"] for cost in group)
        names = " ".join(dict.fromkeys(cost["algorithm"] for cost in group))
        for place, cost in enumerate(group):
            ratio = cost["time_us"] / group[0]["time_us"]
            yield cost | {
                **{"name": names, "prominence": first, "order": first * 100 + place},
                "slot": f"{cost['algorithm']} {cost['implementation']}",
                "label": f"{cost['algorithm']} · {cost['code']}{doubts(cost)}",
                "text": f"{duration(cost['time_us'])} · {three_digits(ratio)}×",
                "ratio": round(ratio, 5),
                "ratio_high": cost["high_us"] and cost["high_us"] / group[0]["time_us"],
                "ratio_low": cost["low_us"] and cost["low_us"] / group[0]["time_us"],
            }


def against_host(own: Sequence[Row], other: Sequence[Row], reference: str) -> Iterator[Row]:
    """Both are rows of `costs.picked`."""
    key = ("kind", "algorithm", "implementation", "measure", "pick")
    theirs = grouped(other, *key)
    for cost in (each for each in own if each["pick"] == DEFAULT):
        for base in theirs.get(tuple(cost[field] for field in key), ()):
            row = cost | state_of([cost, base]) | _ratio(cost, base)
            row["n"] = min(cost["n"], base["n"])
            ratio = row["ratio"]
            yield row | {
                **{"reference": reference, "order": ratio},
                "label": f"{cost['algorithm']} · {cost['implementation']}{doubts(row)}",
                "text": f"{three_digits(ratio) if ratio >= 1 else f'{ratio:#.3g}'}×",
                "here": f"{duration(cost['time_us'])}, {cost['code']}",
                "there": f"{duration(base['time_us'])}, {base['code']}",
            }
