"""Runs `pqtls-probe` on both ends: see images/link/probe.c and play.c."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pqtls.analysis.model.link import TcpSettings
from pqtls.testbed.engine.process import PATIENCE_S, Shell

PROGRAM = "pqtls-probe"
SMALLEST_BYTES = 36  # The IP and UDP headers, and the probe's label.


@dataclass(frozen=True)
class Planned:
    at_ms: float
    state: int
    size_bytes: int = SMALLEST_BYTES
    purpose: str = "loss"


@dataclass(frozen=True)
class Packet:
    """Each time is by its own end's clock. The offset between them cancels in a round trip."""

    planned: Planned
    sent_ns: int
    received_ns: int | None


@dataclass(frozen=True)
class Recording:
    """One direction's packets, in the order of sending."""

    route_mtu_bytes: int
    packets: tuple[Packet, ...]

    def sooner(self, by_ms: float) -> "Recording":
        """As if the path were that much shorter."""
        by_ns = round(by_ms * 1e6)
        moved = (replace(packet, sent_ns=packet.sent_ns + by_ns) for packet in self.packets)
        return replace(self, packets=tuple(moved))


def by_state(packets: Iterable[Packet]) -> Iterable[list[Packet]]:
    states = defaultdict(list)
    for packet in packets:
        states[packet.planned.state].append(packet)
    return states.values()


def read_tcp_settings(client: Shell, server: Shell) -> tuple[TcpSettings, TcpSettings]:
    server.start(PROGRAM, "listen", *_port_of(server))
    port = _read_number(server)
    client.start(PROGRAM, "connect", server.place.address, str(port))
    try:
        from_client = client.finish()
    finally:
        from_server = server.finish()
    return _tcp_settings(from_client), _tcp_settings(from_server)


def play(
    client: Shell, server: Shell, up: Sequence[Planned], down: Sequence[Planned], linger_s: float
) -> tuple[Recording, Recording]:
    """Send both plans at once, and record until `linger_s` after the last packet has left."""
    shells = (client, server)
    plans = [sorted(plan, key=lambda packet: packet.at_ms) for plan in (up, down)]
    client.start(PROGRAM, "client", server.place.address, *_port_of(server))
    server.start(PROGRAM, "server", client.place.address, *_port_of(server))
    mtus = [_read_number(shell) for shell in shells]
    tag = secrets.randbits(32)
    for shell, plan in zip(shells, plans, strict=True):
        lines = (f"{p.at_ms * 1e6:.0f} {p.state} {p.size_bytes}\n" for p in plan)
        shell.send(f"{tag} {len(plan)}\n{''.join(lines)}")
    for shell, plan in zip(shells, plans, strict=True):
        said = shell.read_line(PATIENCE_S + (plan[-1].at_ms / 1000 if plan else 0))
        if said != "sent":
            shell.finish([said])
    for shell in shells:
        shell.send(f"{linger_s * 1e9:.0f}\n")
    at_client, at_server = (
        _times(shell.finish([shell.read_line(PATIENCE_S + linger_s)])) for shell in shells
    )
    return (
        _recording(mtus[0], plans[0], at_client["sent"], at_server["received"]),
        _recording(mtus[1], plans[1], at_server["sent"], at_client["received"]),
    )


def _port_of(server: Shell) -> tuple[str, ...]:
    return (str(port),) if (port := server.place.probe_port) else ()


def _read_number(shell: Shell) -> int:
    said = shell.read_line()
    if not said.isdigit():
        shell.finish([said])  # Raises, with the probe's complaint.
    return int(said)


def _tcp_settings(output: str) -> TcpSettings:
    congestion, initcwnd, mss_bytes, window_bytes = output.split()
    return TcpSettings(congestion, int(initcwnd), int(mss_bytes), int(window_bytes) or None)


def _times(output: str) -> dict[str, dict[int, int]]:
    times: dict[str, dict[int, int]] = {"sent": {}, "received": {}}
    for line in output.splitlines():
        kind, number, time_ns = line.split()
        times[kind][int(number)] = int(time_ns)
    return times


def _recording(
    mtu: int, plan: list[Planned], sent: dict[int, int], received: dict[int, int]
) -> Recording:
    return Recording(mtu, tuple(Packet(p, sent[i], received.get(i)) for i, p in enumerate(plan)))
