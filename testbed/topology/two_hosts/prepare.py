"""Gets two hosts ready for a run: finds their engines and their wire, and sends them the image."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import Image
from pqtls.testbed.console import say
from pqtls.testbed.engine.docker import Engine, describe_engine, ensure_engine
from pqtls.testbed.engine.images.arch import parse_arch
from pqtls.testbed.engine.images.image import LAB, MB, ensure_image, inspect_image, measure_bytes
from pqtls.testbed.engine.node import HOST
from pqtls.testbed.engine.process import Program
from pqtls.testbed.progress import Progress
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.values.hosts import Host, Hosts
from pqtls.testbed.topology.two_hosts.addresses import ANSWER_S, PeerPath, find_wires
from pqtls.testbed.topology.two_hosts.checks.ports import find_mtu
from pqtls.testbed.topology.two_hosts.mtu import fit_cells, judge_mtu
from pqtls.testbed.topology.two_hosts.remote_docker import engine_info
from pqtls.testbed.topology.two_hosts.ssh import Connection

CPUFREQ = "/sys/devices/system/cpu/cpufreq"
CHUNK_BYTES = 1 << 20
DRAW_EVERY_S = 0.2


def has_image(connection: Connection, image: Image) -> bool:
    """By its layers: Docker's two image stores give one image different ids."""
    if not connection.host.ssh:
        return True
    here, there = inspect_image(image.tag), inspect_image(image.tag, connection.docker)
    return bool(here and there and here["RootFS"]["Layers"] == there["RootFS"]["Layers"])


def send(connection: Connection, image: Image) -> None:
    """`docker save` into `docker load`, with no registry."""
    title = connection.host.title
    size_bytes = measure_bytes(image.tag)
    say(f"Sending {image.tag} ({size_bytes / MB:,.0f} MB) to the {title}.")
    start = drawn = time.monotonic()
    sent_bytes = 0
    with (
        HOST.spawn("docker", "save", image.tag) as save,
        connection.docker.spawn("load", "--quiet") as load,
        Progress(size_bytes, 0) as progress,
    ):
        assert save.stdout and save.stderr and load.stdin
        try:
            with suppress(BrokenPipeError):  # Then `load` says why.
                while chunk := save.stdout.read(CHUNK_BYTES):
                    load.stdin.write(chunk)
                    sent_bytes += len(chunk)
                    if (now := time.monotonic()) - drawn >= DRAW_EVERY_S:
                        drawn, share = now, min(1, sent_bytes / size_bytes)
                        rate = sent_bytes / MB / (now - start)
                        text = f"{share:4.0%} · {sent_bytes / MB:,.0f} MB · {rate:.1f} MB/s"
                        progress.draw("Sending", share, text)
                if save.wait() != 0:
                    raise HOST.failure("docker save", save.returncode, save.stderr.read())
                progress.draw("Unpacking", 1, "which takes minutes on an SD card")
            loaded, stderr = load.communicate()
            said = stderr.decode(errors="replace").strip()
        finally:
            save.kill()
            load.kill()
            with suppress(BrokenPipeError):
                load.stdin.close()
    if load.returncode == 0 and (named := f"localhost/{image.tag}") in loaded.decode():
        connection.docker.run("tag", named, image.tag)  # Podman saves it under that name.
    if load.returncode != 0 or not has_image(connection, image):
        full = "no space left" in said.lower()
        remedy = "Free some space there" if full else "Check the host with `pqtls doctor --hosts`"
        raise PqtlsError(
            f"The {title} did not take the image. {remedy}, and try again.\nDocker said: {said}"
        )
    say(f"Sent in {time.monotonic() - start:.0f} s.")


@dataclass(frozen=True)
class Machine:
    connection: Connection
    engine: Engine
    image: Image  # It does the work that is measured.
    native: Image  # It sets the network up, which QEMU's user mode has too few system calls for.

    @property
    def host(self) -> Host:
        return self.connection.host

    @property
    def emulated(self) -> bool:
        return self.image.arch != self.native.arch


@dataclass(frozen=True)
class WiredMachine(Machine):
    wire: PeerPath


