"""A command in this process, which saves the seconds that `pqtls` takes to start."""

import os
from contextlib import chdir
from subprocess import CompletedProcess
from unittest.mock import patch

from typer.testing import CliRunner

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.cli.main import app
from pqtls.testbed.console import messages, warn

WIDE = 400  # No table is split.


def pqtls(*arguments, status=0, cwd=".", columns=None):
    """As `product.pqtls`, for commands that need no Docker, and where no process is the point.

    With `columns`, both streams are a terminal of that width. Otherwise they are pipes.
    """
    terminal = {"COLUMNS": str(columns), "TTY_COMPATIBLE": "1", "TERM": "xterm"} if columns else {}
    warn.cache_clear()
    with chdir(cwd):
        done = CliRunner().invoke(app, list(map(str, arguments)), env=terminal)
    code, errors = done.exit_code, done.stderr
    if isinstance(done.exception, PqtlsError):
        with patch.dict(os.environ, terminal), messages.capture() as said:
            messages.print(f"Error: {done.exception}")
        code, errors = 2, errors + said.get()
    elif done.exception and not isinstance(done.exception, SystemExit):
        raise done.exception
    assert code == status, done.stdout + errors
    return CompletedProcess(arguments, code, done.stdout, errors)
