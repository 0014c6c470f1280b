"""A place where commands run: this machine, a container, a network namespace."""

import subprocess
from dataclasses import dataclass

from pqtls.analysis.errors import PqtlsError

# Exit statuses by Linux's signal numbers, as a shell or a container reports them.
CRASHES = {132: "SIGILL", 134: "SIGABRT", 135: "SIGBUS", 136: "SIGFPE", 139: "SIGSEGV"}


class CommandError(PqtlsError):
    """A command ended badly. `stderr` is what it said."""

    def __init__(self, message: str, status: int, stderr: str) -> None:
        super().__init__(message)
        self.status = status
        self.stderr = stderr


@dataclass(frozen=True)
class Node:
    """Runs argument lists behind a fixed prefix, such as `docker exec -i NAME`."""

    name: str
    prefix: tuple[str, ...] = ()

    def spawn(self, *argv: str) -> "subprocess.Popen[bytes]":
        """Start a command with all three streams piped."""
        pipe = subprocess.PIPE
        try:
            # In a session of its own, Ctrl-C reaches only us, and we tear down in order.
            return subprocess.Popen(
                (*self.prefix, *argv), stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            program = (*self.prefix, *argv)[0]
            raise CommandError(f"Cannot run {program}: {error.strerror}.", 127, "") from error

    def run(self, *argv: str, stdin: bytes = b"", timeout_s: float | None = None) -> bytes:
        """Run a command to its end and return its output, or raise `CommandError`."""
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
        message = f"{program} failed on the {self.name} (status {status})"
        return CommandError(f"{message}: {said}" if said else f"{message}.", status, said)


HOST = Node("host")
