"""What a dry run can say of a repeat's environment. It builds no image, and contacts no host."""

from contextlib import suppress

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import ENDS, Environment
from pqtls.testbed.console import say
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.images.image import find_image
from pqtls.testbed.experiments.repeat import differences
from pqtls.testbed.experiments.repeat.original import Original
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.stacks.algorithms.supplies import Supplies
from pqtls.testbed.stacks.others.modules import MODULES, client_image, stack_at, with_versions
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.topology.description import describe_this_machine


def preview(original: Original, scenario: Scenario, supplies: Supplies, *, here: bool) -> None:
    """`here`: both ends would run on this machine."""
    if here and (environment := _this_machine(scenario, supplies)):
        found = differences.of_environment(original, environment)
        differences.say_differences([*original.note.differences, *found])
        return
    if original.note.differences:
        differences.say_differences(original.note.differences)
    say("The environment is compared with the original's when the run starts.")


def _this_machine(scenario: Scenario, supplies: Supplies) -> Environment | None:
    image = client_image(scenario.cells)
    modules = {stack_at(cell, end) for cell in scenario.cells for end in ENDS} & {*MODULES}
    with suppress(PqtlsError):  # A dry run needs no engine.
        if all(map(find_image, (image, *modules))):
            with Containers((), image) as containers:
                files = supplies.provider, supplies.server_provider
                providers = Providers.load(containers.toolbox().node, *files, containers.image.id)
                return with_versions(describe_this_machine(containers, providers), scenario.cells)
    return None
