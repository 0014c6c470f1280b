"""A container on each host that undoes the run's changes when its input closes.

A cut cable closes nothing, so pqtls also sends a heartbeat, and the restorer acts when that stops.
Its fixed name keeps a second run off the host. The run's other containers share its process
namespace, and so end with it. See images/bin/pqtls-restorer.
"""

import os
import secrets
import select
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Lock, Thread

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import Image
from pqtls.testbed.console import say, warn
from pqtls.testbed.engine.containers import RUN_LABEL
from pqtls.testbed.engine.images.arch import emulation_advice
from pqtls.testbed.engine.node import CommandError, Node
from pqtls.testbed.engine.toolbox import CONFINED
from pqtls.testbed.topology.two_hosts.prepare import CPUFREQ, Machine

NAME = "pqtls-restorer"
BEAT_S = 2
ANSWER_S = 10  # A host that takes longer over a beat has dropped out.
LEASE_S = 30
START_S = 120
# Docker shows a container /proc/sys and /sys read-only. These parts of them appear under MOUNTS.
MOUNTS = "/host"
SYSCTLS = ("net.ipv4.tcp_no_metrics_save", "net.ipv4.tcp_rmem")


@dataclass(frozen=True, kw_only=True)
class _Inside(Node):
    """A container, entered by the host's own `docker`."""

    shell: Node
    closing: Event

    def spawn(self, *argv: str) -> "subprocess.Popen[bytes]":
        if self.closing.is_set():
            raise CommandError(f"The run has let go of the {self.name}.", 1, "")
        return self.shell.spawn(*self.prefix, *argv)


