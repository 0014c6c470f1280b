"""All that a bench asks of what it measures on: to take a job, and to return a record."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.store.bench_evidence import Record
from pqtls.testbed.experiments.bench.plan import Task
from pqtls.testbed.progress import Progress


class Job(NamedTuple):
    """One turn of a task."""

    task: Task
    turn: int
    metered: bool = False  # Each operation also runs in a loop, under the energy meter.
    sizes: bool = False  # The larger messages are timed too.


class Slowed(NamedTuple):
    """None: the target cannot tell."""

    throttled: bool | None
    under_voltage: bool | None


class Target(Protocol):
    note: BenchHost  # What bench.json says of it.

    @property
    def meter_loop_s(self) -> float | None:
        """How long an operation loops under its energy meter, if it has one."""

    def run(self, job: Job) -> Record:
        """A job that fails gives a record with an error. A target that is gone raises one."""

    def watch(self, work: Callable[[], None], progress: Progress) -> Slowed:
        """Calls `work`, which runs some jobs, and says whether the target was slowed meanwhile."""
