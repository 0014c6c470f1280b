"""What may be known of a handshake besides its capture."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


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
    def from_manifest(cls, link: Mapping[str, Any], path_ms: float = 0.0) -> "KnownLink":
        """From an entry of `scenario.links` in run.json."""
        up, down = link["up"], link["down"]
        return cls(
            rtt_ms=up["delay_ms"] + down["delay_ms"],
            jitter_ms=up["jitter_ms"] + down["jitter_ms"],
            up_kbit=up["rate_kbit"],
            down_kbit=down["rate_kbit"],
            lossy=bool(up["loss_percent"] or down["loss_percent"]),
            initial_window=link["initcwnd"],
            paced=link["congestion"].startswith("bbr"),
            mtu_bytes=max(up["mtu_bytes"], down["mtu_bytes"]),
            path_ms=path_ms,
        )


def known_links(manifest: Mapping[str, Any]) -> dict[str, KnownLink]:
    hosts = manifest["hosts"]
    real = manifest["calibration"] if hosts["client"]["name"] != hosts["server"]["name"] else {}
    return {
        name: KnownLink.from_manifest(link, real[name][0]["bare_rtt_ms"] if name in real else 0.0)
        for name, link in manifest["scenario"]["links"].items()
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
