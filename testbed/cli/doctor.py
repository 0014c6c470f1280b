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
from pqtls.testbed.engine import install
from pqtls.testbed.engine.containers import labelled_runs
from pqtls.testbed.engine.docker import (
    Engine,
    NoComposeError,
    NoDockerError,
    describe_engine,
    docker_info,
    find_compose,
    is_older,
)
from pqtls.testbed.engine.images.base import OFFICIAL, find_base
from pqtls.testbed.engine.images.image import IMAGES, LAB, find_image
from pqtls.testbed.engine.node import HOST, CommandError, Node
from pqtls.testbed.engine.tshark import OLDEST as OLDEST_TSHARK
from pqtls.testbed.engine.tshark import local_version
from pqtls.testbed.scenario.files.hosts_file import read_hosts
from pqtls.testbed.sensors.monitor import engine_host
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
from pqtls.testbed.topology.two_hosts.checks.hosts import (
    NETEM,
    lacking_modules,
    modules_remedy,
    print_hosts,
    read_facts,
)

BUILD_SPACE_BYTES = 4 * GB
RUN_SPACE_BYTES = 1 * GB
PROBE_TIMEOUT_S = 30
BUILDKIT_SINCE = (23, 0)
ELSEWHERE = Node("engine's machine")
SET_GOVERNOR = "echo performance | sudo tee /sys/devices/system/cpu/cpufreq/*/scaling_governor"


def doctor(hosts: str | None = None) -> bool:
    """Print a line for each check. True if none found a problem."""
    pair = None if hosts is None else read_hosts(hosts)
    if pair is None or pair.one_machine:
        return print_findings(examine())
    healthy = print_findings(examine(measures=False), "This machine, which builds and decodes")
    return print_hosts(pair) and healthy


def examine(*, measures: bool = True) -> Iterator[Finding]:
    """`measures` is whether the lab itself is to run here."""
    yield Finding("ok", "Python", platform.python_version())
    try:
        info = docker_info()
    except NoDockerError as error:
        yield Finding("problem", "Engine", f"{error.cause} {install.engine_remedy()}")
    except PqtlsError as error:
        yield Finding("problem", "Engine", str(error))
    else:
        yield from _examine_engine(info, measures)
    yield judge_tshark(local_version())
    yield judge_disk("Disk", Path.cwd(), shutil.disk_usage(".").free, RUN_SPACE_BYTES)
    if not measures:
        return
    yield judge_load(os.getloadavg()[0], os.cpu_count() or 1)
    with closing(Sensors(HOST)) as sensors:
        identity, reading = sensors.identity("local", False), sensors.read()
    yield Finding("ok", "Device", describe(identity))
    yield judge_governor(reading.governor, f"run `{SET_GOVERNOR}`")
    yield judge_sensors(reading)


def judge_shaping(has_netem: bool, has_tun: bool, remedy: str = "") -> Finding:
    if not has_tun:
        # The link container asks for the device whichever backend it then uses.
        text = "No /dev/net/tun, so only the link `none` works. Run `sudo modprobe tun`."
        return Finding("warning", "Links", text)
    if has_netem:
        return Finding("ok", "Links", "/dev/net/tun is there; shaped by tc netem")
    text = "/dev/net/tun is there; shaped by the userspace emulator, as the kernel has no netem"
    return Finding("ok", "Links", f"{text}. {remedy}" if remedy else text)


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


def describe_builder(engine: Engine, info: Mapping[str, Any]) -> str:
    if engine.is_podman:
        return "Podman's own"
    client = info.get("ClientInfo") or {}
    plugins = client.get("Plugins") or ()
    has_buildx = any(each.get("Name") == "buildx" and not each.get("Err") for each in plugins)
    # A client or an engine from Docker 23 on makes BuildKit the default, through buildx.
    versions = (engine.version, client.get("Version") or engine.version)
    default = "0" if all(is_older(each, BUILDKIT_SINCE) for each in versions) else "1"
    buildkit = has_buildx and (os.environ.get("DOCKER_BUILDKIT") or default) != "0"
    containerd = "io.containerd.snapshotter" in str(info.get("DriverStatus"))
    store = "the containerd image store" if containerd else "Docker's own image store"
    return f"{'BuildKit' if buildkit else 'the classic builder'}, with {store}"


