"""`pqtls deploy`: checks two hosts, sends them the image, and makes one handshake between them."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.console import output, say
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.scenario.files.hosts_file import read_hosts
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.hosts import Hosts
from pqtls.testbed.topology.findings import Finding, print_findings
from pqtls.testbed.topology.two_hosts.checks.hosts import examine_host, examine_path
from pqtls.testbed.topology.two_hosts.prepare import HostPair, prepare
from pqtls.testbed.topology.two_hosts.remote_docker import NoEngineError, engine_info, offer_docker
from pqtls.testbed.topology.two_hosts.ssh import Connection, connect

# One of OpenSSL's own algorithms, and one of the provider's.
KEM, SIG = "mlkem768", "falcon1024"


def deploy(text: str) -> bool:
    """True if the handshake succeeded."""
    hosts = read_hosts(text)
    if hosts.one_machine:
        raise PqtlsError("Both hosts are `local`, so there is nothing to deploy. Run a scenario.")
    with connect(hosts) as connections:
        ensure_engine()
        _check(hosts, *connections)
        pair = prepare(hosts, connections)
        if not pair.sent:
            say("\nBoth hosts have the image already.")
        return _try_handshake(pair)


def _check(hosts: Hosts, client: Connection, server: Connection) -> None:
    ends, healthy = (client, server), True
    with ThreadPoolExecutor(4) as pool:
        # It loads while the checks wait for the hosts.
        pool.submit(import_module, "pqtls.testbed.experiments.latency.runner")
        between = pool.submit(list, examine_path(client, server, hosts))
        examined = [findings for _, findings in pool.map(examine_host, ends)]
        path: list[Finding] = between.result()
    for end, findings in zip(ends, examined, strict=True):
        faults = [finding.subject for finding in findings if finding.level == "problem"]
        if faults == ["Docker"] and _lacks_docker(end):
            offer_docker(end)
            _, findings = examine_host(end)
        healthy &= print_findings(findings, f"\nThe {end.host.title}")
    if not print_findings(path, "\nBetween them") or not healthy:
        raise PqtlsError("Mend the problems above, then deploy again.")


def _lacks_docker(end: Connection) -> bool:
    try:
        engine_info(end)
    except PqtlsError as error:
        return isinstance(error, NoEngineError)
    return False


def _try_handshake(pair: HostPair) -> bool:
    """A whole run, of one attempt: what passes here passes in a scenario."""
    # pandas is slow to load, and a host that is out of reach should be named at once.
    from pqtls.analysis.tables.results import read_run
    from pqtls.testbed.experiments.latency.runner import run
    from pqtls.testbed.experiments.preparation import Job

    scenario = pair.fit(resolve(kem=KEM, sig=SIG, n="1"))
    with tempfile.TemporaryDirectory(prefix="pqtls-") as folder, Containers(()) as containers:
        run(Job(scenario, scenario.cells, pair=pair), Path(folder), None, containers)
        cell = read_run(Path(folder)).summary.iloc[0]
    if cell["outcome"] != "ok":
        output.print(f"The handshake failed: {cell['reason']}", style="bold red")
        return False
    client, server = (
        f"{end.host.name} ({end.image.arch}{', emulated' * end.emulated})" for end in pair.ends
    )
    output.print(
        f"Deployed. {client} made a {KEM} × {SIG} handshake with {server}: "
        f"{cell['client_bytes']:,.0f} bytes sent, {cell['server_bytes']:,.0f} received.",
        style="bold",
    )
    return True
