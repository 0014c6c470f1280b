"""`--where`: the rows that meet some rules.

Rules are written as for `--expect`. Here the rows are known, so a value may also be a list, a
published name, or `none` for an empty one.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.report.paper.names import (
    MAX_LISTED,
    RATES,
    label,
    listed,
    typed,
    value_of,
    values_in,
)
from pqtls.analysis.report.paper.quantities import Row
from pqtls.analysis.tables.rules import ORDERS, Unit, unit_of
from pqtls.testbed.console import warn
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.rules import Parts, read_values, split_rules
from pqtls.testbed.scenario.values.text import at, fold, is_none, nearest, shown


def _unit(rows: Sequence[Row], column: str) -> Unit:
    if column == "level":  # It has an order, though some of its values are words.
        return "count"
    numeric = any(isinstance(row.get(column), int | float) for row in rows)
    return "count" if numeric and unit_of(column) == "text" else unit_of(column)


def parts_of(texts: Sequence[str], rows: Sequence[Row], table: str) -> list[Parts]:
    fields = dict.fromkeys(name for row in rows for name in row)
    tables, found = {table: [name for name in fields if not name.startswith("_")]}, []
    for text in texts:
        column, _, value = text.partition("=")
        if value and any(row.get(column) == value for row in rows):  # Whatever signs it holds.
            found.append(Parts(column, "=", value))
        else:
            found += split_rules([text], tables, lambda name: _unit(rows, name))
    return found


def _spelling(text: str) -> str:
    """`ML-KEM-768 x ML-DSA-44` and `mlkem768-mldsa44` are one pair."""
    return fold(text.replace(" x ", "").replace("×", ""))


def _named(catalogue: Catalogue, column: str, text: str, present: Sequence[Any]) -> Iterator[Any]:
    """The values in a list. A link's own name may hold commas, so the longest match goes first."""
    known = {_spelling(name): v for v in present for name in (label(column, v), typed(v))}
    items = text.split(",")
    while items:
        for count in range(len(items), 0, -1):
            name = ",".join(items[:count]).strip()
            if name in present or _spelling(name) in known:
                yield name if name in present else known[_spelling(name)]
                break
        else:
            yield from read_values(catalogue, column, name, "text") if name else ()
        del items[:count]


def _numbers(catalogue: Catalogue, column: str, text: str, unit: Unit) -> Iterator[Any]:
    for item in units.split_numbers(text, sizes=unit == "bytes"):
        if column in RATES and (is_none(item) or fold(item) == "unlimited"):
            yield math.inf
        elif is_none(item):
            yield None
        else:
            yield from read_values(catalogue, column, item, unit)


def _test(catalogue: Catalogue, rule: Parts, rows: Sequence[Row]) -> Callable[[Any], bool]:
    column, operator, text = rule
    unit, present = _unit(rows, column), values_in(rows, column)
    if order := ORDERS.get(operator):
        (bound,) = read_values(catalogue, column, text, unit)

        def within(value: Any) -> bool:
            known = value.isdecimal() if isinstance(value, str) else value is not None
            return known and order(float(value), bound)

        return within
    if unit == "text" or column == "level":
        wanted = list(_named(catalogue, column, text, present))
    else:
        wanted = list(_numbers(catalogue, column, text, unit))
    absent = [value for value in wanted if value not in present]
    if absent and (operator == "!=" or len(absent) < len(wanted)):
        warn(f"No row has {column}={listed(absent)}. There is {listed(present)}.")
    return lambda value: (value in wanted) == (operator == "=")


def _nothing_left(rule: Parts, rows: Sequence[Row], earlier: Sequence[Parts]) -> PqtlsError:
    present = values_in(rows, rule.column)
    known = [value for value in present if value is not None]
    found = f"{rule.column} is {listed(present)}"
    if len(known) > MAX_LISTED and not isinstance(known[0], str):
        found = f"{rule.column} goes from {typed(min(known))} to {typed(max(known))}"
    among = f"With {' and '.join(map(''.join, earlier))}, " if earlier else "Here "
    words = [value for value in known if isinstance(value, str) and rule.operator == "="]
    guess = "".join(f" Did you mean {name}?" for name in nearest(rule.value, words, 1))
    return PqtlsError(f"{shown(''.join(rule))} leaves nothing. {among}{found}.{guess}")


def selected(
    rows: Sequence[Row], texts: Sequence[str], catalogue: Catalogue, table: str = "summary.csv"
) -> list[Row]:
    """Those that meet every rule. A rule may name any of the rows' fields. None left is refused."""
    kept = list(rows)
    with at("--where"):
        rules = parts_of(texts, rows, table)
        for number, rule in enumerate(rules):
            with at(f"In {shown(''.join(rule))}"):
                holds = _test(catalogue, rule, rows)
            if not (left := [row for row in kept if holds(value_of(row, rule.column))]):
                raise _nothing_left(rule, kept, rules[:number])
            kept = left
    return kept
