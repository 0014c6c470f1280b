"""What is set on the nodes themselves: offloads, and the client's and the server's routes."""

import math
import re
from collections.abc import Sequence

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import Direction, Link
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.engine.process import Shell

TCP_IP_HEADER_BYTES = 40
LINUX_FIRST_WINDOW_BYTES = 65535
# With these on, one packet on the link or in a capture is many on a wire.
OFFLOADS = ("tso", "gso", "gro", "tx")


def switch_offloads_off(shell: Shell, interface: str) -> None:
    switches = (word for offload in OFFLOADS for word in (offload, "off"))
    shell.run("ethtool", "-K", interface, *switches)


def route(link: Link, out: Direction, back: Direction, peer: str, hop: str) -> str:
    """An end's route to its peer. `hop` is its gateway and its device, in the words of `ip`."""
    # An end announces the segment size of the way back, or the smaller MTU would rule both ways.
    mss_bytes = back.mtu_bytes - TCP_IP_HEADER_BYTES
    initrwnd = max(link.initcwnd + 1, math.ceil(LINUX_FIRST_WINDOW_BYTES / mss_bytes))
    return (
        f"{peer}/32 {hop} mtu lock {out.mtu_bytes} advmss {mss_bytes} "
        f"initcwnd {link.initcwnd} initrwnd {initrwnd} congctl lock {link.congestion}"
    )


def set_route(shell: Shell, text: str, congestion: str, prefix: Sequence[str] = ()) -> None:
    if not re.fullmatch(r"\w{1,15}", congestion):
        raise _no_congestion_control(shell, congestion)
    try:
        shell.run(*prefix, "ip", "route", "replace", *text.split())
    except CommandError as error:
        if congestion not in _congestion_controls(shell):
            raise _no_congestion_control(shell, congestion) from error
        raise


def _congestion_controls(shell: Shell) -> list[str]:
    try:
        return shell.run("cat", "/proc/sys/net/ipv4/tcp_available_congestion_control").split()
    except CommandError:  # Older kernels list them only in the host's own namespace.
        return ["reno", "cubic"]


def _no_congestion_control(shell: Shell, congestion: str) -> PqtlsError:
    return PqtlsError(
        f"The {shell.place.node.name}'s kernel has no congestion control {congestion!r}. "
        f"Choose from {', '.join(_congestion_controls(shell))}, or load its module on the host "
        "with modprobe."
    )
