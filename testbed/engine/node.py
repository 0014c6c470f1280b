"""A place where commands run: this machine, a container, a network namespace."""

import re
import subprocess
import time
from dataclasses import dataclass, replace
from typing import Self

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.console import warn
from pqtls.testbed.engine.command import for_this_engine

# Exit statuses by Linux's signal numbers, as a shell or a container reports them.
CRASHES = {132: "SIGILL", 134: "SIGABRT", 135: "SIGBUS", 136: "SIGFPE", 139: "SIGSEGV"}
CRASHES[154] = "SIGVTALRM: a call did not return"  # See images/algorithm/support.c.
# `docker exec` could not start a command, or that was killed: alone, or with its container.
_DOUBTFUL = (126, 128, 137)
# What `docker exec` says of a container that cannot take a command.
_GONE = re.compile(
    r"[Nn]o such container|[Cc]ontainer \S+ is not running|stopped (state|container)"
    r"|container state improper"  # Podman's, also of a paused one.
)
_PAUSED = re.compile(r"[Cc]ontainer \S+ is paused|in a paused container")
PAUSED_RETRY_S = 0.5
ANSWER_S = 10


class CommandError(PqtlsError):
    """A command ended badly. `stderr` is what it said."""

    def __init__(self, message: str, status: int, stderr: str) -> None:
        super().__init__(message)
        self.status = status
        self.stderr = stderr


class ContainerGoneError(CommandError):
    """The command's container has ended, so the command is not at fault."""


@dataclass(frozen=True)
class Node:
    """Runs argument lists behind a fixed prefix, such as `docker exec -i NAME`."""

    name: str
    prefix: tuple[str, ...] = ()

    def behind(self, *words: str) -> Self:
        """The same place, with these words before every command."""
        return replace(self, prefix=(*self.prefix, *words))

    def spawn(self, *argv: str) -> "subprocess.Popen[bytes]":
        """Start a command with all three streams piped."""
        pipe, argv = subprocess.PIPE, for_this_engine((*self.prefix, *argv))
        try:
            # In a session of its own, Ctrl-C reaches only us, and we tear down in order.
            return subprocess.Popen(
                argv, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise CommandError(f"Cannot run {argv[0]}: {error.strerror}.", 127, "") from error

    def run(self, *argv: str, stdin: bytes = b"", timeout_s: float | None = None) -> bytes:
        """Run a command to its end and return its output, or raise `CommandError`.

        A paused container is waited for.
        """
        while True:
            try:
                return self._run_once(argv, stdin, timeout_s)
            except CommandError as error:
                if not (self._is_container and _PAUSED.search(error.stderr)):
                    raise
            warn(f"The container of the {self.name} is paused. Waiting for `docker unpause`.")
            time.sleep(PAUSED_RETRY_S)

    def _run_once(self, argv: tuple[str, ...], stdin: bytes, timeout_s: float | None) -> bytes:
        with self.spawn(*argv) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout_s)
            except subprocess.TimeoutExpired:
                message = f"{argv[0]} on the {self.name} gave no answer in {timeout_s:g} s."
                raise CommandError(message, 124, "") from None
            finally:
                process.kill()
        if process.returncode != 0:
            raise self.failure(argv[0], process.returncode, stderr)
        return stdout

    def failure(self, program: str, status: int, stderr: bytes) -> CommandError:
        said = stderr.decode(errors="replace").strip()
        doubtful = status in _DOUBTFUL or said.startswith("Error response from daemon")
        refusal = self._refusal() if self._is_container and doubtful else None
        if refusal is not None and _PAUSED.search(refusal):
            said = refusal
        elif refusal is not None or (self._is_container and _GONE.search(said)):
            message = (
                f"The container of the {self.name} was killed or stopped. If nobody did that, "
                "check that its host has memory to spare, and that Docker was not restarted."
            )
            return ContainerGoneError(message, status, said)
        message = f"{program} failed on the {self.name} (status {status})"
        return CommandError(f"{message}: {said}" if said else f"{message}.", status, said)

    @property
    def _is_container(self) -> bool:
        return self.prefix[:2] == ("docker", "exec")

    def _refusal(self) -> str | None:
        """What Docker says if the container takes no command now."""
        with self.spawn("true") as process:
            try:
                said = b"".join(process.communicate(timeout=ANSWER_S))
            except subprocess.TimeoutExpired:
                return None
            finally:
                process.kill()
        return said.decode(errors="replace").strip() if process.returncode else None


HOST = Node("host")
