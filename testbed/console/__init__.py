"""Progress and messages go to standard error; tables go to standard output.

Whatever is printed here fits the terminal. docs/guides/terminal.md says what a pipe gets.
"""

import os
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pqtls.testbed.console.folding import fold
from pqtls.testbed.console.streams import outlive_streams
from pqtls.testbed.console.table import Entry, table_lines

__all__ = ["messages", "outlive_streams", "output", "print_path", "print_table", "say", "warn"]

LEAST_WIDTH = 40


class FoldingConsole(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        # Markup is off: names and paths come from users, and must stay text.
        super().__init__(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @property
    def room(self) -> int:
        """COLUMNS, or else the terminal's width, or else 80."""
        return max(LEAST_WIDTH, self.width)

    @property
    def folds(self) -> bool:
        """In a pipe a sentence stays one line, for grep.

        A message does so even with COLUMNS, which readline exports to scripts that never asked.
        """
        return self.is_terminal or (not self.stderr and "COLUMNS" in os.environ)

    def print(self, *objects: Any, sep: str = " ", hang: int | None = None, **options: Any) -> None:
        """`hang` indents the rest of a folded line. By default that keeps the line's own indent."""
        if objects and self.folds and all(isinstance(each, str | Text) for each in objects):
            whole = Text(sep).join(Text.assemble(each) for each in objects)
            objects = (Text("\n").join(fold(whole, self.room, hang)),)
        super().print(*objects, sep=sep, **options)

    def print_as_is(self, *lines: Entry, style: str = "") -> None:
        super().print(*lines, sep="\n", style=style)


messages = FoldingConsole(stderr=True)
output = FoldingConsole()


def say(text: str) -> None:
    messages.print(text)


@cache
def warn(text: str) -> None:
    """Each warning once."""
    messages.print(f"Warning: {text}", style="yellow")


def print_path(label: str, path: os.PathLike[str]) -> None:
    """The path stays whole, even if it has spaces."""
    line = f"{label}: {path}"
    too_wide = output.folds and cell_len(line) > output.room
    output.print_as_is(f"{label}:\n{path}" if too_wide else line, style="bold")


def print_table(
    headings: Sequence[str],
    rows: Sequence[Sequence[Entry]],
    *,
    names: int = 1,
    sections: Sequence[str] = (),
    for_grep: bool = False,
) -> None:
    """With `for_grep`, a pipe gets each row on one line. `table_lines` explains the others."""
    width = sys.maxsize if for_grep and not output.folds else output.room
    output.print_as_is(*table_lines(headings, rows, width, names, sections))
