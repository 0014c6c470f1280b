"""`pqtls run`."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import ENDS, End, Sampling
from pqtls.analysis.model.plural import counted
from pqtls.testbed.cli.views.run.plan import show_plan
from pqtls.testbed.console import output, say
from pqtls.testbed.engine.containers import Containers, lab_services
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.toolbox import CONFINED
from pqtls.testbed.experiments.folder import claim, saying_how_to_resume
from pqtls.testbed.experiments.latency.estimate import run_s
from pqtls.testbed.experiments.latency.schedule import shard_of
from pqtls.testbed.experiments.manifest import to_resume
from pqtls.testbed.experiments.repeat.original import Original
from pqtls.testbed.progress import duration
from pqtls.testbed.scenario.files.hosts_file import read_hosts
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.values.hosts import Hosts
from pqtls.testbed.stacks.algorithms.supplies import Supplies, on_this_machine
from pqtls.testbed.stacks.others.modules import client_image
from pqtls.testbed.topology.two_hosts.ssh import connect

if TYPE_CHECKING:
    from pqtls.testbed.topology.two_hosts.prepare import HostPair


class Ends:
    """Where the client and the server run. Two hosts are made ready when they are first needed."""

    def __init__(self, hosts: str | None) -> None:
        self._named = hosts
        self._opened = ExitStack()

    def close(self) -> None:
        self._opened.close()

    @cached_property
    def hosts(self) -> Hosts | None:
        return None if self._named is None else read_hosts(self._named)

    @cached_property
    def pair(self) -> "HostPair | None":
        if not self.hosts or self.hosts.one_machine:
            return None
        from pqtls.testbed.topology.two_hosts.prepare import prepare  # It loads numpy.

        return prepare(self.hosts, self._opened.enter_context(connect(self.hosts)))

    def place(self, end: End) -> AbstractContextManager[Node]:
        """A module may be for the hosts' architecture, and so load only there."""
        if not self.pair:
            return on_this_machine()
        machine = self.pair.ends[ENDS.index(end)]
        options = ("--rm", "-i", "--network=none", *CONFINED, "--tmpfs=/tmp:exec,mode=1777")
        return nullcontext(machine.connection.docker.behind("run", *options, machine.image.tag))


def select_shard(scenario: Scenario, text: str | None) -> tuple[str | None, tuple[Cell, ...]]:
    if text is None:
        return None, scenario.cells
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise PqtlsError(f"The shard {text!r} is not I/N with I from 1 to N, such as 1/4 or 4/4.")
    index, count = int(found[1]), int(found[2])
    return f"{index}/{count}", shard_of(scenario.cells, index, count)


def _how_many(sampling: Sampling) -> str:
    goals = []
    if sampling.precision_percent:
        goals.append(f"a precision of {sampling.precision_percent:g} %")
    if sampling.budget_s:
        goals.append(f"{sampling.budget_s:g} s")
    if goals:
        return f"{sampling.min_n:,} to {sampling.n:,} handshakes a cell, until {' or '.join(goals)}"
    return f"{counted(sampling.n, 'handshake')} a cell"


def _outline(scenario: Scenario, cells: Sequence[Cell], shard: str | None) -> str:
    part = f", shard {shard}" if shard else ""
    work = f"{scenario.name}{part}: {counted(len(cells), 'cell')}, {_how_many(scenario.sampling)}"
    if server := scenario.server:  # Neither the path nor what it accepts is known yet.
        return f"{work}, {scenario.lanes or 1} at a time, where {server.address} accepts it."
    return f"{work}. Estimated time: {duration(run_s(cells, scenario))}."


def say_rules(rules: Sequence[str] | None, whose: str = "") -> None:
    if rules:
        say(f"Every cell must meet{whose}: {', '.join(rules)}.")


def _check_deadline_rules(rules: Sequence[str] | None, deadline_s: float | None) -> None:
    """Such a rule would fail only once the whole run has been measured."""
    for rule in rules or ():
        if rule.startswith(("share_over_deadline", "deadline_ms")) and not deadline_s:
            raise PqtlsError(f"The rule {rule} needs a deadline. Add one, as in --deadline 2s.")


def dry_run(scenario: Scenario, cells: Sequence[Cell], shard: str | None, every_row: bool) -> None:
    _check_deadline_rules(scenario.expect, scenario.deadline_s)
    say_rules(scenario.expect)
    show_plan(scenario, cells, every_row=every_row)
    output.print(f"\n{_outline(scenario, cells, shard)}")
    if not scenario.server:
        say("The estimate is a model's, for a recent x86-64 machine whose image is built.")


def preview_repeat(original: Original, scenario: Scenario, supplies: Supplies, ends: Ends) -> None:
    from pqtls.testbed.experiments.repeat.preview import preview  # It loads numpy.

    elsewhere = scenario.server or (ends.hosts and not ends.hosts.one_machine)
    preview(original, scenario, supplies, here=not elsewhere)


def measure(
    scenario: Scenario,
    cells: tuple[Cell, ...],
    shard: str | None,
    out: Path | None,
    supplies: Supplies,
    ends: Ends,
    every_row: bool = False,
    original: Original | None = None,
) -> bool:
    """Returns whether no cell failed, and none missed a rule."""
    named = ends.hosts
    with claim(out, scenario.name) as (folder, earlier), ExitStack() as ending:
        if earlier and original:
            original.refuse_another_run(earlier.repeat_of)
        if earlier:  # A run makes the tables anew from the evidence, which must therefore be whole.
            from pqtls.analysis.tables.latency.evidence_check import check_evidence

            check_evidence(folder, earlier, resuming=True)
        ending.callback(ends.close)
        if pair := ends.pair:
            scenario = pair.fit(scenario)
            shard, cells = select_shard(scenario, shard)
        elif scenario.server:
            from pqtls.testbed.topology.own_server.link_entry import fit_to_bridge  # Loads numpy.

            scenario = fit_to_bridge(scenario)
            shard, cells = select_shard(scenario, shard)
        say(_outline(scenario, cells, shard))
        earlier = to_resume(earlier, folder, scenario, shard)
        rules = earlier.expect if earlier else scenario.expect
        _check_deadline_rules(rules, earlier.deadline_s if earlier else scenario.deadline_s)
        say_rules(rules, " the rules that the run had before" * (scenario.expect is None))
        lab = lab_services(shaped=any(cell.link.shaped for cell in cells))
        image_name = client_image(scenario.cells)  # The same in every shard.
        pair = pair and pair.with_client_image(image_name)
        started = Containers(()) if pair or scenario.server else Containers(lab, image_name)
        containers = ending.enter_context(started)
        # pandas is slow to load: bad input is refused first, and the containers start meanwhile.
        from pqtls.testbed.cli.check import check_measured
        from pqtls.testbed.cli.report import conclude
        from pqtls.testbed.experiments.latency.runner import run
        from pqtls.testbed.experiments.preparation import Job

        with saying_how_to_resume(folder, out):
            job = Job(scenario, cells, shard, supplies, named, pair, original)
            run(job, folder, earlier, containers)
        passed = conclude(folder, every_row=every_row)
        if original:
            original.say_how_to_compare(folder)
        return check_measured(folder) and passed if rules else passed
