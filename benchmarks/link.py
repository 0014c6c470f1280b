"""How exact the link is, on both backends. Run it as `python -m benchmarks.link [BACKEND]`."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from scipy.stats import binom

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import LINK_STATES, Direction, Link
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.link import Network
from pqtls.testbed.link.probe import Planned
from pqtls.testbed.topology.lab_topology import LabNodes
from tests.support.link.containers import containers
from tests.support.link.handshakes import handshaker
from tests.support.vm.machine import machine

ROUND_TRIPS_MS = (2, 10, 50, 200, 600)
RATES_KBIT = (20, 1000, 10_000, 50_000)
LOSSES_PERCENT = (1, 10)
LOSS_PACKETS = 10_000
HANDSHAKES = 24


@dataclass(frozen=True)
class Figure:
    name: str
    measured: float
    target: float
    allowed: float  # How far apart the two may be.

    @property
    def holds(self) -> bool:
        return abs(self.measured - self.target) <= self.allowed

    def __str__(self) -> str:
        return (
            f"  {self.name:<32} {self.measured:>10.2f} / {self.target:<10.2f} "
            f"= {self.measured / self.target:.4f}  (± {self.allowed / self.target:.4f})  "
            f"{'ok' if self.holds else 'MISSED'}"
        )


def both_ways(way: Direction) -> Link:
    return Link("benchmark", way, way)


def probed(network: Network) -> Iterator[Figure]:
    for rtt_ms in ROUND_TRIPS_MS:
        link = both_ways(Direction(delay_ms=rtt_ms / 2))
        network.apply(link, 1)
        allowed_ms = max(0.7, rtt_ms / 100)
        yield Figure("round trip, ms", network.calibrate(link).rtt_ms, rtt_ms, allowed_ms)
    for rate_kbit in RATES_KBIT:
        link = both_ways(Direction(delay_ms=10, rate_kbit=rate_kbit))
        network.apply(link, 1)
        got = network.calibrate(link)
        for name, way in (("up", got.up), ("down", got.down)):
            yield Figure(f"rate {name}, kbit/s", way.rate_kbit or 0, rate_kbit, 0.03 * rate_kbit)
    packets = [Planned(number / 10, number % LINK_STATES) for number in range(LOSS_PACKETS)]
    for seed, percent in enumerate(LOSSES_PERCENT):
        network.apply(both_ways(Direction(delay_ms=10, loss_percent=percent)), seed)
        lost = sum(packet.received_ns is None for packet in network.play([], packets, 1)[1].packets)
        network.check()
        mean = LOSS_PACKETS * percent / 100
        low, high = binom.interval(0.999, LOSS_PACKETS, percent / 100)
        allowed = high - mean if lost > mean else mean - low
        yield Figure(f"lost of {LOSS_PACKETS:,} at {percent} %", lost, mean, allowed)


def lanes(image: str, nodes: LabNodes, network: Network) -> Figure:
    link = both_ways(Direction(delay_ms=25, rate_kbit=1000))
    cell = Cell(shipped_catalogue()["kem"]["mlkem768"], shipped_catalogue()["sig"]["mldsa65"], link)
    with handshaker(image, nodes, [cell]) as measure:
        one = measure(network, cell, HANDSHAKES)
        # Spaced as `--lanes 8` spaces them. The server's flight takes over two such gaps, so a
        # shared rate limit would show.
        gap_ms = one["first_byte_ms"].median() / 8
        eight = measure(network, cell, HANDSHAKES, lanes=8, gap_ms=gap_ms)
    one_ms, eight_ms = (rows["connect_ms"].median() for rows in (one, eight))
    return Figure("8 lanes / 1 at 1 Mbit/s, ms", eight_ms, one_ms, 0.03 * one_ms)


def report(image: str, nodes: LabNodes, backend: str, where: str) -> bool:
    print(f"Link: {backend}, {where} (measured / target)", flush=True)
    with Network(nodes.client, nodes.server, nodes.link, backend) as network:
        figures = [*probed(network), lanes(image, nodes, network)]
    print(*figures, sep="\n", flush=True)
    return all(figure.holds for figure in figures)


def main(backends: tuple[str, ...] = ("emulator", "netem")) -> bool:
    image = ensure_image().tag
    held = []
    with contextlib.ExitStack() as stack:
        nodes = stack.enter_context(containers(image))
        with Network(nodes.client, nodes.server, nodes.link) as network:
            has_netem = network.backend == "netem"
        for backend in backends:
            if backend == "emulator" or has_netem:
                held.append(report(image, nodes, backend, "in containers"))
            else:
                virtual = stack.enter_context(machine(image))
                held.append(report(image, virtual, backend, "in QEMU, on its virtual clock"))
    return all(held)


if __name__ == "__main__":
    sys.exit(not (main(tuple(sys.argv[1:])) if sys.argv[1:] else main()))
