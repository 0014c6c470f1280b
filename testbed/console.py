"""Progress and messages go to standard error; tables go to standard output."""

from collections.abc import Sequence
from functools import cache

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# Markup is off: names and paths come from users, and must stay text.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
output = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: str) -> None:
    messages.print(text)


@cache
def warn(text: str) -> None:
    """Each warning once."""
    messages.print(f"Warning: {text}", style="yellow")


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str | Text]]) -> None:
    """A heading that starts with `>` aligns its column right, and may have several lines.

    Rich's own tables cut names and figures short to fit the terminal, and take seconds for a
    whole matrix.
    """
    stacks = [heading.removeprefix(">").split("\n") for heading in headings]
    depth = max(map(len, stacks))
    tops = list(zip(*([""] * (depth - len(stack)) + stack for stack in stacks), strict=True))
    widths = [max(cell_len(str(row[i])) for row in (*tops, *rows)) for i in range(len(headings))]
    lines = []
    for number, row in enumerate((*tops, *rows)):
        line = Text(style="bold dim" if number < depth else "")
        for heading, width, cell in zip(headings, widths, row, strict=True):
            fill = " " * (width - cell_len(str(cell)))
            for part in ("  ", fill, cell) if heading.startswith(">") else ("  ", cell, fill):
                line.append(part)
        line.rstrip()
        lines.append(line)
    output.print(*lines, sep="\n")
