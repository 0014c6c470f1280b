"""What a run changes on a host, each with the command that takes it back."""

import re
import shlex
from collections.abc import Sequence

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


def change(shell: Shell, command: Sequence[str], undo: Sequence[str]) -> None:
    shell.run("pqtls-restorer", "change", shlex.join(undo), *command)


def create(shell: Shell, command: str, removal: str) -> None:
    """For what is ours by its name. One that a killed restorer has left is removed first."""
    quietly = f"{removal} 2>/dev/null || true"
    change(shell, ("sh", "-c", f"{quietly}; {command}"), ("sh", "-c", quietly))


def merging_offloads(listing: str) -> list[str]:
    """Those that are on and not fixed, as `ethtool -K` takes them."""
    return [_SHORT_NAMES.get(name, name) for name in _MERGING.findall(listing)]


def switch_merging_off(shell: Shell) -> None:
    interface = shell.place.interface

    def switch(names: Sequence[str], state: str) -> tuple[str, ...]:
        return ("ethtool", "-K", interface, *(word for name in names for word in (name, state)))

    if names := merging_offloads(shell.run("ethtool", "-k", interface)):
        change(shell, switch(names, "off"), switch(names, "on"))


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
