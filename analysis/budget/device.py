"""A bench's host in place of the run's client: what it computes, and the time that this adds."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pqtls.analysis.budget.choices import Cell
from pqtls.analysis.model.axes import DEFAULTS
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.model.link import Link
from pqtls.analysis.predict.device.exchange import added_ms
from pqtls.analysis.predict.device.operations import Call, Failures, Row
from pqtls.analysis.predict.device.steps import Computing, Place, client_steps, computing
from pqtls.analysis.predict.device.table import failures_of, operations_of
from pqtls.analysis.predict.script import Script
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.analysis.store.bench_results import Bench
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.results import Run, run_labels

# The added time is piecewise linear in one operation's time, so a few replays give all of it.
REPLAYS = 7


class Delay(NamedTuple):
    """What a device's computing adds to a connection: a value for each call of the bench."""

    added_ms: Sample
    replayed: bool  # Otherwise none of it is taken to overlap a wait.


@dataclass(frozen=True)
class Device:
    name: str
    host: BenchHost
    bench: Bench

    @cached_property
    def _operations(self) -> Mapping[Call, Row]:
        return operations_of(self.bench, self.host.name)

    @cached_property
    def _failed(self) -> Failures:
        return failures_of(self.bench, self.host.name)

    @cached_property
    def _calls_ms(self) -> Mapping[Call, Sample]:
        table = self.bench.samples()
        table = table[table["host"] == self.host.name].fillna({"message_bytes": 0})
        names = ["kind", "algorithm", "operation", "implementation", "message_bytes"]
        times_us, places = table["time_us"].to_numpy(dtype=float), table.groupby(names).indices
        keys = {
            call: (*call, row["implementation"], row["message_bytes"] or 0)
            for call, row in self._operations.items()
        }
        return {call: times_us[places[key]] / 1000 for call, key in keys.items() if key in places}

    def work(self, cell: Cell, run: Run) -> Computing:
        """Raises `CannotPredict`."""
        if cell["client_stack"] != DEFAULTS["client_stack"]:
            raise CannotPredict("a device takes the place of OpenSSL's client, and of no other")
        if not run.manifest.agrees_with(self.bench.catalogue, run.manifest.notes[cell["cell_id"]]):
            raise CannotPredict("the bench has another algorithm of the same name")
        return computing(cell, self._operations, self.host.chip, self._failed)

    def remedy(self, cell: Cell) -> str:
        """A sentence after a space, where a flag would give the computing."""
        if cell["chain"].startswith("own:") or not cell["in_lab"]:
            return " Run a chain like it in the lab, such as --chain intermediate:rsa2048."
        untimed: dict[str, dict[str, None]] = {}
        with suppress(CannotPredict):
            for kind, name, operation in (step.call for step in client_steps(cell)):
                known = Call(kind, name, operation) in self._operations
                if not known and operation != "import" and (kind, name) not in self._failed:
                    untimed.setdefault(kind, {})[name] = None
        flags = " ".join(f"--{kind} {','.join(names)}" for kind, names in untimed.items())
        return flags and f" Repeat the bench's command with {flags}."

    def has_calls(self, work: Computing) -> bool:
        """A bench may be passed on without its single calls."""
        return all(step.call in self._calls_ms for step, _ in work.steps)

    def delay(self, work: Computing, script: Script | None, link: Link, time: str) -> Delay:
        """The step whose time varies most takes each time that it had. The rest are medians."""
        step, row = max(work.steps, key=lambda each: _spread_us(each[1]))
        median_ms = row["median_us"] / 1000
        over_ms = self._calls_ms.get(step.call, np.array([median_ms])) - median_ms
        usual_ms = work.times_ms()

        def times_ms(more_ms: float) -> dict[Place, float]:
            return usual_ms | {step.place: usual_ms[step.place] + more_ms}

        if script:
            with suppress(CannotPredict):
                found = _through(
                    lambda ms: added_ms(script, work, times_ms(ms), link, time), over_ms
                )
                return Delay(found, replayed=True)
        return Delay(sum(usual_ms.values()) + over_ms, replayed=False)


def _spread_us(row: Row) -> float:
    return float((row["max_us"] or row["median_us"]) - row["median_us"])


def _through(function: Callable[[float], float], values: Sample) -> Sample:
    grid = np.unique(np.quantile(values, np.linspace(0, 1, REPLAYS)))
    return np.interp(values, grid, [function(each) for each in grid])


def devices_of(benches: Sequence[Bench]) -> Iterator[Device]:
    """Each host that timed operations. Hosts of one name are told apart by their folders."""
    labels = run_labels(bench.folder.parent for bench in benches)
    hosts = [
        (host, bench)
        for bench in benches
        for host in bench.manifest.hosts.values()
        if (bench.operations["host"] == host.name).any()
    ]
    counts = Counter(host.name for host, _ in hosts)
    for host, bench in hosts:
        place = f" in {labels[bench.folder.parent]}" * (counts[host.name] > 1)
        yield Device(host.name + place, host, bench)
