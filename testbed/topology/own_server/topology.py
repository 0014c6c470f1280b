"""The topology in which only the client is ours. A survey first finds what the server accepts."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import PROOFS, Environment, Manifest, OwnServerNote, Survey
from pqtls.analysis.model.plural import counted
from pqtls.analysis.store.manifest_file import write_manifest
from pqtls.analysis.store.run_folder import EVIDENCE
from pqtls.analysis.tables import warnings
from pqtls.testbed.console import say, warn
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.engine.tshark import tshark_on
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.values.hosts import LOCAL
from pqtls.testbed.sensors.monitor import Board, engine_host
from pqtls.testbed.stacks.algorithms.module_file import ProviderFile
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.stacks.turns import Pace
from pqtls.testbed.topology.description import describe_this_machine
from pqtls.testbed.topology.interface import Running, note_warning
from pqtls.testbed.topology.own_server.client import OwnServerClient, routes_to
from pqtls.testbed.topology.own_server.placement import place_client
from pqtls.testbed.topology.own_server.survey import broad_offers, take_survey, verdict_on

TIMEOUT_S = 10.0
SURVEY, ROOTS = "survey", "trusted-roots.crt"


class OwnServerTopology:
    """What the server sends is decoded in the toolbox, which has no network."""

    def __init__(self, containers: Containers, folder: Path, scenario: Scenario) -> None:
        assert scenario.server
        self._server = scenario.server
        self._containers = containers
        self._folder = folder
        self._pace = Pace(scenario.lanes or 1, 0.0, scenario.timeout_s or TIMEOUT_S)
        self._placement = place_client(ensure_engine(), self._server.host, self._server.port)
        self._opened = ExitStack()

    def close(self) -> None:
        self._opened.close()

    def providers(self, both: ProviderFile | None, server: ProviderFile | None) -> Providers:
        image = self._containers.image
        container = open_toolbox(image.tag, options=self._placement.options)
        self._networked = self._opened.enter_context(container).node
        return Providers.load(self._containers.toolbox().node, both, None, image.id)

    def describe(self, providers: Providers) -> Environment:
        known = describe_this_machine(self._containers, providers)
        del known.hosts["server"], known.images["server"], known.providers["server"]
        del known.versions["nginx"]
        return known

    def prepare(self, cells: Sequence[Cell], providers: Providers, manifest: Manifest) -> None:
        self._client = providers.client.install(self._networked)
        if self._containers.clear_killed_runs():
            note_warning(manifest, warnings.ANOTHER_RUN)
        if manifest.server:  # A resumed run keeps its survey.
            if self._placement.proxy_on(manifest.server.interface) != manifest.server.proxy:
                raise PqtlsError(
                    f"{self._folder} was measured with another kind of container engine. Resume "
                    "it with that one, or give another --out."
                )
            return
        evidence = self._folder / EVIDENCE
        with TemporaryDirectory(prefix="pqtls-") as scratch:
            kept = Path(scratch, SURVEY)
            kept.mkdir()
            manifest.server = self._survey(cells, providers, kept)
            _note_answers(manifest, manifest.server, cells)
            # First, or the folder would pass for other data.
            write_manifest(self._folder, manifest)
            shutil.rmtree(evidence / SURVEY, ignore_errors=True)
            shutil.copytree(kept, evidence / SURVEY)
        (evidence / ROOTS).write_bytes(self._server.roots)
        if accepted := sum(note.to_measure for note in manifest.cells):
            say(f"It accepts {accepted:,} of {counted(len(cells), 'cell')}.")
            if manifest.server.proxy:
                note_warning(manifest, warnings.behind_proxy(manifest.server.proxy))
            if not manifest.server.survey.responds:
                note_warning(manifest, warnings.NO_RESPONSE)
        elif cells and not any(note.failure for note in manifest.cells):
            note_warning(manifest, warnings.ALL_REFUSED)

    def hold(
        self, cells: Callable[[], list[Cell]], work: Callable[[Running], None], manifest: Manifest
    ) -> None:
        assert manifest.server
        # A resumed run keeps to its address, whatever the name has come to mean.
        (route,) = routes_to(self._client, manifest.server.ip)
        request = manifest.server.survey.responds
        client = OwnServerClient(self._client, self._server, route, request=request)
        board = Board(LOCAL, engine_host(ensure_engine(), self._networked))
        work(Running(client, (board, None), pace=self._pace))

    def _survey(self, cells: Sequence[Cell], providers: Providers, kept: Path) -> OwnServerNote:
        server, tshark = self._server, tshark_on(self._containers.toolbox().node)
        routes, survey = routes_to(self._client, server.host), Survey()
        say(f"Asking {server.address} what it accepts.")
        for route in routes:
            if cells:  # A shard may have none.
                client = OwnServerClient(self._client, server, route)
                ask = partial(client.ask, cells[0], self._pace.timeout_s, kept, tshark)
                broad = broad_offers(cells, providers.can_run)
                survey = take_survey(cells, broad, ask)
            if survey.reached:
                break
        if not survey.reached and route.interface == "lo" and self._placement.loopback_advice:
            warn(self._placement.loopback_advice)
        proxy = self._placement.proxy_on(route.interface)
        return OwnServerNote(
            **vars(server.identity), **vars(route), port=server.port, survey=survey, proxy=proxy
        )


def _note_answers(manifest: Manifest, server: OwnServerNote, cells: Sequence[Cell]) -> None:
    """Takes back what the notes say of the lab's server. `cells` are those the client can run."""
    unknown = {"server": server.address, "initcwnd": None, "proofs_not_made": tuple(PROOFS)}
    unknown |= {"server_kem_implementation": "", "server_sig_implementation": ""}
    changes = dict.fromkeys(manifest.notes, unknown)
    for cell in cells:
        if (answer := verdict_on(server.survey, cell)).verdict != "accepted":
            field = "unsupported" if answer.verdict == "refused" else "failure"
            changes[cell.id] = unknown | {field: answer.reason}
    manifest.amend(changes)
