"""Builds an image's stages side by side, and explains a failure.

The classic builder would take the stages in turn, so that downloads and compilers wait for each
other. Here each stage is a `docker build` of its own, with that builder or with BuildKit. It is
named for its hash, so it is built only once, outlives `docker image prune`, and is found by
`make clean`.
"""

import contextlib
import os
import re
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.cache import cache_dir
from pqtls.testbed.engine.command import PODMAN, engine_command
from pqtls.testbed.engine.docker import docker_info, ensure_engine
from pqtls.testbed.engine.images import logged
from pqtls.testbed.engine.images.arch import EMULATED_CPUS, MACHINES, engine_arch
from pqtls.testbed.engine.images.base import ensure_base, ensure_foreign_base
from pqtls.testbed.engine.images.stages import Stage, make_context
from pqtls.testbed.engine.node import HOST, CommandError

PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "all_proxy")
# The first pattern that the end of the log matches names the remedy.
REMEDIES = (
    (r"no space left|enough free space", "Docker's disk is full. The build needs about 4 GB."),
    (r"Killed signal|(code:|status) 137", "The build ran out of memory. Give Docker 2 GB or more."),
    (r"not valid yet", "This machine's clock is behind. Set it, then try again."),
    (r"did NOT match", "The liboqs source is not the published one. Check your proxy."),
    (
        r"SSL (peer )?certificate|certificate verif|self.signed",
        "A proxy seems to re-sign TLS. Point SSL_CERT_FILE at a bundle that holds its certificate.",
    ),
    (
        r"resolv(e|ing)|Failed to fetch|Unable to locate package|timed out|failed to download",
        "The build cannot download. Check the network; behind a proxy, set http_proxy and "
        "https_proxy.",
    ),
    (r"\S+:\d+:\d+: (fatal )?error|make: \*\*\*", "Correct the sources in images/."),
)


def stage_tag(prefix: str, stage: Stage) -> str:
    return f"{prefix}-stage:{stage.name}-{stage.digest}"


def build(target: Stage, prefix: str, arch: str) -> str:
    """Builds the stages that the daemon lacks, and returns the tag of the last."""
    builder = _Builder(prefix, arch)
    missing = builder.missing(target)
    arguments = {"BASE": ensure_base()}
    if arch != engine_arch():
        arguments |= {"BUILD": "cross", "ARCH": arch, "MACHINE": MACHINES[arch]}
    # Each stage has a thread from the start, in which it waits for the stages that it needs.
    with ThreadPoolExecutor(len(missing) or 1) as pool:
        try:
            builder.start(pool, [stage for stage in missing if not stage.is_emulated], arguments)
            if emulated := [stage for stage in missing if stage.is_emulated]:
                # This may take minutes, or ask a question. The compilers are at work meanwhile.
                base = {"ARCH_BASE": ensure_foreign_base(arch), "EMULATED_CPU": EMULATED_CPUS[arch]}
                builder.start(pool, emulated, arguments | base)
            logged.show_progress("Building the image", builder.has_ended, builder.progress)
        finally:
            builder.stopping.set()
    return builder.tag(target)


