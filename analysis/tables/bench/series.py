"""The turns of a bench's rows, for comparisons that are paired by round."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pqtls.analysis.store.bench_results import NAMES
from pqtls.analysis.tables.statistics.paired import Series

# The values of `NAMES`. What a row lacks is "" for its implementation and 0 for its message.
Name = tuple[Any, ...]


def series_by_name(turns: pd.DataFrame, column: str = "median_us") -> dict[Name, Series]:
    """From turns.csv: a value for each turn, in the order of the rounds."""
    table = turns.astype({"implementation": object, "message_bytes": float}).sort_values("round")
    table = table.fillna({"implementation": "", "message_bytes": 0})
    values, rounds, at_s = (table[name].to_numpy(float) for name in (column, "round", "at_s"))
    groups: dict[Any, Any] = table.groupby(list(NAMES)).indices
    return {name: Series(values[rows], rounds[rows], at_s[rows]) for name, rows in groups.items()}


def total(parts: Sequence[Series]) -> Series:
    """Round by round, of one job's operations."""
    rounds = reduce(np.intersect1d, (part.rounds for part in parts))
    places = [np.searchsorted(part.rounds, rounds) for part in parts]
    values = np.sum([part.values[own] for part, own in zip(parts, places, strict=True)], axis=0)
    return Series(values, rounds, parts[0].at_s[places[0]])
