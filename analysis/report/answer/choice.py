"""Which pair is advised, which pairs may be its baseline, and which stand beside it in the chart.

A reader's filters can leave any set of pairs, so web/answer/choice.js takes the same steps.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from pqtls.analysis.report.cells import Cell, baseline, by_size, measured
from pqtls.analysis.report.compared import leaders, ranked_by_time
from pqtls.analysis.report.times import interval, lacks_interval, median
from pqtls.analysis.tables.latency.deadlines import SHARE
from pqtls.analysis.tables.statistics.intervals import HOST_FACTOR

# From the kind that is advised first. A post-quantum key exchange goes before such a signature,
# since traffic that is recorded today can be decrypted later.
KINDS = (
    "standardised post-quantum pair{s}",
    "post-quantum pair{s} with one standardised algorithm",
    "post-quantum pair{s}",
    "pair{s} with a standardised post-quantum key exchange",
    "pair{s} with a post-quantum key exchange",
    "pair{s} with a standardised post-quantum signature",
    "pair{s} with a post-quantum signature",
    "pair{s} of unknown security",
    "classical pair{s}",
)
KEM_ONLY, SIGNATURE_ONLY, UNKNOWN, CLASSICAL = 3, 5, 7, 8
# The hybrid that browsers and OpenSSL offer by default.
DEPLOYED_HYBRID = "X25519MLKEM768"
MIN_RIVALS = 3
BEYOND_P95 = 0.05
# Comparisons of each pair with each, in a whole run. They add a second to writing its page.
MAX_FOR_ANY_BASELINE = 2500

Slower = Callable[[Cell, Cell], bool]
Ground = Literal[
    "only",
    "best",
    "fastest",
    "smallest",
    "as_small",
    "tied",
    "circle",
    "some_ranked",
    "unranked",
    "tail",
    "deadline",
]


class Choice(NamedTuple):
    cell: Cell
    ground: Ground
    among: int  # The measured pairs of its kind.


def kind_of(cell: Cell) -> int:
    """Its place in `KINDS`."""
    standards: int = cell["standard_kem"] + cell["standard_sig"]
    if cell["quantum_halves"] == 2:
        return 2 - standards
    if cell["quantum_halves"] == 1:
        return (KEM_ONLY if cell["level"] == "KEM only" else SIGNATURE_ONLY) + 1 - standards
    return UNKNOWN if cell["quantum_halves"] is None else CLASSICAL


def tail_column(cell: Cell) -> str | None:
    """The figure that tells of its slow connections, where those matter."""
    if cell["deadline_ms"]:
        return SHARE
    return f"{cell['time']}_p95" if cell["lossy"] else None


def _tail_bounds(cell: Cell, column: str) -> tuple[float, float]:
    """A p95 that time-outs hide is not unknown: it is the worst there is."""
    if column != SHARE and cell[column] is None and (cell["failure_rate"] or 0) > BEYOND_P95:
        return cell[f"{column}_low"] or math.inf, math.inf
    return interval(cell, column) or (0, math.inf)


def choose(cells: Sequence[Cell], slower: Slower) -> Choice | None:
    """Of cells that differ in their pair alone. None if none of them was measured."""
    if not (good := list(filter(measured, cells))):
        return None
    kind = min(map(kind_of, good))
    field = [cell for cell in good if kind_of(cell) == kind]
    cell, ground = _by_median(field, slower)
    if column := tail_column(cell):
        tails = {each["key"]: _tail_bounds(each, column) for each in field}
        best = min(high for _, high in tails.values())
        if tails[cell["key"]][0] > best:
            cell, _ = _by_median([each for each in field if tails[each["key"]][0] <= best], slower)
            ground = "deadline" if column == SHARE else "tail"
    return Choice(cell, ground, len(field))


def _time_ms(cell: Cell) -> float:
    return math.inf if cell[median(cell)] is None else float(cell[median(cell)])


def _by_rough_time(cells: Sequence[Cell]) -> Cell:
    """The smallest of those that the host's drift alone may keep from being the fastest."""
    limit_ms = HOST_FACTOR * min(map(_time_ms, cells))
    close = (cell for cell in cells if _time_ms(cell) <= limit_ms)
    return min(close, key=lambda cell: (by_size(cell), _time_ms(cell)))


