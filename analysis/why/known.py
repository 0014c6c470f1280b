"""What may be known of a handshake besides its capture."""

from dataclasses import dataclass

from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.store.evidence import Record, Served


@dataclass(frozen=True)
class Known:
    """Of a capture made elsewhere, nothing is."""

    link: Link | None = None  # As it was asked for.
    client_cpu_ms: float | None = None  # The client's own record, up to its Finished.
    usual_server_ms: float | None = None  # In other handshakes of the same kind.
    until: str = "connect_ms"  # The time that the parts add up to: one of `axes.PRIMARY_TIMES`.
    # This attempt's own, up to `until`. A wait is time spent runnable, but without a CPU.
    client_wait_ms: float | None = None
    server_wait_ms: float | None = None
    server_cpu_ms: float | None = None
    path_ms: float = 0.0  # Between two hosts, the real path's measured round trip comes on top.

    @property
    def has_waits(self) -> bool:
        return self.client_wait_ms is not None or self.server_wait_ms is not None


def known_links(manifest: Manifest) -> dict[str, Known]:
    """What is known of every attempt on each link."""
    real = manifest.calibration if manifest.two_hosts else {}
    return {
        name: Known(link, path_ms=real[name][0].bare_rtt_ms if name in real else 0.0)
        for name, link in manifest.scenario.links.items()
    }


def ms_of(time_ns: float | None, decimals: int = 3) -> float | None:
    return None if time_ns is None or time_ns < 0 else round(time_ns / 1e6, decimals)


def with_cpu_records(
    known: Known, record: Record, served: Served | None, until: str, time_ms: float | None
) -> Known:
    """Adds what the two ends recorded of their own CPUs. `time_ms` is the attempt's `until`."""

    def within(wait_ns: int | None) -> float | None:
        """An end's wait may have begun before that time did, or ended after it."""
        wait_ms = ms_of(wait_ns)
        return None if wait_ms is None or time_ms is None else min(wait_ms, round(time_ms, 3))

    connect = until == "connect_ms"
    wait_us = record.connect_wait_us if connect else record.response_wait_us
    wait_ns = cpu_ns = None
    if served:
        wait_ns = served.flight_wait_ns if connect else served.response_wait_ns
        cpu_ns = served.flight_cpu_ns if connect else served.response_cpu_ns
    return Known(
        known.link,
        record.cpu_ms,
        until=until,
        client_wait_ms=within(wait_us and wait_us * 1000),
        server_wait_ms=within(wait_ns),
        server_cpu_ms=ms_of(cpu_ns),
        path_ms=known.path_ms,
    )
