"""The doctor's checks of two hosts. One that cannot be reached does not hide the other's faults."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.scenario.values.hosts import Hosts
from pqtls.testbed.topology.findings import Finding, print_findings
from pqtls.testbed.topology.two_hosts.addresses import find_wires
from pqtls.testbed.topology.two_hosts.checks.host import check_host
from pqtls.testbed.topology.two_hosts.checks.ports import check_ports
from pqtls.testbed.topology.two_hosts.remote_docker import engine_info
from pqtls.testbed.topology.two_hosts.ssh import Connection, connection_to


def print_hosts(hosts: Hosts) -> bool:
    """True if no check found a problem."""
    healthy = reached = True
    with (
        connection_to(hosts.client) as client,
        connection_to(hosts.server) as server,
        ThreadPoolExecutor(2) as pool,
    ):
        ends = (client, server)
        for end, (answers, findings) in zip(ends, pool.map(examine_host, ends), strict=True):
            healthy &= print_findings(findings, f"\nThe {end.host.title}")
            reached &= answers
        if reached:
            healthy &= print_findings(examine_path(client, server, hosts), "\nBetween them")
    return healthy


def examine_host(end: Connection) -> tuple[bool, list[Finding]]:
    """Whether it lets us in, and what was found."""
    try:
        end.log_in()
        findings = list(check_host(end))
    except PqtlsError as error:
        return False, [Finding("problem", "SSH", str(error))]
    # What Docker says of an unfit system would only repeat that.
    if findings[0].level == "ok":
        try:
            findings.append(Finding("ok", "Docker", engine_info(end)["ServerVersion"]))
        except PqtlsError as error:
            findings.append(Finding("problem", "Docker", str(error)))
    return True, findings


def examine_path(client: Connection, server: Connection, hosts: Hosts) -> Iterator[Finding]:
    try:
        up, down = find_wires(client, server)
        ends = f"{up.address} ({up.interface}) to {down.address} ({down.interface})"
        if up.interface.startswith("wl") or down.interface.startswith("wl"):
            advice = "Wi-Fi's delay varies. Use a cable, and give its `address` in the hosts file."
            yield Finding("warning", "Network", f"{ends}. {advice}")
        else:
            yield Finding("ok", "Network", ends)
        yield from check_ports(client.shell, server.shell, down.address, hosts.ports)
    except PqtlsError as error:
        yield Finding("problem", "Network", str(error))
