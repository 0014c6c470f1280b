"""Runs an audit from a container on this machine's network."""

from collections.abc import Iterator, Sequence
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
from pqtls.testbed.experiments.audit.connection import (
    MAX_CONNECTIONS,
    MAX_QUIC_CONNECTIONS,
    Connector,
    open_connector,
)
from pqtls.testbed.experiments.audit.plan import CLASSICAL, Replies, ask_server
from pqtls.testbed.experiments.audit.quic import plan as quic
from pqtls.testbed.experiments.audit.quic.checklist import quic_checklist
from pqtls.testbed.scenario.scenario import OwnServer
from pqtls.testbed.topology.own_server.client import routes_to
from pqtls.testbed.topology.own_server.placement import place_client


@dataclass(frozen=True)
class Audit:
    address: str
    tcp_connections: int
    quic_connections: int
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


def ask_an_address(
    connector: Connector, ips: Sequence[str]
) -> tuple[str, Replies, quic.QuicReplies]:
    """Audits the first that takes a TCP connection, or else the first that answers over QUIC."""
    for ip in ips:
        if (first := connector.connect(ip, CLASSICAL)).sent:
            break
    replies = ask_server(first, partial(connector.connect, ip))
    candidates = [ip] if first.sent else ips
    for ip in candidates:
        if quic.shows_http3(first := connector.connect(ip, quic.CLASSICAL)):
            break
    return ip, replies, quic.ask_over_quic(first, partial(connector.connect, ip))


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
        say(
            f"Auditing {server.address} with at most {MAX_CONNECTIONS} TCP and "
            f"{MAX_QUIC_CONNECTIONS} QUIC connections, one at a time."
        )
        ip, replies, over_quic = ask_an_address(connector, [route.ip for route in routes])
    route = next(route for route in routes if route.ip == ip)
    for other in routes:
        if other != route:
            state = "was not audited" if other == routes[-1] else "took no connection"
            warn(f"{server.host} also has the address {other.ip}, which {state}.")
    answered = replies.completed or over_quic.completed
    if not answered and route.interface == "lo" and placement.loopback_advice:
        warn(_for_audit(placement.loopback_advice))
    proxy = placement.proxy_on(route.interface)
    results = checklist(replies, server.name, proxy)
    results |= quic_checklist(over_quic, replies, server.name, proxy)
    return Audit(endpoint(ip, server.port), connector.count, connector.quic_count, results)
