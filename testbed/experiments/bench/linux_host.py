"""The target that is a container: on this machine, or on each of the user's hosts."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.model.manifest import Image
from pqtls.analysis.store.bench_evidence import Record
from pqtls.testbed.engine.docker import Engine, ensure_engine
from pqtls.testbed.engine.images.image import BENCH
from pqtls.testbed.engine.node import CommandError, Node
from pqtls.testbed.engine.process import NetworkNode, Shell
from pqtls.testbed.engine.toolbox import Toolbox, open_toolbox, pack
from pqtls.testbed.experiments.bench.program import BenchProgram, arguments
from pqtls.testbed.experiments.bench.target import Job, Slowed
from pqtls.testbed.progress import Progress
from pqtls.testbed.scenario.values.hosts import LOCAL, Host
from pqtls.testbed.sensors.cooling import Cooling
from pqtls.testbed.sensors.energy import Meter, Sysfs, choose_meter, list_meters, sysfs_of
from pqtls.testbed.sensors.monitor import Board, Monitor, nearest
from pqtls.testbed.sensors.readings import Sensors
from pqtls.testbed.topology.description import describe_host, look_inside
from pqtls.testbed.topology.two_hosts.changes import set_governor
from pqtls.testbed.topology.two_hosts.prepare import Machine, prepare_machines
from pqtls.testbed.topology.two_hosts.restorer import Restorer
from pqtls.testbed.topology.two_hosts.ssh import DroppedOutError, connection_to

# Docker's system-call filter lets perf_event_open through for PERFMON only since version 23. Before
# that it takes SYS_ADMIN, which gives away far more than doing without the filter.
PERFMON_SINCE = 23
_PERFMON, _UNFILTERED = "--cap-add=PERFMON", "--security-opt=seccomp=unconfined"
_OPTIONS = ("--network=none", "--user=root")  # RAPL's files are root's alone.


@dataclass
class LinuxHost:
    """A `Target`. It keeps a shell in its container, and one on the host for the sensors."""

    note: BenchHost
    packages: dict[str, str]  # Of its image.
    node: Node
    program: BenchProgram
    monitor: Monitor
    meter: Meter | None
    answers: Callable[[], bool] = lambda: True  # Whether the host can still be reached.

    @property
    def meter_loop_s(self) -> float | None:
        return self.meter.loop_ms / 1000 if self.meter else None

    def put(self, files: Mapping[str, bytes]) -> None:
        with self._blaming_a_dropout():
            self.node.run("tar", "-x", "--no-same-owner", stdin=pack(files))

    def run(self, job: Job) -> Record:
        subject = job.task.subject
        result, error = self.program.run(arguments(job, self.meter if job.metered else None))
        if error:  # A job that ended with its container is no result.
            self._require_running()
        return Record(
            *(self.note.name, subject, job.turn, job.task.budget_s, job.metered),
            at_s=round(time.time(), 3),
            result=result,
            error=error,
            profile=self.program.profiles(result) if result and subject.profiled else {},
        )

    def watch(self, work: Callable[[], None], progress: Progress) -> Slowed:
        with self._blaming_a_dropout(), self.monitor.watching(progress) as devices:
            work()
        return Slowed(devices["client"].throttled, devices["client"].under_voltage)

    @contextmanager
    def _blaming_a_dropout(self) -> Iterator[None]:
        try:
            yield
        except PqtlsError:
            self._require_running()
            raise

    def _require_running(self) -> None:
        name = self.note.name
        if not self.answers():
            raise DroppedOutError(f"The host {name} dropped out.")
        try:
            self.node.run("true")
        except CommandError as error:
            where = "this machine" if name == LOCAL else name
            raise DroppedOutError(f"The bench's container on {where} was killed.") from error


def _with_counters(engine: Engine, start: Callable[[Sequence[str]], Node]) -> Node:
    major = engine.version.partition(".")[0]
    if not major.isdecimal() or int(major) >= PERFMON_SINCE:
        try:
            return start((*_OPTIONS, _PERFMON))
        except CommandError as error:
            if "PERFMON" not in error.stderr:  # Linux before 5.8 has no such capability.
                raise
    return start((*_OPTIONS, _UNFILTERED))


def _opened(
    stack: ExitStack,
    host: Host,
    engine: Engine,
    image: Image,
    node: Node,
    board: Board,
    sysfs: Sysfs,
    wanted: str,
) -> LinuxHost:
    packages, cpuinfo = look_inside(node)
    with closing(Sensors(board.node)) as sensors:
        identity = sensors.identity(board.name, board.emulated)
    meter, why_none = choose_meter(list_meters(node, sysfs), wanted, host.title)
    if identity.emulated:
        meter, why_none = None, "A meter would show the emulator's energy."
    found: dict[str, Any] = {"cpu": identity.cpu or "", "emulated": identity.emulated}
    found |= {"governor": host.governor, "cores": host.cores}
    note = BenchHost(
        **vars(describe_host(board.name, engine, cpuinfo)) | found,
        model=identity.model,
        image=image,
        versions={name: packages[name] for name in ("openssl", "liboqs", "ascon-aead")},
        meter=meter.name if meter else None,
        meter_note=why_none,
        channels=meter.channels if meter else (),
        power_w=None,
        radio_uj_per_byte=None,
    )
    program = stack.enter_context(closing(BenchProgram(node)))
    return LinuxHost(
        note, packages, node, program, stack.enter_context(Monitor(board, None)), meter
    )


def _cooling(host: Host, limit_s: float) -> Cooling | None:
    return Cooling(host.cool_to_c, limit_s) if host.cool_to_c else None


def this_machine(
    stack: ExitStack, host: Host, cool_for_s: float, image: Image, toolbox: Toolbox, meter: str
) -> LinuxHost:
    """It lasts until `stack` closes."""
    engine = ensure_engine()
    shell = nearest(engine, toolbox.node)
    sysfs = sysfs_of(shell)

    def start(options: Sequence[str]) -> Node:
        options = (*options, *sysfs.mounts)
        return stack.enter_context(open_toolbox(image.tag, for_run=True, options=options)).node

    board = Board(LOCAL, shell, cooling=_cooling(host, cool_for_s))
    return _opened(stack, host, engine, image, _with_counters(engine, start), board, sysfs, meter)


def _let_go(restorer: Restorer) -> None:
    restorer.let_go()
    restorer.machine.connection.hang_up()


def _hold(stack: ExitStack, machine: Machine, cool_for_s: float, meter: str) -> LinuxHost:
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
    opened = _opened(stack, host, machine.engine, machine.image, node, board, sysfs, meter)
    return replace(opened, answers=restorer.answers)


def other_hosts(
    stack: ExitStack, hosts: Sequence[Host], cool_for_s: float, meter: str
) -> list[LinuxHost]:
    """A restorer holds each, as in a run: it keeps other runs off, and restores the governor."""
    connections = [stack.enter_context(connection_to(host)) for host in hosts]
    for connection in connections:
        connection.log_in()
    return [_hold(stack, each, cool_for_s, meter) for each in prepare_machines(connections, BENCH)]
