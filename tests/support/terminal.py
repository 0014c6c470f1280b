"""Commands on a real terminal, where no line may wrap."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

from rich.cells import cell_len

from tests.support.product import COMMAND

ESCAPES = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]")


def too_wide(text, columns=80):
    """A path that stands alone on its line may be longer."""
    lines = ESCAPES.sub("", text).splitlines()
    return [x for x in lines if cell_len(x) > columns and not re.fullmatch(r" */\S+", x)]


def on_terminal(*arguments, status=0, command=(COMMAND,), columns=80, env=os.environ, cwd=None):
    """What both streams have shown, once it is known to fit. Nobody is there to answer."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    argv, shown = [*command, *map(str, arguments)], b""
    with subprocess.Popen(argv, cwd=cwd, env={**env, "TERM": "xterm"}, **streams) as process:
        os.close(theirs)
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            while more := os.read(ours, 1 << 16):
                shown += more
    os.close(ours)
    text = "\n".join(ESCAPES.sub("", shown.decode()).splitlines())
    assert process.returncode == status and "Traceback" not in text, text
    assert too_wide(text, columns) == []
    return text


def unfolded(text):
    return " ".join(text.split())
