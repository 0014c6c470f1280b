"""One cell against another of the same run, paired by round, and who is fastest."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from pqtls.analysis.model.axes import PRIMARY_TIMES
from pqtls.analysis.report.cells import Cell, baselines, by_size, measured
from pqtls.analysis.report.times import common_time, interval, median, rough, span_text
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.store.run_folder import HANDSHAKES
from pqtls.analysis.tables.results import Run
from pqtls.analysis.tables.statistics.paired import (
    SERIES_COLUMNS,
    Series,
    paired_difference,
    paired_ratio,
    series_of,
    unpaired,
)
from pqtls.analysis.tables.statistics.percentiles import Estimate
from pqtls.analysis.tables.statistics.rounding import rounded

NO_DIFFERENCE = "no clear difference"
# Each pair is set against this many leaders, since a whole matrix has 16 million pairs of pairs.
MAX_RIVALS = 4


class _Attempts:
    """A run's handshakes.csv, as a series for each cell and time."""

    def __init__(self, path: Path) -> None:
        self._table = read_csv(path, {*SERIES_COLUMNS, *PRIMARY_TIMES}.__contains__)
        self._series: dict[str, dict[str, Series]] = {}

    def series(self, time: str) -> dict[str, Series]:
        if time not in self._series:
            self._series[time] = series_of(self._table, time) if time in self._table else {}
        return self._series[time]


@lru_cache(maxsize=8)
def _attempts(path: Path, modified_ns: int) -> _Attempts:
    """The terminal, the page and the exports all ask, and a whole matrix takes seconds to read."""
    return _Attempts(path)


class Comparisons:
    """Of the cells of one run, or of one set of shards."""

    def __init__(self, shards: Sequence[Run] = ()) -> None:
        self._folders = {
            note.cell_id: run.folder
            for run in shards
            if (run.folder / HANDSHAKES).exists()  # A run may be passed on without it.
            for note in run.manifest.cells
        }
        self._read: dict[Path, _Attempts] = {}
        self._ratios: dict[tuple[str, str, str], Estimate] = {}

    def series(self, cell: Cell, time: str) -> Series | None:
        if (folder := self._folders.get(cell["cell_id"])) is None:
            return None
        if folder not in self._read:
            path = folder.resolve() / HANDSHAKES
            self._read[folder] = _attempts(path, path.stat().st_mtime_ns)
        return self._read[folder].series(time).get(cell["cell_id"])

    def _estimate(
        self,
        cell: Cell,
        other: Cell,
        time: str,
        paired: Callable[[Series, Series], Estimate],
        unpaired: Callable[[Cell, Cell, str], Estimate],
    ) -> Estimate:
        if None in (cell[f"{time}_p50"], other[f"{time}_p50"]):
            return Estimate()
        # Format 1 has no rounds, and each shard has rounds of its own.
        together = self._folders.get(cell["cell_id"]) == self._folders.get(other["cell_id"])
        if together and None not in (cell["stretches"], other["stretches"]):
            one, two = self.series(cell, time), self.series(other, time)
            if one is not None and two is not None:
                found = paired(one, two)
                if found.value is not None:
                    return found
        return unpaired(cell, other, time)

    def ratio(self, cell: Cell, other: Cell, time: str) -> Estimate:
        key = cell["cell_id"], other["cell_id"], time
        if key not in self._ratios:
            self._ratios[key] = self._estimate(cell, other, time, paired_ratio, unpaired_ratio)
        return self._ratios[key]

    def difference(self, cell: Cell, other: Cell, time: str) -> Estimate:
        return self._estimate(cell, other, time, paired_difference, _unpaired_difference)

    def over_baselines(
        self, cells: Sequence[Cell], among: Sequence[Cell], time: str | None = None
    ) -> Iterator[tuple[Cell, Estimate]]:
        """Each cell whose baseline is in `among`, with its ratio; by default, of its own time."""
        bases = baselines(among)
        for cell in filter(measured, cells):
            base = bases.get((cell["link"], cell["settings"]))
            if base and base["cell_id"] != cell["cell_id"]:
                yield cell, self.ratio(cell, base, time or cell["time"])

    def extra_text(self, cell: Cell, other: Cell, time: str) -> str:
        """The difference. The host's drift blurs that more than the ratio, which may stand in."""
        later, ratio = self.difference(cell, other, time), self.ratio(cell, other, time)
        blurred = is_clear(ratio, 1) and not is_clear(later, 0)
        return ratio_text(ratio) if blurred else difference_text(later)

    def excess_text(self, cell: Cell, other: Cell, time: str) -> str:
        """With the ratio too, where both are clear."""
        later, ratio = self.difference(cell, other, time), self.ratio(cell, other, time)
        if is_clear(later, 0) and is_clear(ratio, 1):
            return f"{difference_text(later)}, or {ratio_text(ratio)}"
        return self.extra_text(cell, other, time)

    def surely_slower(self, cell: Cell, other: Cell) -> bool:
        time = common_time((cell, other))
        own, theirs = (interval(each, f"{time}_p50") for each in (cell, other))
        if own and theirs and own[0] > theirs[1]:  # Most of a matrix, which so needs no pairing.
            return True
        low = self.ratio(cell, other, time).low
        return low is not None and low > 1

    def fastest(self, cells: Sequence[Cell]) -> list[Cell]:
        """Those that no leader is surely faster than, smallest first. It takes an interval to run.

        The leaders have the lowest medians, or the lowest upper end of an interval.
        """
        bounds = {c["cell_id"]: span for c in cells if (span := interval(c, median(c)))}
        ranked = sorted((c for c in cells if c["cell_id"] in bounds), key=lambda c: c[median(c)])
        surest = sorted(ranked, key=lambda cell: bounds[cell["cell_id"]][1])[:1]
        rivals = [*ranked[:MAX_RIVALS], *surest]
        unbeaten = [
            cell
            for cell in ranked
            if not any(rival is not cell and self.surely_slower(cell, rival) for rival in rivals)
        ]
        # Pairs that met in different rounds can beat each other in a circle.
        return sorted(unbeaten or ranked[:MAX_RIVALS], key=by_size)


