"""A QUIC script, played over a link. The decoder then reads its datagrams, as it would a capture's.

So `round_trips` and the padding that saves one have the very meaning of the measured columns.
"""

from dataclasses import replace
from math import inf

from pqtls.analysis.capture.ip_bytes import IpBytes
from pqtls.analysis.capture.packets import RawDatagram
from pqtls.analysis.capture.quic.connections import Level, QuicConnection, QuicPacket, Split
from pqtls.analysis.capture.quic.decoder import QuicTrace, trace_of
from pqtls.analysis.capture.quic.dissect import Frames, QuicDissection
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.quic import UDP_IP_HEADER_BYTES
from pqtls.analysis.predict.quic.client import CLOSE_BYTES, Client
from pqtls.analysis.predict.quic.end import End, Sent
from pqtls.analysis.predict.quic.script import QuicScript
from pqtls.analysis.predict.quic.server import Server
from pqtls.analysis.predict.replay import Outcome, Whole
from pqtls.analysis.predict.tcp import CannotPredict

_RETRY_ID = b"retry"  # By which the decoder knows the packets that follow a Retry.


class Replay:
    """The handshake is played at once, and the rest on request. Each may raise `CannotPredict`."""

    def __init__(self, script: QuicScript, link: Link) -> None:
        self._script, self._link = script, link
        self._client, self._server = client, server = Client(script, link), Server(script, link)
        server.inbox.extend(client.sent)
        while client.finished_ms == inf:
            self._step()
        trace = self._trace()
        self.outcome = Outcome(
            round_trips=len(trace.releases.found[trace.milestones.client_finished or 0].trips),
            handshake_ms=client.finished_ms - script.key_ms,
            connect_ms=client.finished_ms,
            server_segments=trace.segments_until(False, trace.end_of(False, "Finished") or 0),
        )
        self._padded_bytes = trace.padding_to_save_bytes

    def padding_to_save(self) -> tuple[int, float] | None:
        """The padding that saves a round trip on this link, and `connect_ms` with it."""
        if self._padded_bytes is None:
            return None
        then = Replay(self._script.with_padding(self._padded_bytes), self._link).outcome
        saves = then.round_trips < self.outcome.round_trips
        return (self._padded_bytes, then.connect_ms) if saves else None

    def response_times(self) -> tuple[float, float]:
        """`first_byte_ms` and `last_byte_ms`."""
        if not self._script.response_bytes:
            raise CannotPredict("the run does not show its response")
        while self._client.last_byte_ms == inf:
            self._step()
        return self._client.first_byte_ms, self._client.last_byte_ms

    def whole(self) -> Whole:
        """The client closes as soon as it has the response."""
        times_ms = self.response_times()
        up, down = ([each.udp_bytes for each in end.sent] for end in (self._client, self._server))
        up.append(CLOSE_BYTES)
        down += self._server.mtu_probes(until_ms=times_ms[1] + self._link.up.delay_ms)
        ip_bytes = (sum(sizes) + UDP_IP_HEADER_BYTES * len(sizes) for sizes in (up, down))
        return Whole(*times_ms, IpBytes(*ip_bytes))

    def _step(self) -> None:
        ends: tuple[End, End] = self._client, self._server
        own, peer = sorted(ends, key=lambda end: end.next_ms)
        if own.next_ms == inf:
            raise CannotPredict("each end would wait for the other")
        count = len(own.sent)
        own.step()
        peer.inbox.extend(own.sent[count:])

    def _trace(self) -> QuicTrace:
        """As a capture on the client would have it."""
        script, link = self._script, self._link
        seen = [(each.arrived_ms, False, each) for each in self._server.sent]
        seen += [(each.sent_ms, True, each) for each in self._client.sent]
        seen.sort(key=lambda each: each[:2])
        connection = QuicConnection(b"", b"", [_split(*each) for each in seen])
        tls = QuicDissection()
        tls.frames = {index: _frames(each) for index, (_, _, each) in enumerate(seen)}
        tls.sent = {
            (True, Level.INITIAL): [("ClientHello", size) for size in script.hellos],
            (True, Level.HANDSHAKE): list(script.client_flight),
            (False, Level.INITIAL): list(script.answers),
            (False, Level.HANDSHAKE): list(script.server_flight),
        }
        steady = replace(
            link, up=replace(link.up, jitter_ms=0), down=replace(link.down, jitter_ms=0)
        )
        trace = trace_of(connection, tls)
        return replace(trace, link=steady, window_bytes=script.server_window_bytes)


def _split(time_ms: float, from_client: bool, sent: Sent) -> Split:
    ip_bytes = sent.udp_bytes + UDP_IP_HEADER_BYTES
    raw = RawDatagram(round(time_ms * 1e6), b"", b"", ip_bytes, sent.udp_bytes, b"")
    packets = [QuicPacket(p.level, b"", _RETRY_ID * sent.token, _RETRY_ID) for p in sent.packets]
    return Split(raw, from_client, packets, 0)


def _frames(sent: Sent) -> list[Frames]:
    return [
        Frames(p.level, p.number, 0, p.acked, p.ping, list(p.pieces), [], 0)
        for p in sent.packets
        if p.level in (Level.INITIAL, Level.HANDSHAKE)
    ]
