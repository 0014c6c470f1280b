"""The answer's last three sentences: what a pair costs, why, and what its slow connections do."""

from collections.abc import Sequence

from pqtls.analysis.report.answer.causes import why_bytes, why_time, why_time_differs
from pqtls.analysis.report.answer.choice import DEPLOYED_HYBRID, tail_column
from pqtls.analysis.report.answer.sentence import Sentence, Stress, capital
from pqtls.analysis.report.cells import Cell, measured
from pqtls.analysis.report.compared import Comparisons, is_clear
from pqtls.analysis.report.deadlines import deadline_text, share_text
from pqtls.analysis.report.times import UNTIL, interval, median, rough, shown, span_text
from pqtls.analysis.report.wording import size
from pqtls.analysis.tables.latency.deadlines import SHARE
from pqtls.analysis.tables.statistics.percentiles import Estimate
from pqtls.analysis.tables.statistics.rounding import rounded


def _time(cell: Cell, column: str) -> str:
    """Without an interval, two digits are all that another run may repeat."""
    if interval(cell, column):
        return f"{shown(cell, column).value} ms"
    return f"about {rough(cell[column])} ms"


def _sentences(*clauses: str) -> list[Sentence]:
    return [[f"{capital(clause)}."] for clause in clauses if clause]


def _joined(*clauses: str) -> list[Sentence]:
    return _sentences(", and ".join(filter(None, clauses)))


def own_cost(cell: Cell, view: Sequence[Cell], base: Cell | None, partial: bool) -> list[Sentence]:
    """Where the view has no baseline, or the cell is the baseline."""
    until = UNTIL[cell["time"]]
    cost: Sentence = ["A handshake costs ", Stress(size(cell["total_bytes"]))]
    if cell[median(cell)] is None:
        cost += [f", and too many timed out to give a median time {until}"]
    else:
        cost += [" and takes ", Stress(_time(cell, median(cell))), f" {until}"]
    if tail := _tail(cell):
        cost += [f"; {tail}"]
    remedy = _how_to_compare(view, base, partial)
    return [[*cost, "."], *_joined(why_bytes(cell), why_time(cell)), [remedy]]


def _how_to_compare(view: Sequence[Cell], base: Cell | None, partial: bool) -> str:
    if base and any(measured(cell) and cell["quantum_halves"] != 0 for cell in view):
        return "It is the baseline itself, so there is nothing to set it against."
    wanted = "post-quantum" if base else "classical"
    if any((cell["quantum_halves"] == 0) != bool(base) and not measured(cell) for cell in view):
        if view[0]["in_lab"]:
            return f"No {wanted} pair has a result here, so there is nothing to compare it with."
        return f"Your server accepted no {wanted} pair, so there is nothing to compare it with."
    if partial:
        return f"This part of the run has no {wanted} pair on this link to compare it with."
    # A server has the certificates that it has.
    lab = view[0]["in_lab"]
    if base:
        names = f"the KEM {DEPLOYED_HYBRID}" + " and the signature mldsa44" * lab
        return f"To see what post-quantum TLS costs, run again and add {names}."
    names = "the KEM x25519" + " and the signature ecdsap256" * lab
    return f"To compare it with today's TLS, run again and add {names}."


def cost_against(cell: Cell, base: Cell, compared: Comparisons) -> list[Sentence]:
    extra = cell["total_bytes"] - base["total_bytes"]
    amount = f"{abs(extra):,.0f} {'more' if extra > 0 else 'fewer'} byte{'s' * (abs(extra) != 1)}"
    sign, time = _extra_time(cell, base, compared)
    cost: Sentence = ["Against ", base["key"], ", it sends "]
    cost += [Stress(amount if round(extra) else "as many bytes"), *time, "."]
    causes = why_bytes(cell, base), why_time_differs(cell, base, sign)
    if tail := _tail(cell, base):
        return [cost, *_joined(*causes), *_sentences(tail)]
    return [cost, *_sentences(*causes)]


def _extra_time(cell: Cell, base: Cell, compared: Comparisons) -> tuple[int, Sentence]:
    """The sign of a sure difference, and the rest of the sentence."""
    time, until = cell["time"], UNTIL[cell["time"]]
    later = compared.difference(cell, base, time)
    if later.value is None:
        return 0, [f", but too many handshakes timed out to compare the times {until}"]
    if later.low is None and later.high is None:
        own, theirs = (_time(each, median(each)) for each in (cell, base))
        words = f" {until} against {theirs}, but the run was too short to be sure of a difference"
        return 0, [" and took ", Stress(own), words]
    if is_clear(later, 0):
        return _sure(later, "ms", until)
    # The host's drift blurs a difference more than a ratio.
    if is_clear(ratio := compared.ratio(cell, base, time), 1):
        ends = (ratio.value, ratio.low, ratio.high)
        return _sure(Estimate(*(None if x is None else 100 * (x - 1) for x in ends)), "%", until)
    _, low, high = rounded(None, later.low, later.high)
    span = span_text(None if later.low is None else low, None if later.high is None else f"+{high}")
    return 0, [", with ", Stress("no clear difference"), f" in the time {until} ({span} ms)"]


def _sure(found: Estimate, unit: str, until: str) -> tuple[int, Sentence]:
    sign = 1 if found.low is not None and found.low > 0 else -1
    value, *ends = (None if x is None else sign * x for x in (found.value, found.low, found.high))
    low, high = ends[::sign]
    value_text, low_text, high_text = rounded(value, low, high)
    span = span_text(low_text, None if high is None else high_text)
    amount = Stress(f"{value_text} {unit} {'longer' if sign > 0 else 'less'}")
    return sign, [" and takes ", amount, f" {until} (95 % interval: {span})"]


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
        return share_text(each).replace("%", " %") if column == SHARE else _time(each, column)

    if column == SHARE:
        clause = f"it missed the deadline of {deadline_text(cell)} in {figure(cell)} of connections"
    else:
        clause = f"packets get lost, so 1 connection in 20 takes {figure(cell)} or more"
    if base is None or base[column] is None:
        return clause
    own, theirs = interval(cell, column), interval(base, column)
    apart = own and theirs and (own[0] > theirs[1] or own[1] < theirs[0])
    doubt = "" if apart or figure(cell) == figure(base) else " (no clear difference)"
    return f"{clause}, against {figure(base)} for the baseline{doubt}"