class Restorer:
    """`key` is the same for every session of a run. `on_loss` is called from another thread."""

    def __init__(self, machine: Machine, key: str, on_loss: Callable[["Restorer"], None]) -> None:
        self.machine = machine
        self._docker = machine.connection.docker
        self._key = key
        self._on_loss = on_loss
        self._process: subprocess.Popen[bytes] | None = None
        self._closing = Event()
        self._talking = Lock()
        self._silent = False
        self.node = self._inside(NAME)

    def start(self) -> None:
        deadline = time.monotonic() + LEASE_S + ANSWER_S
        beats: list[bytes] = []
        while not self._try_to_start():
            if self._holder_lives(beats) or time.monotonic() > deadline or self._closing.wait(1):
                raise PqtlsError(
                    f"Another pqtls run is using the {self.machine.host.title}. Wait for it, or "
                    "stop it."
                )
        Thread(target=self._beat, daemon=True).start()

    def add(self, role: str, image: Image, *options: str, cores: Sequence[int] = ()) -> Node:
        """Starts an idle container that ends with the restorer. Its commands run on `cores`."""
        name = f"pqtls-{secrets.token_hex(4)}-{role}"
        self._docker.run(
            *self._run(name, image, ("--detach", f"--pid=container:{NAME}", *options)),
            *("sleep", "infinity"),
            timeout_s=START_S,
        )
        pinned = ("taskset", "--cpu-list", ",".join(map(str, cores))) if cores else ()
        return self._inside(name, *pinned)

    def add_worker(self, role: str, *options: str) -> Node:
        """The container of what is measured: the host's image, perhaps emulated, on its cores."""
        machine = self.machine
        try:
            node = self.add(role, machine.image, *options, cores=machine.host.cores)
            if machine.emulated:
                node.run("true")
        except CommandError as error:
            if not machine.emulated or "CapAdd" in error.stderr:
                raise
            raise PqtlsError(
                f"The {machine.host.title} cannot run {machine.image.arch} programs. Remove its "
                "`arch` from the hosts file, or set emulation up. "
                f"{emulation_advice(machine.image.arch)}\nDocker said: {error.stderr}"
            ) from error
        return node

    def answers(self) -> bool:
        """False if it has failed to, now or at any time before it was let go."""
        with self._talking:
            if self._process and not (self._silent or self._closing.is_set()):
                self._silent = not self._exchange(b"\n", ANSWER_S)
            return not self._silent

    def let_go(self) -> None:
        """Has the host restore itself, without waiting for that."""
        self._closing.set()
        with self._talking, suppress(OSError):
            if self._process and self._process.stdin:
                self._process.stdin.close()

    def close(self) -> None:
        """Waits until the host is as it was, unless it is out of reach."""
        self.let_go()
        if not (process := self._process):
            return
        with process:
            assert process.stderr
            with suppress(subprocess.TimeoutExpired):
                process.wait(0 if self._silent else LEASE_S)
            process.kill()
            if process.wait() == 1 and not self._silent:
                said = process.stderr.read().decode(errors="replace").strip()
                title = self.machine.host.title
                warn(f"The {title} is not restored in full. A reboot does it.\n{said}")

    def _inside(self, container: str, *more: str) -> Node:
        prefix, shell = ("docker", "exec", "-i", container, *more), self.machine.connection.shell
        return _Inside(shell.name, prefix, shell=shell, closing=self._closing)

    def _run(self, name: str, image: Image, options: Sequence[str]) -> tuple[str, ...]:
        return (
            *("run", "--rm", "--pull=never", f"--name={name}", f"--label={RUN_LABEL}={self._key}"),
            # Nothing is written to the host's disk.
            *(*CONFINED, "--log-driver=none", "--tmpfs=/tmp:exec,mode=1777", *options, image.tag),
        )

    def _try_to_start(self) -> bool:
        """False if another restorer is there."""
        sources = {name: f"/proc/sys/{name.replace('.', '/')}" for name in SYSCTLS}
        sources |= {"cpufreq": CPUFREQ} if self.machine.host.governor else {}
        options = (
            *("--interactive", "--init", "--network=host", "--user=root", "--cap-add=NET_ADMIN"),
            "--cap-add=KILL",  # For nginx, which is another user's.
            "--security-opt=label=disable",  # SELinux would refuse the writes to the mounts.
            *(f"--mount=type=bind,src={path},dst={MOUNTS}/{n}" for n, path in sources.items()),
        )
        run = self._run(NAME, self.machine.native, options)
        process = self._process = self._docker.spawn(*run, "pqtls-restorer", "keep", str(LEASE_S))
        if self._exchange(b"", START_S):
            return True
        self._process = None
        with process:
            assert process.stderr
            with suppress(subprocess.TimeoutExpired):
                process.wait(ANSWER_S)
            process.kill()
            said = process.stderr.read()
        if b"is already in use" in said:
            return False
        raise self._docker.failure("docker run", process.returncode, said)

    def _holder_lives(self, beats: list[bytes]) -> bool:
        """Clears away a restorer that is surely dead. `beats` gathers the counts of any other."""
        form = f'--format={{{{.State.Running}}}} {{{{index .Config.Labels "{RUN_LABEL}"}}}}'
        with suppress(CommandError):  # It may go at any moment.
            running, _, key = self._docker.run("inspect", form, NAME).decode().partition(" ")
            if running != "true":
                self._docker.run("rm", NAME)
            elif key.strip() == self._key:
                self._docker.run("stop", NAME)
            elif count := self.node.run("cat", "/tmp/beats"):
                if not beats:
                    title = self.machine.host.title
                    say(f"Another run holds the {title}. Seeing whether it lives.")
                beats.append(count)
        return len(set(beats)) > 1

    def _exchange(self, text: bytes, patience_s: float) -> bool:
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError, ValueError):  # Then its output ends too.
            os.write(self._process.stdin.fileno(), text)
        ready = select.select([self._process.stdout], [], [], patience_s)[0]
        return bool(ready and os.read(self._process.stdout.fileno(), 1))

    def _beat(self) -> None:
        while not self._closing.wait(BEAT_S):
            if not self.answers():
                self._on_loss(self)
                return
