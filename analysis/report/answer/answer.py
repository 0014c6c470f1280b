"""A view's answer: at most five sentences, and the rows of its chart."""

from collections.abc import Sequence
from typing import NamedTuple

from pqtls.analysis.report.answer.advice import advice, ground, no_advice, standing
from pqtls.analysis.report.answer.choice import choose, rivals_of, todays_pairs
from pqtls.analysis.report.answer.cost import cost_against, own_cost
from pqtls.analysis.report.answer.sentence import Sentence, as_text
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.compared import Comparisons


class Answer(NamedTuple):
    advised: Cell | None
    sentences: list[Sentence]
    rows: list[Cell]  # Copies of cells, with `role`, `standing` and `place`.


def cost(
    cell: Cell, base: Cell | None, view: Sequence[Cell], compared: Comparisons, partial: bool
) -> list[Sentence]:
    if base is None or base is cell:
        return own_cost(cell, view, base, partial)
    return cost_against(cell, base, compared)


def answer(
    view: Sequence[Cell],
    compared: Comparisons,
    *,
    shown: Sequence[Cell] | None = None,
    base: Cell | None = None,
    partial: bool = False,
) -> Answer:
    """`view` has cells that differ in their pair alone, and `shown` those that pass the filters.

    `base` is a measured one of them in place of the default. `partial`: the run is not whole.
    """
    shown = view if shown is None else shown
    filtered = len(shown) < len(view)
    if not (choice := choose(shown, compared.surely_slower)):
        return Answer(None, no_advice(shown, filtered), [])
    cell, base = choice.cell, base or next(iter(todays_pairs(view)), None)
    sentences = [advice(cell, len(view) == 1)]
    sentences += [ground(choice, shown, filtered)] if len(view) > 1 else []
    sentences += cost(cell, base, view, compared, partial)
    roles = [(cell, "advised")]
    roles += [(base, "baseline")] if base and base is not cell else []
    roles += [(rival, "rival") for rival in rivals_of(cell, base, shown)]
    rows = [
        each | {"role": role, "standing": standing(each), "place": place}
        for place, (each, role) in enumerate(roles)
    ]
    return Answer(cell, sentences, rows)


def plain_answer(
    view: Sequence[Cell], compared: Comparisons, *, partial: bool = False, name: str = "pair"
) -> list[str]:
    """With no filter and the default baseline. `name="pair_name"` gives the published names."""
    by_key = {cell["key"]: cell for cell in view}
    found = answer(view, compared, partial=partial)
    return [as_text(sentence, by_key, name) for sentence in found.sentences]
