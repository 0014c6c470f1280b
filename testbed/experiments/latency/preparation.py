"""What a run does in the lab before it measures: calibrate each link, and pace each cell."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from pqtls.analysis.store.run_folder import Manifest
from pqtls.analysis.tables import warnings
from pqtls.testbed.console import say
from pqtls.testbed.experiments.latency.manifest import note_warning
from pqtls.testbed.experiments.latency.pacing import Pace, pace_for
from pqtls.testbed.experiments.latency.pilot import measure_costs
from pqtls.testbed.experiments.resume import refuse_to_resume
from pqtls.testbed.link import Network
from pqtls.testbed.scenario.scenario import Cell, Scenario
from pqtls.testbed.stacks.config import setup_of
from pqtls.testbed.topology.lab import Lab


def calibrate_links(network: Network, cells: Sequence[Cell], manifest: Manifest) -> None:
    """Stops at a link that is not the one asked for. A resumed run adds to each link's record."""
    backend = manifest["link_backend"] = manifest["link_backend"] or network.backend
    if network.backend not in (None, backend):
        refuse_to_resume([f"the link backend ({backend} there, {network.backend} here)"])
    for link in dict.fromkeys(cell.link for cell in cells):
        network.apply(link, manifest["seed"])
        got = network.calibrate(link)
        manifest["calibration"].setdefault(link.name, []).append(asdict(got))
        if link.shaped:
            real = f", of which {got.bare_rtt_ms:.2f} is the real path's" * network.real
            say(f"Link {link.name}: {got.backend}, measured round trip {got.rtt_ms:.2f} ms{real}.")
        for note in got.notes:
            note_warning(manifest, f"Link {link.name}: {note}")


def pace_cells(
    lab: Lab, cells: Sequence[Cell], scenario: Scenario, manifest: Manifest
) -> Callable[[Cell], Pace]:
    """The costs are measured for one group of cells at a time, while the lab serves it."""
    overlapped = (scenario.lanes or 1) > 1
    paces: dict[str, Pace] = {}

    def pace_group() -> None:
        piloted = [cell for cell in lab.group if cell.link.shaped or overlapped]
        if len(piloted) > 100:
            say("Measuring each pair's CPU cost, to choose its lanes.")
        costs = measure_costs(lab, piloted)
        for cell in lab.group:
            cost, lanes = costs.get(setup_of(cell)), 1 if cell.sequential else scenario.lanes
            paces[cell.id] = pace_for(cell.link, cost, lanes, scenario.timeout_s)
            if lanes and cost and lanes > pace_for(cell.link, cost, None, None).lanes:
                note_warning(manifest, warnings.forced_lanes(lanes))

    def pace(cell: Cell) -> Pace:
        if cell.id not in paces:
            pace_group()
        return paces[cell.id]

    lab.serve(cells)
    pace_group()
    return pace
