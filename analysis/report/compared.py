"""One cell against another of the same run, paired by round, and who is fastest."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np

from pqtls.analysis.model.axes import PRIMARY_TIMES
from pqtls.analysis.report.cells import Cell, by_size
from pqtls.analysis.report.times import common_time, interval, median, rough, span_text
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.store.run_folder import HANDSHAKES
from pqtls.analysis.tables.results import Run
from pqtls.analysis.tables.statistics import paired
from pqtls.analysis.tables.statistics.percentiles import Estimate
from pqtls.analysis.tables.statistics.rounding import rounded

# Each pair is set against this many leaders, since a whole matrix has 16 million pairs of pairs.
MAX_RIVALS = 4

Reader = Callable[[str], dict[str, paired.Series]]  # Gives each cell's series of a time.


@lru_cache(maxsize=8)
def _read_series(path: Path, modified_ns: int, unshaped: frozenset[str]) -> Reader:
    """It reads the file when it is first called.

    The terminal, the page and the exports all ask, and a whole matrix takes seconds to read.
    """
    table = cache(partial(read_csv, path, {*paired.SERIES_COLUMNS, *PRIMARY_TIMES}.__contains__))
    return cache(lambda time: paired.series_of(table(), time, unshaped))


class Comparisons:
    """Of the cells of one run, or of one set of shards."""

    def __init__(self, shards: Sequence[Run] = ()) -> None:
        self._readers: dict[str, Reader] = {}  # By the cell's id.
        for run in shards:
            if (path := run.folder.resolve() / HANDSHAKES).exists():  # It may not be passed on.
                reader = _read_series(path, path.stat().st_mtime_ns, run.manifest.unshaped_links)
                self._readers |= dict.fromkeys(run.manifest.notes, reader)
        self._known: dict[tuple[str, str, str, np.ufunc], Estimate] = {}

    def series(self, cell: Cell, time: str) -> paired.Series | None:
        reader = self._readers.get(cell["cell_id"])
        return reader(time).get(cell["cell_id"]) if reader else None

    def _estimate(self, cell: Cell, other: Cell, time: str, combine: np.ufunc) -> Estimate:
        if None in (cell[f"{time}_p50"], other[f"{time}_p50"]):
            return Estimate()
        # Format 1 has no rounds, and each shard has rounds of its own.
        together = self._readers.get(cell["cell_id"]) is self._readers.get(other["cell_id"])
        if together and None not in (cell["stretches"], other["stretches"]):
            one, two = self.series(cell, time), self.series(other, time)
            if one and two and (found := paired.combined(one, two, combine)).value is not None:
                return found
        return by_own_intervals(cell, other, time, combine)

    def _once(self, cell: Cell, other: Cell, time: str, combine: np.ufunc) -> Estimate:
        key = cell["cell_id"], other["cell_id"], time, combine
        if key not in self._known:
            self._known[key] = self._estimate(cell, other, time, combine)
        return self._known[key]

    def ratio(self, cell: Cell, other: Cell, time: str) -> Estimate:
        return self._once(cell, other, time, np.divide)

    def difference(self, cell: Cell, other: Cell, time: str) -> Estimate:
        return self._once(cell, other, time, np.subtract)

    def extra_text(self, cell: Cell, other: Cell, time: str) -> str:
        """The difference. The host's drift blurs that more than the ratio, which may stand in."""
        later, ratio = self.difference(cell, other, time), self.ratio(cell, other, time)
        difference = _text(later, 0, " ms", signed)  # Such as `+52.0 ms (+51.6 to +52.3)`.
        return ratio_text(ratio) if is_clear(ratio, 1) and not is_clear(later, 0) else difference

    def surely_slower(self, cell: Cell, other: Cell) -> bool:
        time = common_time((cell, other))
        if (apart := slower_by_own_intervals(cell, other, time)) is not None:
            return apart  # Most of a matrix, which so needs no pairing.
        low = self.ratio(cell, other, time).low
        return low is not None and low > 1

    def fastest(self, cells: Sequence[Cell]) -> list[Cell]:
        """Those that no leader is surely faster than, smallest first. Each has an interval."""
        ranked = ranked_by_time(cells)
        rivals = leaders(ranked)
        unbeaten = [
            cell
            for cell in ranked
            if not any(rival is not cell and self.surely_slower(cell, rival) for rival in rivals)
        ]
        # Pairs that met in different rounds can beat each other in a circle.
        return sorted(unbeaten or ranked[:MAX_RIVALS], key=by_size)


def ranked_by_time(cells: Sequence[Cell]) -> list[Cell]:
    """Those that have an interval, from the lowest median."""
    return sorted((c for c in cells if interval(c, median(c))), key=lambda c: c[median(c)])


def leaders(ranked: Sequence[Cell]) -> list[Cell]:
    """Those with the lowest medians, and the one with the lowest upper end of an interval."""
    surest = sorted(ranked, key=lambda cell: (interval(cell, median(cell)) or (0, 0))[1])
    return [*ranked[:MAX_RIVALS], *surest[:1]]


def slower_by_own_intervals(cell: Cell, other: Cell, time: str) -> bool | None:
    """None unless the two cells' intervals lie apart."""
    own, theirs = (interval(each, f"{time}_p50") for each in (cell, other))
    if own and theirs and (own[0] > theirs[1] or own[1] < theirs[0]):
        return own[0] > theirs[1]
    return None


def by_own_intervals(cell: Cell, other: Cell, time: str, combine: np.ufunc) -> Estimate:
    """Unpaired, so it is sure only where the two cells' intervals do not overlap."""
    column = f"{time}_p50"
    own, theirs = (Estimate(each[column], *interval(each, column) or ()) for each in (cell, other))
    return paired.unpaired(own, theirs, combine)


def is_clear(found: Estimate, same: float) -> bool:
    """Whether the interval leaves out `same`: 0 for a difference, and 1 for a ratio."""
    return (found.low is not None and found.low > same) or (
        found.high is not None and found.high < same
    )


def signed(text: str) -> str:
    return text if text.startswith("-") or not text.strip("0.") else f"+{text}"


def _text(found: Estimate, same: float, unit: str, look: Callable[[str], str]) -> str:
    if found.value is None:
        return "no median"
    value, low, high = map(look, rounded(found.value, found.low, found.high))
    if found.low is None and found.high is None:
        # What a ratio says is how far it is from 1, so near 1 it keeps its third digit.
        near = 0.5 < found.value < 2 and same
        return f"about {value if near else look(rough(found.value))}{unit} (no interval)"
    if not (clear := is_clear(found, same)):  # The value is left out, so it asks for no digits.
        _, low, high = map(look, rounded(None, found.low, found.high))
    span = span_text(None if found.low is None else low, None if found.high is None else high)
    return f"{value}{unit} ({span})" if clear else f"no clear difference ({span}{unit})"


def ratio_text(found: Estimate) -> str:
    """Such as `1.52× (1.49 to 1.56)`."""
    return _text(found, 1, "×", str)