def _own_median(cell: Cell, time: str) -> Estimate:
    return Estimate(cell[f"{time}_p50"], *interval(cell, f"{time}_p50") or ())


def unpaired_ratio(cell: Cell, other: Cell, time: str) -> Estimate:
    """From the two cells' own intervals, so it is sure only where those do not overlap."""
    return unpaired(_own_median(cell, time), _own_median(other, time), np.divide)


def _unpaired_difference(cell: Cell, other: Cell, time: str) -> Estimate:
    return unpaired(_own_median(cell, time), _own_median(other, time), np.subtract)


def has_interval(found: Estimate) -> bool:
    return found.low is not None or found.high is not None


def is_clear(found: Estimate, same: float) -> bool:
    """Whether the interval leaves out `same`: 0 for a difference, and 1 for a ratio."""
    return (found.low is not None and found.low > same) or (
        found.high is not None and found.high < same
    )


def _signed(text: str) -> str:
    return text if text.startswith("-") or not text.strip("0.") else f"+{text}"


def _text(found: Estimate, same: float, unit: str, look: Callable[[str], str]) -> str:
    if found.value is None:
        return "no median"
    value, low, high = map(look, rounded(found.value, found.low, found.high))
    if not has_interval(found):
        # What a ratio says is how far it is from 1, so near 1 it keeps its third digit.
        near = 0.5 < found.value < 2 and same
        return f"about {value if near else look(rough(found.value))}{unit} (no interval)"
    if not is_clear(found, same):  # The value is left out, so it asks for no digits.
        _, low, high = map(look, rounded(None, found.low, found.high))
    span = (
        f"up to {high}"
        if found.low is None
        else span_text(low, None if found.high is None else high)
    )
    return f"{value}{unit} ({span})" if is_clear(found, same) else f"{NO_DIFFERENCE} ({span}{unit})"


def difference_text(found: Estimate) -> str:
    """Such as `+52.0 ms (+51.6 to +52.3)`."""
    return _text(found, 0, " ms", _signed)


def ratio_text(found: Estimate) -> str:
    """Such as `1.52× (1.49 to 1.56)`."""
    return _text(found, 1, "×", str)
