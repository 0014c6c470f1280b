"""An algorithm that is far slower or faster on another host than the rest of its family is."""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from pqtls.analysis.model.algorithms import OWN
from pqtls.analysis.report.cells import grouped
from pqtls.analysis.report.device.anomalies.anomaly import (
    HOSTS,
    Anomaly,
    HostFigures,
    Search,
    anomaly,
    classical_half,
    median_text,
)
from pqtls.analysis.report.device.anomalies.surely import Ratio, at_least, can_judge, ratio, times
from pqtls.analysis.report.device.rows import Row

LIMIT = 2.0


class Twins(NamedTuple):
    """One operation on both hosts."""

    here: Row
    there: Row

    @property
    def factor(self) -> float:
        return float(self.here["median_us"] / self.there["median_us"])


def _families(own: HostFigures, other: HostFigures) -> list[list[Twins]]:
    """The same implementation on both; or beside a chip, the default code of each."""
    mixed = bool(own.host.chip) != bool(other.host.chip)
    key = ("kind", "algorithm", "operation", "in_tls" if mixed else "implementation")
    theirs = grouped(filter(can_judge, other.rows), *key)
    families: dict[tuple[str, ...], list[Twins]] = {}
    for row in filter(can_judge, own.rows):
        known = own.algorithm(row)
        if known is None or known.family in (OWN, "unknown") or (mixed and not row["in_tls"]):
            continue
        for twin in theirs.get(tuple(row[field] for field in key), ()):
            codes = row["implementation"], twin["implementation"]
            family = (row["kind"], known.family, classical_half(known), row["operation"], *codes)
            families.setdefault(family, []).append(Twins(row, twin))
    return list(families.values())


def _with_middles(families: Sequence[Sequence[Twins]]) -> Iterator[tuple[Twins, Twins]]:
    """Each member beside its family's middle one. Of two, that is the more usual for the hosts."""
    usual = median([twins.factor for family in families for twins in family] or [1])
    for family in families:
        ordered = sorted(family, key=lambda twins: twins.factor)
        middles = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
        middle = min(middles, key=lambda twins: abs(math.log(twins.factor / usual)))
        yield from ((twins, middle) for twins in family if twins is not middle)


def _apart(own: HostFigures, other: HostFigures, *both: Twins) -> tuple[Ratio, Ratio]:
    """Their product is the larger ratio over the smaller. Each is of one host, and so is paired."""
    less, more = sorted(both, key=lambda twins: twins.factor)
    return ratio(own, more.here, less.here), ratio(other, less.there, more.there)


def _named(
    own: HostFigures, other: HostFigures, twins: Twins, middle: Twins, least: float
) -> Anomaly:
    (here, there), factor = twins, twins.factor / middle.factor
    text = (
        f"{own.name(here)}'s {here['operation']} takes {median_text(here)} on {own.label} "
        f"({here['code']}) and {median_text(there)} on {other.label} ({there['code']}), a ratio of "
        f"{times(twins.factor)}. Its family's is {times(middle.factor)}, that of "
        f"{own.names.shown(middle.here['algorithm'])}. The two ratios are "
        f"{times(max(factor, 1 / factor))} apart, {at_least(least)}."
    )
    return anomaly(HOSTS, (*twins, *middle), other.label, factor, text)


def odd_ratios(own: HostFigures, other: HostFigures) -> Search:
    compared = list(_with_middles(_families(own, other)))
    suspects = [
        (twins, middle, _apart(own, other, twins, middle))
        for twins, middle in compared
        if not 1 / LIMIT <= twins.factor / middle.factor <= LIMIT
    ]
    named = [
        _named(own, other, twins, middle, least)
        for twins, middle, parts in suspects
        if (least := math.prod(part.least(len(suspects)) for part in parts)) > LIMIT
    ]
    return Search(named, len(compared))