def _by_median(field: Sequence[Cell], slower: Slower) -> tuple[Cell, Ground]:
    """The smallest of those that no leader is surely faster than."""
    if len(field) == 1:
        return field[0], "only"
    if not (ranked := ranked_by_time(field)):
        return _by_rough_time(field), "unranked"
    rivals = leaders(ranked)
    unbeaten = (
        cell
        for cell in sorted(ranked, key=by_size)
        if not any(rival is not cell and slower(cell, rival) for rival in rivals)
    )
    # Pairs that met in different rounds can beat each other in a circle, and leave none.
    quick = list(islice(unbeaten, 2))
    cell = (quick or ranked)[0]
    unranked = list(filter(lacks_interval, field))
    _, high_ms = interval(cell, median(cell)) or (0, 0)
    if close := [each for each in unranked if _time_ms(each) <= high_ms]:
        return _by_rough_time([cell, *close]), "some_ranked"
    if not quick:
        return cell, "circle"
    if any(by_size(each) < by_size(cell) for each in unranked):
        return cell, "some_ranked"
    least = min(by_size(each) for each in field if each is not cell)
    if len(quick) == 1 and not unranked:
        return cell, "best" if by_size(cell) < least else "fastest"
    if by_size(cell) == least:
        return cell, "as_small"
    return cell, "smallest" if by_size(cell) < least else "tied"


def todays_pairs(cells: Sequence[Cell]) -> list[Cell]:
    """The classical pairs, and the deployed hybrid with a classical signature; default first."""
    good = list(filter(measured, cells))
    hybrids = [c for c in good if c["kem"] == DEPLOYED_HYBRID and c["level"] == "KEM only"]
    hybrids.sort(key=lambda cell: (cell["sig"] != "ecdsap256", by_size(cell)))
    first = baseline(good)
    others = [cell for cell in good if cell["quantum_halves"] == 0 and cell is not first]
    return [first, *hybrids, *others] if first else hybrids


def baselines(cells: Sequence[Cell], run_sizes: Iterable[int]) -> list[Cell]:
    """Those that a page offers. `run_sizes` are the counts of cells in each view of their run."""
    usual = todays_pairs(cells)
    if not usual or sum(size**2 for size in run_sizes) > MAX_FOR_ANY_BASELINE:
        return usual
    keys = {cell["key"] for cell in usual}
    return usual + [cell for cell in cells if measured(cell) and cell["key"] not in keys]


def rivals_of(choice: Cell, base: Cell | None, cells: Sequence[Cell]) -> Iterator[Cell]:
    """What a reader may weigh against the advised pair, each the fastest of its sort."""
    kind = kind_of(choice)
    left = [c for c in cells if measured(c) and c is not choice and c is not base]
    left.sort(key=lambda cell: (kind_of(cell), _time_ms(cell)))
    sorts: list[Callable[[Cell], bool]] = [
        lambda cell: kind_of(cell) == kind,
        lambda cell: kind_of(cell) == kind and by_size(cell) < by_size(choice),
        lambda cell: kind_of(cell) == kind and cell["level"] > choice["level"],
        lambda cell: kind < kind_of(cell) < KEM_ONLY,
        lambda cell: kind < kind_of(cell) == KEM_ONLY and cell["kem"] == DEPLOYED_HYBRID,
    ]
    taken = 0
    for wanted in sorts:
        if (place := next((i for i, cell in enumerate(left) if wanted(cell)), None)) is not None:
            taken += 1
            yield left.pop(place)
    yield from left[: max(0, MIN_RIVALS - taken)]
