"""The share of connections over a deadline, in words and as a table's columns."""

import math
from collections.abc import Iterator, Sequence

from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.columns import Columns
from pqtls.analysis.report.times import UNTIL
from pqtls.analysis.report.wording import Finding, Words
from pqtls.analysis.tables.latency.deadlines import SHARE
from pqtls.analysis.tables.statistics.rounding import at_place
from pqtls.analysis.tables.statistics.shares import RARE, attempts_to_tell, tells

LOW, HIGH = f"{SHARE}_low", f"{SHARE}_high"


def with_deadline(cells: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell["deadline_ms"] and cell["outcome"] == "ok"]


def deadline_text(cell: Cell) -> str:
    time_ms = cell["deadline_ms"]
    return f"{time_ms:g} ms" if time_ms < 1000 else f"{time_ms / 1000:,.9g} s"


def _percent(share: float) -> str:
    """Two digits, and more where those would make almost all into all."""
    if share in (0, 1):
        return f"{100 * share:.0f}"
    place = min(math.floor(math.log10(100 * share)) - 1, math.floor(math.log10(100 - 100 * share)))
    return at_place(100 * share, place)


def share_text(cell: Cell) -> str:
    return "" if cell[SHARE] is None else f"{_percent(cell[SHARE])}%"


def interval_text(cell: Cell) -> str:
    return "" if cell[LOW] is None else f"{_percent(cell[LOW])} to {_percent(cell[HIGH])}%"


def deadline_columns(cells: Sequence[Cell]) -> Columns:
    """None without a deadline. Runs that are shown together may each have their own."""
    if not (deadlines := {deadline_text(cell) for cell in with_deadline(cells)}):
        return {}
    columns: Columns = {}
    if len(deadlines) > 1:
        columns["Deadline"] = lambda cell: deadline_text(cell) if cell["deadline_ms"] else ""
    name = "it" if columns else f"deadline\nof {deadlines.pop()}"
    return columns | {f"Missed {name}": share_text, "Its 95 %\ninterval": interval_text}


def sentence(cell: Cell) -> str:
    what = f"the deadline of {deadline_text(cell)} {UNTIL[cell['time']]}"
    within = f" (95 % interval: {text})" if (text := interval_text(cell)) else ""
    if cell[SHARE] is None:
        return f"An unknown share of connections missed {what}{within}."
    missed = f"{round(cell[SHARE] * cell['n']):,} of {counted(cell['n'], 'connection')}"
    return f"{missed} missed {what}: {share_text(cell)}{within}."


def doubts(cells: Sequence[Cell]) -> Iterator[str]:
    """Why some of their shares tell little, and what to do about it."""
    judged = with_deadline(cells)

    def whose(some: Sequence[Cell]) -> str:
        which = " and ".join(cell["cell_id"] for cell in some)
        if len(some) == len(judged):
            which = "any cell"
        elif len(some) > 2:
            which = counted(len(some), "cell")
        return "the share over the deadline" + f" for {which}" * (len(judged) > 1)

    known = [cell for cell in judged if cell[SHARE] is not None]
    wide = [c for c in known if c[LOW] is None or not tells(c[SHARE], c[LOW], c[HIGH])]
    if few := [cell for cell in wide if cell["n"] < attempts_to_tell(cell[SHARE])]:
        n = max(attempts_to_tell(cell[SHARE]) for cell in few)
        goal = f"to show a share to be under {100 * RARE:g} %, even if none misses"
        if any(cell[SHARE] for cell in few):
            goal = f"to know such a share within a factor of two, or to be under {100 * RARE:g} %"
        yield f"n is too small to tell {whose(few)}. It takes at least -n {n} {goal}."
    if some := [cell for cell in known if cell[LOW] is None]:
        yield (
            f"The run was too short to give {whose(some)} an interval: times so near the deadline "
            "depend on the host's speed. Run for at least 10 seconds."
        )
    if some := [c for c in wide if c[LOW] is not None and c["n"] >= attempts_to_tell(c[SHARE])]:
        yield (
            f"The interval is too wide to tell {whose(some)}. Either the misses seem to come in "
            "spells, and a larger -n helps; or many times lie so near the deadline that the host's "
            "speed decides."
        )
    if some := [cell for cell in judged if cell[SHARE] is None]:
        yield (
            f"Some attempts timed out before the deadline, or have no time, so nothing tells "
            f"{whose(some)}. Measure again with a --timeout of at least {deadline_text(some[0])}."
        )


def deadline_findings(cells: Sequence[Cell]) -> list[Finding]:
    """Of cells that differ in their pair alone."""
    if not (judged := with_deadline(cells)):
        return []
    words: Words = []
    if len(judged) == 1:
        words = [sentence(judged[0])]
    elif known := [cell for cell in judged if cell[SHARE] is not None]:
        worst = max(known, key=lambda cell: cell[SHARE])
        if worst[SHARE]:
            words = [worst["key"], f" missed it most often. {sentence(worst)}"]
        elif len(known) == len(judged):
            until = f"{deadline_text(worst)} {UNTIL[worst['time']]}"
            words = [f"No connection of a measured pair took over {until}."]
    return [Finding("Deadline", [*words, *(f" {text}" for text in doubts(judged))])]


def add_deadline_texts(cells: Sequence[Cell]) -> None:
    """The page shows these, and does not round a share itself."""
    for cell in cells:
        if cell["deadline_ms"] and cell["n"]:
            cell["deadline_text"] = deadline_text(cell)
            cell |= {f"{SHARE}_text": share_text(cell), f"{SHARE}_span": interval_text(cell)}
