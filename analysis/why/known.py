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

    @classmethod
    def from_manifest(cls, link: Mapping[str, Any]) -> "KnownLink":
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
        )


@dataclass(frozen=True)
class Known:
    """Of a capture made elsewhere, nothing is."""

    link: KnownLink | None = None
    client_cpu_ms: float | None = None  # The client's own record.
    usual_server_ms: float | None = None  # In other handshakes of the same kind.
