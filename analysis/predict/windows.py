"""The initial windows that save round trips."""

from collections.abc import Iterator
from itertools import count

from pqtls.analysis.predict.replay import Link, Outcome, replay
from pqtls.analysis.predict.script import Script
from pqtls.analysis.predict.wire import HEADER_BYTES
from pqtls.analysis.why.windows import window_trips


def smallest_window(script: Script, link: Link, round_trips: int) -> tuple[int, Outcome]:
    """The smallest one above the link's with at most so many round trips, and what it gives.

    Raises `CannotPredict`.
    """
    extra = round_trips - script.least_round_trips
    whole, by_write = _segments(script, link)
    window = link["initcwnd"] + 1
    # Replaying is slow, so start from what the bytes alone demand. With no wait, no writes join.
    fewest = whole if extra else by_write
    while sum(_waits(fewest, window)) > extra:
        window += 1
    outcomes = ((each, replay(script, link, each)) for each in count(window))
    return next(found for found in outcomes if found[1].round_trips <= round_trips)


def _segments(script: Script, link: Link) -> tuple[list[int], list[int]]:
    """Of each flight: if its writes are joined, and if each leaves by itself."""
    whole, by_write = [], []
    for turn, writes in enumerate(script.flights):
        segment_bytes = link["down" if turn % 2 else "up"]["mtu_bytes"] - HEADER_BYTES
        whole.append(-(-sum(write.size_bytes for write in writes) // segment_bytes))
        by_write.append(sum(-(-write.size_bytes // segment_bytes) for write in writes))
    return whole, by_write


def _waits(flights: list[int], initial_window: int) -> Iterator[int]:
    """The fewest possible: each acknowledged segment widens its sender's window by one."""
    for turn, segments in enumerate(flights):
        yield window_trips(segments, initial_window + sum(flights[turn % 2 : turn : 2]))
