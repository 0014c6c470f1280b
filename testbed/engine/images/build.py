"""Runs `docker build`, with the classic builder or BuildKit, and explains its failures."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.cache import cache_dir
from pqtls.testbed.engine.images import logged
from pqtls.testbed.engine.images.arch import EMULATED_CPUS, MACHINES
from pqtls.testbed.engine.images.base import ensure_base, ensure_foreign_base
from pqtls.testbed.engine.images.context import DOCKERFILE, make_context, stages_for
from pqtls.testbed.engine.node import HOST, CommandError

PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "all_proxy")
# The classic builder takes stages in turn. This one mostly waits for downloads, so it runs beside.
EARLY_STAGE = "packages"
# The first pattern that the end of the log matches names the remedy.
REMEDIES = (
    (r"no space left|enough free space", "Docker's disk is full. The build needs about 4 GB."),
    (r"Killed signal|code: 137", "The build ran out of memory. Give Docker 2 GB or more."),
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


def build(
    sources: Mapping[str, bytes], target: str, tag: str, foreign_arch: str | None = None
) -> None:
    """Build for the engine's own architecture, or cross-compile for a foreign one."""
    builder = _Builder(sources, tag.partition(":")[0], _options(), {"BASE": ensure_base()})
    with contextlib.ExitStack() as builds:
        if foreign_arch:
            builder = _cross_build_parts(builder, foreign_arch)
        elif f" AS {EARLY_STAGE}\n" in stages_for(sources[DOCKERFILE].decode(), target):
            # It only fills the cache. If it fails, the build proper fails too, and says why.
            builds.enter_context(builder.started(EARLY_STAGE))
        builder.finish(builds.enter_context(builder.started(target, tag)), "Building the image")


def finished_stages(classic_log: str) -> dict[str, str]:
    """The last image of each stage that another stage followed."""
    parts = re.split(r"(?m)^Step \d+/\d+ : FROM .+ AS (\S+)$", classic_log)[1:-2]
    images = (re.findall(r"(?m)^ ---> ([0-9a-f]{12})$", steps) for steps in parts[1::2])
    return {stage: ids[-1] for stage, ids in zip(parts[::2], images, strict=True) if ids}


def proxy_options(environment: Mapping[str, str]) -> list[str]:
    """Names without values: Docker reads them itself, and no password shows in `ps`."""
    names = (*PROXY_VARIABLES, *map(str.upper, PROXY_VARIABLES))
    return [f"--build-arg={name}" for name in names if environment.get(name)]


def likely_remedy(log_tail: str) -> str:
    for pattern, remedy in REMEDIES:
        if re.search(pattern, log_tail, re.IGNORECASE):
            return remedy
    return "Try again: the steps that succeeded are kept. `pqtls doctor` checks this machine."


def _options() -> tuple[str, ...]:
    # The host's network spares the build a bridge with no DNS or the wrong MTU, and reaches a
    # proxy on loopback. A daemon that remaps users refuses it.
    remapped = b"name=userns" in HOST.run("docker", "info", "--format", "{{.SecurityOptions}}")
    return (*(() if remapped else ("--network=host",)), *proxy_options(os.environ))


def _cross_build_parts(native: "_Builder", arch: str) -> "_Builder":
    """Builds the programs and the packages, and returns the builder that joins them."""
    builder = replace(native, suffix=f"-{arch}").given(
        BUILD="cross", ARCH=arch, MACHINE=MACHINES[arch], EMULATED_CPU=EMULATED_CPUS[arch]
    )
    # Emulation keeps one core busy for minutes. The compilers have the others meanwhile.
    with builder.started("programs") as programs:
        # The classic builder of Docker 25 and later looks only in the cache of the platform that
        # the command line names. So this stage is built alone, and then taken as an image.
        emulated = replace(builder, options=(*builder.options, f"--platform=linux/{arch}"))
        with emulated.given(ARCH_BASE=ensure_foreign_base(arch)).started("packages") as packages:
            builder.finish(packages, f"Installing {arch} packages")
        builder.finish(programs, f"Compiling for {arch}")
    return builder.given(ARCH_BASE=packages.tag, RUNTIME_BASE="cross-base")


@dataclass(frozen=True)
class _Running:
    process: "subprocess.Popen[bytes]"
    log: Path
    tag: str


@dataclass(frozen=True)
class _Builder:
    sources: Mapping[str, bytes]
    repository: str
    options: tuple[str, ...]
    arguments: Mapping[str, str]
    suffix: str = ""  # Of the names of logs and stages.

    def given(self, **arguments: str) -> "_Builder":
        return replace(self, arguments={**self.arguments, **arguments})

    @contextlib.contextmanager
    def started(self, stage: str, tag: str | None = None) -> Iterator[_Running]:
        log = cache_dir() / f"build-{stage}{self.suffix}.log"
        tag = tag or f"{self.repository}-stage:{stage}{self.suffix}"
        arguments = (f"--build-arg={name}={value}" for name, value in self.arguments.items())
        options = (*self.options, *arguments, "--tag", tag)
        argv = ("docker", "build", "--force-rm", "--target", stage, *options, "-")
        with tempfile.TemporaryFile() as context:
            context.write(make_context(self.sources, stage, self.arguments))
            context.seek(0)
            try:
                with logged.started(argv, log, context) as process:
                    yield _Running(process, log, tag)
            finally:
                _remove_step_container(log)

    def finish(self, running: _Running, title: str) -> None:
        log = running.log
        succeeded = logged.follow(running.process, log, title)
        # The classic builder's cache is nameless images. Named, they outlive `docker image prune`,
        # and `make clean` can find them.
        for stage, image_id in finished_stages(log.read_text(errors="replace")).items():
            with contextlib.suppress(CommandError):
                HOST.run("docker", "tag", image_id, f"{self.repository}-stage:{stage}-{image_id}")
        if not succeeded:
            end = logged.tail(log)
            raise PqtlsError(
                f"The image did not build:\n{end}\nThe full log is {log}.\n{likely_remedy(end)}"
            )


def _remove_step_container(log: Path) -> None:
    """The classic builder removes the container of a cancelled step too, but in its own time."""
    with contextlib.suppress(CommandError, OSError):
        text = log.read_text(errors="replace")
        for name in re.findall(r"---> Running in (\w+)", text):
            if f"intermediate container {name}" not in text:
                # `rm` fails at once if the builder's own removal is under way.
                with contextlib.suppress(CommandError):
                    HOST.run("docker", "rm", "--force", name, timeout_s=logged.STOP_TIMEOUT_S)
                _await_removal(name)


def _await_removal(container: str) -> None:
    deadline = time.monotonic() + logged.STOP_TIMEOUT_S
    listing = ("docker", "ps", "--all", "--quiet", f"--filter=id={container}")
    while HOST.run(*listing, timeout_s=logged.STOP_TIMEOUT_S) and time.monotonic() < deadline:
        time.sleep(0.1)
