"""A script, played over a link."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, NamedTuple

from pqtls.analysis.predict.receiver import Receiver
from pqtls.analysis.predict.script import Script
from pqtls.analysis.predict.sender import Flight, Sender
from pqtls.analysis.predict.wire import HEADER_BYTES, SYN_BYTES, Wire

Link = Mapping[str, Any]  # As in run.json.


class Outcome(NamedTuple):
    round_trips: int
    handshake_ms: float
    connect_ms: float
    server_segments: int


def replay(script: Script, link: Link, initial_window: int) -> Outcome:
    """Raises `CannotPredict`."""
    up, down = Wire(link["up"]), Wire(link["down"])
    syn_ms = up.carry(0, SYN_BYTES)
    now_ms = down.carry(syn_ms, SYN_BYTES)
    own = Sender(up, initial_window, now_ms)
    peer = Sender(down, initial_window, up.carry(now_ms, HEADER_BYTES) - syn_ms)
    wake_ms = min(script.wake_ms, now_ms / 10)  # A short wait leaves a core warm.

    played: list[Flight] = []
    for turn, writes in enumerate(script.flights):
        if turn == len(script.flights) - 1:
            now_ms = _after_early_work(script, played[-1])
        flight = Flight(own, Receiver(peer.wire, own.wire.segment_bytes, interactive=turn > 1))
        flight.play(writes, now_ms + wake_ms)
        played.append(flight)
        now_ms, own, peer = flight.arrived_ms[-1], peer, own
    finished_ms = played[-1].sent_ms[-1]
    return Outcome(
        round_trips=script.least_round_trips + sum(flight.waits[-1] for flight in played),
        handshake_ms=finished_ms - played[0].sent_ms[0],
        connect_ms=finished_ms,
        server_segments=sum(len(flight.ends) for flight in played[1::2]),
    )


def _after_early_work(script: Script, answer: Flight) -> float:
    """When the client has the server's whole flight, and has caught up with it."""
    free_ms = 0.0
    for at_bytes, cpu_ms in script.early_work:
        segment = min(bisect_left(answer.ends, at_bytes), len(answer.ends) - 1)
        free_ms = max(free_ms, answer.arrived_ms[segment]) + cpu_ms
    return max(free_ms, answer.arrived_ms[-1])
