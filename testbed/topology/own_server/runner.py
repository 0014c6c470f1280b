"""Runs a scenario against the user's own server: survey -> evidence -> tables."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pqtls.analysis.capture import Tshark
from pqtls.analysis.store.run_folder import (
    EVIDENCE,
    Manifest,
    block_folders,
    cells_of,
    write_manifest,
)
from pqtls.analysis.tables import warnings
from pqtls.analysis.tables.latency.tables import Tables
from pqtls.testbed.console import say
from pqtls.testbed.engine.containers import clear_leftovers
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.engine.tshark import tshark_on
from pqtls.testbed.experiments.latency.campaign import Campaign
from pqtls.testbed.experiments.latency.manifest import note_warning
from pqtls.testbed.experiments.latency.pacing import Pace
from pqtls.testbed.experiments.latency.runner import Job, finishing, manifest_for, open_cells
from pqtls.testbed.experiments.resume import refuse_to_resume, scenario_differences
from pqtls.testbed.scenario.scenario import Cell
from pqtls.testbed.scenario.values.hosts import LOCAL
from pqtls.testbed.scenario.values.target import OwnServer
from pqtls.testbed.sensors.monitor import Board, Monitor, nearest
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.topology.description import describe_setup
from pqtls.testbed.topology.own_server.client import CONTAINER, OwnServerClient
from pqtls.testbed.topology.own_server.notes import note_survey, without_the_lab_server
from pqtls.testbed.topology.own_server.route import routes_to
from pqtls.testbed.topology.own_server.survey import Offer, Survey, broad_offers, take_survey

TIMEOUT_S = 10.0
SURVEY, ROOTS = "survey", "trusted-roots.crt"


def run_against(server: OwnServer, job: Job, folder: Path, earlier: Manifest | None) -> None:
    """As `runner.run` does in the lab."""
    if earlier and _measured_nothing(earlier, server, folder):
        earlier = None  # The user has mended the server or the flags, so ask again.
    if earlier:
        refuse_to_resume(scenario_differences(earlier, job.scenario, job.shard))
    engine, image = ensure_engine(), ensure_image()
    pace = Pace(job.scenario.lanes or 1, 0.0, job.scenario.timeout_s or TIMEOUT_S)
    # What the server sends is decoded in the container that has no network.
    with (
        open_toolbox(image.tag, for_run=True) as toolbox,
        open_toolbox(image.tag, options=CONTAINER) as outlet,
    ):
        providers = Providers.load(toolbox.node, job.provider, None)
        setup = describe_setup(engine, image, toolbox.node, providers)
        manifest = manifest_for(job, earlier, without_the_lab_server(setup, server), providers)
        if clear_leftovers()[1] - {toolbox.id}:
            note_warning(manifest, warnings.ANOTHER_RUN)
        client, tshark = providers.client.install(outlet.node), tshark_on(toolbox.node)
        if not earlier:
            cells = open_cells(job.cells, manifest)
            broad = broad_offers(cells, lambda algorithm: not providers.obstacle(algorithm))
            _survey(server, cells, broad, client, tshark, pace.timeout_s, folder, manifest)
        write_manifest(folder, manifest)

        tables = Tables(folder, cells_of(manifest), tshark)
        campaign = Campaign(folder, job.scenario, open_cells(job.cells, manifest), tables)
        with finishing(campaign, folder, manifest):
            if campaign.waiting():
                # A resumed run keeps to its address, whatever the name has come to mean.
                (route,) = routes_to(client, manifest["server"]["ip"])
                request = manifest["server"]["survey"]["responds"]
                caller = OwnServerClient(client, server, route, request=request)
                with Monitor(Board(LOCAL, nearest(engine, outlet.node)), None) as monitor:
                    campaign.measure(caller, lambda _: pace, manifest["seed"], monitor)


def _measured_nothing(earlier: Manifest, server: OwnServer, folder: Path) -> bool:
    """Another server's refusals are a result, and stay. A survey that found nothing is none."""
    if "server" not in earlier or block_folders(folder):
        return False
    old = earlier["server"]
    return bool(old["address"] == server.address or old["survey"]["failure"])


def _survey(
    server: OwnServer,
    cells: Sequence[Cell],
    broad: Sequence[Offer],
    client: Node,
    tshark: Tshark,
    timeout_s: float,
    folder: Path,
    manifest: Manifest,
) -> None:
    routes, survey = routes_to(client, server.host), Survey()
    say(f"Asking {server.address} what it accepts.")
    with TemporaryDirectory(prefix="pqtls-") as scratch:
        for route in routes:
            if cells:  # A shard may have none.
                caller = OwnServerClient(client, server, route)
                ask = partial(caller.ask, cells[0], timeout_s, Path(scratch), tshark)
                survey = take_survey(cells, broad, ask)
            if survey.reached:
                break
        note_survey(manifest, server, route, survey, cells)
        write_manifest(folder, manifest)  # First, or the folder would pass for other data.
        shutil.rmtree(folder / EVIDENCE / SURVEY, ignore_errors=True)
        (folder / EVIDENCE / SURVEY).mkdir(parents=True)
        for each in Path(scratch).iterdir():
            shutil.copytree(each, folder / EVIDENCE / SURVEY / each.name)
    (folder / EVIDENCE / ROOTS).write_bytes(server.roots)
    if accepted := open_cells(cells, manifest):
        say(f"It accepts {len(accepted):,} of {len(cells):,} cell{'s' * (len(cells) != 1)}.")
        if not survey.responds:
            note_warning(manifest, warnings.NO_RESPONSE)
    elif cells and not any(note.failure for note in cells_of(manifest).values()):
        note_warning(manifest, warnings.ALL_REFUSED)