@dataclass(frozen=True)
class HostPair:
    hosts: Hosts
    client: WiredMachine
    server: WiredMachine
    sent: bool  # Whether a host lacked an image.
    mtu_bytes: int  # Of the whole path, both ways.

    @property
    def ends(self) -> tuple[WiredMachine, WiredMachine]:
        return self.client, self.server

    def fit(self, scenario: Scenario) -> Scenario:
        """With links whose packets the path can carry."""
        cells = fit_cells(scenario.cells, self.mtu_bytes)
        if cells != scenario.cells:
            say(judge_mtu(self.mtu_bytes).text)
        return replace(scenario, cells=cells)

    def with_client_image(self, name: str) -> "HostPair":
        """An extra image, which the server's host need not have."""
        if name == LAB:
            return self
        connection = self.client.connection
        with _kept_open([end.connection for end in self.ends]):
            if not has_image(connection, image := ensure_image(name, self.client.image.arch)):
                send(connection, image)
        return replace(self, client=replace(self.client, image=image, native=image))


@contextmanager
def _kept_open(connections: Sequence[Connection]) -> Iterator[None]:
    """An idle connection would end while an image is built, or is sent to the other host."""
    ensure_engine()
    with ExitStack() as stack:
        for connection in connections:
            stack.enter_context(closing(Program(connection.shell, "cat")))
        yield


def prepare(hosts: Hosts, connections: Sequence[Connection]) -> HostPair:
    """What can be wrong with a host is found before an image is built for it."""
    with _kept_open(connections), ThreadPoolExecutor(3) as pool:
        finding = pool.submit(_find_path, hosts, *connections)
        engines = list(pool.map(_fit_engine, connections))
        if hosts.client.arch not in (None, native := parse_arch(engines[0].architecture)):
            raise PqtlsError(
                f"The {hosts.client.title} is an {native} machine, and an emulated program cannot "
                "capture packets. Remove its `arch`: only the server can be emulated."
            )
        wires, mtu_bytes = finding.result()
        machines, sent = _provide_images(connections, engines)
    client, server = (WiredMachine(**vars(m), wire=w) for m, w in zip(machines, wires, strict=True))
    return HostPair(hosts, client, server, sent, mtu_bytes)


def _find_path(
    hosts: Hosts, client: Connection, server: Connection
) -> tuple[tuple[PeerPath, PeerPath], int]:
    wires = find_wires(client, server)
    mtu_bytes, _ = find_mtu(client.shell, server.shell, *wires, hosts.probe_port)
    if (finding := judge_mtu(mtu_bytes)).level == "problem":
        raise PqtlsError(finding.text)
    return wires, mtu_bytes


def prepare_machines(connections: Sequence[Connection], image_name: str) -> list[Machine]:
    """For work that each host does by itself."""
    with _kept_open(connections):
        return _provide_images(connections, list(map(_fit_engine, connections)), image_name)[0]


def _provide_images(
    connections: Sequence[Connection], engines: Sequence[Engine], image_name: str = LAB
) -> tuple[list[Machine], bool]:
    """Also says whether a host lacked an image."""
    natives = [parse_arch(engine.architecture) for engine in engines]
    archs = [c.host.arch or own for c, own in zip(connections, natives, strict=True)]
    # An extra image holds all of the lab's, so a host that runs it natively needs no other.
    images = {a: ensure_image(image_name if a in archs else LAB, a) for a in {*natives, *archs}}
    ends = zip(connections, engines, archs, natives, strict=True)
    machines = [Machine(c, engine, images[arch], images[own]) for c, engine, arch, own in ends]
    needs = [(m.connection, image) for m in machines for image in {m.native: 0, m.image: 0}]
    with ThreadPoolExecutor(3) as pool:
        held = list(pool.map(lambda need: has_image(*need), needs))
    for need, is_held in zip(needs, held, strict=True):
        if not is_held:
            send(*need)
    return machines, not all(held)


def _fit_engine(connection: Connection) -> Engine:
    host, engine = connection.host, describe_engine(engine_info(connection))
    if host.cores and host.cores[-1] >= engine.cpus:
        raise PqtlsError(
            f"The {host.title} has no core {host.cores[-1]}, only 0 to {engine.cpus - 1}. Correct "
            "`cores` in the hosts file."
        )
    if host.governor:
        script = f"cat {CPUFREQ}/policy*/scaling_available_governors; true"
        known = connection.shell.run("sh", "-c", script, timeout_s=ANSWER_S).decode().split()
        if host.governor not in known:
            choice = f"Choose from {', '.join(dict.fromkeys(known))}"
            remedy = choice if known else "It has none at all, so remove `governor` for it"
            raise PqtlsError(f"The {host.title} has no governor {host.governor}. {remedy}.")
    return engine
