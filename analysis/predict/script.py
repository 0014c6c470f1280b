"""A handshake as its two programs played it: what each wrote, and how long it computed first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

from pqtls.analysis.capture.tcp.connections import TcpPacket, cut_sizes
from pqtls.analysis.capture.trace import RECORD_HEADER_BYTES

# A full segment with PSH ends a write only if this long a pause follows.
PAUSE_NS = 1_000_000
# Two records of 22 bytes' framing follow the certificates: CertificateVerify and Finished.
FRAMING_AFTER_CHAIN_BYTES = 44


class Write(NamedTuple):
    size_bytes: int
    after_ms: float  # Since the write before; for a flight's first, since the peer's flight came.


class Work(NamedTuple):
    """Computing that the client can start before the server's last flight is whole."""

    at_bytes: int  # Once it has this much of that flight.
    cpu_ms: float


class Exchange(NamedTuple):
    """The request and its response."""

    request_bytes: int  # They follow the client's Finished. It is 0 if it went as early data.
    response: tuple[Write, ...]  # All that the server writes after its Finished, to the last byte.
    first_byte: int  # How much of that is needed for the first byte: tickets may come before it.


@dataclass(frozen=True)
class Script:
    """The flights alternate, from the client's first to the one with its Finished."""

    flights: tuple[tuple[Write, ...], ...]
    early_work: tuple[Work, ...] = ()
    wake_ms: float = 0.0  # How much later an end answers once it has idled.
    exchange: Exchange | None = None
    # The sizes of what the client and the server write after all that: late tickets, close_notify.
    closing: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())

    @property
    def least_round_trips(self) -> int:
        return len(self.flights) // 2


def flights_of(
    packets: Sequence[TcpPacket], server_finished: int, retry: bool
) -> tuple[tuple[Write, ...], ...]:
    """`packets` run from the SYN through the client's Finished, with no loss.

    `server_finished` is the index of the one that completes the server's Finished.
    """
    rtt_ns, full_sizes = _rtt_ns(packets), cut_sizes(packets)
    flights, since_ns = [], packets[0].time_ns + rtt_ns
    for segments in _turns(packets, server_finished, retry):
        flights.append(_writes(segments, since_ns, full_sizes))
        since_ns = segments[-1].time_ns + rtt_ns * segments[-1].from_client
    return tuple(flights)


def exchange_of(
    packets: Sequence[TcpPacket], server_finished: int, finished: int, first_byte: int, early: bool
) -> Exchange | None:
    """`packets` run on through the response's last byte, and the numbers are indexes into them.

    With `early`, the server accepted early data, and so answered without waiting for `finished`.
    """
    server = [p for p in packets[server_finished + 1 :] if p.new_bytes and not p.from_client]
    if not server:  # The response shares a segment with the server's Finished.
        return Exchange(0, (), 0) if early else None
    if early:
        request_bytes, since_ns = 0, packets[server_finished].time_ns
    else:
        # From the Finished: on a shared core the request may leave after the server's checks.
        request_bytes = packets[first_byte].acked - packets[finished].end
        since_ns = packets[finished].time_ns + _rtt_ns(packets)
        if request_bytes <= 0:
            return None
    response = _writes(server, since_ns, cut_sizes(packets))
    return Exchange(request_bytes, response, packets[first_byte].start - server[0].start + 1)


def with_closing(script: Script, packets: Sequence[TcpPacket]) -> Script:
    """`packets` are the whole connection's."""
    if script.exchange is None:
        return script
    request_bytes, response, _ = script.exchange

    def after(from_client: bool, more_bytes: int) -> tuple[int, ...]:
        flights = script.flights[not from_client :: 2]
        end = more_bytes + sum(write.size_bytes for flight in flights for write in flight)
        own = (p for p in packets if p.new_bytes and p.from_client == from_client)
        return tuple(p.end - max(p.start, end) for p in own if p.end > end)

    response_bytes = sum(write.size_bytes for write in response)
    return replace(script, closing=(after(True, request_bytes), after(False, response_bytes)))


def _rtt_ns(packets: Sequence[TcpPacket]) -> int:
    syn_ack = next(p for p in packets if p.opening and not p.from_client)
    return syn_ack.time_ns - packets[0].time_ns


def _turns(
    packets: Sequence[TcpPacket], server_finished: int, retry: bool
) -> list[list[TcpPacket]]:
    """By cause, not by order: early data may leave after a quick server has begun to answer."""
    before = [p for p in packets[: server_finished + 1] if p.new_bytes]
    client = [p for p in before if p.from_client]
    server = [p for p in before if not p.from_client]
    last = [p for p in packets[server_finished:] if p.new_bytes and p.from_client]
    if not retry:
        return [client, server, last]
    first_hello = [p for p in client if not p.acked]
    request = [p for p in server if p.acked <= first_hello[-1].end]
    return [first_hello, request, client[len(first_hello) :], server[len(request) :], last]


def _writes(
    segments: Sequence[TcpPacket], since_ns: int, full_sizes: set[tuple[bool, int]]
) -> tuple[Write, ...]:
    """A write ends with PSH. Linux also sets it on full segments, in the middle of long writes."""
    writes, first = [], segments[0]
    for segment, following in zip(segments, [*segments[1:], None], strict=True):
        if following:
            full = (segment.from_client, segment.end - segment.start) in full_sizes
            paused = following.time_ns - segment.time_ns > PAUSE_NS
            if not segment.push or (full and not paused):
                continue
        writes.append(Write(segment.end - first.start, max(first.time_ns - since_ns, 0) / 1e6))
        since_ns, first = max(since_ns, first.time_ns), following or first
    return tuple(writes)


def with_early_work(script: Script, attempt: Mapping[str, Any]) -> Script:
    """Divides the client's CPU time among the messages that set it going.

    The capture shows only how long the client took after the server's Finished. On a long link its
    decapsulation and its check of the chain are done while it waits for the rest, and cost nothing.
    Only the cell's own figures are used, so that no other cell of the run changes them.

    Decapsulating is taken to last as long as making the key and encapsulating did together, which
    the capture does show: most KEMs decrypt, and then encrypt again. The rest is shared evenly
    among the signatures: one in each certificate, and CertificateVerify.
    """
    *flights, (first, *later) = script.flights
    # The client's CPU time after its first hello, less what went into its other writes.
    _, *later_ms = (write.after_ms for flight in script.flights[::2] for write in flight)
    total_ms = max(float(attempt["cpu_after_hello_ms"]) - (sum(later_ms) - first.after_ms), 0)
    checks_ms = max(total_ms - attempt["until_server_hello_ms"], 0)
    certificates = int(attempt["certificates"] or 1) if attempt["certificate_bytes"] else 0
    # A client that signs may do so before its first write, and that work cannot start early.
    shares = 1 if attempt["client_certificate_bytes"] else 1 + certificates
    # Chromium has no CPU time to divide, so all of its work stays where the capture shows it.
    last_ms = min(checks_ms / shares if attempt["cpu_after_hello_ms"] else inf, first.after_ms)
    after_chain = attempt["certificate_verify_bytes"] + attempt["server_finished_bytes"]
    chain_end = sum(w.size_bytes for w in flights[-1]) - after_chain - FRAMING_AFTER_CHAIN_BYTES
    hello_end = attempt["server_hello_bytes"] + RECORD_HEADER_BYTES
    chain_ms = max(checks_ms - last_ms, 0)
    work = Work(int(hello_end), total_ms - checks_ms), Work(int(chain_end), chain_ms)
    finish = (Write(first.size_bytes, last_ms), *later)
    return replace(script, flights=(*flights, finish), early_work=work)
