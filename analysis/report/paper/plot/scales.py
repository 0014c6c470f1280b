"""An axis of numbers or of names, and ticks whose labels do not touch."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pqtls.analysis.report.paper import font

TEXT_PX, TITLE_PX, LINE_PX = 11, 12, 13  # The first two are 7.3 and 8 points.
# A linear axis reaches down to zero, unless its values would then fill less than this share.
_FILLED = 0.6
_MARGIN = 0.05


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    log: bool = False
    whole: bool = False  # Its values are counts.
    names: Sequence[str] = ()  # In place of numbers. They stand at 0, 1, 2 and so on.

    def share(self, value: float) -> float:
        """How far along it the value is, from 0 to 1."""
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def at(self, share: float) -> float:
        """The inverse of `share`."""
        if self.log:
            return self.low * math.pow(self.high / self.low, share)
        return self.low + share * (self.high - self.low)


def of_names(names: Sequence[str], *, downwards: bool) -> Scale:
    ends = -0.5, len(names) - 0.5
    return Scale(ends[downwards], ends[not downwards], names=names)


def of_numbers(values: Sequence[float], *, log: bool, from_zero: bool = False) -> Scale:
    low, high = min(values, default=1), max(values, default=1)
    whole = all(value % 1 == 0 for value in values)
    if log:
        margin = max((high / low) ** _MARGIN, 1.5 if high == low else 1)
        return Scale(low / margin, high * margin, True, whole)
    if low >= 0 and (
        from_zero or high == low or (whole and high < 10) or high - low > _FILLED * high
    ):
        top = (high or 1) * (1 + _MARGIN)
        # A mark near zero would lie on the other axis.
        return Scale(0 if from_zero else min(0, low - top * _MARGIN * 0.7), top, False, whole)
    margin = (high - low or abs(high)) * _MARGIN * 1.5
    return Scale(low - margin, high + margin, False, whole)


def tick_label(value: float) -> str:
    return f"{value:z,.10f}".rstrip("0").removesuffix(".").replace("-", "−")


def _even(scale: Scale) -> Iterator[list[float]]:
    first = math.floor(math.log10(scale.high - scale.low)) - 1
    for step in (digit * 10.0**power for power in range(first, first + 3) for digit in (1, 2, 5)):
        if step >= 1 or not scale.whole:
            steps = range(math.ceil(scale.low / step), math.floor(scale.high / step) + 1)
            yield [float(f"{count * step:.12g}") for count in steps]


def _choices(scale: Scale) -> Iterator[list[float]]:
    """From the finest to the coarsest."""
    if not scale.log or scale.high < 6 * scale.low:
        yield from _even(scale)
        return
    powers = range(math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high)) + 1)
    for digits, every in (((1, 2, 5), 1), ((1, 3), 1), *(((1,), each) for each in (1, 2, 3, 6))):
        values = (
            float(f"{digit}e{power}") for power in powers for digit in digits if power % every == 0
        )
        yield [value for value in values if scale.low <= value <= scale.high]


def ticks(scale: Scale, length_px: float, *, across: bool) -> list[float]:
    """The most that leave room to spare. Rather than have one, they stand closer."""

    def fits(values: Sequence[float], gap_px: float, step_px: float) -> bool:
        for pair in pairwise(values):
            widths = (font.width(tick_label(v), TEXT_PX) if across else TEXT_PX for v in pair)
            apart = (scale.share(pair[1]) - scale.share(pair[0])) * length_px
            if apart < max(sum(widths) / 2 + gap_px, step_px):
                return False
        return True

    choices = [values for values in _choices(scale) if values]
    easy = [values for values in choices if fits(values, 12, 30 if across else 24)]
    tight = [values for values in choices if fits(values, 4, 0)]
    if easy and len(easy[0]) > 2:
        return easy[0]
    enough = [values for values in tight if len(values) > 2]
    return enough[-1] if enough else tight[0] if tight else choices[-1][:1] if choices else []
