"""Progress and messages go to standard error; tables go to standard output."""

import errno
import io
import os
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# Markup is off: names and paths come from users, and must stay text.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
output = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
# A pipe without its reader, a terminal that has hung up, and a closed stream.
_NO_READER = (errno.EPIPE, errno.EIO, errno.EBADF)


class _LastingFile(io.FileIO):
    """Drops what nobody is left to read. A table that does not fit on its disk is an error."""

    _failed = False

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if self.fileno() == 1 and error.errno not in _NO_READER and not self._failed:
                self._failed = True  # Python tries the same bytes again as it exits.
                raise
            return len(data)


def _lasting(descriptor: int, old: TextIO | None) -> TextIO:
    if old is None:  # It was closed, and the next file to be opened would get its number.
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    buffer = io.BufferedWriter(_LastingFile(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, old.encoding if old else None, "replace", line_buffering=True)


def outlive_streams() -> None:
    """Lets a command finish, with its own exit status, whatever becomes of what it prints.

    The reader may leave (`| head`), a stream may be closed, and its encoding may lack a character.
    """
    sys.stdout, sys.stderr = _lasting(1, sys.stdout), _lasting(2, sys.stderr)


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
