"""Runs an audit from a container on this machine's network."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import endpoint
from pqtls.testbed.console import say, warn
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.experiments.audit.check import Result
from pqtls.testbed.experiments.audit.checklist import checklist
from pqtls.testbed.experiments.audit.connection import MAX_CONNECTIONS, open_connector
from pqtls.testbed.experiments.audit.plan import CLASSICAL, ask_server
from pqtls.testbed.scenario.scenario import OwnServer
from pqtls.testbed.topology.own_server.client import routes_to
from pqtls.testbed.topology.own_server.placement import place_client


@dataclass(frozen=True)
class Audit:
    address: str
    connections: int
    results: dict[str, Result]

    @property
    def passed(self) -> bool:
        return all(result.verdict != "fail" for result in self.results.values())


def _for_audit(advice: str) -> str:
    """Advice that was written for `run --server`. Here the address is an argument."""
    return advice.replace("--server ", "`pqtls audit` ")


@contextmanager
def _reworded() -> Iterator[None]:
    try:
        yield
    except PqtlsError as error:
        raise PqtlsError(_for_audit(str(error))) from error


def audit(server: OwnServer) -> Audit:
    with _reworded():
        placement = place_client(ensure_engine(), server.host, server.port)
    # An audit captures nothing, so it needs neither root nor a capability.
    network = [option for option in placement.options if option.startswith("--network")]
    with (
        open_toolbox(ensure_image().tag, options=network) as toolbox,
        open_connector(toolbox.node, server) as connector,
    ):
        with _reworded():
            routes = routes_to(toolbox.node, server.host)
        say(f"Auditing {server.address} with at most {MAX_CONNECTIONS} connections, one at a time.")
        for route in routes:
            if (first := connector.connect(route.ip, CLASSICAL)).sent:
                break
        replies = ask_server(first, partial(connector.connect, route.ip))
    for other in routes:
        if other != route:
            state = "was not audited" if other == routes[-1] else "took no connection"
            warn(f"{server.host} also has the address {other.ip}, which {state}.")
    if not replies.completed and route.interface == "lo" and placement.loopback_advice:
        warn(_for_audit(placement.loopback_advice))
    results = checklist(replies, server.name, placement.proxy_on(route.interface))
    return Audit(endpoint(route.ip, server.port), connector.count, results)
