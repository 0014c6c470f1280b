"""Makes a trace of each QUIC connection, from its datagrams and from what tshark finds in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path as File

from pqtls.analysis.capture.packets import Tshark, port_of
from pqtls.analysis.capture.quic.connections import Level, QuicConnection
from pqtls.analysis.capture.quic.datagrams import MAX_POSITION, Datagram, read_datagrams
from pqtls.analysis.capture.quic.dissect import QuicDissection, dissect, followed_retry
from pqtls.analysis.capture.quic.path import Path, measure_path
from pqtls.analysis.capture.quic.releases import Releases
from pqtls.analysis.capture.tcp.rtt import TIMESTAMP_TICK_NS
from pqtls.analysis.capture.trace import Message, Trace
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.quic import padding_to_save


@dataclass(kw_only=True)
class QuicTrace(Trace):
    packets: Sequence[Datagram]
    retry: tuple[int, int] | None  # The indexes of the Retry and of the client's answer to it.
    early_bytes: int  # Of its 0-RTT packets.
    # What a run knows besides the capture. `real_ms` is a real path's round trip, under the link.
    lead_ns: int | None = None
    link: Link | None = None
    real_ms: float = 0.0
    window_bytes: int | None = None  # The server's initial congestion window.

    @cached_property
    def path(self) -> Path:
        return measure_path(self.packets, self.link, self.real_ms, self.milestones)

    @cached_property
    def releases(self) -> Releases:
        """As far as the last milestone."""
        last = max(index or 0 for index in self.milestones)
        return Releases(self, self.packets[: last + 1], self.path, self.retry, self.window_bytes)

    def round_trips(self, initial_window: int) -> int | None:
        """TCP's `initial_window` means nothing here."""
        finished = self.milestones.client_finished
        # On a shorter path, what waited for what is down to the hosts' schedulers, as over TCP.
        if finished is None or self.path.rtt_ns < TIMESTAMP_TICK_NS:
            return None
        return len(self.releases.found[finished].trips)

    def segments_until(self, from_client: bool, position: int) -> int:
        since = self.retry[1] if self.retry else 0
        own = (p for p in self.packets[since:] if p.from_client == from_client)
        return sum([packet.new_bytes and packet.start < position for packet in own])

    def with_response_after(self, udp_bytes: int) -> "QuicTrace":
        """Where the secrets end with the handshake. So much of the server's came before it."""
        start, packets = self.end_of(False, "Finished"), list(self.packets)
        for index, packet in enumerate(packets):
            udp_bytes -= 0 if packet.from_client else packet.udp_bytes
            if udp_bytes < 0 and start is not None:
                first, end = packet.start if packet.new_bytes else start, start + 1
                packets[index] = replace(packet, start=first, end=end, in_order=end, new_bytes=True)
                return replace(self, packets=packets, response_start=start)
        return self

    def with_sealed_as_data(self) -> "QuicTrace":
        """For a ladder without secrets. What tshark could not decrypt lies beyond all messages."""
        packets = [
            replace(p, start=MAX_POSITION, end=MAX_POSITION + p.udp_bytes)
            if p.sealed and p.start == p.end and Level.RETRY not in p.levels
            else p
            for p in self.packets
        ]
        return replace(self, packets=packets)

    def own_figures(self) -> dict[str, float | None]:
        row: dict[str, float | None] = {
            "client_hello_ms": None if self.lead_ns is None else self.lead_ns / 1e6,
            "retry_bytes": sum([p.udp_bytes for p in self.packets if Level.RETRY in p.levels]),
            "first_flight_bytes": self.first_flight_bytes or None,
        }
        if self.early_bytes:
            row["early_data_bytes"] = self.early_bytes
        finished = self.milestones.client_finished
        if finished is None or self.milestones.server_finished is None:
            return row
        counted = self.packets[: finished + 1]
        row["client_datagrams"] = from_client = sum([each.from_client for each in counted])
        row["server_datagrams"] = len(counted) - from_client
        row["padding_bytes"] = padding_bytes = sum([each.padding_bytes for each in counted])
        framed_bytes = sum([each.udp_bytes - each.stream_bytes for each in counted])
        row["quic_overhead_bytes"] = framed_bytes - padding_bytes
        row["padding_to_save_bytes"] = self.padding_to_save_bytes
        return row

    @cached_property
    def hellos_end(self) -> int:
        return max([m.end or 0 for m in self.messages if m.name == "ClientHello"], default=0)

    def udp_bytes_until(self, from_client: bool, position: int, count: int | None = None) -> int:
        """What one end needs to get so far, without its repeats; in the first `count` datagrams."""
        own = (p for p in self.packets[:count] if p.from_client == from_client)
        return sum([p.udp_bytes for p in own if p.new_bytes and p.start < position])

    @cached_property
    def first_flight_bytes(self) -> int:
        count = self.retry[1] if self.retry else None
        return self.udp_bytes_until(True, self.end_of(True, "ClientHello") or 0, count)

    @cached_property
    def padding_to_save_bytes(self) -> int | None:
        if self.retry or not (server_bytes := self.end_of(False, "Finished")):
            return None
        received_bytes = self.udp_bytes_until(True, self.hellos_end)
        answer_bytes = self.udp_bytes_until(False, server_bytes)
        return padding_to_save(
            self.first_flight_bytes, received_bytes, answer_bytes, self.window_bytes
        )


def quic_traces(
    path: File,
    connections: Sequence[QuicConnection],
    secrets: bytes,
    tshark: Tshark,
    keylog: File | None,
) -> list[QuicTrace]:
    dissections = dissect(path, connections, secrets, tshark, keylog)
    return [trace_of(*each) for each in zip(connections, dissections, strict=True)]


def trace_of(connection: QuicConnection, tls: QuicDissection) -> QuicTrace:
    datagrams, response = read_datagrams(connection, tls.frames)
    packets = (packet for each in connection.datagrams for packet in each.packets)
    return QuicTrace(
        client_port=port_of(connection.client),
        server_port=port_of(connection.server),
        packets=datagrams,
        messages=(*_messages(True, tls), *_messages(False, tls)),
        retry=followed_retry(connection),
        early_bytes=sum([len(packet.data) for packet in packets if packet.level is Level.EARLY]),
        response_start=response and response[0],
        response_end=response and response[1],
        application_bytes=response and response[1] - response[0],
        **vars(tls.contents),
    )


def _messages(from_client: bool, tls: QuicDissection) -> Iterator[Message]:
    """With no records between them, each ends where the sizes so far add up to."""
    end = 0
    for level in Level:
        for name, size_bytes in tls.sent.get((from_client, level), ()):
            end += size_bytes
            yield Message(
                from_client, name, size_bytes, None if level is Level.APPLICATION else end
            )