def judge_proxy(engine: Engine) -> Finding:
    if not engine.proxy:
        return Finding("ok", "Network", "containers can use the engine's own network")
    return Finding(
        "warning",
        "Network",
        f"The lab works in full, but {engine.proxy} reaches other machines through a proxy. A run "
        "against your own server leaves TCP's figures empty, and this machine cannot be one of two "
        "hosts. For those, use Docker Engine as root on Linux.",
    )


def judge_tshark(version: tuple[int, int] | None) -> Finding:
    if version and version >= OLDEST_TSHARK:
        return Finding("ok", "tshark", "`inspect` uses this machine's, {}.{}".format(*version))
    return Finding("ok", "tshark", "`inspect` uses the image's")


def _examine_engine(info: Mapping[str, Any], measures: bool) -> Iterator[Finding]:
    engine = describe_engine(info)
    host = f"{engine.os}, {engine.architecture}, {engine.cpus} CPUs"
    rootless = ", rootless," if engine.rootless else ""
    yield Finding("ok", engine.product, f"{engine.version}{rootless} on {host}")
    yield _guarded("Compose", lambda: _compose(info))
    yield Finding("ok", "Builder", describe_builder(engine, info))
    image = None
    try:
        image = find_image()
        yield Finding("ok", "Image", image.tag) if image else _unbuilt()
    except PqtlsError as error:
        yield Finding("problem", "Image", str(error))
    if measures:
        yield judge_proxy(engine)
        yield _guarded("Links", lambda: _shaping(engine, image))
        yield _guarded("Other runs", lambda: judge_other_runs(labelled_runs()))
    # Under Docker Desktop the folder is in a virtual machine, out of sight.
    if os.path.isdir(folder := Path(info["DockerRootDir"])):  # noqa: PTH112 (it never raises)
        needed_bytes = RUN_SPACE_BYTES if image else BUILD_SPACE_BYTES
        free_bytes = shutil.disk_usage(folder).free
        yield judge_disk(f"{engine.product} disk", folder, free_bytes, needed_bytes)


def _guarded(subject: str, check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except PqtlsError as error:
        return Finding("problem", subject, str(error))


def _compose(info: Mapping[str, Any]) -> Finding:
    try:
        command, version = find_compose(info)
    except NoComposeError:
        return Finding("problem", "Compose", f"It is not installed. {install.compose_remedy()}")
    text = f"{version} (`{' '.join(command)}`)" if command else "not needed with Podman"
    return Finding("ok", "Compose", text)


def _unbuilt() -> Finding:
    base = find_base() or f"{OFFICIAL}, which it pulls, or else makes with mmdebstrap"
    return Finding(
        "warning",
        "Image",
        "Not built from the present sources. The next run builds it, as does `make images`, in "
        f"about {IMAGES[LAB].minutes} min on two cores. It starts from {base}.",
    )


def _shaping(engine: Engine, image: Image | None) -> Finding:
    if engine_host(engine, ELSEWHERE) is HOST:
        facts = read_facts(HOST)
        lacking = [name for name in lacking_modules(facts) if name in (*NETEM, "cls_u32")]
        remedy = modules_remedy(facts, lacking) if lacking else ""
        if image is None or lacking:
            return judge_shaping(not lacking, "tun" in facts, remedy)
    if image is None:
        return Finding("warning", "Links", "Not checked: that takes the image. Run `make images`.")
    # Only a container sees the daemon's kernel, which need not be this machine's.
    run = ("docker", "run", "--rm", "--network=none", "--user=root", "--cap-drop=ALL")
    script = "tc qdisc add dev lo root netem delay 1ms && echo netem; true"
    as_link = ("--cap-add=NET_ADMIN", "--device=/dev/net/tun", "--security-opt=label=disable")
    probe = (*as_link, image.tag, "sh", "-c", script)
    try:
        return judge_shaping(b"netem" in HOST.run(*run, *probe, timeout_s=PROBE_TIMEOUT_S), True)
    except CommandError as error:
        if "/dev/net/tun" in error.stderr:
            return judge_shaping(False, False)
        raise
