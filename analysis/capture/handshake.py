"""One connection's packets and TLS messages, joined."""

from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.capture.dissect import Tshark, dissect
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.repeats import with_hidden_repeats
from pqtls.analysis.capture.tcp import Connection, Packet, read_connections
from pqtls.analysis.capture.tls import Dissection, Message


@dataclass(frozen=True)
class Handshake:
    """All that a capture shows of one attempt. What it does not show is None."""

    client_port: int
    server_port: int
    max_segment_bytes: int
    packets: tuple[Packet, ...]  # In the capture's order, from the first SYN.
    messages: tuple[Message, ...]  # The client's in order, then the server's.
    group: int | None
    signature_scheme: int | None
    cipher_suite: int | None
    listed_groups: int | None
    alert: int | None  # The first from either side, other than close_notify.
    response_start: int | None  # Where application data begins in the server's stream.
    client_key_share_bytes: int = 0  # All that it offered, in every ClientHello.
    server_key_share_bytes: int = 0
    response_end: int | None = None
    application_bytes: int | None = None  # All that the server sent, unencrypted.
    certificates: int = 0  # The server's, as far as tshark has decoded them.
    client_signature_scheme: int | None = None

    def end_of(self, from_client: bool, name: str) -> int | None:
        """Where the first message of this name ends in its sender's stream."""
        for message in self.messages:
            if message.name == name and message.from_client == from_client:
                return message.end
        return None

    def whole_at(self, from_client: bool, position: int | None) -> int | None:
        """The index of the packet with which a stream is whole up to `position`."""
        if position is not None:
            for index, packet in enumerate(self.packets):
                if packet.in_order >= position and packet.from_client == from_client:
                    return index
        return None

    def moment(self, time: str) -> int | None:
        """The index of the packet that ends `connect_ms`, `first_byte_ms` or `last_byte_ms`."""
        if time == "connect_ms":
            return self.whole_at(True, self.end_of(True, "Finished"))
        if self.response_start is None:
            return None
        first = time == "first_byte_ms"
        return self.whole_at(False, self.response_start + 1 if first else self.response_end)


def read_handshakes(capture: Path, tshark: Tshark, keylog: Path | None = None) -> list[Handshake]:
    """Every connection whose SYN is in the capture, in the order of their SYNs."""
    file = Capture(capture)
    connections = read_connections(file)
    dissections = dissect(file, connections, tshark, keylog)
    return [handshake_of(tcp, tls) for tcp, tls in zip(connections, dissections, strict=True)]


def handshake_of(tcp: Connection, tls: Dissection) -> Handshake:
    response_start, response_end, application_bytes = tls.response()
    return Handshake(
        client_port=tcp.client_port,
        server_port=tcp.server_port,
        max_segment_bytes=tcp.max_segment_bytes,
        packets=with_hidden_repeats(tcp),
        messages=tls.messages(),
        group=tls.group,
        signature_scheme=tls.server.signature_scheme,
        cipher_suite=tls.cipher_suite,
        listed_groups=tls.listed_groups,
        alert=tls.alert,
        response_start=response_start,
        client_key_share_bytes=tls.client.key_share_bytes,
        server_key_share_bytes=tls.server.key_share_bytes,
        response_end=response_end,
        application_bytes=application_bytes,
        certificates=tls.certificates,
        client_signature_scheme=tls.client.signature_scheme,
    )
