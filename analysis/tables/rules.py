"""Rules about a row of `summary.csv`, such as `server_bytes<=8000`. See docs/guides/ci.md.

Units and names within a value are read by `testbed.scenario`, as all that users type is.
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pqtls.analysis.store.csv_text import is_numeric

Row = Mapping[Any, Any]
Value = float | str
Unit = Literal["text", "bytes", "ms", "s", "kbit", "share", "count"]

ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    "<": operator.lt,
    ">=": operator.ge,
    ">": operator.gt,
}
OPERATORS = (*ORDERS, "=", "!=")
_UNITS: dict[Unit, str] = {
    "bytes": "_bytes(_|$)",
    "ms": "_ms(_|$)",
    "s": "(?<!_per)_s$",
    "kbit": "_kbit$",
    "share": "(^|_)(share|rate|loss)(_|$)",
}


def unit_of(column: str) -> Unit:
    """By its name, so that a rule can be refused before there is a table."""
    if not is_numeric(column):
        return "text"
    return next((unit for unit, pattern in _UNITS.items() if re.search(pattern, column)), "count")


def value_in(row: Row, column: str) -> Value | None:
    """None if it is empty, or if the run is older than the column."""
    value: Value | None = row.get(column)
    if column == "failures" and not row["n"]:  # Its 0 would speak for a cell that never ran.
        return None
    return None if value == "" or value != value else value


@dataclass(frozen=True)
class Rule:
    column: str
    operator: str
    values: tuple[Value, ...]  # In the column's unit. Of several, `=` wants one, and `!=` none.
    typed: str  # The values, as the user wrote them.

    def __str__(self) -> str:
        gap = " " * (not self.typed[0].isalnum())  # Or a name's `=` would join the operator.
        return f"{self.column}{self.operator}{gap}{self.typed}"

    def holds(self, row: Row) -> bool:
        """Never of an empty value, whatever the operator."""
        if (value := value_in(row, self.column)) is None:
            return False
        if order := ORDERS.get(self.operator):
            return order(value, self.values[0])
        return (value in self.values) == (self.operator == "=")
