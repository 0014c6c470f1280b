"""`pqtls doctor`: checks this machine. It installs nothing and builds nothing."""

import os
import platform
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine import docker_info, find_compose
from pqtls.testbed.image import Image, find_image
from pqtls.testbed.node import HOST, CommandError

GB = 10**9
BUILD_SPACE_BYTES = 4 * GB
RUN_SPACE_BYTES = 1 * GB
# A handshake keeps one CPU at work, and the capture part of another.
BUSY_LOAD_PER_CPU = 0.5
PROBE_TIMEOUT_S = 30
RUN_LABEL = "pqtls.run"


@dataclass(frozen=True)
class Finding:
    """A `problem` stops a run. After a `warning` it goes ahead, but slower or less well."""

    level: Literal["ok", "warning", "problem"]
    subject: str
    text: str


def doctor() -> bool:
    """Print a line for each check. True if none found a problem."""
    healthy = True
    for finding in examine():
        print(f"{finding.level:8} {finding.subject:11} {' '.join(finding.text.split())}")
        healthy &= finding.level != "problem"
    return healthy


def examine() -> Iterator[Finding]:
    yield Finding("ok", "Python", platform.python_version())
    try:
        info = docker_info()
    except PqtlsError as error:
        yield Finding("problem", "Docker", str(error))
    else:
        yield from _examine_engine(info)
    yield judge_disk("Disk", Path.cwd(), shutil.disk_usage(".").free, RUN_SPACE_BYTES)
    yield judge_load(os.getloadavg()[0], os.cpu_count() or 1)
    governors = Path("/sys/devices/system/cpu/cpufreq").glob("policy*/scaling_governor")
    yield judge_governors(_read_all(governors))


def judge_disk(subject: str, folder: Path, free_bytes: int, needed_bytes: int) -> Finding:
    text = f"{free_bytes / GB:.1f} GB free in {folder}"
    if free_bytes >= needed_bytes:
        return Finding("ok", subject, text)
    level: Literal["warning", "problem"] = "problem" if free_bytes < needed_bytes / 4 else "warning"
    return Finding(level, subject, f"Only {text}. Make room for {needed_bytes // GB} GB.")


def judge_load(load: float, cpus: int) -> Finding:
    text = f"{load:.1f} on {cpus} CPUs over the last minute"
    if load <= BUSY_LOAD_PER_CPU * cpus:
        return Finding("ok", "Load", text)
    return Finding("warning", "Load", f"{text}. Timings will suffer: stop other work first.")


def judge_governors(governors: set[str]) -> Finding:
    if governors <= {"performance"}:
        return Finding("ok", "Governor", "performance" if governors else "none is exposed")
    return Finding(
        "warning",
        "Governor",
        f"{', '.join(sorted(governors))}: the clock varies with the load. For steady timings: "
        "echo performance | sudo tee /sys/devices/system/cpu/cpufreq/policy*/scaling_governor",
    )


def judge_shaping(has_netem: bool, has_tun: bool) -> Finding:
    if not has_tun:
        # The link container asks for the device whichever backend it then uses.
        text = "No /dev/net/tun, so only the link `none` works. Run `sudo modprobe tun`."
        return Finding("warning", "Links", text)
    backend = "tc netem" if has_netem else "the userspace emulator, as the kernel has no netem"
    return Finding("ok", "Links", f"/dev/net/tun is there; shaped by {backend}")


def judge_other_runs(runs: set[str]) -> Finding:
    if not runs:
        return Finding("ok", "Other runs", "none, and nothing left over")
    return Finding(
        "warning",
        "Other runs",
        f"Containers or networks of {', '.join(sorted(runs))}. A run in progress disturbs timings: "
        "wait for it. The next run clears what a killed one left; `docker compose down` clears "
        "`demo`.",
    )


def _examine_engine(info: Mapping[str, Any]) -> Iterator[Finding]:
    host = f"{info['OperatingSystem']}, {info['Architecture']}, {info['NCPU']} CPUs"
    yield Finding("ok", "Docker", f"{info['ServerVersion']} on {host}")
    yield _guarded("Compose", lambda: _compose(info))
    image = None
    try:
        image = find_image()
    except PqtlsError as error:
        yield Finding("problem", "Image", str(error))
    else:
        stale = "Not built from the present sources. The next run builds it, as does `make images`."
        yield Finding("ok", "Image", image.tag) if image else Finding("warning", "Image", stale)
    yield _guarded("Links", lambda: _shaping(image))
    yield _guarded("Other runs", lambda: judge_other_runs(_labelled_runs()))
    # Under Docker Desktop the folder is in a virtual machine, out of sight.
    if os.path.isdir(folder := Path(info["DockerRootDir"])):  # noqa: PTH112 (it never raises)
        needed_bytes = RUN_SPACE_BYTES if image else BUILD_SPACE_BYTES
        yield judge_disk("Docker disk", folder, shutil.disk_usage(folder).free, needed_bytes)


def _guarded(subject: str, check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except PqtlsError as error:
        return Finding("problem", subject, str(error))


def _compose(info: Mapping[str, Any]) -> Finding:
    command, version = find_compose(info)
    return Finding("ok", "Compose", f"{version} (`{' '.join(command)}`)")


def _shaping(image: Image | None) -> Finding:
    if image is None:
        return Finding("warning", "Links", "Not checked: that takes the image. Run `make images`.")
    # Only a container sees the daemon's kernel, which need not be this machine's.
    run = ("docker", "run", "--rm", "--network=none", "--user=root", "--cap-drop=ALL")
    script = "tc qdisc add dev lo root netem delay 1ms && echo netem; true"
    probe = ("--cap-add=NET_ADMIN", "--device=/dev/net/tun", image.tag, "sh", "-c", script)
    try:
        return judge_shaping(b"netem" in HOST.run(*run, *probe, timeout_s=PROBE_TIMEOUT_S), True)
    except CommandError as error:
        if "/dev/net/tun" in error.stderr:
            return judge_shaping(False, False)
        raise


def _labelled_runs() -> set[str]:
    options = (f"--filter=label={RUN_LABEL}", "--format", f'{{{{.Label "{RUN_LABEL}"}}}}')
    listings = (("ps", "--all"), ("network", "ls"))
    return {run for cmd in listings for run in HOST.run("docker", *cmd, *options).decode().split()}


def _read_all(files: Iterable[Path]) -> set[str]:
    try:
        return {file.read_text().strip() for file in files}
    except OSError:
        return set()
