"""Folds prose to a width, and leaves paths and commands fit to be copied."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from rich.cells import cell_len
from rich.text import Text

BULLET = "- "
CONTINUED = " \\"  # A shell joins such a line to the next.
# Within backticks, or an indented line that starts with a program which users are told to run.
_COMMAND = re.compile(
    r"`[^`]+`|^ +(?:\S*pqtls|make|sudo|apt-get|systemctl|usermod|chown|sh|env|mmdebstrap) .*"
)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|\\.""")
# A pair, a figure with its unit, and a flag with its value are each read as one word.
_BOUND = re.compile(
    r" × | (?=·)|(?<=\d) (?=(?:%|[mµ]?[sJW]|[kMG]B|min|h|°C)(?![\w']))|(?<!\S)--?[a-z][a-z0-9-]* "
)
_WITHIN_AN_ID = re.compile(r"(?=[+@])|(?<=[,-])")


def fold(text: Text, width: int, hang: int | None = None) -> list[Text]:
    """Only a path, or one word of a command, can make a line wider than `width`."""
    lines = text.split("\n", allow_blank=True)
    return [part for line in lines for part in _fold_line(line, width, hang)]


def _fold_line(line: Text, width: int, hang: int | None) -> Iterator[Text]:
    if line.cell_len <= width:
        yield line
        return
    plain = line.plain.rstrip(" ")
    breaks, own_indent = _Breaks(plain), len(plain) - len(plain.lstrip(" "))
    if hang is None:  # An item of a list hangs beneath its text.
        hang = own_indent + len(BULLET) * plain.startswith(BULLET, own_indent)
    start, indent = own_indent, min(own_indent, width // 2)
    while start < len(plain):
        end, mark = breaks.after(start, width - indent)
        yield Text.assemble(" " * indent, line[start:end], mark)
        indent = min(hang + 2 * bool(mark), width // 2)
        start = len(plain) - len(plain[end:].lstrip(" "))


def _covered(matches: Iterable[re.Match[str]]) -> set[int]:
    return {place for match in matches for place in range(*match.span())}


class _Breaks:
    """The places at which one line may end."""

    def __init__(self, plain: str) -> None:
        self._plain = plain
        commands = list(_COMMAND.finditer(plain))
        self._in_command = _covered(commands)
        quoted = _covered(q for each in commands for q in _QUOTED.finditer(plain, *each.span()))
        bound = _covered(_BOUND.finditer(plain))
        self._spaces = [m.start() for m in re.finditer(" +", plain) if m.start() not in quoted]
        prose = [place for place in self._spaces if place not in self._in_command]
        # From the best kind of place to the worst.
        self._kinds = (
            [place for place in prose if plain[place - 1] == "·"],
            [place for place in prose if place not in bound],
            prose,
            [place for place in self._spaces if place not in bound],
            self._spaces,
        )

    def after(self, start: int, room: int) -> tuple[int, str]:
        """Where the line that begins at `start` ends, and what must follow it there."""
        last = self._last_within(start, room)
        if last == len(self._plain):
            return last, ""
        last_if_continued = self._last_within(start, room - len(CONTINUED))
        for places in self._kinds:
            for place in reversed(places):
                if start < place <= (last_if_continued if place in self._in_command else last):
                    return place, CONTINUED * (place in self._in_command)
        end = next((place for place in self._spaces if place > start), len(self._plain))
        if "/" in self._plain[start:end] or start in self._in_command:
            return end, CONTINUED * (end in self._in_command)
        seams = (each.start() for each in _WITHIN_AN_ID.finditer(self._plain, start + 1, last + 1))
        return max((seam for seam in seams if seam <= last), default=max(last, start + 1)), ""

    def _last_within(self, start: int, room: int) -> int:
        ends = range(start + 1, len(self._plain) + 1)
        return start + bisect_right(ends, room, key=lambda end: cell_len(self._plain[start:end]))
