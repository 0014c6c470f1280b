"""Runs a scenario: scenario -> cells -> lab -> evidence -> tables."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.run_folder import Manifest, cells_of, write_manifest
from pqtls.analysis.tables.latency.tables import Tables
from pqtls.testbed.console import say
from pqtls.testbed.engine.containers import Containers, services_for
from pqtls.testbed.engine.tshark import loaded_tshark
from pqtls.testbed.experiments.latency.campaign import Campaign
from pqtls.testbed.experiments.latency.manifest import new_manifest, note_cell, now
from pqtls.testbed.experiments.latency.preparation import calibrate_links, pace_cells
from pqtls.testbed.experiments.resume import (
    refuse_to_resume,
    scenario_differences,
    setup_differences,
)
from pqtls.testbed.scenario.scenario import Cell, Scenario
from pqtls.testbed.scenario.values.hosts import Hosts
from pqtls.testbed.sensors.monitor import Monitor, boards_of
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.stacks.provider_file import ProviderFile
from pqtls.testbed.topology.equipment import Equipment
from pqtls.testbed.topology.one_machine import Stage, Topology, one_machine
from pqtls.testbed.topology.two_hosts.prepare import HostPair
from pqtls.testbed.topology.two_hosts.topology import TwoHosts


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    cells: tuple[Cell, ...]  # The scenario's, or one shard of them.
    shard: str | None = None
    provider: ProviderFile | None = None
    server_provider: ProviderFile | None = None
    hosts: Hosts | None = None
    pair: HostPair | None = None  # Those hosts, made ready. None: all runs on this machine.


def run(
    job: Job, folder: Path, earlier: Manifest | None, started: Containers | None = None
) -> None:
    """Measures what `folder` still lacks. `earlier` is the `run.json` that it has, if any.

    A caller that has `started` the containers can work on while they are being removed.
    """
    if earlier:
        refuse_to_resume(scenario_differences(earlier, job.scenario, job.shard))
    services = () if job.pair else services_for(job.cells)
    with (
        nullcontext(started) if started else Containers(services) as containers,
        ExitStack() as ending,  # Comes after the venue's, so that the hosts are let go first.
        _venue(job, folder, containers) as venue,
    ):
        ending.callback(containers.stop)
        toolbox = containers.toolbox()
        tshark = ending.enter_context(loaded_tshark(toolbox.node))  # While the lab starts.
        providers = venue.providers(job.provider, job.server_provider)
        manifest = manifest_for(job, earlier, venue.describe(providers), providers)
        equipment = Equipment(open_cells(job.cells, manifest), toolbox.node, providers)
        equipment.amend(manifest)
        write_manifest(folder, manifest)
        tables = Tables(folder, cells_of(manifest), tshark)
        campaign = Campaign(folder, job.scenario, open_cells(job.cells, manifest), tables)
        ending.enter_context(finishing(campaign, folder, manifest))
        if campaign.waiting():
            equipment.keep_certificates(folder)
            venue.hold(partial(_measure, job, folder, manifest, campaign, equipment), manifest)


def open_cells(cells: Sequence[Cell], manifest: Manifest) -> list[Cell]:
    """Those that `run.json` does not already know to be unsupported or failed."""
    notes = cells_of(manifest)
    return [cell for cell in cells if not (notes[cell.id].unsupported or notes[cell.id].failure)]


@contextmanager
def finishing(campaign: Campaign, folder: Path, manifest: Manifest) -> Iterator[None]:
    """Leaves what was measured readable, without hiding why a run stopped."""
    try:
        yield
    except (KeyboardInterrupt, PqtlsError):
        with suppress(PqtlsError, OSError):
            campaign.finish()
        raise
    campaign.finish()
    write_manifest(folder, manifest | {"finished": manifest["finished"] or now()})


def _venue(job: Job, folder: Path, containers: Containers) -> AbstractContextManager[Topology]:
    if job.pair:
        shaped = any(cell.link.shaped for cell in job.cells)
        return closing(TwoHosts(job.pair, containers.toolbox().node, folder, shaped=shaped))
    return one_machine(containers)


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
    equipment: Equipment,
    stage: Stage,
) -> None:
    cells: Sequence[Cell] = campaign.waiting()
    calibrate_links(stage.network, cells, manifest)
    lab = equipment.lab(cells, stage.stations, stage.network)
    pace = pace_cells(lab, cells, job.scenario, manifest)
    write_manifest(folder, manifest)
    with Monitor(*boards_of(manifest, stage.shells, job.hosts)) as monitor:
        campaign.measure(lab, pace, manifest["seed"], monitor, stage.vet)
