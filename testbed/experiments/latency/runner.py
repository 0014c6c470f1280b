"""Runs a scenario on any topology: scenario -> cells -> lab -> evidence -> tables."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.model.manifest import Manifest, now
from pqtls.analysis.store.manifest_file import write_manifest
from pqtls.analysis.tables.latency.tables import Tables
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.tshark import loaded_tshark
from pqtls.testbed.experiments.folder import tables_kept
from pqtls.testbed.experiments.latency.campaign import Campaign
from pqtls.testbed.experiments.latency.pilot import Paces
from pqtls.testbed.experiments.preparation import Job, calibrate, prepare, to_measure, topology_for
from pqtls.testbed.topology.interface import Running


def run(job: Job, folder: Path, earlier: Manifest | None, containers: Containers) -> None:
    """Measures what `folder` still lacks. `earlier` is the manifest to carry on from, if any.

    It begins to remove the containers, so that the caller can work on while they end.
    """
    with (
        ExitStack() as ending,  # Comes after the topology's, so that the hosts are let go first.
        closing(topology_for(job, folder, containers)) as topology,
    ):
        ending.callback(containers.stop)
        # It loads while the lab starts.
        transports = {cell.transport for cell in job.cells}
        tshark = ending.enter_context(loaded_tshark(containers.toolbox().node, transports))
        job, manifest, _ = prepare(job, topology, folder, earlier)
        write_manifest(folder, manifest)
        tables = Tables(folder, manifest, tshark)
        campaign = Campaign(folder, job.scenario, to_measure(job, manifest), tables)
        ending.enter_context(_finishing(campaign, folder, manifest))

        def measure(running: Running) -> None:
            with closing(running.measurer):
                cells = campaign.waiting()
                if running.network:
                    calibrate(job, running.network, cells, manifest)
                paces = Paces(running, job.scenario, manifest)
                paces.serve(cells)
                write_manifest(folder, manifest)
                campaign.measure(running, paces, manifest.seed)

        if campaign.waiting():
            topology.hold(campaign.waiting, measure, manifest)


@contextmanager
def _finishing(campaign: Campaign, folder: Path, manifest: Manifest) -> Iterator[None]:
    with tables_kept(campaign.finish):
        yield
    campaign.finish()
    write_manifest(folder, replace(manifest, finished=manifest.finished or now()))
