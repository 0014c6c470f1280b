"""One connection as its messages, milestones and packets, whatever its transport.

Each transport has a decoder that makes these: see tcp/ and quic/. A position counts the bytes of
TLS that one side has sent, from its first.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

EARLY_DATA = "EarlyData"  # No handshake message, but it lies among them.
UNENCRYPTED = ("ClientHello", "HelloRetryRequest", "ServerHello")
RECORD_HEADER_BYTES = 5
# The whole record (RFC 8446, D.4). rustls and Java send it as soon as they have the ServerHello.
CHANGE_CIPHER_SPEC = b"\x14\x03\x03\x00\x01\x01"
# Packets this close together were sent in one go, and the kernel's work lies between them.
BURST_NS = 200_000
# What the kernels and a link emulator may add to a round trip on a quiet host. More than this,
# over what was asked of the link, is unexplained.
OVERHEAD_NS = 1_500_000


class Message(NamedTuple):
    """A handshake message; or all early data, whose size is that of its whole records."""

    from_client: bool
    name: str
    size_bytes: int  # With its 4-byte header.
    end: int | None  # The position at which its last record ends; None if that is not known.


class Hold(NamedTuple):
    """Why a sender kept a short packet back, as Nagle's algorithm does."""

    ack: int  # The index of the peer's packet that let it go.
    window: int | None  # An initial window that would look just the same, if there is one.


@dataclass(slots=True)
class Packet:
    time_ns: int
    from_client: bool
    ip_bytes: int
    opening: bool  # It opens the connection for TLS, as TCP's SYN and SYN-ACK do.
    start: int
    end: int  # Equal to `start` where it carries no data.
    retransmission: bool  # It repeats a packet or fills a hole.
    new_bytes: bool  # It carries bytes that no earlier packet did.
    in_order: int  # The position up to which its sender's bytes are whole, once it is there.
    held: Hold | None = field(default=None, kw_only=True)
    gap_bytes: int = field(default=0, kw_only=True)  # Between `start` and `end`, but not in it.


class Milestones(NamedTuple):
    """The index of the packet that reaches each. A message is reached when it is whole."""

    connected: int | None
    client_hello: int | None  # Its first packet, unlike the others.
    retry: int | None
    server_hello: int | None
    server_finished: int | None
    client_finished: int | None
    first_byte: int | None
    last_byte: int | None

    def ending(self, time: str) -> int | None:
        """The one that ends `connect_ms`, `first_byte_ms` or `last_byte_ms`."""
        if time == "connect_ms":
            return self.client_finished
        return self.first_byte if time == "first_byte_ms" else self.last_byte


@dataclass(kw_only=True)
class Contents:
    """What the messages say."""

    group: int | None = None
    signature_scheme: int | None = None
    client_signature_scheme: int | None = None
    cipher_suite: int | None = None
    listed_groups: int | None = None
    offered_groups: tuple[int, ...] = ()  # These two in the first ClientHello.
    offered_key_shares: tuple[int, ...] = ()
    alert: int | None = None  # The first from either side, other than close_notify.
    alert_from_client: bool = False
    retry_group: int | None = None  # A HelloRetryRequest that names none asks only for a cookie.
    client_key_share_bytes: int = 0  # All that it offered, in every ClientHello.
    server_key_share_bytes: int = 0
    certificates: int = 0  # The server's, as far as tshark has decoded them.
    client_certificates: int = 0  # The client's, likewise.
    tickets: tuple[str, ...] = ()  # In hex, from each NewSessionTicket.
    offered_ticket: str | None = None  # In hex: the first PSK identity of the last ClientHello.


@dataclass(kw_only=True)
class Trace(Contents, ABC):
    """All that a capture shows of one attempt. What it does not show is None."""

    client_port: int
    server_port: int
    packets: Sequence[Packet]  # In the capture's order, from the client's first.
    messages: tuple[Message, ...]  # The client's in order, then the server's.
    response_start: int | None = None  # The positions of the server's application data.
    response_end: int | None = None
    application_bytes: int | None = None  # All that the server sent, unencrypted.
    # From the attempt's start to its first packet. In QUIC, only the client's own record has that.
    lead_ns: int | None = 0

    @abstractmethod
    def round_trips(self, initial_window: int) -> int | None:
        """The column of that name. What releases a packet is the transport's own affair."""

    def own_figures(self) -> dict[str, float | None]:
        """The columns that only this transport has, or that it counts in a way of its own."""
        return {}

    def segments_until(self, from_client: bool, position: int) -> int:
        """The packets that one end needs to get so far, without its repeats."""
        own = (p for p in self.packets if p.from_client == from_client)
        return sum([packet.new_bytes and packet.start < position for packet in own])

    @property
    def start_ns(self) -> int:
        return self.packets[0].time_ns - (self.lead_ns or 0)

    @cached_property
    def milestones(self) -> Milestones:
        packets, response = self.packets, self.response_start
        server = ("HelloRetryRequest", "ServerHello", "Finished")
        return Milestones._make((
            next((i for i, p in enumerate(packets) if p.opening and not p.from_client), None),
            next((i for i, p in enumerate(packets) if p.new_bytes and p.from_client), None),
            *[self._whole_at(False, self.end_of(False, name)) for name in server],
            self._whole_at(True, self.end_of(True, "Finished")),
            self._whole_at(False, None if response is None else response + 1),
            self._whole_at(False, self.response_end),
        ))  # fmt: skip

    def end_of(self, from_client: bool, name: str) -> int | None:
        """The position at which the first message of this name ends."""
        for message in self.messages:
            if message.name == name and message.from_client == from_client:
                return message.end
        return None

    def _whole_at(self, from_client: bool, position: int | None) -> int | None:
        if position is not None:
            for index, packet in enumerate(self.packets):
                if packet.in_order >= position and packet.from_client == from_client:
                    return index
        return None
