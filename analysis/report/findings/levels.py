"""The smallest and the fastest pairs of each NIST level."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.cells import Cell, grouped, smallest
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.times import UNTIL, lacks_interval, median, shown, time_text
from pqtls.analysis.report.wording import Finding, Words, named, size


def _levels(good: Sequence[Cell]) -> Iterator[tuple[str, list[Cell]]]:
    rated = [cell for cell in good if cell["level"].isdigit()]
    if len(rated) > 1:
        for (level,), cells in sorted(grouped(rated, "level").items()):
            yield f"Level {level}", cells


def smallest_by_level(good: Sequence[Cell]) -> Iterator[Finding]:
    for topic, cells in _levels(good):
        small = smallest(cells)
        which = "is the only pair of this level" if len(cells) == 1 else "is the smallest"
        which = which if len(small) == 1 else "are the smallest"
        yield Finding(topic, [*named(small), f" {which}, at {size(small[0]['total_bytes'])}."])


def fastest_by_level(good: Sequence[Cell], compared: Comparisons) -> Iterator[Finding]:
    for topic, cells in _levels(good):
        column, until = median(cells[0]), UNTIL[cells[0]["time"]]
        quick = cells if len(cells) == 1 else compared.fastest(cells)
        if not quick or quick[0][column] is None:
            continue
        words: Words = named(quick)
        if len(quick) == 1:
            which = "the only pair of this level" if len(cells) == 1 else "the fastest"
            words += [f" is {which}, and takes {time_text(quick[0], column)} {until}."]
        else:
            times = [shown(cell, column).value for cell in sorted(quick, key=itemgetter(column))]
            span = " to ".join(dict.fromkeys((times[0], times[-1])))
            words += [f" are the fastest, with no clear difference. They take {span} ms {until}."]
        slowest_ms = max(cell[column] for cell in quick)
        unranked = (cell for cell in cells if lacks_interval(cell) and len(cells) > 1)
        if rivals := sum(cell[column] <= slowest_ms for cell in unranked):
            words += [f" {counted(rivals, 'pair')} with no interval may be as fast."]
        yield Finding(topic, words)
