"""The answer's first two sentences: which pair, and why that one."""

from collections.abc import Sequence

from pqtls.analysis.report.answer.choice import (
    CLASSICAL,
    KEM_ONLY,
    KINDS,
    SIGNATURE_ONLY,
    UNKNOWN,
    Choice,
    kind_of,
)
from pqtls.analysis.report.answer.sentence import Sentence
from pqtls.analysis.report.cells import Cell, measured

# What depends on the reader's filters. The page fills these in too, and has no words of its own.
TEMPLATES = {
    "only": "It is the only {kind} {here}{gaps}.",
    "best": "It is both the fastest and the smallest of the {count} {kind} {here}{gaps}.",
    "fastest": "It is the fastest of the {count} {kind} {here}{gaps}.",
    "smallest": (
        "It is the smallest of the {count} {kind} {here}, and not clearly slower than the "
        "fastest{gaps}."
    ),
    "as_small": (
        "It is as small as any of the {count} {kind} {here}, and not clearly slower than the "
        "fastest{gaps}."
    ),
    "tied": (
        "Of the {count} {kind} {here}, it is the smallest that is not clearly slower than the "
        "fastest ones{gaps}."
    ),
    "circle": (
        "Of the {count} {kind} {here}, it has the lowest median time, but comparing them gives no "
        "clear order{gaps}."
    ),
    "some_ranked": (
        "Of the {count} {kind} {here}, it is the smallest that seems fast, but some had too few "
        "handshakes to be ranked by time{gaps}."
    ),
    "unranked": (
        "Of the {count} {kind} {here}, it is the smallest that seems fast, but there were too few "
        "handshakes to rank them by time{gaps}."
    ),
    "tail": (
        "It does best of the {count} {kind} {here}, once those with clearly slower worst cases "
        "(p95) are set aside{gaps}."
    ),
    "deadline": (
        "It does best of the {count} {kind} {here}, once those that miss the deadline clearly "
        "more often are set aside{gaps}."
    ),
    "unpaired": (
        "It is the smallest of the {count} {kind} {here} whose own interval reaches that of the "
        "fastest{gaps}."
    ),
    "here": "measured here",
    "filtered": "within the filters",
    "gaps": " ({count} more failed or could not run)",
    "no_match": "No pair passes the filters.",
    "no_result": "No pair {here} has a result, so none is advised.",
    "unlike_bars": (
        "The text compares handshakes made at about the same moment, so its difference in time is "
        "not that of the two bars."
    ),
    "not_stored": (
        "To stay small, the page leaves out this pair's cost against your baseline. It shows the "
        "default baseline instead."
    ),
}
_DROPPED = {
    "superseded": "one of its algorithms is superseded by a standard",
    "not-selected": "NIST did not select one of its algorithms",
}


def _doubt(cell: Cell) -> str:
    """What speaks against the pair, whatever its figures."""
    kind = kind_of(cell)
    if kind == CLASSICAL:
        return "it is not post-quantum"
    if kind == UNKNOWN:
        return "nothing is known here of its security"
    if kind >= KEM_ONLY:
        half = "key exchange" if kind < SIGNATURE_ONLY else "signature"
        standard = kind in (KEM_ONLY, SIGNATURE_ONLY)
        return f"only its {half} is post-quantum" + ", and that is not a standard" * (not standard)
    if cell["standard"]:
        return ""
    if cell["status"] in _DROPPED:
        return _DROPPED[cell["status"]]
    if cell["standard_kem"] or cell["standard_sig"]:
        return f"its {'signature' if cell['standard_kem'] else 'key exchange'} is not a standard"
    return "neither of its algorithms is a standard"


def advice(cell: Cell, alone: bool) -> Sentence:
    """`alone`: no other pair was tried with this link and these settings."""
    level = f" (NIST level {cell['level']})" if cell["level"].isdigit() else ""
    doubt = _doubt(cell)
    if alone:
        return [cell["key"], f"{level} is the only pair measured here{doubt and '; '}{doubt}."]
    if kind_of(cell) >= UNKNOWN:
        return [cell["key"], f" does best here, but {doubt}."]
    return ["Use ", cell["key"], f"{level}{doubt and ', but note that '}{doubt}."]


def _here(filtered: bool) -> str:
    return TEMPLATES["filtered" if filtered else "here"]


def ground(choice: Choice, shown: Sequence[Cell], filtered: bool) -> Sentence:
    """It counts the pairs that might have been advised instead, had they a result."""
    kind = kind_of(choice.cell)
    gaps = sum(not measured(cell) and kind_of(cell) <= kind for cell in shown)
    return [
        TEMPLATES[choice.ground].format(
            count=f"{choice.among:,}",
            kind=KINDS[kind].format(s="s" * (choice.among > 1)),
            here=_here(filtered),
            gaps=TEMPLATES["gaps"].format(count=f"{gaps:,}") if gaps else "",
        )
    ]


def no_advice(shown: Sequence[Cell], filtered: bool) -> list[Sentence]:
    """Where none of the cells was measured."""
    if not shown:
        return [[TEMPLATES["no_match"]]]
    return [[TEMPLATES["no_result"].format(here=_here(filtered))], without_result(shown[0])]


def without_result(cell: Cell) -> Sentence:
    verb = {"failed": "failed", "unsupported": "is unsupported"}.get(cell["outcome"], "has no size")
    reason = (cell["reason"] or "").partition(". ")[0].rstrip(".")
    return [cell["key"], f" {verb}{reason and ': '}{reason}."]


def standing(cell: Cell) -> str:
    """A few words for the chart, which say why a faster pair may not be the advised one."""
    kind = kind_of(cell)
    if kind < KEM_ONLY:
        return f"level {cell['level']}" + ", not a standard" * (not cell["standard"])
    if kind < UNKNOWN:
        return f"classical {'signature' if kind < SIGNATURE_ONLY else 'key exchange'}"
    return "classical" if kind == CLASSICAL else "security unknown"
