"""The parts of every answer that a page can give, so that it has no statistics and few words.

The page chooses among the pairs that pass its filters, and looks the sentences up.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice, permutations

from pqtls.analysis.report.answer.advice import TEMPLATES, advice, standing, without_result
from pqtls.analysis.report.answer.answer import cost
from pqtls.analysis.report.answer.chart import answer_chart
from pqtls.analysis.report.answer.choice import (
    BEYOND_P95,
    DEPLOYED_HYBRID,
    KEM_ONLY,
    KINDS,
    MIN_RIVALS,
    choose,
    kind_of,
    tail_column,
)
from pqtls.analysis.report.answer.cost import unlike_bars
from pqtls.analysis.report.answer.sentence import Sentence
from pqtls.analysis.report.cells import Cell, grouped, measured
from pqtls.analysis.report.compared import MAX_RIVALS, Comparisons, slower_by_own_intervals
from pqtls.analysis.report.model import Report
from pqtls.analysis.tables.statistics.intervals import HOST_FACTOR

MENUS = ("level", "kem_family", "sig_family", "status")
# Beyond each pair's cost against the default baseline. Four thousand take about a second.
MAX_OTHER_COSTS = 24_000
# With no more pairs of one kind than this, each is set against each, for any search by name.
MAX_ALL_AGAINST_ALL = 24


class _ViewParts:
    def __init__(self, report: Report, number: int, cells: Sequence[Cell]) -> None:
        view = report.views[number]
        self.cells, self.good = cells, list(filter(measured, cells))
        self.compared: Comparisons = report.comparisons[view.run]
        self.partial = bool(view.partial)
        self.baselines = [report.cells[key] for key in view.baselines]
        self.slower: dict[str, bool] = {}  # Where it takes pairing to tell.
        self.unlike_bars: list[str] = []
        chosen = (choose(some, self._slower) for some in _selections(self.good))
        self.advised = list({each.cell["key"]: each.cell for each in chosen if each}.values())
        for kind in set(map(kind_of, self.good)):
            field = [cell for cell in self.good if kind_of(cell) == kind]
            for cell, other in permutations(field, 2) if len(field) <= MAX_ALL_AGAINST_ALL else ():
                self._slower(cell, other)

    def _slower(self, cell: Cell, other: Cell) -> bool:
        found = self.compared.surely_slower(cell, other)
        if slower_by_own_intervals(cell, other, cell["time"]) is None:
            self.slower[_both(cell, other)] = found
        return found

    def cost(self, cell: Cell, base: Cell | None) -> tuple[str, list[Sentence]]:
        if base and base is not cell and unlike_bars(cell, base, self.compared):
            self.unlike_bars.append(_both(cell, base))
        return _both(cell, base), cost(cell, base, self.cells, self.compared, self.partial)


def _both(cell: Cell, other: Cell | None) -> str:
    return f"{cell['key']} {other['key'] if other else ''}"


def _selections(cells: Sequence[Cell]) -> Iterator[list[Cell]]:
    """What the menus can leave, from the fewest filters, and then each algorithm's own pairs."""
    by_menus = chain.from_iterable(combinations(MENUS, n) for n in range(len(MENUS) + 1))
    seen = set()
    for fields in (*by_menus, ("kem",), ("sig",)):
        for some in grouped(cells, *fields).values():
            if (keys := tuple(cell["key"] for cell in some)) not in seen:
                seen.add(keys)
                yield some


def _other_costs(views: Sequence[_ViewParts]) -> Iterator[tuple[_ViewParts, Cell, Cell]]:
    """From those that a reader is most likely to ask for."""
    for view in views:  # The deployed hybrid, which follows the default.
        yield from ((view, cell, base) for cell in view.advised for base in view.baselines[1:2])
    for place in range(max((len(view.advised) for view in views), default=0)):
        for view in views:
            for cell in view.advised[place : place + 1]:
                yield from ((view, cell, base) for base in view.baselines[2:])
    for view in views:
        done = {cell["key"] for cell in view.advised}
        rest = (cell for cell in view.good if cell["key"] not in done)
        yield from ((view, cell, base) for cell in rest for base in view.baselines[1:])


def stored_answers(report: Report) -> dict[str, object]:
    """`costs`, `unlike_bars` and `slower` are by two cells' keys. web/answer/ reads it."""
    views = [_ViewParts(report, n, cells) for (n,), cells in grouped(report.cells, "view").items()]
    costs = dict(
        view.cost(cell, next(iter(view.baselines), None)) for view in views for cell in view.good
    )
    others = islice(_other_costs(views), MAX_OTHER_COSTS)
    costs.update(view.cost(cell, base) for view, cell, base in others)
    pairs = {
        cell["key"]: {"kind": kind_of(cell)} | _about(cell, len(view.cells) == 1)
        for view in views
        for cell in view.cells
    }
    return {
        "pairs": pairs,
        "costs": costs,
        "unlike_bars": [keys for view in views for keys in view.unlike_bars],
        "slower": {keys: found for view in views for keys, found in view.slower.items()},
        "templates": TEMPLATES,
        "kinds": KINDS,
        "kem_only": KEM_ONLY,
        "hybrid": DEPLOYED_HYBRID,
        "leaders": MAX_RIVALS,
        "host_factor": HOST_FACTOR,
        "beyond_p95": BEYOND_P95,
        "rivals": MIN_RIVALS,
        "charts": {time: answer_chart(time) for time in sorted({v.time for v in report.views})},
    }


def _about(cell: Cell, alone: bool) -> dict[str, object]:
    if not measured(cell):
        return {"words": without_result(cell)}
    return {"words": advice(cell, alone), "standing": standing(cell), "tail": tail_column(cell)}
