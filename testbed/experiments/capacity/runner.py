"""Runs a capacity experiment: cells -> the lab under load -> evidence -> tables."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from pqtls.analysis.model.capacity import CapacityManifest, CapacitySettings, Fleet
from pqtls.analysis.model.manifest import Manifest, now
from pqtls.analysis.store.manifest_file import write_manifest
from pqtls.analysis.store.run_folder import BENCH, CAPACITY
from pqtls.analysis.tables.capacity.tables import CapacityTables
from pqtls.analysis.tables.latency.tables import write_empty_tables
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.tshark import tshark_on
from pqtls.testbed.experiments.capacity.campaign import Campaign
from pqtls.testbed.experiments.capacity.plan import load_obstacle
from pqtls.testbed.experiments.folder import tables_kept
from pqtls.testbed.experiments.manifest import empty_run, refuse_differences
from pqtls.testbed.experiments.preparation import Job, calibrate, prepare, to_measure, topology_for
from pqtls.testbed.topology.interface import Running, note_warning
from pqtls.testbed.topology.loaded_lab import LoadedLab
from pqtls.testbed.topology.placement import SHARED_CORE, place, read_cpus


def run(
    job: Job,
    settings: CapacitySettings,
    fleet: Fleet,
    run_folder: Path,
    earlier: CapacityManifest | None,
    containers: Containers,
    *,
    has_run: bool,
) -> None:
    """Measures what `run_folder` still lacks. `has_run`: it holds a latency run, which stays."""
    folder = run_folder / CAPACITY
    with ExitStack() as ending, closing(topology_for(job, folder, containers)) as topology:
        ending.callback(containers.stop)
        obstacle = partial(load_obstacle, cores=settings.cores)
        job, noted, environment = prepare(job, topology, folder, earlier, obstacle)
        manifest = _with(noted, settings, fleet)
        if not (has_run or (run_folder / BENCH).exists()):
            write_manifest(run_folder, empty_run(run_folder, job.scenario.name, environment))
            write_empty_tables(run_folder)
        folder.mkdir(exist_ok=True)
        write_manifest(folder, manifest)
        tables = CapacityTables(folder, manifest, tshark_on(containers.toolbox().node))
        campaign = Campaign(folder, manifest, to_measure(job, manifest), tables)

        def measure(running: Running) -> None:
            assert running.parts and running.network
            client, server = map(read_cpus, (running.parts.client, running.parts.server))
            cpus, shared_core = place(client, server, settings.cores)
            if tables.last_block:
                refuse_differences({"the CPUs": (repr(manifest.cpus), repr(cpus))})
            manifest.cpus = cpus
            if shared_core:
                note_warning(manifest, SHARED_CORE)
            calibrate(job, running.network, campaign.waiting(), manifest)
            write_manifest(folder, manifest)
            with closing(LoadedLab(running.parts, running.network, cpus)) as lab:
                campaign.measure(running, lab)

        with tables_kept(tables.write):
            if campaign.waiting():
                topology.hold(campaign.waiting, measure, manifest)
        manifest.finished = manifest.finished or now()
        tables.write()
        write_manifest(folder, manifest)


def _with(manifest: Manifest, settings: CapacitySettings, fleet: Fleet) -> CapacityManifest:
    if isinstance(manifest, CapacityManifest):
        return replace(manifest, fleet=fleet)
    return CapacityManifest(**vars(manifest), capacity=settings, fleet=fleet)
