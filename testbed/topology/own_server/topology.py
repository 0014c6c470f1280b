"""The topology in which only the client is ours. A survey first finds what the server accepts."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.analysis.model.manifest import PROOFS, Environment, Manifest, OwnServerNote, Survey
from pqtls.analysis.model.plural import counted
from pqtls.analysis.store.manifest_file import write_manifest
from pqtls.analysis.store.run_folder import EVIDENCE
from pqtls.analysis.tables import warnings
from pqtls.certs.pss import PSS_SCHEMES
from pqtls.testbed.console import say, warn
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.toolbox import open_toolbox, openssl_on
from pqtls.testbed.engine.tshark import tshark_on
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.values.hosts import LOCAL
from pqtls.testbed.sensors.monitor import Board, engine_host
from pqtls.testbed.stacks.algorithms.module_file import ProviderFile
from pqtls.testbed.stacks.chains import usable_key
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.stacks.turns import Pace
from pqtls.testbed.topology.description import describe_this_machine
from pqtls.testbed.topology.interface import Running, note_warning
from pqtls.testbed.topology.own_server.client import OwnServerClient, Route, routes_to
from pqtls.testbed.topology.own_server.link_entry import find_entry
from pqtls.testbed.topology.own_server.link_network import LinkInFront, open_link
from pqtls.testbed.topology.own_server.placement import place_client
from pqtls.testbed.topology.own_server.survey import (
    Ask,
    Offer,
    Reply,
    broad_offers,
    pss_scheme,
    take_survey,
    verdict_on,
)

TIMEOUT_S = 10.0
LOSSY_TIMEOUT_S = 120.0  # TCP's timers double: five lost SYNs in a row take 31 s.
# What a link may add to an attempt, whose size is not known in advance.
MOST_TRIPS, MOST_KBIT = 40, 800
SURVEY, ROOTS = "survey", "trusted-roots.crt"
UNPROVED_CLIENT = (
    "The server gave no response to `GET /`. In mutual TLS only a response shows that it accepted "
    "the client certificate, and when. Measure a port that speaks HTTP."
)


class OwnServerTopology:
    """What the server sends is decoded in the toolbox, which has no network."""

    def __init__(self, containers: Containers, folder: Path, scenario: Scenario) -> None:
        assert scenario.server
        self._server = scenario.server
        self._containers = containers
        self._folder = folder
        links = {cell.link for cell in scenario.cells}
        self._survey_limit_s = scenario.timeout_s or TIMEOUT_S
        limit_s = scenario.timeout_s or max(map(_time_limit_s, links))
        self._pace = Pace(scenario.lanes or 1, 0.0, limit_s)
        self._protocols = {"udp" if cell.over_quic else "tcp" for cell in scenario.cells}
        self._has_link = links != {UNSHAPED}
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

    def prepare(
        self,
        cells: Sequence[Cell],
        providers: Providers,
        manifest: Manifest,
        models: Sequence[Path],
    ) -> None:
        self._provider = providers.client
        self._network: LinkInFront | None = None
        if own := self._server.client:
            node = self._provider.for_keys(self._containers.toolbox().node)
            chain = replace(own.chain, key=usable_key(own, partial(openssl_on, node)))
            self._server = replace(self._server, client=replace(own, chain=chain))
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
            _note_answers(manifest, manifest.server, cells, self._server.client_sig)
            # First, or the folder would pass for other data.
            write_manifest(self._folder, manifest)
            shutil.rmtree(evidence / SURVEY, ignore_errors=True)
            shutil.copytree(kept, evidence / SURVEY)
        (evidence / ROOTS).write_bytes(self._server.roots)
        if accepted := sum(note.to_measure for note in manifest.cells):
            say(f"It accepts {accepted:,} of {counted(len(cells), 'cell')}.")
            if manifest.server.proxy:
                note_warning(manifest, warnings.behind_proxy(manifest.server.proxy))
            if self._has_link:
                say("A link's delay adds to that of the real path to the server.")
            if any(not (s.responds or s.failure) for s in manifest.server.surveys.values()):
                note_warning(manifest, warnings.NO_RESPONSE)
        elif cells and not any(note.failure for note in manifest.cells):
            note_warning(manifest, warnings.ALL_REFUSED)

    def hold(
        self, cells: Callable[[], list[Cell]], work: Callable[[Running], None], manifest: Manifest
    ) -> None:
        assert manifest.server
        # A resumed run keeps to its address, whatever the name has come to mean.
        (route,) = self._routes(manifest.server.ip)
        client = self._client_for(route, manifest.server.surveys)
        board = Board(LOCAL, engine_host(ensure_engine(), self._networked))
        work(Running(client, (board, None), self._network, self._pace))

    def _routes(self, host: str) -> list[Route]:
        """Those to try, in order. A link leads to one."""
        routes = routes_to(self._networked, host)
        if not self._has_link:
            return routes
        if usable := [route for route in routes if ":" not in route.ip]:
            return usable[:1]
        raise PqtlsError(
            f"A link carries only IPv4, and {host} has no such address. Give --server the "
            "server's IPv4 address, or leave the link out."
        )

    def _client_for(self, route: Route, surveys: Mapping[str, Survey] = {}) -> OwnServerClient:
        node = self._networked
        if self._has_link:
            if not self._network:
                entry = find_entry(self._networked, route.ip, self._server.port, self._protocols)
                opening = open_link(self._containers.image.tag, entry)
                self._network = self._opened.enter_context(opening)
                self._network.clear()  # No loss may spoil the survey.
            node = self._network.client_node
            route = Route(self._network.entry.ip, self._network.capture_interface)
        node = self._provider.install(node)
        return OwnServerClient(node, self._server, route, surveys=surveys, network=self._network)

    def _survey(self, cells: Sequence[Cell], providers: Providers, kept: Path) -> OwnServerNote:
        server, tshark = self._server, tshark_on(self._containers.toolbox().node)
        routes, surveys, reached = self._routes(server.host), dict[str, Survey](), True
        say(f"Asking {server.address} what it accepts.")
        for route in routes:
            # A shard may have no cell.
            for transport in dict.fromkeys(cell.transport for cell in cells):
                own = [cell for cell in cells if cell.transport == transport]
                client = self._client_for(route)
                ask: Ask = partial(client.ask, own[0], self._survey_limit_s, kept, tshark)
                ask = partial(_with_usable_chain, ask) if server.client else ask
                surveys[transport] = take_survey(own, broad_offers(own, providers.can_run), ask)
            if reached := not surveys or any(survey.reached for survey in surveys.values()):
                break
        if not reached and route.interface == "lo" and self._placement.loopback_advice:
            warn(self._placement.loopback_advice)
        if not reached and self._network:
            advice = (
                f"Behind a link, the client connects to {self._network.entry.ip} from a container "
                "network, which a firewall or a VPN may not let through. Try without the link."
            )
            surveys = {t: replace(s, failure=f"{s.failure} {advice}") for t, s in surveys.items()}
        return OwnServerNote(
            **vars(server.identity),
            **vars(route),
            port=server.port,
            survey=surveys.get("tcp", Survey()),
            quic_survey=surveys.get("quic", Survey()),
            proxy=self._placement.proxy_on(route.interface),
        )


def _time_limit_s(link: Link) -> float:
    sending_s = sum(MOST_KBIT / way.rate_kbit for way in link.ways.values() if way.rate_kbit)
    least_s = LOSSY_TIMEOUT_S if link.lossy else TIMEOUT_S
    return round(least_s + MOST_TRIPS * link.rtt_ms / 1e3 + sending_s)


def _with_usable_chain(ask: Ask, offers: Sequence[Offer]) -> list[Reply]:
    """A chain that libssl will not load is bad input, and no fault of the server's."""
    replies = ask(offers)
    if all(reply.record.stage == "setup" for reply in replies):
        error = replies[0].record.error
        raise PqtlsError(
            f"OpenSSL cannot use the client certificate ({error}). Check that no certificate in "
            "--client-cert has a weak key or hash, such as RSA-1024 or SHA-1."
        )
    return replies


