"""What a run changes on a host, each with the command that takes it back."""

import re
import shlex
import time
from collections.abc import Sequence

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.console import say
from pqtls.testbed.engine.process import Shell
from pqtls.testbed.link import END_SYSCTLS
from pqtls.testbed.topology.two_hosts.restorer import MOUNTS, SYSCTLS

# Those that make one packet in a capture many on the wire, as `ethtool -k` names them.
_MERGING = re.compile(
    r"^\s*(tx-tcp\S*-segmentation|generic-\w+-offload|large-receive-offload|rx-gro-hw): on$",
    re.MULTILINE,
)
_SHORT_NAMES = {
    "generic-segmentation-offload": "gso",
    "generic-receive-offload": "gro",
    "large-receive-offload": "lro",
}
_WRITE = ("sh", "-c", 'printf "%s\\n" "$1" >"$0"')
# Before a command that another change's undoing covers. It is refused once the restorer has ended.
COVERED = ("pqtls-restorer", "change", "")
_HALF_CLOSED = "state fin-wait-1 state closing state last-ack"
# TCP repeats a FIN at least every two minutes, and the peer's answer ends the connection.
HALF_CLOSED_S = 130


def change(shell: Shell, command: Sequence[str], undo: Sequence[str]) -> None:
    shell.run("pqtls-restorer", "change", shlex.join(undo), *command)


def create(shell: Shell, command: str, removal: str) -> None:
    """For what is ours by its name. One that a killed restorer has left is removed first."""
    quietly = f"{removal} 2>/dev/null || true"
    change(shell, ("sh", "-c", f"{quietly}; {command}"), ("sh", "-c", quietly))


def merging_offloads(listing: str) -> list[str]:
    """Those that are on and not fixed, as `ethtool -K` takes them."""
    return [_SHORT_NAMES.get(name, name) for name in _MERGING.findall(listing)]


def with_those_beneath(shell: Shell, interface: str) -> list[str]:
    """An interface, and then its bridge ports, bond members or a VLAN's card, at any depth."""
    entries = shell.run("ls", f"/sys/class/net/{interface}/").split()
    lower = (entry.removeprefix("lower_") for entry in entries if entry.startswith("lower_"))
    return [interface, *(name for each in lower for name in with_those_beneath(shell, each))]


def switch_merging_off(shell: Shell) -> None:
    """It is the card that merges received packets, and Linux passes only LRO's switch down."""
    interfaces = with_those_beneath(shell, shell.place.interface)
    merging = {each: merging_offloads(shell.run("ethtool", "-k", each)) for each in interfaces}
    # LRO goes off from the bottom up, as it can come on again only from the top down.
    for interface, names in reversed(merging.items()):
        _switch_off(shell, interface, [name for name in names if name == "lro"])
    for interface in merging:
        _switch_off(shell, interface, merging_offloads(shell.run("ethtool", "-k", interface)))


def _switch_off(shell: Shell, interface: str, names: Sequence[str]) -> None:
    if names:
        off, on = (
            ("ethtool", "-K", interface, *(word for name in names for word in (name, state)))
            for state in ("off", "on")
        )
        # A bridge's port may be a virtual machine's, and be gone by the end of the run.
        if_there = '[ ! -e "/sys/class/net/$0" ] || "$@"'
        change(shell, off, ("sh", "-c", if_there, interface, *on))


def end_half_closed(shell: Shell, selector: str) -> None:
    """What a cut has left half closed would hold up a new connection between the same ports.

    `ss --kill` does nothing on a kernel without CONFIG_INET_DIAG_DESTROY. They are then waited for.
    """
    which = f"--no-header --numeric --tcp {_HALF_CLOSED} {selector}"
    script = f"ss --kill {which} >/dev/null 2>&1; ss {which} 2>/dev/null; true"
    host, deadline = shell.place.node.name, time.monotonic() + HALF_CLOSED_S
    if left := shell.run("sh", "-c", script).strip():
        say(f"Waiting for an earlier run's connections to end on the {host}.")
    while left:
        if time.monotonic() > deadline:
            raise PqtlsError(
                f"The {host} still has half-closed connections on the test's ports, which its "
                "kernel cannot end. Try again later, or set another first `port` in the hosts file."
            )
        time.sleep(0.5)
        left = shell.run("sh", "-c", script).strip()


def set_tcp(shell: Shell, peer: str) -> None:
    """As in the one-machine lab. What the kernel has learnt of the peer is only a cache."""
    for name in SYSCTLS:
        _write(shell, f"{MOUNTS}/{name}", END_SYSCTLS[name])
    shell.run("sh", "-c", 'ip tcp_metrics delete "$0"; true', peer)


def set_governor(shell: Shell, governor: str) -> None:
    for path in shell.run("sh", "-c", f"ls {MOUNTS}/cpufreq/policy*/scaling_governor").split():
        _write(shell, path, governor)


def _write(shell: Shell, path: str, value: str) -> None:
    before = " ".join(shell.run("cat", path).split())
    change(shell, (*_WRITE, path, value), (*_WRITE, path, before))
