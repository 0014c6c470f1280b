"""The containers in which `pqtls bench` runs: on this machine, or on each of the user's hosts."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from pqtls.analysis.model.manifest import HostNote, Image
from pqtls.testbed.engine.docker import Engine, ensure_engine
from pqtls.testbed.engine.images.image import BENCH
from pqtls.testbed.engine.node import CommandError, Node
from pqtls.testbed.engine.process import NetworkNode, Shell
from pqtls.testbed.engine.toolbox import Toolbox, open_toolbox
from pqtls.testbed.scenario.values.hosts import LOCAL, Host
from pqtls.testbed.sensors.cooling import Cooling
from pqtls.testbed.sensors.energy import Meter, Sysfs, choose_meter, list_meters, sysfs_of
from pqtls.testbed.sensors.monitor import Board, nearest
from pqtls.testbed.sensors.readings import Sensors
from pqtls.testbed.topology.description import describe_host, look_inside
from pqtls.testbed.topology.two_hosts.changes import set_governor
from pqtls.testbed.topology.two_hosts.prepare import Machine, prepare_machines
from pqtls.testbed.topology.two_hosts.restorer import Restorer
from pqtls.testbed.topology.two_hosts.ssh import connection_to

# Docker's system-call filter lets perf_event_open through for PERFMON only since version 23. Before
# that it takes SYS_ADMIN, which gives away far more than doing without the filter.
PERFMON_SINCE = 23
_PERFMON, _UNFILTERED = "--cap-add=PERFMON", "--security-opt=seccomp=unconfined"
_OPTIONS = ("--network=none", "--user=root")  # RAPL's files are root's alone.

T = TypeVar("T")


@dataclass(frozen=True)
class Place:
    name: str
    node: Node
    board: Board
    meter: Meter | None
    host: HostNote
    facts: dict[str, Any]  # For bench.json.
    packages: dict[str, str]
    image: Image
    answers: Callable[[], bool] = lambda: True

    def runs(self) -> bool:
        """Whether its container is still there."""
        try:
            self.node.run("true")
        except CommandError:
            return False
        return True


def _with_counters(engine: Engine, start: Callable[[Sequence[str]], T]) -> T:
    major = engine.version.partition(".")[0]
    if not major.isdecimal() or int(major) >= PERFMON_SINCE:
        try:
            return start((*_OPTIONS, _PERFMON))
        except CommandError as error:
            if "PERFMON" not in error.stderr:  # Linux before 5.8 has no such capability.
                raise
    return start((*_OPTIONS, _UNFILTERED))


def _place(
    host: Host, engine: Engine, image: Image, node: Node, board: Board, sysfs: Sysfs, meter: str
) -> Place:
    packages, cpuinfo = look_inside(node)
    with closing(Sensors(board.node)) as sensors:
        identity = sensors.identity(board.name, board.emulated)
    found, note = choose_meter(list_meters(node, sysfs), meter, host.title)
    if identity.emulated:
        found, note = None, "A meter would show the emulator's energy."
    described = replace(
        describe_host(board.name, engine, cpuinfo),
        cpu=identity.cpu or "",
        emulated=identity.emulated,
        governor=host.governor,
        cores=host.cores,
    )
    facts = asdict(described) | {
        "model": identity.model,
        "cores": list(host.cores),
        "image": asdict(image),
        "versions": {name: packages[name] for name in ("openssl", "liboqs", "ascon-aead")},
        "meter": found and found.name,
        "meter_note": note,
        "channels": [asdict(channel) for channel in found.channels] if found else [],
    }
    return Place(board.name, node, board, found, described, facts, packages, image)


def _cooling(host: Host, limit_s: float) -> Cooling | None:
    return Cooling(host.cool_to_c, limit_s) if host.cool_to_c else None


@contextmanager
def this_machine(
    host: Host, cool_for_s: float, image: Image, toolbox: Toolbox, meter: str
) -> Iterator[list[Place]]:
    engine = ensure_engine()
    shell = nearest(engine, toolbox.node)
    sysfs = sysfs_of(shell)
    with ExitStack() as stack:

        def start(options: Sequence[str]) -> Toolbox:
            options = (*options, *sysfs.mounts)
            return stack.enter_context(open_toolbox(image.tag, for_run=True, options=options))

        board = Board(LOCAL, shell, cooling=_cooling(host, cool_for_s))
        yield [_place(host, engine, image, _with_counters(engine, start).node, board, sysfs, meter)]


def _let_go(restorer: Restorer) -> None:
    restorer.let_go()
    restorer.machine.connection.hang_up()


def _hold(stack: ExitStack, machine: Machine, cool_for_s: float, meter: str) -> Place:
    host, shell = machine.host, machine.connection.shell
    restorer = stack.enter_context(closing(Restorer(machine, secrets.token_hex(4), _let_go)))
    restorer.start()
    if host.governor:
        with closing(Shell(NetworkNode(restorer.node, ""))) as inside:
            set_governor(inside, host.governor)
    sysfs = sysfs_of(shell)
    node = _with_counters(
        machine.engine, lambda options: restorer.add_worker("bench", *options, *sysfs.mounts)
    )
    name = f"{host.name} ({machine.image.arch})" if machine.emulated else host.name
    board = Board(name, shell, machine.emulated, _cooling(host, cool_for_s))
    place = _place(host, machine.engine, machine.image, node, board, sysfs, meter)
    return replace(place, answers=restorer.answers)


@contextmanager
def other_hosts(hosts: Sequence[Host], cool_for_s: float, meter: str) -> Iterator[list[Place]]:
    """A restorer holds each, as in a run: it keeps other runs off, and restores the governor."""
    with ExitStack() as stack:
        connections = [stack.enter_context(connection_to(host)) for host in hosts]
        for connection in connections:
            connection.log_in()
        machines = prepare_machines(connections, BENCH)
        yield [_hold(stack, each, cool_for_s, meter) for each in machines]
