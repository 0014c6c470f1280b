"""Records both hosts' sensors around each block, and waits between blocks until they are cool."""

import math
import os
import platform
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event, Thread
from typing import Self

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import End, Manifest
from pqtls.analysis.store.devices import Device, Reading, needs_watching, write_devices
from pqtls.testbed.console import warn
from pqtls.testbed.engine.docker import Engine
from pqtls.testbed.engine.node import HOST, Node
from pqtls.testbed.progress import Progress, duration
from pqtls.testbed.scenario.values.hosts import LOCAL, Hosts
from pqtls.testbed.sensors.readings import Sensors

# Under the 2 s for which a Pi's kernel keeps an event.
WATCH_EVERY_S = 1.5
LOOK_EVERY_S = 1.0


@dataclass(frozen=True)
class Cooling:
    to_c: float
    limit_s: float  # For one wait.


class Cooler:
    def __init__(self, name: str, cooling: Cooling, sensors: Sensors) -> None:
        self._name = name
        self._cooling = cooling
        self._sensors = sensors
        self._goal_c = cooling.to_c

    def wait(self, progress: Progress) -> tuple[float, bool]:
        """Returns the seconds that it waited, and whether the host is still above `to_c`."""
        start, waited_s = time.monotonic(), 0.0
        first_c = now_c = self._sensors.read().temperature_c
        if first_c is None:
            warn(f"{self._name} shows no CPU temperature, so the run cannot wait for it to cool.")
            return 0.0, False
        while now_c is not None and now_c > self._goal_c:
            if (left_s := self._cooling.limit_s - waited_s) <= 0:
                self._give_up(now_c)
                break
            progress.draw(
                "Cooling",
                max(0.0, (first_c - now_c) / (first_c - self._goal_c)),
                f"{self._name} is at {now_c:.1f} °C · waiting for {self._goal_c:g} °C · "
                f"at most {duration(left_s)} more",
            )
            time.sleep(min(LOOK_EVERY_S, left_s))
            now_c, waited_s = self._sensors.read().temperature_c, time.monotonic() - start
        return round(waited_s, 1), now_c is not None and now_c > self._cooling.to_c

    def _give_up(self, now_c: float) -> None:
        # A goal below the idle temperature would cost the whole limit before every block.
        missed_c, self._goal_c = self._goal_c, math.ceil(now_c) + 1
        warn(
            f"{self._name} did not cool to {missed_c:g} °C in {duration(self._cooling.limit_s)}. "
            f"The run goes on, and from now on waits for {self._goal_c:g} °C."
        )


@dataclass(frozen=True)
class Board:
    """A host to read. `node` is best the host itself: a container has no `vcgencmd`."""

    name: str
    node: Node
    emulated: bool = False
    cooling: Cooling | None = None
    root: str = "/"


def boards_of(manifest: Manifest, hosts: Hosts, client: Node, server: Node) -> tuple[Board, Board]:
    """The client's and the server's, read through these nodes."""

    def board(end: End, to_c: float | None, node: Node) -> Board:
        cooling, host = Cooling(to_c, hosts.cool_for_s) if to_c else None, manifest.hosts[end]
        return Board(host.name, node, bool(host.emulated), cooling)

    at_client = board("client", hosts.client.cool_to_c, client)
    return at_client, board("server", hosts.server.cool_to_c, server)


def engine_host(engine: Engine, container: Node) -> Node:
    """This machine if the engine runs on its kernel; else, as under Docker Desktop, `container`."""
    here = (engine.name, engine.kernel) == (platform.node(), platform.release())
    elsewhere = not os.environ.get("DOCKER_HOST", "unix:").startswith("unix:")
    return HOST if here and not elsewhere else container


class _Recorder:
    def __init__(self, board: Board, sensors: Sensors) -> None:
        self._sensors = sensors
        self._identity = sensors.identity(board.name, board.emulated)
        name = "This host" if board.name == LOCAL else board.name
        self._cooler = board.cooling and Cooler(name, board.cooling, sensors)
        self._cooled: tuple[float, bool] = (0.0, False)
        self._readings: list[Reading] = []

    def cool(self, progress: Progress) -> None:
        if self._cooler:
            self._cooled = self._cooler.wait(progress)

    def begin(self, over: Event) -> None:
        self._readings = [self._sensors.read()]
        self._start = time.monotonic()
        self._watcher = None
        # A healthy host is left alone while it is timed.
        if needs_watching(self._readings[0]):
            self._watcher = Thread(target=self._watch, args=(over,), daemon=True)
            self._watcher.start()

    def end(self) -> Device:
        if self._watcher:
            self._watcher.join()
        self._read()
        return Device(self._identity, tuple(self._readings), *self._cooled)

    def _watch(self, over: Event) -> None:
        # A host that is gone fails the block, or else its last reading.
        with suppress(PqtlsError, OSError, ValueError):
            while not over.wait(WATCH_EVERY_S):
                self._read()

    def _read(self) -> None:
        at_s = round(time.monotonic() - self._start, 2)
        self._readings.append(replace(self._sensors.read(), at_s=at_s))


class Monitor:
    """Keeps a shell on each host until its `with` block ends. Equal boards are read once."""

    def __init__(self, client: Board, server: Board | None) -> None:
        self._boards = {"client": client} | ({"server": server} if server else {})
        with ExitStack() as stack:
            shells = {
                board: stack.enter_context(closing(Sensors(board.node, board.root)))
                for board in dict.fromkeys(self._boards.values())
            }
            self._recorders = {board: _Recorder(board, shells[board]) for board in shells}
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @contextmanager
    def around_block(self, folder: Path, progress: Progress) -> Iterator[dict[str, Device]]:
        """As `watching`, and leaves the readings in `folder` once the block is measured."""
        with self.watching(progress) as devices:
            yield devices
        write_devices(folder, devices)

    @contextmanager
    def watching(self, progress: Progress) -> Iterator[dict[str, Device]]:
        """Waits for cooling. What it gives is filled, for each end, when the `with` block ends."""
        by_end: dict[str, Device] = {}
        for recorder in self._recorders.values():
            recorder.cool(progress)
        over = Event()
        try:
            for recorder in self._recorders.values():
                recorder.begin(over)
            yield by_end
        finally:
            over.set()
        devices = {board: recorder.end() for board, recorder in self._recorders.items()}
        by_end |= {end: devices[board] for end, board in self._boards.items()}
