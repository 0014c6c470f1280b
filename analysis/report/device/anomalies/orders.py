"""Two times of one host that are in the wrong order: by their levels, or by their code."""

import re
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from pqtls.analysis.model.algorithms import OWN, Algorithm
from pqtls.analysis.report.cells import grouped
from pqtls.analysis.report.device.anomalies.anomaly import (
    CODE,
    LEVEL,
    Anomaly,
    HostFigures,
    Search,
    anomaly,
    classical_half,
    median_text,
)
from pqtls.analysis.report.device.anomalies.surely import at_least, can_judge, ratio, times
from pqtls.analysis.report.device.rows import Row
from pqtls.analysis.tables.bench.implementations import LIBOQS, PORTABLE

# Two builds of the same code differ by a tenth, as Falcon's verification does with and without
# AVX2. A limit that near would name it in one bench and not in the next.
LIMIT = 1.2
# Each set has trees of its own height and number, so 256s signs with fewer hashes than 192s.
UNORDERED_FAMILIES = ("sphincs", "slhdsa")
# A signature takes 5.1 tries at level 3, and only 3.85 at level 5 (FIPS 204, Table 1).
FEWER_TRIES = {("mldsa", "sign", 3, 5), ("dilithium", "sign", 3, 5)}
# What is a name's size and not its variant. UOV's Is has a smaller field than Ip, III and V.
_SIZE = re.compile(r"\d+|(?<=OV_)(Ip|III|V)")


class Order(NamedTuple):
    check: str
    cheap: Row  # The one that should be the faster.
    costly: Row


def _variant(algorithm: Algorithm) -> tuple[str, ...]:
    return algorithm.family, classical_half(algorithm), _SIZE.sub("", algorithm.plain_name)


def _by_level(figures: HostFigures, rows: list[Row]) -> Iterator[Order]:
    rated = [
        row | {"variant": _variant(known), "level": known.nist_level}
        for row in rows
        if (known := figures.algorithm(row)) and known.nist_level
        if known.family not in (*UNORDERED_FAMILIES, OWN)
    ]
    for group in grouped(rated, "kind", "variant", "implementation", "code", "operation").values():
        for lower, higher in permutations(group, 2):
            levels = lower["level"], higher["level"]
            by_design = (lower["variant"][0], lower["operation"], *levels) in FEWER_TRIES
            if levels[0] < levels[1] and not by_design:
                yield Order(LEVEL, lower, higher)


def _by_code(rows: list[Row]) -> Iterator[Order]:
    for group in grouped(rows, "kind", "algorithm", "operation").values():
        codes = {row["implementation"]: row for row in group}
        optimised, portable = codes.get(LIBOQS), codes.get(PORTABLE)
        if optimised and portable and optimised["code"] != portable["code"]:
            yield Order(CODE, optimised, portable)


def _named(figures: HostFigures, order: Order, factor: float, least: float) -> Anomaly:
    check, cheap, costly = order
    how = f"{times(factor)} as long, {at_least(least)}"
    calls = f"The medians are of {cheap['n']:,.0f} and {costly['n']:,.0f} calls."
    if check == CODE:
        text = (
            f"{figures.name(cheap)}'s {cheap['operation']} takes {median_text(cheap)} with "
            f"{cheap['code']}, but {median_text(costly)} with {costly['code']}. The optimised "
            f"code takes {how}. {calls}"
        )
        return anomaly(CODE, (cheap, costly), PORTABLE, factor, text)
    higher, lower = (figures.names.shown(row["algorithm"]) for row in (costly, cheap))
    text = (
        f"With {cheap['code']}, {cheap['operation']} takes {median_text(costly)} for "
        f"{higher} (level {costly['level']}), but {median_text(cheap)} for "
        f"{lower} (level {cheap['level']}). The lower level takes {how}. {calls}"
    )
    return anomaly(LEVEL, (costly, cheap), cheap["algorithm"], factor, text)


def wrong_orders(figures: HostFigures) -> Search:
    rows = list(filter(can_judge, figures.rows))
    orders = [*_by_level(figures, rows), *_by_code(rows)]
    suspects = [
        (order, found)
        for order in orders
        if order.cheap["median_us"] > order.costly["median_us"]
        if (found := ratio(figures, order.cheap, order.costly)).value > LIMIT
    ]
    named = [
        _named(figures, order, found.value, least)
        for order, found in suspects
        if (least := found.least(len(suspects))) > LIMIT
    ]
    return Search(named, len(orders))
