"""`pqtls audit`."""

from pqtls.testbed.cli.views.audit import show_csv, show_lines, show_totals
from pqtls.testbed.experiments.audit.runner import audit
from pqtls.testbed.scenario.own_server import ServerRequest, read_roots
from pqtls.testbed.scenario.scenario import OwnServer
from pqtls.testbed.scenario.values.address import read_address


def audit_server(address: str, name: str | None, ca: str | None, as_csv: bool) -> bool:
    """True if no check has failed."""
    host, port = read_address(address)
    asked = ServerRequest().with_flags(address=None, name=name, ca=ca)
    done = audit(OwnServer(host, port, asked.name or host, read_roots(asked.ca)))
    (show_csv if as_csv else show_lines)(done)
    show_totals(done)
    return done.passed
