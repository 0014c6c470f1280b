"""How one cell differs from another, as parts of a sentence whose subject is the first."""

from typing import NamedTuple

from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.compared import Comparisons, is_clear, signed
from pqtls.analysis.report.times import UNTIL, span_text, time_text
from pqtls.analysis.report.wording import with_minus_signs
from pqtls.analysis.tables.statistics.percentiles import Estimate
from pqtls.analysis.tables.statistics.rounding import rounded


class TimeDifference(NamedTuple):
    """Such as `takes `, `6.6 ms longer` and ` to connect (95 % interval: 5.1 to 8.0)`."""

    sign: int  # 1 if the cell is surely slower, -1 if it is surely faster, and else 0.
    verb: str
    amount: str
    rest: str

    @property
    def text(self) -> str:
        return self.verb + self.amount + self.rest


def more_bytes(extra: float) -> str:
    if not (count := round(extra)):
        return "as many bytes"
    return f"{abs(count):,} {'more' if count > 0 else 'fewer'} byte{'s' * (abs(count) > 1)}"


def more_round_trips(extra: float) -> str:
    number = "one" if abs(extra) == 1 else f"{abs(extra):g}"
    return f"{number} {'more' if extra > 0 else 'fewer'} round trip{'s' * (abs(extra) != 1)}"


def time_difference(cell: Cell, other: Cell, time: str, compared: Comparisons) -> TimeDifference:
    later, until = compared.difference(cell, other, time), UNTIL[time]
    if later.value is None:
        rest = f" in the time {until}, since too many handshakes timed out"
        return TimeDifference(0, "cannot be compared", "", rest)
    if later.low is None and later.high is None:
        own, theirs = (time_text(each, f"{time}_p50") for each in (cell, other))
        rest = f" {until} instead of {theirs} (too few handshakes to know the difference)"
        return TimeDifference(0, "takes ", own, rest)
    if is_clear(later, 0):
        return _sure(later, "ms", until)
    # The host's drift blurs a difference more than a ratio.
    if is_clear(ratio := compared.ratio(cell, other, time), 1):
        ends = (ratio.value, ratio.low, ratio.high)
        return _sure(Estimate(*(None if x is None else 100 * (x - 1) for x in ends)), "%", until)
    _, low, high = map(signed, rounded(None, later.low, later.high))
    span = span_text(None if later.low is None else low, None if later.high is None else high)
    rest = f" in the time {until} ({with_minus_signs(span)} ms)"
    return TimeDifference(0, "shows ", "no clear difference", rest)


def _sure(found: Estimate, unit: str, until: str) -> TimeDifference:
    sign = 1 if found.low is not None and found.low > 0 else -1
    value, *ends = (None if x is None else sign * x for x in (found.value, found.low, found.high))
    low, high = ends[::sign]
    value_text, low_text, high_text = rounded(value, low, high)
    span = span_text(low_text, None if high is None else high_text)
    amount = f"{value_text} {unit} {'longer' if sign > 0 else 'less'}"
    return TimeDifference(sign, "takes ", amount, f" {until} (95 % interval: {span})")
