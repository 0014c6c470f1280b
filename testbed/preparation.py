"""What a run does in the lab before it measures: calibrate each link, and pace each cell."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from pqtls.analysis import warnings
from pqtls.analysis.run_folder import Manifest
from pqtls.testbed.console import say
from pqtls.testbed.ends import setup_of
from pqtls.testbed.lab import Lab
from pqtls.testbed.manifest import note_warning
from pqtls.testbed.pacing import Pace, pace_for
from pqtls.testbed.pilot import measure_costs
from pqtls.testbed.resume import refuse_to_resume
from pqtls.testbed.scenario import Cell, Scenario
from pqtls.testbed.shaping import Network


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
