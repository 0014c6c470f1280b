"""Runs a long set-up command: its output goes to a log, and one line of progress to the user."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from pqtls.testbed.console import messages, say

PLAIN_INTERVAL_S = 20
TAIL_LINES = 20
STOP_TIMEOUT_S = 10

CLASSIC_STEP = re.compile(r"Step (\d+/\d+) : (.*)")
BUILDKIT_STEP = re.compile(r"#\d+ \[(\S+ +\d+/\d+)\] (.*)")
APT_NOISE = re.compile(r"apt-get update +&& |DEBIAN_FRONTEND=\S+ | -y| --no-\S+| -o \S+")
NINJA_COUNT = re.compile(r"(?:#\d+ [\d.]+ )?(\[\d+/\d+\]) ")


@dataclass(frozen=True)
class Progress:
    step: str = ""
    detail: str = ""

    def after(self, line: str) -> "Progress":
        """The progress once a builder or mmdebstrap has printed this line."""
        if step := CLASSIC_STEP.match(line) or BUILDKIT_STEP.match(line):
            command = APT_NOISE.sub("", step[2])
            return Progress(f"step {step[1]}", " ".join(command.split())[:40])
        if count := NINJA_COUNT.match(line):
            return replace(self, detail=f"compiling liboqs {count[1]}")
        if line.startswith("I: "):
            return replace(self, detail=line[3:43].strip(" .\n"))
        return self

    def describe(self, title: str, elapsed_s: float) -> str:
        minutes, seconds = divmod(int(elapsed_s), 60)
        parts = (f"{title} ({minutes}:{seconds:02})", self.step, self.detail)
        return ", ".join(filter(None, parts))


@contextlib.contextmanager
def started(
    argv: Sequence[str], log: Path, stdin: IO[bytes] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """A command that writes to a log, and is stopped with its children when the block ends."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            argv,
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


def follow(process: "subprocess.Popen[bytes]", log: Path, title: str) -> bool:
    """Show the progress in a command's log until it ends. True if it succeeded."""
    progress, spinner = Progress(), Spinner("dots")
    start = reported = time.monotonic()
    live = Live(spinner, console=messages, transient=True, redirect_stdout=False)
    on_terminal = messages.is_terminal and not messages.is_dumb_terminal
    with log.open(errors="replace") as lines, live if on_terminal else contextlib.nullcontext():
        while process.poll() is None:
            for line in lines.readlines():
                progress = progress.after(line)
            now = time.monotonic()
            text = progress.describe(title, now - start)
            spinner.update(text=Text(text))
            if not on_terminal and now - reported >= PLAIN_INTERVAL_S:
                say(text)
                reported = now
            time.sleep(0.1)
    return process.returncode == 0


def tail(log: Path) -> str:
    # The classic builder colours what a step writes to standard error.
    text = re.sub(r"\x1b\[[\d;]*m", "", log.read_text(errors="replace"))
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join(f"  {line[:300]}" for line in lines[-TAIL_LINES:])
