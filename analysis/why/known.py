"""What may be known of a handshake besides its capture."""

from dataclasses import dataclass

from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import Manifest


@dataclass(frozen=True)
class KnownLink:
    """A link as it was asked for."""

    rtt_ms: float = 0.0
    jitter_ms: float = 0.0  # Of a round trip: the two directions' together.
    up_kbit: float | None = None
    down_kbit: float | None = None
    lossy: bool = False
    initial_window: int = 10
    paced: bool = False
    mtu_bytes: int | None = None  # The larger of the two ways'.
    path_ms: float = 0.0  # Between two hosts, the real path's measured round trip comes on top.

    @classmethod
    def of(cls, link: Link, path_ms: float = 0.0) -> "KnownLink":
        return cls(
            rtt_ms=link.rtt_ms,
            jitter_ms=link.up.jitter_ms + link.down.jitter_ms,
            up_kbit=link.up.rate_kbit,
            down_kbit=link.down.rate_kbit,
            lossy=link.lossy,
            initial_window=link.initcwnd,
            paced=link.congestion.startswith("bbr"),
            mtu_bytes=max(link.up.mtu_bytes, link.down.mtu_bytes),
            path_ms=path_ms,
        )


def known_links(manifest: Manifest) -> dict[str, KnownLink]:
    real = manifest.calibration if manifest.two_hosts else {}
    return {
        name: KnownLink.of(link, real[name][0].bare_rtt_ms if name in real else 0.0)
        for name, link in manifest.scenario.links.items()
    }


@dataclass(frozen=True)
class Known:
    """Of a capture made elsewhere, nothing is."""

    link: KnownLink | None = None
    client_cpu_ms: float | None = None  # The client's own record, up to its Finished.
    usual_server_ms: float | None = None  # In other handshakes of the same kind.
    until: str = "connect_ms"  # The time that the parts add up to: one of `axes.PRIMARY_TIMES`.
    # This attempt's own, up to `until`. A wait is time spent runnable, but without a CPU.
    client_wait_ms: float | None = None
    server_wait_ms: float | None = None
    server_cpu_ms: float | None = None

    @property
    def has_waits(self) -> bool:
        return self.client_wait_ms is not None or self.server_wait_ms is not None
