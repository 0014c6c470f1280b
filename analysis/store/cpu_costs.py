"""What the two ends recorded of their own CPUs, as milliseconds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

from pqtls.analysis.store.evidence import Record, Served

YARDSTICK_DECIMALS = 6


class Costs(NamedTuple):
    """One attempt's, up to its primary time. None is unknown."""

    client_wait_ms: float | None
    server_wait_ms: float | None = None
    server_cpu_ms: float | None = None
    server_yardstick_ms: float | None = None


def ms_of(time_ns: float | None, decimals: int = 3) -> float | None:
    return None if time_ns is None or time_ns < 0 else round(time_ns / 1e6, decimals)


def costs_of(record: Record, served: Served | None, until: str, time_ms: float | None) -> Costs:
    """`time_ms` is the attempt's time `until`."""

    def within(wait_ns: int | None) -> float | None:
        """An end's wait may have begun before that time did, or ended after it."""
        wait_ms = ms_of(wait_ns)
        return None if wait_ms is None or time_ms is None else min(wait_ms, round(time_ms, 3))

    connect = until == "connect_ms"
    wait_us = record.connect_wait_us if connect else record.response_wait_us
    client_wait_ms = within(wait_us and wait_us * 1000)
    if served is None:
        return Costs(client_wait_ms)
    return Costs(
        client_wait_ms,
        within(served.flight_wait_ns if connect else served.response_wait_ns),
        ms_of(served.flight_cpu_ns if connect else served.response_cpu_ns),
        ms_of(served.yardstick_ns, YARDSTICK_DECIMALS),
    )


def server_cpu_by_turn(
    records: Iterable[Record], served: Mapping[int, Served]
) -> dict[tuple[int | None, bool], float | None]:
    """The mean over a turn's completed connections, by the turn and by whether they warm up."""
    times_ns = defaultdict(list)
    for record in records:
        if not record.stage and (own := served.get(record.client_port or 0)):
            times_ns[record.turn, record.warmup].append(own.cpu_ns)
    return {turn: ms_of(fmean(own)) for turn, own in times_ns.items()}
