"""`pqtls doctor`: checks this machine, or two hosts. It installs nothing and builds nothing."""

import os
import platform
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import Image
from pqtls.analysis.store.device_facts import describe
from pqtls.testbed.engine.containers import labelled_runs
from pqtls.testbed.engine.docker import docker_info, find_compose
from pqtls.testbed.engine.images.image import find_image
from pqtls.testbed.engine.node import HOST, CommandError
from pqtls.testbed.scenario.files.hosts_file import read_hosts
from pqtls.testbed.sensors.readings import Sensors
from pqtls.testbed.topology.findings import (
    GB,
    Finding,
    judge_disk,
    judge_governor,
    judge_load,
    judge_sensors,
    print_findings,
)

BUILD_SPACE_BYTES = 4 * GB
RUN_SPACE_BYTES = 1 * GB
PROBE_TIMEOUT_S = 30
SET_GOVERNOR = "echo performance | sudo tee /sys/devices/system/cpu/cpufreq/*/scaling_governor"


def doctor(hosts: str | None = None) -> bool:
    """Print a line for each check. True if none found a problem."""
    pair = None if hosts is None else read_hosts(hosts)
    if pair is None or pair.one_machine:
        return print_findings(examine())
    from pqtls.testbed.topology.two_hosts.checks.hosts import print_hosts

    healthy = print_findings(examine(measures=False), "This machine, which builds and decodes")
    return print_hosts(pair) and healthy


def examine(*, measures: bool = True) -> Iterator[Finding]:
    """`measures` is whether the lab itself is to run here."""
    yield Finding("ok", "Python", platform.python_version())
    try:
        info = docker_info()
    except PqtlsError as error:
        yield Finding("problem", "Docker", str(error))
    else:
        yield from _examine_engine(info, measures)
    yield judge_disk("Disk", Path.cwd(), shutil.disk_usage(".").free, RUN_SPACE_BYTES)
    if not measures:
        return
    yield judge_load(os.getloadavg()[0], os.cpu_count() or 1)
    with closing(Sensors(HOST)) as sensors:
        identity, reading = sensors.identity("local", False), sensors.read()
    yield Finding("ok", "Device", describe(identity))
    yield judge_governor(reading.governor, f"run `{SET_GOVERNOR}`")
    yield judge_sensors(reading)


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


def _examine_engine(info: Mapping[str, Any], measures: bool) -> Iterator[Finding]:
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
    if measures:
        yield _guarded("Links", lambda: _shaping(image))
        yield _guarded("Other runs", lambda: judge_other_runs(labelled_runs()))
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
