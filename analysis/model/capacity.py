"""What a capacity run asks, and its manifest, `capacity/capacity.json`."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import Manifest

USUAL_P99_MS = 100.0
# What a shaped link adds to that: TCP's first retransmission timer (RFC 6298), and its round trips.
LINK_ALLOWANCE_MS, LINK_ALLOWANCE_ROUND_TRIPS = 1000.0, 5
LEAST_STEP = 0.03  # Of the search, as a share of the rate. No interval is finer.
SHORTCUTS = (
    "The generator reuses key shares, and checks the server's certificates and signature only in "
    "the sample that it captures. The server's work is the same."
)

# A cell's turns, in their order:
#   warm-up, memory  handshakes that a new server holds half done
#   idle             one connection at a time
#   approach, floor  a load, while the search is still far from the rate, or at its lowest
#   search           a load near the rate, which can count towards it
#   curve            a lighter load, for latency against load
#   cost             a load that passes by a shaped link, for the CPU time of a busy server
Kind = Literal["warm-up", "memory", "idle", "approach", "floor", "search", "curve", "cost"]
Bottleneck = Literal["server", "client", "link"]
BOTTLENECKS: tuple[Bottleneck, ...] = ("server", "client", "link")


@dataclass(frozen=True)
class CapacitySettings:
    """A run that differs in any of these is another run."""

    cores: int = 1
    p99_ms: float | None = None  # None: chosen from each cell's link.
    budget_s: float = 20.0  # Of load, for each cell.

    def limit_ms(self, link: Link) -> float:
        allowance_ms = LINK_ALLOWANCE_MS + LINK_ALLOWANCE_ROUND_TRIPS * link.rtt_ms
        return self.p99_ms or USUAL_P99_MS + allowance_ms * link.shaped


@dataclass(frozen=True)
class Fleet:
    """What the answers are given for. It changes no measurement."""

    rate_per_s: float = 10_000.0
    resumed_share: float = 0.5


@dataclass(frozen=True)
class Placement:
    """The CPUs of each end, by their numbers on its host."""

    server: tuple[int, ...] = ()
    generator: tuple[int, ...] = ()


@dataclass(kw_only=True)
class CapacityManifest(Manifest):
    file: ClassVar[str] = "capacity.json"

    capacity: CapacitySettings
    fleet: Fleet
    cpus: Placement = field(default_factory=Placement)
    shortcuts: str = SHORTCUTS

    def limit_ms(self, link: str) -> float:
        return self.capacity.limit_ms(self.scenario.links[link])
