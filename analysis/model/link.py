"""What a link is: the parameters that the shaping backends take, and what a probe measured."""

from dataclasses import dataclass, field, replace

# The link keeps this many independent states for each direction, and a connection uses the one
# numbered `client port % LINK_STATES`. The client never has two connections on one state at once.
LINK_STATES = 512


@dataclass(frozen=True)
class Direction:
    """One way of a link."""

    delay_ms: float = 0.0
    jitter_ms: float = 0.0  # Uniform, plus or minus; never reorders.
    loss_percent: float = 0.0  # The long-run share of packets lost.
    burst_packets: float | None = None  # Mean length of a Gilbert-Elliott burst; None: independent.
    rate_kbit: float | None = None  # Counts IP bytes; None: unlimited.
    queue_packets: int = 1000  # Packets that wait for the rate limit, not those in flight.
    mtu_bytes: int = 1500
    burst_ms: float | None = None  # Mean length of an outage in time, in place of `burst_packets`.


@dataclass(frozen=True)
class Link:
    """A link between client and server, with the TCP settings of its two ends."""

    name: str  # A named link's name, or else the canonical inline form.
    up: Direction = field(default_factory=Direction)  # Client to server.
    down: Direction = field(default_factory=Direction)
    initcwnd: int = 10
    congestion: str = "cubic"

    @property
    def ways(self) -> dict[str, Direction]:
        return {"up": self.up, "down": self.down}

    @property
    def rtt_ms(self) -> float:
        return self.up.delay_ms + self.down.delay_ms

    @property
    def lossy(self) -> bool:
        return self.up.loss_percent > 0 or self.down.loss_percent > 0

    @property
    def paced(self) -> bool:
        return self.congestion.startswith("bbr")

    @property
    def bare(self) -> "Link":
        """With its MTU and its TCP settings, and no shaping."""
        up, down = (Direction(mtu_bytes=way.mtu_bytes) for way in (self.up, self.down))
        return replace(self, up=up, down=down)

    @property
    def shaped(self) -> bool:
        """Whether packets must pass the link container. An MTU alone is set on the two ends."""
        return any(way != Direction(mtu_bytes=way.mtu_bytes) for way in (self.up, self.down))


UNSHAPED = Link("none")


@dataclass(frozen=True)
class Measured:
    """One direction, as measured. None: the probe could not tell, or there is nothing to tell."""

    packets: int
    lost: int
    loss_percent: float
    burst_packets: float | None
    jitter_ms: float | None
    rate_kbit: float | None
    mtu_bytes: int | None  # The route's, if a packet of that size arrived.
    burst_ms: float | None = None


@dataclass(frozen=True)
class TcpSettings:
    """What the kernel says of a new connection, at one end, before its first flight."""

    congestion: str
    initcwnd: int
    mss_bytes: int
    peer_window_bytes: int | None  # None before Linux 5.4.


@dataclass(frozen=True)
class Calibration:
    asked: Link
    backend: str | None  # None: the link is unshaped.
    seeded: bool | None  # False: this kernel's netem ignores the seed.
    asked_rtt_ms: float
    rtt_ms: float  # The median, less the probe's own time of sending.
    bare_rtt_ms: float  # Over the same path with no shaping. It is part of `rtt_ms`.
    up: Measured
    down: Measured
    client_tcp: TcpSettings
    server_tcp: TcpSettings
    attempts: int
    notes: tuple[str, ...]
