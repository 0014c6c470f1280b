"""One host's share of the work: its jobs one at a time, each kept as soon as it ends."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.bench.evidence import (
    IDLE,
    SMALLEST_MESSAGE_BYTES,
    SUITE,
    Record,
    Subject,
    Turns,
    add_turn,
    append_record,
    sides_of,
)
from pqtls.analysis.bench.implementations import LIBOQS, PORTABLE, optimisations
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.bench.jobs import TURNS, arguments
from pqtls.testbed.bench.places import Place
from pqtls.testbed.bench.plan import Task
from pqtls.testbed.bench.worker import Worker
from pqtls.testbed.device.monitor import Monitor
from pqtls.testbed.progress import Progress

BASELINE_EVERY_LOOPS = 25  # A meter's idle baseline is taken again after so many loops' time.
_REST = Task(Subject(IDLE), 0, metered=True)


class Shift:
    def __init__(
        self, place: Place, worker: Worker, monitor: Monitor, evidence: Path, turns: Turns
    ) -> None:
        self._place, self._worker, self._monitor = place, worker, monitor
        self._evidence, self._turns = evidence, turns
        self._rested_at: float | None = None

    def work(self, tasks: Sequence[Task]) -> int:
        """Returns how many of the tasks it found begun."""
        tasks = [self._at_its_longest(task) for task in tasks]
        begun = sum(not self._is_due(task, 0) and bool(self._done(task)) for task in tasks)
        with Progress(len(tasks), 0) as progress:
            for turn in range(TURNS):
                activity = f"Measuring on {self._place.name}, turn {turn + 1} of {TURNS}"
                for number, task in enumerate(tasks):
                    if self._is_due(task, turn):
                        text = f"{number + 1:,} of {len(tasks):,} · {task.subject.name}"
                        progress.draw(activity, number / len(tasks), text)
                        self._take_turn(task, turn, progress)
                if turn == 0 and self._rested_at:
                    self._rest(progress)
        return begun

    def _done(self, task: Task) -> list[Record]:
        return self._turns.get((self._place.name, task.subject), [])

    def _at_its_longest(self, task: Task) -> Task:
        """A shorter budget never replaces the figures of a longer one."""
        earlier = (record.budget_s for record in self._done(task))
        return replace(task, budget_s=max((task.budget_s, *earlier)))

    def _metered(self, task: Task) -> bool:
        return task.metered and self._place.meter is not None

    def _is_due(self, task: Task, turn: int) -> bool:
        done, subject = self._done(task), task.subject
        if turn:
            if len(done) != turn or done[0].error or subject.profiled:
                return False
            # A slow algorithm has used its budget up in the first turn.
            spent_ns = sum(
                sum(side["ns"])
                for (_, size), (side,) in sides_of(done[:1]).items()
                if size <= SMALLEST_MESSAGE_BYTES or subject.kind == SUITE
            )
            return bool(spent_ns / 1e9 <= task.budget_s * (TURNS - 1) / TURNS)
        if subject.implementation == PORTABLE:
            twin = replace(subject, implementation=LIBOQS, profiled=False)
            usual = self._done(replace(task, subject=twin))
            if usual and usual[0].result and not optimisations(usual[0].result):
                return False  # liboqs has no other code for it on this host.
        if not done or done[0].error:
            return True
        return done[0].budget_s != task.budget_s or (self._metered(task) and not done[0].metered)

    def _take_turn(self, task: Task, turn: int, progress: Progress) -> None:
        if (meter := self._place.meter) and task.metered and turn == 0:
            stale_s = BASELINE_EVERY_LOOPS * meter.loop_ms / 1000
            if self._rested_at is None:
                self._rest(progress)  # Two at the start, so that even the first job has a spread.
                self._rest(progress)
            elif time.monotonic() - self._rested_at > stale_s:
                self._rest(progress)
        add_turn(self._turns, self._run(task, turn, progress))

    def _rest(self, progress: Progress) -> None:
        self._run(_REST, 0, progress)
        self._rested_at = time.monotonic()

    def _run(self, task: Task, turn: int, progress: Progress) -> Record:
        metered = turn == 0 and self._metered(task)
        with self._monitor.watching(progress) as devices:
            words = arguments(task, turn, self._place.meter if metered else None)
            result, error = self._worker.run(words)
        if error and not self._place.answers():
            raise PqtlsError(error)  # The keeper has ended the job. It is no result.
        record = Record(
            *(self._place.name, task.subject, turn, task.budget_s, metered, round(time.time(), 1)),
            result=result,
            error=error,
            profile=self._worker.profiles(result) if result and task.subject.profiled else {},
            throttled=devices["client"].throttled,
            under_voltage=devices["client"].under_voltage,
        )
        append_record(self._evidence, record)
        return record
