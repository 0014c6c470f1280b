"""`pqtls capacity`."""

import resource
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from pqtls.analysis.model.capacity import CapacityManifest, CapacitySettings, Fleet
from pqtls.analysis.model.plural import counted
from pqtls.analysis.store.run_folder import CAPACITY, block_folders
from pqtls.testbed.cli.run import Ends, say_rules
from pqtls.testbed.console import say
from pqtls.testbed.engine.containers import Containers, lab_services
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.experiments.capacity.plan import load_obstacle, read_fleet
from pqtls.testbed.experiments.folder import claim, saying_how_to_resume
from pqtls.testbed.experiments.latency.estimate import START_S
from pqtls.testbed.experiments.manifest import refuse_differences, to_resume
from pqtls.testbed.experiments.repeat.original import Original
from pqtls.testbed.progress import duration
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.stacks.algorithms.supplies import Supplies
from pqtls.testbed.stacks.generator import MOST_FILES
from pqtls.testbed.topology.placement import check_cores


def _outline(scenario: Scenario, settings: CapacitySettings) -> str:
    from pqtls.testbed.experiments.capacity.search import cell_s  # It loads pandas.

    time_s = START_S + sum(cell_s(c, settings) for c in scenario.cells if not load_obstacle(c))
    return (
        f"{scenario.name}: the capacity of {counted(len(scenario.cells), 'cell')} on "
        f"{counted(settings.cores, 'core')}. Estimated time: {duration(time_s)}."
    )


def _flags(settings: CapacitySettings, cell_ids: Sequence[str]) -> dict[str, object]:
    return {
        "--cores": settings.cores,
        "--p99": f"{settings.p99_ms:g}ms" if settings.p99_ms else "the default",
        "--budget": f"{settings.budget_s:g}s",
        "--resumed or --mode": "resumed cells" if "resumed" in "".join(cell_ids) else "none",
    }


def _earlier(
    folder: Path, scenario: Scenario, settings: CapacitySettings
) -> CapacityManifest | None:
    """The manifest to carry on from. One that stopped before its first block binds no later run."""
    from pqtls.analysis.store.capacity_results import read_capacity_manifest  # These load pandas.
    from pqtls.analysis.tables.capacity.tables import check_blocks

    if not (earlier := read_capacity_manifest(folder)):
        return None
    check_blocks(folder / CAPACITY, "Choose a new folder for OUT")
    if not (earlier.finished or block_folders(folder / CAPACITY)):
        return None
    old, new = (
        _flags(earlier.capacity, earlier.scenario.cells),
        _flags(settings, scenario.note.cells),
    )
    refuse_differences({flag: (old[flag], new[flag]) for flag in old})
    return to_resume(earlier, folder / CAPACITY, scenario, None)


def capacity(
    scenario: Scenario,
    settings: CapacitySettings,
    fleet_flags: tuple[str | None, str | None],
    out: Path | None,
    supplies: Supplies,
    ends: Ends,
    original: Original | None = None,
) -> bool:
    """Returns whether no cell failed, and none missed a rule."""
    named = ends.hosts
    with claim(out, f"capacity-{scenario.name}") as (folder, latency_run), ExitStack() as ending:
        ending.callback(ends.close)
        if pair := ends.pair:
            scenario = pair.fit(scenario)
            check_cores(
                settings.cores, len(pair.server.host.cores) or pair.server.engine.cpus, False
            )
        else:
            check_cores(settings.cores, ensure_engine().cpus, True)
        say(_outline(scenario, settings))
        earlier = _earlier(folder, scenario, settings)
        if earlier and original:
            original.refuse_another_run(earlier.repeat_of)
        fleet = read_fleet(*fleet_flags, earlier.fleet if earlier else Fleet())
        rules = earlier.expect if earlier else scenario.expect
        say_rules(rules, " the rules that the run had before" * (scenario.expect is None))
        lab = () if pair else lab_services(shaped=any(cell.link.shaped for cell in scenario.cells))
        # A rootless engine can give no more than this process may have.
        files = max(4096, min(MOST_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        containers = ending.enter_context(Containers(lab, files=files))
        from pqtls.testbed.cli.check import check_measured
        from pqtls.testbed.cli.report import conclude
        from pqtls.testbed.experiments.capacity.runner import run
        from pqtls.testbed.experiments.preparation import Job

        job = Job(scenario, scenario.cells, None, supplies, named, pair, original)
        with saying_how_to_resume(folder, out):
            run(job, settings, fleet, folder, earlier, containers, has_run=bool(latency_run))
        passed = conclude(folder, CAPACITY)
        if original:
            original.say_how_to_compare(folder)
        return check_measured(folder, capacity=True) and passed if rules else passed
