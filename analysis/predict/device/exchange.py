"""A script with another client's computing in place of its own, played over a link."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pqtls.analysis.model.link import Link
from pqtls.analysis.predict.device.radio import Radio
from pqtls.analysis.predict.device.steps import Computing, Place
from pqtls.analysis.predict.replay import replay, response_times
from pqtls.analysis.predict.script import FRAMING_AFTER_CHAIN_BYTES, Exchange, Script, Work, Write


def _after(writes: Sequence[Write], time_ms: float, at_bytes: float = 0) -> tuple[Write, ...]:
    """With no computing but `time_ms`, before the write that holds the byte at this offset."""
    found, start = [], 0
    for size_bytes, _ in writes:
        found.append(Write(size_bytes, time_ms * (start <= at_bytes < start + size_bytes)))
        start += size_bytes
    return tuple(found)


def with_client(script: Script, times_ms: Mapping[Place, float], signed_bytes: float) -> Script:
    """`signed_bytes` is the size of the client's CertificateVerify and Finished together."""
    flights = list(script.flights)
    flights[0] = _after(flights[0], times_ms[Place.REFUSED_HELLO])
    flights[-3] = _after(flights[-3], times_ms[Place.CLIENT_HELLO])
    # Any write that holds nothing but the client's certificate leaves before the client signs.
    before_verify = _size(flights[-1]) - signed_bytes - FRAMING_AFTER_CHAIN_BYTES
    flights[-1] = _after(flights[-1], times_ms[Place.CLIENT_VERIFY], max(before_verify, 0))
    hello, chain = script.early_work
    work = (
        Work(hello.at_bytes, times_ms[Place.SERVER_HELLO]),
        Work(chain.at_bytes, times_ms[Place.CERTIFICATE]),
        Work(_size(flights[-2]), times_ms[Place.CERTIFICATE_VERIFY]),
    )
    return replace(script, flights=tuple(flights), early_work=work)


def _size(writes: Sequence[Write]) -> int:
    return sum(write.size_bytes for write in writes)


def moved_bytes(script: Script) -> int:
    """The TLS records of both ends, through the response."""
    request_bytes, response, _ = script.exchange or (0, (), 0)
    return sum(map(_size, script.flights)) + request_bytes + _size(response)


def played(script: Script, computing_ms: float, link: Link, radio: Radio | None) -> dict[str, Any]:
    """Columns of the table, for a client that computes so long in all. Raises `CannotPredict`."""
    handshake = replay(script, link, link.initcwnd)
    # The answer to early data may arrive before the client has the keys to read it.
    time_ms = max(response_times(script, link, link.initcwnd)[1], handshake.connect_ms)
    return {
        **{"round_trips": handshake.round_trips, "connect_ms": handshake.connect_ms},
        **{"time_ms": time_ms, "computing_ms": computing_ms, "waiting_ms": time_ms - computing_ms},
        "radio_uj": radio and radio.energy_uj(moved_bytes(script), time_ms),
        "radio_basis": radio.basis if radio else "",
    }


def _signed_bytes(work: Computing) -> float:
    sizes = ("client_certificate_verify_bytes", "client_finished_bytes")
    return float(sum(work.cell[name] or 0 for name in sizes))


def on_link(script: Script, work: Computing, link: Link, radio: Radio | None) -> dict[str, Any]:
    """As `played`, with this work in place of the script's own, and with its tail."""
    signed_bytes = _signed_bytes(work)
    usual, slow = (
        played(with_client(script, times_ms, signed_bytes), sum(times_ms.values()), link, radio)
        for times_ms in (work.times_ms(), work.times_ms(tail=True))
    )
    return usual | {"tail_ms": max(usual["time_ms"], slow["time_ms"])}


def added_ms(
    script: Script, work: Computing, times_ms: Mapping[Place, float], link: Link, time: str
) -> float:
    """How much later this computing makes a primary time than a client that computes nothing.

    That is less than its sum where the client computes while packets are on their way. The
    server's pauses are left out: in a script from a shaped link, they are mostly the link's waits.
    Raises `CannotPredict`.
    """
    exchange = script.exchange
    if exchange:
        exchange = exchange._replace(response=_after(exchange.response, 0))
    elif not work.cell["early_data_bytes"]:
        # Behind a full window, the request shares the Finished's segment and cannot be told from
        # it. The sizes of what follows the Finished change no difference between two clients.
        exchange = Exchange(1, (Write(1, 0),), 1)
    flights = tuple(_after(flight, 0) for flight in script.flights)
    bare = replace(script, flights=flights, exchange=exchange)

    def time_ms(own_ms: Mapping[Place, float]) -> float:
        own = with_client(bare, own_ms, _signed_bytes(work))
        connect_ms = replay(own, link, link.initcwnd).connect_ms
        if time == "connect_ms":
            return connect_ms
        # The answer to early data may arrive before the client has the keys to read it.
        return max(response_times(own, link, link.initcwnd)[time == "last_byte_ms"], connect_ms)

    return time_ms(times_ms) - time_ms(dict.fromkeys(Place, 0.0))
