"""The doctor's checks of two hosts. One that cannot be reached does not hide the other's faults."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PurePosixPath

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.device_facts import describe
from pqtls.testbed.engine.node import Node
from pqtls.testbed.progress import duration
from pqtls.testbed.scenario.values.hosts import Hosts
from pqtls.testbed.sensors.readings import Sensors
from pqtls.testbed.topology.findings import (
    GB,
    Finding,
    judge_disk,
    judge_governor,
    judge_load,
    judge_sensors,
    print_findings,
)
from pqtls.testbed.topology.two_hosts.addresses import find_wires
from pqtls.testbed.topology.two_hosts.checks.ports import check_ports, find_mtu
from pqtls.testbed.topology.two_hosts.mtu import judge_mtu
from pqtls.testbed.topology.two_hosts.remote_docker import engine_info
from pqtls.testbed.topology.two_hosts.ssh import Connection, connection_to

SCRIPT = Path(__file__).with_name("facts.sh")
TIMEOUT_S = 60
# Docker's packages, and the image both packed and unpacked.
HOST_SPACE_BYTES = 2 * GB
SKEW_S = 60
# The lab's certificates are valid from 2000 through 2049: certs/builder.py.
VALID_S = range(946_684_800, 2_524_608_000)
MACHINES = ("x86_64", "aarch64", "arm64")
NETEM = {"sch_netem", "sch_prio"}  # The other modules lead the traffic through the link.

Facts = Mapping[str, str]


def read_facts(node: Node) -> Facts:
    output = node.run("sh", stdin=SCRIPT.read_bytes(), timeout_s=TIMEOUT_S)
    pairs = (line.partition("=") for line in output.decode(errors="replace").splitlines())
    return {name: value.strip() for name, _, value in pairs if value.strip()}


def check_host(connection: Connection) -> Iterator[Finding]:
    """All but Docker and the network, through its shell alone, as a fresh system has no more."""
    host, node = connection.host, connection.shell
    asked_s = time.time()
    facts = read_facts(node)
    answered_s = time.time()
    with closing(Sensors(node)) as sensors:
        identity, reading = sensors.identity(host.name, False), sensors.read()

    yield judge_system(facts)
    yield Finding("ok", "Device", describe(identity))
    if facts.get("time", "").isdecimal():
        yield judge_clock(int(facts["time"]), asked_s, answered_s)
    if facts.get("system") != "Linux":
        return  # Docker's disk and kernel are in a virtual machine, out of sight.
    if facts.get("free_kib", "").isdecimal():
        folder, free_bytes = PurePosixPath(facts["folder"]), int(facts["free_kib"]) * 1024
        yield _with_space_advice(judge_disk("Disk", folder, free_bytes, HOST_SPACE_BYTES))
    if host.role == "client":
        yield judge_modules(facts)
    if "load" in facts and facts.get("cpus", "").isdecimal():
        yield judge_load(float(facts["load"]), int(facts["cpus"]))
    if host.governor and reading.governor:
        yield Finding("ok", "Governor", f"{reading.governor} now, {host.governor} during a run")
    else:
        yield judge_governor(reading.governor, "set `governor: performance` in the hosts file")
    yield judge_sensors(reading)


def judge_system(facts: Facts) -> Finding:
    machine, name = facts.get("machine", "unknown"), facts.get("os") or facts.get("system")
    if not name:
        text = "Its shell does not run commands. Give the user a login shell such as bash."
        return Finding("problem", "System", text)
    fresh = "Install a 64-bit system; for a Pi, choose Raspberry Pi OS (64-bit) in the Imager."
    if machine in MACHINES and facts.get("bits") == "32":
        text = f"{name} is a 32-bit system, though its kernel is 64-bit ({machine}). {fresh}"
    elif machine in MACHINES:
        return Finding("ok", "System", f"{name}, {machine}, kernel {facts.get('kernel')}")
    elif facts.get("bits") == "32" or machine.startswith(("arm", "i386", "i586", "i686")):
        text = f"{name} is a 32-bit system ({machine}). {fresh}"
    else:
        text = f"There is no image for {machine}. Use an x86-64 or arm64 host."
    return Finding("problem", "System", text)


def judge_clock(host_s: int, asked_s: float, answered_s: float) -> Finding:
    """The host read its clock at some moment between the other two."""
    skew_s = host_s - min(max(host_s, asked_s), answered_s)
    if abs(skew_s) <= SKEW_S and host_s in VALID_S:
        return Finding("ok", "Clock", "agrees with this machine's")
    days = abs(skew_s) / 86400
    off = f"{days:,.0f} days" if days >= 2 else duration(abs(skew_s))
    state = f"It is {off} {'ahead of' if skew_s > 0 else 'behind'} this machine's"
    remedy = (
        "Run `sudo timedatectl set-ntp true` there, or with no time server in reach, "
        f"`sudo date -s @{answered_s:.0f}`."
    )
    if host_s in VALID_S:
        harm = "Times are not affected, but apt may refuse to install, and captures are misdated"
        return Finding("warning", "Clock", f"{state}. {harm}. {remedy}")
    return Finding("problem", "Clock", f"{state}, so no certificate is valid. {remedy}")


def lacking_modules(facts: Facts) -> list[str]:
    return f"{facts.get('lacks', '')} {facts.get('blacklisted', '')}".split()


def modules_remedy(facts: Facts, lacking: Sequence[str]) -> str:
    load = f"sudo modprobe -a {' '.join(lacking)}"
    if facts.get("blacklisted") and not facts.get("lacks"):
        return f"A blacklist keeps it from loading. Run `{load}`."
    if "some_modules" in facts and "own_modules" not in facts:
        return "Reboot: the running kernel's modules are gone, as after an upgrade."
    if facts.get("distribution") == "ubuntu":
        return "Run `sudo apt install linux-modules-extra-$(uname -r)`."
    if facts.get("distribution") in ("fedora", "rhel", "centos", "rocky", "almalinux"):
        # That package blacklists its own modules.
        return f"Run `sudo dnf install kernel-modules-extra-$(uname -r) && {load}`."
    return f"Boot the distribution's own kernel, where `sudo modprobe {lacking[0]}` works."


def judge_modules(facts: Facts) -> Finding:
    if not (lacking := lacking_modules(facts)):
        return Finding("ok", "Links", "shaped by tc netem")
    remedy = modules_remedy(facts, lacking)
    if not NETEM.issuperset(lacking):
        harm = "so only the link `none` works"
    elif "tun" in facts:
        harm = "so links take the userspace emulator, which costs CPU time"
    else:
        harm = "and the emulator needs `sudo modprobe tun`, so only the link `none` works"
    return Finding("warning", "Links", f"The kernel lacks {', '.join(lacking)}, {harm}. {remedy}")


def _with_space_advice(disk: Finding) -> Finding:
    if disk.level == "ok":
        return disk
    advice = "`docker system df` there shows what Docker holds; `sudo apt clean` frees some."
    return Finding(disk.level, disk.subject, f"{disk.text} {advice}")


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
        yield judge_mtu(*find_mtu(client.shell, server.shell, up, down, hosts.probe_port))
    except PqtlsError as error:
        yield Finding("problem", "Network", str(error))
