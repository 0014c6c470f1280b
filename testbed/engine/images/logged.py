"""Runs long set-up commands: their output goes to logs, and one line of progress to the user."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from pqtls.testbed.console import messages, say
from pqtls.testbed.console.folding import fold
from pqtls.testbed.engine.command import for_this_engine

POLL_S = 0.1
PLAIN_INTERVAL_S = 20
TAIL_LINES = 20
STOP_TIMEOUT_S = 10
# Ninja's count of files, which BuildKit prints after a step and a time, or a step of mmdebstrap.
PROGRESS = re.compile(r"(?m)^(?:#\d+ [\d.]+ )?(\[\d+/\d+\]) |^I: ([^.\n]{1,40})")
QUOTED_STEP = re.compile(r"(process|The command|building at STEP) (['\"]).*\2")


@contextlib.contextmanager
def started(
    argv: Sequence[str], log: Path, stdin: IO[bytes] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """A command that writes to a log, and is stopped with its children when the block ends."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            for_this_engine(argv),
            stdin=stdin or subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**os.environ, "BUILDKIT_PROGRESS": "plain"},
            process_group=0,
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(STOP_TIMEOUT_S)
            process.kill()
            process.wait()


def succeeds(argv: Sequence[str], log: Path, title: str) -> bool:
    with started(argv, log) as process:
        show_progress(title, lambda: process.poll() is not None, lambda: progress_in(log))
    return process.returncode == 0


def show_progress(title: str, has_ended: Callable[[], bool], detail: Callable[[], str]) -> None:
    """A terminal gets a line that changes in place; anything else gets a new line now and then."""
    spinner = Spinner("dots")
    start = reported = time.monotonic()
    live = Live(spinner, console=messages, transient=True, redirect_stdout=False)
    on_terminal = messages.is_terminal and not messages.is_dumb_terminal
    with live if on_terminal else contextlib.nullcontext():
        while not has_ended():
            now = time.monotonic()
            minutes, seconds = divmod(int(now - start), 60)
            text = f"{title} ({minutes}:{seconds:02}): {detail()}".removesuffix(": ")
            spinner.update(text=Text("\n").join(fold(Text(text), messages.room - len("⠋ "))))
            if not on_terminal and now - reported >= PLAIN_INTERVAL_S:
                say(text)
                reported = now
            time.sleep(POLL_S)


def progress_in(log: Path) -> str:
    """The last sign of progress near the end of a log, if there is one."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 4096))
        found = PROGRESS.findall(file.read().decode(errors="replace"))
    return "".join(found[-1]) if found else ""


def tail(log: Path) -> str:
    # The classic builder colours what a step writes to standard error.
    text = re.sub(r"\x1b\[[\d;]*m", "", log.read_text(errors="replace"))
    # After a failed step, BuildKit repeats its last lines and then all of the instruction.
    if failed := re.search(r"(?m)^#\d+ ERROR: .*", text):
        text = text[: failed.end()]
    # Each builder quotes the instruction, whose words would hide the status and suggest remedies.
    text = QUOTED_STEP.sub("The step", text)
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join(f"  {line[:300]}" for line in lines[-TAIL_LINES:])
