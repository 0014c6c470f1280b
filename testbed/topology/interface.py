"""What the runner needs of a topology: a place where the client and the server run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import Environment, Manifest
from pqtls.analysis.store.evidence import Block
from pqtls.testbed.console import warn
from pqtls.testbed.link.network import Network
from pqtls.testbed.sensors.monitor import Board
from pqtls.testbed.stacks.algorithms.module_file import ProviderFile
from pqtls.testbed.stacks.client import Status
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.stacks.turns import Headway, Pace, Turn
from pqtls.testbed.topology.lab import BlocksLostError, LabParts


class Measurer(Protocol):
    """A running client, with whatever it talks to. It must be closed."""

    def serve(self, cells: Sequence[Cell], /) -> list[Cell]:
        """Gets ready for as many of these as it can hold, and returns those."""

    def take(
        self,
        plan: Sequence[Turn],
        seed: int,
        progress: Callable[[int], None] = ...,
        /,
        *,
        warm_up: bool = True,
    ) -> dict[str, Headway]:
        """Takes the plan's first turns, as many as fill a block. Its stragglers may go on.

        This, `wait` and `collect` raise `BlocksLostError` if the blocks not yet collected are gone.
        """

    def admits(self, turn: Turn, /) -> bool:
        """Whether it could start now, beside any stragglers."""

    def wait(self) -> None:
        """For stragglers, but no longer than a second."""

    def collect(self, folder: Path) -> Block:
        """Writes the evidence of the oldest block, which must be closed."""

    @property
    def status(self) -> Status: ...

    def close(self) -> None: ...


def measure_block(
    measurer: Measurer, plan: Sequence[Turn], seed: int, folder: Path, *, warm_up: bool = True
) -> Block:
    """One block, from its first turn to its evidence, while no other is open."""
    while True:
        with suppress(BlocksLostError):
            measurer.take(plan, seed, warm_up=warm_up)
            while not measurer.status.closed_blocks:
                measurer.wait()
            return measurer.collect(folder)


@dataclass(frozen=True)
class Running:
    """A topology that is ready for handshakes."""

    measurer: Measurer
    boards: tuple[Board, Board | None]  # Where the client's and the server's sensors are read.
    network: Network | None = None  # None: the path is not ours to shape or to calibrate.
    pace: Pace | None = None  # For every cell, where no trial handshakes may be made to choose one.
    # Sees each block's folder before it is committed, and raises if it must not be.
    check_block: Callable[[Path], None] = lambda _: None
    parts: LabParts | None = None  # For a lab of another kind. None: the server is not ours.


class Topology(Protocol):
    """The runner calls these in this order."""

    def providers(self, both: ProviderFile | None, server: ProviderFile | None) -> Providers: ...

    def describe(self, providers: Providers) -> Environment: ...

    def prepare(
        self,
        cells: Sequence[Cell],
        providers: Providers,
        manifest: Manifest,
        models: Sequence[Path],
    ) -> None:
        """Notes in the manifest which of these cells cannot be measured here, and why.

        `models` are the leaves of earlier chains, whose sizes the lab's must have.
        """

    def hold(
        self, cells: Callable[[], list[Cell]], work: Callable[[Running], None], manifest: Manifest
    ) -> None:
        """Starts the ends for the cells that wait, and calls `work`; again, if a host was lost."""

    def close(self) -> None: ...


def note_warning(manifest: Manifest, text: str) -> None:
    """Says it now, and keeps it with the results."""
    warn(text)
    if text not in manifest.warnings:
        manifest.warnings.append(text)
