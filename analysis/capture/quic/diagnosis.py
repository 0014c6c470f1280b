"""Of any capture: how far each handshake over QUIC came, and what the capture cannot show."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from ipaddress import ip_address
from math import inf
from operator import attrgetter
from pathlib import Path

from pqtls.analysis.capture.diagnosis import (
    Seen,
    alert_words,
    batches,
    labels_in,
    lacking_secrets,
    remarks_on_tls,
)
from pqtls.analysis.capture.packets import RawDatagram, Tshark
from pqtls.analysis.capture.quic.connections import Level, QuicConnection, Split, sort_datagrams
from pqtls.analysis.capture.quic.decoder import QuicTrace, trace_of
from pqtls.analysis.capture.quic.dissect import QuicDissection, dissect

# No stack sends a larger datagram before it has probed its path, so an offload has joined these.
JOINED_BYTES = 1500
# An acknowledgement needs the client's computing, but one that always takes longer comes from afar.
PROMPT_NS, NEGLIGIBLE_SHARE = 5_000_000, 0.1
AT_ONCE_NS = 2_000_000
NO_VERSION = bytes(4)  # That of a Version Negotiation packet: RFC 9000, section 17.2.1.


@dataclass(frozen=True)
class QuicSeen(Seen):
    trace: QuicTrace
    connection: QuicConnection
    close: tuple[bool, int] | None  # Whether it is the client's, and QUIC's error code.
    decrypts: bool  # Whether the secrets fit the Handshake packets of each end that shows any.
    at_client: bool = False  # The capture is known to be the client's, however slowly that answers.

    @property
    def joined(self) -> int:
        """The datagrams of the handshake that an offload had joined."""
        early = (each for each in self.connection.datagrams if _begins_long(each))
        return sum([each.raw.udp_bytes > JOINED_BYTES for each in early])

    @property
    def lacks_retry(self) -> bool:
        return self.details.retried and not self.trace.retry

    @property
    def snapped(self) -> bool:
        return any(len(each.raw.data) < each.raw.udp_bytes for each in self.connection.datagrams)

    @property
    def distance_ms(self) -> float | None:
        """The round trip to the client, if the capture was not made there."""
        client, server = self.connection.client[:-2], self.connection.server[:-2]
        if self.at_client or client == server or ip_address(client).is_loopback:
            return None
        to_server_ns, to_client_ns = _quickest_ns(self.trace)
        far = inf > to_client_ns > max(PROMPT_NS, to_server_ns * NEGLIGIBLE_SHARE)
        return to_client_ns / 1e6 if far else None


def _quickest_ns(trace: QuicTrace) -> list[float]:
    """Each end's quickest acknowledgement: the server's, then the client's."""
    quickest, packets = [inf, inf], trace.packets
    for packet in packets:
        if packet.heard >= 0:
            took_ns = packet.time_ns - packets[packet.heard].time_ns
            quickest[packet.from_client] = min(quickest[packet.from_client], took_ns)
    return quickest


def _begins_long(datagram: Split) -> bool:
    return any(packet.level is not Level.APPLICATION for packet in datagram.packets[:1])