def _note_answers(
    manifest: Manifest, server: OwnServerNote, cells: Sequence[Cell], client_sig: Algorithm | None
) -> None:
    """Takes back what the notes say of the lab's server. `cells` are those the client can run."""
    unknown: dict[str, object] = {"server": server.address, "initcwnd": None}
    unknown |= {"proofs_not_made": tuple(PROOFS)}
    unknown |= {"server_kem_implementation": "", "server_sig_implementation": ""}
    changes = dict.fromkeys(manifest.notes, unknown)
    for cell in cells:
        changes[cell.id] = own = dict(unknown)
        survey = server.surveys[cell.transport]
        if (answer := verdict_on(survey, cell)).verdict != "accepted":
            own["unsupported" if answer.verdict == "refused" else "failure"] = answer.reason
        elif "mutual" in cell.mode and not survey.responds:
            own["failure"] = UNPROVED_CLIENT
        elif "mutual" in cell.mode:
            own["proofs_not_made"] = tuple(name for name in PROOFS if name != "response")
        if client_sig and "mutual" in cell.mode and client_sig.tls_name in PSS_SCHEMES:
            own["client_signature_scheme"] = client_sig.code_point
        if scheme := pss_scheme(survey, cell):
            own["signature_scheme"] = PSS_SCHEMES[scheme]
    manifest.amend(changes)
