"""A run in this process, so that a test can tamper with the lab."""

from pathlib import Path

from pqtls.testbed.engine.containers import Containers, lab_services
from pqtls.testbed.experiments.latency import runner
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.stacks.others.modules import client_image


def run_here(scenario: Scenario, folder: Path) -> None:
    shaped = any(cell.link.shaped for cell in scenario.cells)
    with Containers(lab_services(shaped=shaped), client_image(scenario.cells)) as containers:
        runner.run(runner.Job(scenario, scenario.cells), folder, None, containers)