def connections_in(datagrams: Iterable[RawDatagram]) -> list[QuicConnection]:
    """A second copy of the same bytes says nothing new, and is mostly from another interface."""
    first: dict[tuple[bytes, bytes], RawDatagram] = {}
    copies = Counter[tuple[bytes, bytes]]()
    for raw in sorted(datagrams, key=attrgetter("time_ns")):
        first.setdefault(_identity(raw), raw)
        copies[_identity(raw)] += 1
    # One that was captured on both sides of a NAT has two pairs of addresses.
    found: dict[bytes, QuicConnection] = {}
    for connection in sort_datagrams(first.values()):
        found.setdefault(connection.datagrams[0].raw.data, connection)
        # A close may really be sent again as it is (RFC 9000, 10.2.1), and then it costs bytes.
        # Each end's first datagram shows on how many interfaces the capture sees that end.
        interfaces: dict[bool, int] = {}
        for raw, from_client, *_ in connection.datagrams:
            seen = copies[_identity(raw)]
            connection.count(raw, max(seen // interfaces.setdefault(from_client, seen) - 1, 0))
    return list(found.values())


def _identity(raw: RawDatagram) -> tuple[bytes, bytes]:
    return raw.source + raw.target, raw.data


def client_randoms(path: Path, connections: Sequence[QuicConnection], tshark: Tshark) -> set[str]:
    """They name the connections in a key log, and even they are encrypted."""
    hellos = [
        replace(each, datagrams=list(filter(_has_initial, each.datagrams))) for each in connections
    ]
    return {
        found.details.client_random
        for batch in batches(hellos, (0 for _ in hellos))
        for found in dissect(path, batch, b"", tshark, details=True)
    }


def _has_initial(datagram: Split) -> bool:
    return any(packet.level <= Level.RETRY for packet in datagram.packets[:1])


def examine(
    path: Path,
    connections: Sequence[QuicConnection],
    key_log: bytes,
    tshark: Tshark,
    source: str = "",
    whole: bool = True,
) -> list[QuicSeen]:
    """As tcp/diagnosis.py's."""
    (labels, source), found = labels_in(key_log, source), []
    for batch in batches(connections, (each.size_bytes for each in connections)):
        dissections = dissect(path, batch, key_log, tshark, details=True)
        for connection, tls in zip(batch, dissections, strict=True):
            said = tls.details, labels[tls.details.client_random], source, whole
            rest = connection, tls.close, _decrypts(connection, tls)
            found.append(QuicSeen(trace_of(connection, tls), *said, *rest))
    # One slow answer proves no distance, if the same host has answered another connection at once.
    near = {s.connection.client[:-2] for s in found if _quickest_ns(s.trace)[True] < AT_ONCE_NS}
    return [replace(seen, at_client=seen.connection.client[:-2] in near) for seen in found]


def _decrypts(connection: QuicConnection, tls: QuicDissection) -> bool:
    shown, opened = set(), set()
    for index, datagram in enumerate(connection.datagrams):
        if any(packet.level is Level.HANDSHAKE for packet in datagram.packets):
            shown.add(datagram.from_client)
        if any(frames.level is Level.HANDSHAKE for frames in tls.frames.get(index, ())):
            opened.add(datagram.from_client)
    return bool(opened) and opened == shown


def verdict(seen: QuicSeen) -> tuple[str, str]:
    """The outcome, and for any but `ok` the reason."""
    trace = seen.trace
    if None not in (trace.milestones.client_finished, trace.milestones.server_finished):
        return "ok", ""
    # A client has the application's keys only once it has the server's Finished.
    sent = {level for each in trace.packets if each.from_client for level in each.levels}
    if trace.alert is not None:
        return "failed", f"The handshake is unfinished: it ends with {alert_words(trace)}."
    if seen.close and Level.APPLICATION not in sent:
        who, code = "client" if seen.close[0] else "server", seen.close[1]
        return "failed", (
            f"The handshake is unfinished: the {who} closed the connection with QUIC's error "
            f"code {code:#x}."
        )
    if seen.snapped:
        return "incomplete", "The snap length is too short for QUIC. Capture again with `-s 0`."
    if not trace.end_of(True, "ClientHello"):
        return "incomplete", (
            "The capture lacks a part of the ClientHello. Start it before the client connects."
        )
    # With no secrets, any Handshake packet of the client's may hold its Finished.
    answered = Level.APPLICATION in sent or (Level.HANDSHAKE in sent and not seen.labels)
    lacking = lacking_secrets(seen, answered) if trace.end_of(False, "ServerHello") else ""
    if answered and lacking and not seen.decrypts:
        return "encrypted", lacking
    if answered:
        return "incomplete", (
            "The capture lacks datagrams that did arrive. Capture both directions, with a larger "
            "buffer (`-B 65536`)."
        )
    outcome, reason = _unfinished(seen)
    return outcome, f"{reason} {lacking}".rstrip()


def _unfinished(seen: QuicSeen) -> tuple[str, str]:
    answers = [each.raw.data for each in seen.connection.datagrams if not each.from_client]
    if answers and all(answer[1:5] == NO_VERSION for answer in answers):
        return "failed", "The server does not speak the client's version of QUIC."
    if not answers and any(each.retransmission for each in seen.trace.packets):
        return "failed", (
            "The client repeated its ClientHello, and no answer came. Check that the server speaks "
            "QUIC on this port, and that nothing on the way blocks UDP."
        )
    if not seen.file_whole:
        return "incomplete", "The file is cut off before the handshake finishes."
    return "incomplete", (
        "The capture ends with the handshake unfinished. Nothing shows that either end gave up."
    )


def remarks(seen: QuicSeen, finished: bool) -> Iterator[str]:
    """What else a reader of the figures has to know."""
    if (distance_ms := seen.distance_ms) is not None:
        yield (
            f"Captured at the server or on the way, a round trip of {distance_ms:.1f} ms from the "
            "client. Times, round trips and datagrams are the client's, and are missing."
        )
    elif finished and seen.trace.lead_ns is None:
        yield (
            "A QUIC client makes its key share before its first packet, so connect_ms and "
            "first_byte_ms, which include that time, are missing."
        )
    if seen.lacks_retry:
        yield (
            "The server sent a Retry that the capture lacks, so the times, round trips and "
            "datagrams are missing. Start it before the client connects."
        )
    if seen.joined:
        yield (
            f"An offload joined datagrams ({seen.joined:,} oversize), so they and the round trips "
            "cannot be counted."
        )
    yield from remarks_on_tls(seen, finished, snapped=seen.snapped)
