"""A script, played over a link, and the initial windows that would save round trips."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from pqtls.analysis.capture.ip_bytes import IpBytes
from pqtls.analysis.capture.tcp.slow_start import window_trips
from pqtls.analysis.model.link import Direction, Link
from pqtls.analysis.predict import tcp
from pqtls.analysis.predict.script import Script, Write

# OpenSSL refuses early data if the ticket is 10 s older than the hello says (TICKET_AGE_ALLOWANCE).
# Its rounding to seconds takes up to two of those.
LATE_HELLO_MS = 8000
# The client's and the server's empty segments at a connection's end. Each sends its FIN and
# acknowledges the other's, and the client first acknowledges the end of the response. After early
# data, both still have something to write, which carries one of those acknowledgements.
CLOSE, CLOSE_AFTER_EARLY_DATA = (3, 2), (2, 1)


class Outcome(NamedTuple):
    round_trips: int
    handshake_ms: float
    connect_ms: float
    server_segments: int


class Whole(NamedTuple):
    """The connection with its request, its response and its close."""

    first_byte_ms: float
    last_byte_ms: float
    ip_bytes: IpBytes


def replay(script: Script, link: Link, initial_window: int) -> Outcome:
    """The handshake. Raises `CannotPredict`."""
    played, _ = _play(script, script.flights, link, initial_window)
    finished_ms = played[-1].sent_ms[-1]
    return Outcome(
        round_trips=script.least_round_trips + sum(flight.waits[-1] for flight in played),
        handshake_ms=finished_ms - played[0].sent_ms[0],
        connect_ms=finished_ms,
        server_segments=sum(len(flight.ends) for flight in played[1::2]),
    )


def response_times(script: Script, link: Link, initial_window: int) -> tuple[float, float]:
    """`first_byte_ms` and `last_byte_ms`. Raises `CannotPredict`."""
    return replay_whole(script, link, initial_window)[:2]


def replay_whole(script: Script, link: Link, initial_window: int) -> Whole:
    """Raises `CannotPredict`."""
    if script.exchange is None:
        raise tcp.CannotPredict("the capture does not show its request and its response")
    request_bytes, response, first_byte = script.exchange
    *opening, answer, finish = script.flights
    last_up, last_down = script.closing
    if request_bytes:
        flights = *opening, answer, (*finish, Write(request_bytes, 0)), response
    else:  # The response to early data goes on from the server's Finished.
        flights = *opening, answer + response
        first_byte += sum(write.size_bytes for write in answer)
        last_up += tuple(write.size_bytes for write in finish)
    played, carried = _play(script, flights, link, initial_window)
    if not request_bytes and played[0].arrived_ms[-1] - played[0].sent_ms[0] > LATE_HELLO_MS:
        raise tcp.CannotPredict("the hello takes so long that the server may refuse its early data")
    empty_up, empty_down = CLOSE if request_bytes else CLOSE_AFTER_EARLY_DATA
    ip_bytes = IpBytes(
        carried.up + _in_segments(last_up, link.up) + empty_up * tcp.HEADER_BYTES,
        carried.down + _in_segments(last_down, link.down) + empty_down * tcp.HEADER_BYTES,
    )
    return Whole(played[-1].arrival_ms(first_byte), played[-1].arrived_ms[-1], ip_bytes)


def _in_segments(sizes: Sequence[int], way: Direction) -> int:
    segment_bytes = way.mtu_bytes - tcp.HEADER_BYTES
    return sum(size + -(-size // segment_bytes) * tcp.HEADER_BYTES for size in sizes)


def smallest_window(script: Script, link: Link, round_trips: int) -> tuple[int, Outcome]:
    """The smallest one above the link's with at most so many round trips, and what it gives.

    Raises `CannotPredict`.
    """
    extra = round_trips - script.least_round_trips
    window = link.initcwnd + 1
    # Replaying is slow, so start from what the bytes alone demand. With no wait, no writes join.
    fewest = []
    for turn, writes in enumerate(script.flights):
        segment_bytes = (link.down if turn % 2 else link.up).mtu_bytes - tcp.HEADER_BYTES
        sizes = [write.size_bytes for write in writes]
        fewest.append(sum(-(-size // segment_bytes) for size in ([sum(sizes)] if extra else sizes)))
    while _fewest_waits(fewest, window) > extra:
        window += 1
    outcomes = ((each, replay(script, link, each)) for each in count(window))
    return next(found for found in outcomes if found[1].round_trips <= round_trips)


def _fewest_waits(flights: list[int], initial_window: int) -> int:
    """If every segment of a sender's earlier flights has widened its window."""
    return sum(
        window_trips(segments, initial_window + sum(flights[turn % 2 : turn : 2]))
        for turn, segments in enumerate(flights)
    )


def _play(
    script: Script, flights: Sequence[Sequence[Write]], link: Link, initial_window: int
) -> tuple[list[tcp.Flight], IpBytes]:
    up, down = tcp.Wire(link.up), tcp.Wire(link.down)
    syn_ms = up.carry(0, tcp.SYN_BYTES)
    now_ms = down.carry(syn_ms, tcp.SYN_BYTES)
    own = tcp.Sender(up, initial_window, now_ms)
    peer = tcp.Sender(down, initial_window, up.carry(now_ms, tcp.HEADER_BYTES) - syn_ms)
    wake_ms = min(script.wake_ms, now_ms / 10)  # A short wait leaves a core warm.

    played: list[tcp.Flight] = []
    for turn, writes in enumerate(flights):
        if turn == len(script.flights) - 1:
            now_ms = _after_early_work(script, played[-1])
        receiver = tcp.Receiver(peer.wire, own.wire.segment_bytes, interactive=turn > 1)
        flight = tcp.Flight(own, receiver)
        flight.play(writes, now_ms + wake_ms)
        played.append(flight)
        now_ms, own, peer = flight.arrived_ms[-1], peer, own
    return played, IpBytes(up.carried_bytes, down.carried_bytes)


def _after_early_work(script: Script, answer: tcp.Flight) -> float:
    """When the client has the server's whole flight, and has caught up with it."""
    free_ms = 0.0
    for at_bytes, cpu_ms in script.early_work:
        free_ms = max(free_ms, answer.arrival_ms(at_bytes)) + cpu_ms
    return max(free_ms, answer.arrived_ms[-1])
