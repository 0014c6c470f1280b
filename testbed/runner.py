"""Runs a scenario: scenario -> cells -> lab -> evidence -> tables."""

import secrets
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis import warnings
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.run_folder import Manifest, cells_of, write_manifest
from pqtls.analysis.tables import Tables
from pqtls.testbed.campaign import Campaign
from pqtls.testbed.console import say
from pqtls.testbed.containers import Stations, clear_leftovers, lab_containers
from pqtls.testbed.engine import ensure_engine
from pqtls.testbed.equipment import Equipment
from pqtls.testbed.image import ensure_image
from pqtls.testbed.manifest import new_manifest, note_cell, note_warning, now
from pqtls.testbed.preparation import calibrate_links, pace_cells
from pqtls.testbed.provider import Providers
from pqtls.testbed.provider_file import ProviderFile
from pqtls.testbed.resume import refuse_to_resume, scenario_differences, setup_differences
from pqtls.testbed.scenario import Cell, Scenario
from pqtls.testbed.setting import describe_setup
from pqtls.testbed.shaping import Network
from pqtls.testbed.toolbox import open_toolbox
from pqtls.testbed.tshark import tshark_on


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    cells: tuple[Cell, ...]  # The scenario's, or one shard of them.
    shard: str | None = None
    provider: ProviderFile | None = None
    server_provider: ProviderFile | None = None


def run(job: Job, folder: Path, earlier: Manifest | None) -> None:
    """Measures what `folder` still lacks. `earlier` is the `run.json` that it has, if any."""
    if earlier:
        refuse_to_resume(scenario_differences(earlier, job.scenario, job.shard))
    engine, image = ensure_engine(), ensure_image()
    shaped = any(cell.link.shaped for cell in job.cells)
    with open_toolbox(image.tag, for_run=True) as toolbox, ThreadPoolExecutor(1) as background:
        campaign = None
        try:
            with lab_containers(engine, image.tag, toolbox.id, background, shaped=shaped) as start:
                cleared, alive = clear_leftovers()
                if cleared:
                    say("Removed the containers that a killed run had left.")
                providers = Providers.load(toolbox.node, job.provider, job.server_provider)
                setup = describe_setup(engine, image, toolbox.node, providers)
                manifest = manifest_for(job, earlier, setup, providers)
                if alive - {toolbox.id}:
                    note_warning(manifest, warnings.ANOTHER_RUN)
                notes = cells_of(manifest)
                cells = [cell for cell in job.cells if not notes[cell.id].unsupported]
                equipment = Equipment(cells, toolbox.node, providers)
                equipment.amend(manifest)
                notes = cells_of(manifest)
                cells = [cell for cell in cells if not notes[cell.id].unsupported]
                stations = start.result()

                write_manifest(folder, manifest)
                tables = Tables(folder, notes, tshark_on(toolbox.node))
                campaign = Campaign(folder, job.scenario, cells, tables)
                if campaign.waiting():
                    equipment.keep_certificates(folder)
                    _measure(job, folder, manifest, campaign, stations, equipment)
        except (KeyboardInterrupt, PqtlsError):
            if campaign:  # Leave what was measured readable, without hiding why the run stopped.
                with suppress(PqtlsError, OSError):
                    campaign.finish()
            raise
        campaign.finish()
        write_manifest(folder, manifest | {"finished": manifest["finished"] or now()})


def manifest_for(
    job: Job, earlier: Manifest | None, setup: Manifest, providers: Providers
) -> Manifest:
    if earlier:
        refuse_to_resume(setup_differences(earlier, setup))
        if earlier["finished"]:
            say("This run was finished before.")
        else:
            say(f"Resuming the run of {earlier['started']}.")
        return earlier | {"resumed": [*earlier["resumed"], now()]}
    notes = [note_cell(cell, providers) for cell in job.cells]
    if not job.shard and all(note.unsupported for note in notes):
        raise PqtlsError(f"{notes[0].unsupported} `pqtls list` shows what can run.")
    seed = secrets.randbelow(10**9) if job.scenario.seed is None else job.scenario.seed
    return new_manifest(job.scenario, job.shard, seed, setup, notes)


def _measure(
    job: Job,
    folder: Path,
    manifest: Manifest,
    campaign: Campaign,
    stations: Stations,
    equipment: Equipment,
) -> None:
    cells: Sequence[Cell] = campaign.waiting()
    with Network(stations.client, stations.server, stations.link) as network:
        calibrate_links(network, cells, manifest)
        lab = equipment.lab(cells, stations, network)
        pace = pace_cells(lab, cells, job.scenario, manifest)
        write_manifest(folder, manifest)
        campaign.measure(lab, pace, manifest["seed"])
