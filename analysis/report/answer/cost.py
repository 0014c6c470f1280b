"""The answer's last three sentences: what a pair costs, why, and what its slow connections do."""

from collections.abc import Sequence

from pqtls.analysis.report.answer.causes import which_bytes, why_time, why_time_differs
from pqtls.analysis.report.answer.choice import DEPLOYED_HYBRID, tail_column, todays_pairs
from pqtls.analysis.report.answer.sentence import Sentence, Stress
from pqtls.analysis.report.cells import Cell, measured
from pqtls.analysis.report.compared import Comparisons, is_clear
from pqtls.analysis.report.deadlines import deadline_text, share_text
from pqtls.analysis.report.differences import more_bytes, time_difference
from pqtls.analysis.report.times import UNTIL, interval, median, rough, time_text
from pqtls.analysis.report.wording import capital, size
from pqtls.analysis.tables.latency.deadlines import SHARE

# A difference of two bars that is within this share of the text's needs no explaining.
LIKE_BARS = 0.1
# The run may well have the missing pair, in a group with other links or settings.
SAME_VIEW = "for this link and these settings, and run again"


def _sentences(*clauses: str) -> list[Sentence]:
    return [[f"{capital(clause)}."] for clause in clauses if clause]


def own_cost(cell: Cell, view: Sequence[Cell], base: Cell | None, partial: bool) -> list[Sentence]:
    """Where the view has no baseline, or the cell is the baseline."""
    until = UNTIL[cell["time"]]
    cost: Sentence = ["A handshake costs ", Stress(size(cell["total_bytes"]))]
    if cell[median(cell)] is None:
        cost += [f", and too many timed out to give a median time {until}"]
    else:
        cost += [" and takes ", Stress(time_text(cell, median(cell))), f" {until}"]
    if tail := _tail(cell):
        cost += [f"; {tail}"]
    parts = which_bytes(cell)
    why = "; ".join(filter(None, (parts and f"its bytes are {parts}", why_time(cell))))
    return [[*cost, "."], *_sentences(why), [_how_to_compare(view, base, partial)]]


def _how_to_compare(view: Sequence[Cell], base: Cell | None, partial: bool) -> str:
    halves = {cell["quantum_halves"] for cell in view if measured(cell)}
    classical = halves == {0}
    if base and not classical and (0 in halves or base is not todays_pairs(view)[0]):
        return "It is the baseline itself, so there is nothing to set it against."
    wanted = "post-quantum" if classical else "classical"
    if any((cell["quantum_halves"] == 0) != classical and not measured(cell) for cell in view):
        if view[0]["in_lab"]:
            return f"No {wanted} pair has a result here, so there is nothing to compare it with."
        return f"Your server accepted no {wanted} pair, so there is nothing to compare it with."
    if partial:
        return f"This part of the run has no {wanted} pair on this link to compare it with."
    # A server has the certificates that it has.
    lab = view[0]["in_lab"]
    if classical:
        names = f"the KEM {DEPLOYED_HYBRID}" + " and the signature mldsa44" * lab
        return f"To see what post-quantum TLS costs, add {names} {SAME_VIEW}."
    names = "the KEM x25519" + " and the signature ecdsap256" * lab
    return f"To compare it with today's TLS, add {names} {SAME_VIEW}."


def cost_against(cell: Cell, base: Cell, compared: Comparisons) -> list[Sentence]:
    """A sentence on the tail takes the place of that on the bytes, which moves into the first."""
    extra, parts = cell["total_bytes"] - base["total_bytes"], which_bytes(cell, base)
    time, tail = time_difference(cell, base, cell["time"], compared), _tail(cell, base)
    cost: Sentence = ["Against ", base["key"], ", it sends ", Stress(more_bytes(extra))]
    ratio = rough(cell["total_bytes"] / base["total_bytes"])
    cost += [] if ratio.rstrip("0") == "1." else [f" ({ratio} times as many)"]
    cost += [f", {parts},"] if tail and parts else []
    cost += [f" and {time.verb}", Stress(time.amount), f"{time.rest}."]
    why_bytes = f"the {'extra' if extra > 0 else 'saved'} bytes are {parts}"
    why = why_time_differs(cell, base, time.sign)
    return [cost, *_sentences(why_bytes if parts and not tail else "", why, tail)]


def unlike_bars(cell: Cell, base: Cell, compared: Comparisons) -> bool:
    """Whether the difference of the two medians would surprise a reader of the sentence."""
    paired = compared.difference(cell, base, cell["time"])
    if paired.value is None or paired.low is None or paired.high is None:
        return False
    gap_ms: float = cell[median(cell)] - base[median(cell)]
    if is_clear(paired, 0):
        return abs(gap_ms - paired.value) > LIKE_BARS * abs(paired.value)
    return not paired.low <= gap_ms <= paired.high


def _tail(cell: Cell, base: Cell | None = None) -> str:
    """A clause on the slow connections, where there is a deadline or loss."""
    if not (column := tail_column(cell)):
        return ""
    if cell[column] is None:
        if column == SHARE:
            return f"the share that missed the deadline of {deadline_text(cell)} is unknown"
        why = "too many timed out" if cell["failures"] else "there were too few handshakes"
        return f"this link loses packets, but {why} to say how slow the worst cases are"

    def figure(each: Cell) -> str:
        return share_text(each).replace("%", " %") if column == SHARE else time_text(each, column)

    if column == SHARE:
        clause = f"it missed the deadline of {deadline_text(cell)} in {figure(cell)} of connections"
    else:
        clause = f"on this lossy link, 1 connection in 20 takes {figure(cell)} or more"
    if base is None or base[column] is None:
        return clause
    own, theirs = interval(cell, column), interval(base, column)
    apart = own and theirs and (own[0] > theirs[1] or own[1] < theirs[0])
    doubt = "" if apart or figure(cell) == figure(base) else "; the difference may be chance"
    return f"{clause}, against {figure(base)} for the baseline{doubt}"