class _Builder:
    def __init__(self, prefix: str, arch: str) -> None:
        self.stopping = threading.Event()
        self._prefix = prefix
        self._arch = arch
        self._command = _build_command()
        self._builds: dict[Stage, Future[None]] = {}
        self._running: dict[str, Path] = {}  # The stages' logs.

    def tag(self, stage: Stage) -> str:
        return stage_tag(self._prefix, stage)

    def missing(self, stage: Stage) -> list[Stage]:
        """What must be built to have this stage. Each comes after those that it needs."""
        if self._is_built(stage):
            return []
        earlier = [each for need in stage.needs for each in self.missing(need)]
        return [*dict.fromkeys(earlier), stage]

    def start(
        self, pool: ThreadPoolExecutor, stages: Sequence[Stage], arguments: Mapping[str, str]
    ) -> None:
        for stage in stages:
            self._builds[stage] = pool.submit(self._build, stage, arguments)

    def has_ended(self) -> bool:
        """Raises the error of a stage that has failed."""
        results = [future.result() for future in self._builds.values() if future.done()]
        return len(results) == len(self._builds)

    def progress(self) -> str:
        running = self._running.copy().items()
        return ", ".join(f"{name} {logged.progress_in(log)}".strip() for name, log in running)

    def _is_built(self, stage: Stage) -> bool:
        return bool(HOST.run("docker", "images", "--quiet", self.tag(stage)).strip())

    def _build(self, stage: Stage, arguments: Mapping[str, str]) -> None:
        for need in stage.needs:
            if need in self._builds:
                self._builds[need].result()
        if self.stopping.is_set():
            return
        log = cache_dir() / f"build-{stage.name}-{self._arch}.log"
        with tempfile.TemporaryFile() as context, contextlib.ExitStack() as stack:
            context.write(make_context(self._dockerfile(stage), stage.files))
            context.seek(0)
            stack.callback(_remove_step_container, log)
            options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
            argv = (*self._command, *options, self._platform(stage), "--tag", self.tag(stage), "-")
            process = stack.enter_context(logged.started(argv, log, context))
            self._running[stage.name] = log
            while process.poll() is None:
                if self.stopping.wait(logged.POLL_S):
                    return
        del self._running[stage.name]
        if process.returncode != 0:
            end = logged.tail(log)
            raise PqtlsError(
                f"The image did not build:\n{end}\nThe full log is {log}.\n{likely_remedy(end)}"
            )
        if not self._is_built(stage):
            raise PqtlsError(
                f"{self.tag(stage)} was built, but the daemon does not hold it. Choose Docker's "
                "own builder: unset BUILDX_BUILDER and run `docker buildx use default`."
            )

    def _dockerfile(self, stage: Stage) -> str:
        """The stage, after a line that names the image of each stage that it needs."""
        needs = (f"FROM {self._platform(n)} {self.tag(n)} AS {n.name}\n" for n in stage.needs)
        return "".join((stage.head, *needs, stage.text))

    def _platform(self, stage: Stage) -> str:
        """Without it, BuildKit would file an emulated image under the engine's own platform."""
        return f"--platform=linux/{self._arch if stage.is_emulated else engine_arch()}"


def proxy_options(environment: Mapping[str, str]) -> list[str]:
    """Names without values: Docker reads them itself, and no password shows in `ps`."""
    names = (*PROXY_VARIABLES, *map(str.upper, PROXY_VARIABLES))
    return [f"--build-arg={name}" for name in names if environment.get(name)]


def likely_remedy(log_tail: str) -> str:
    for pattern, remedy in REMEDIES:
        if re.search(pattern, log_tail, re.IGNORECASE):
            return remedy
    return "Try again: the steps that succeeded are kept. `pqtls doctor` checks this machine."


def _build_command() -> tuple[str, ...]:
    command: tuple[str, ...] = ("docker", "build", "--force-rm")
    if engine_command() == PODMAN:
        # With --platform it would ask a registry for the stages. They are its cache already.
        command += ("--pull=never", "--layers=false")
    elif ensure_engine().is_podman:  # Its socket has no BuildKit.
        command = ("env", "DOCKER_BUILDKIT=0", *command)
    # The host's network spares the build a bridge with no DNS or the wrong MTU, and reaches a
    # proxy on loopback. A daemon that remaps users refuses it.
    remapped = "name=userns" in (docker_info().get("SecurityOptions") or ())
    return (*command, *(() if remapped else ("--network=host",)), *proxy_options(os.environ))


def _remove_step_container(log: Path) -> None:
    """The classic builder removes the container of a cancelled step too, but in its own time."""
    with contextlib.suppress(CommandError, OSError):
        text = log.read_text(errors="replace")
        for name in re.findall(r"---> Running in (\w+)", text):
            if f"intermediate container {name}" not in text:
                # `rm` fails at once if the builder's own removal is under way.
                with contextlib.suppress(CommandError):
                    HOST.run("docker", "rm", "-fv", name, timeout_s=logged.STOP_TIMEOUT_S)
                _await_removal(name)


def _await_removal(container: str) -> None:
    deadline = time.monotonic() + logged.STOP_TIMEOUT_S
    listing = ("docker", "ps", "--all", "--quiet", f"--filter=id={container}")
    while HOST.run(*listing, timeout_s=logged.STOP_TIMEOUT_S) and time.monotonic() < deadline:
        time.sleep(0.1)
