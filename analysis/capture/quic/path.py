"""How long the path takes: as the link is known to, or as the datagrams show."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import inf
from statistics import median_low
from typing import NamedTuple

from pqtls.analysis.capture.quic.connections import Level
from pqtls.analysis.capture.quic.datagrams import Datagram
from pqtls.analysis.capture.trace import BURST_NS, OVERHEAD_NS, Milestones
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.quic import AMPLIFICATION, DATAGRAM_BYTES

SILENCE = 4  # Times the usual gap between two of the server's datagrams.
LEAST_PACKET_BYTES = 64  # With less room, a server cannot send any of its messages.


class Path(NamedTuple):
    rtt_ns: int  # Without transmission. It is 0 if nothing was answered.
    jitter_ns: int
    down_ns_per_byte: float
    queued_ns: list[float]  # For each of the client's datagrams, until it is on the link, whole.
    lossless: bool  # It is known to drop nothing, so a repeat is a probe that came too early.

    def trip_ns(self, datagrams: Sequence[Datagram], sent: int, answer: int) -> float:
        """From a datagram of the client's to one of the server's, without their transmission."""
        took_ns = datagrams[answer].time_ns - datagrams[sent].time_ns
        return took_ns - self.queued_ns[sent] - datagrams[answer].ip_bytes * self.down_ns_per_byte


def measure_path(
    datagrams: Sequence[Datagram], link: Link | None, real_ms: float, reached: Milestones
) -> Path:
    """`real_ms` is a real path's round trip, on top of which the link lies.

    No kernel answers for a QUIC server, so any one sample may hold its computing.
    """
    up, down, jitter_ns = 0.0, 0.0, 0
    if link:
        up, down = (8e6 / way.rate_kbit if way.rate_kbit else 0.0 for way in (link.up, link.down))
        jitter_ns = round((link.up.jitter_ms + link.down.jitter_ms) * 1e6)
    else:
        down = _seen_ns_per_byte(datagrams)
    lossless = link is not None and not (link.lossy or up or down or real_ms)
    path = Path(0, jitter_ns, down, _queued_ns(datagrams, up), lossless)
    trips = (path.trip_ns(datagrams, *pair) for pair in _answers(datagrams, reached))
    rtt_ns = min(trips, default=inf)
    if link and link.shaped:
        asked_ns = (link.rtt_ms + real_ms) * 1e6
        if jitter_ns or not link.rtt_ms * 1e6 <= rtt_ns <= asked_ns + OVERHEAD_NS:
            rtt_ns = asked_ns
    return path._replace(rtt_ns=max(int(rtt_ns), 0) if rtt_ns < inf else 0)


def _answers(datagrams: Sequence[Datagram], reached: Milestones) -> list[tuple[int, int]]:
    """Datagrams of the server's, each after one of the client's that it cannot have preceded."""
    pairs, heard = [], -1
    for index, datagram in enumerate(datagrams):
        if not datagram.from_client and datagram.heard > heard:
            pairs.append((heard := datagram.heard, index))
        elif Level.RETRY in datagram.levels:
            pairs.append((0, index))
    return [*pairs, *_after_silences(datagrams, reached.client_finished)]


def _after_silences(
    datagrams: Sequence[Datagram], finished: int | None
) -> Iterator[tuple[int, int]]:
    """The answer to the Finished, and the rest of a flight that met the amplification limit.

    They may acknowledge nothing. A silence tells them from what was on its way already.
    """
    sent = [index for index, datagram in enumerate(datagrams) if not datagram.from_client]
    gaps_ns = [datagrams[b].time_ns - datagrams[a].time_ns for a, b in pairwise(sent)]
    in_flight = gaps_ns[: max(bisect_left(sent, finished or len(datagrams)) - 1, 0)]
    silence_ns = SILENCE * median_low(in_flight or [BURST_NS])
    room_bytes = AMPLIFICATION * sum(
        [each.udp_bytes for each in datagrams[: sent[0] if sent else 0]]
    )
    for (before, index), gap_ns in zip(pairwise(sent), gaps_ns, strict=True):
        room_bytes -= datagrams[before].udp_bytes
        if gap_ns <= silence_ns:
            continue
        if finished is not None and index > finished:
            if Level.APPLICATION in datagrams[index].levels:
                yield finished, index
            return
        if -DATAGRAM_BYTES < room_bytes < LEAST_PACKET_BYTES and index > before + 1:
            yield before + 1, index


def _queued_ns(datagrams: Sequence[Datagram], ns_per_byte: float) -> list[float]:
    queued_ns, free_ns = [0.0] * len(datagrams), 0.0
    for index, datagram in enumerate(datagrams if ns_per_byte else ()):
        if datagram.from_client:
            now_ns = datagram.time_ns - datagrams[0].time_ns
            free_ns = max(free_ns, now_ns) + datagram.ip_bytes * ns_per_byte
            queued_ns[index] = free_ns - now_ns
    return queued_ns


def _seen_ns_per_byte(datagrams: Sequence[Datagram]) -> float:
    """From the server's full datagrams. One that paces evenly looks just like a slow link."""
    data = [each for each in datagrams if each.new_bytes and not each.from_client]
    spacings = [
        (second.time_ns - first.time_ns) / second.ip_bytes
        for first, second in pairwise(data)
        if first.end == second.start and first.udp_bytes >= DATAGRAM_BYTES
    ]
    return max(median_low(spacings), 0.0) if len(spacings) > 1 else 0.0
