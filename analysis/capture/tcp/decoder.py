"""Makes a trace of each TCP connection, from its packets and from what tshark says of its TLS."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.capture.packets import Tshark, port_of
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.tcp.connections import Connection, TcpPacket
from pqtls.analysis.capture.tcp.dissect import dissect
from pqtls.analysis.capture.tcp.lone_record import advance_echoes
from pqtls.analysis.capture.tcp.nagle import mark_held
from pqtls.analysis.capture.tcp.repeats import hidden_repeats
from pqtls.analysis.capture.tcp.round_trips import count_round_trips
from pqtls.analysis.capture.tcp.tls import Dissection
from pqtls.analysis.capture.trace import Trace


@dataclass(kw_only=True)
class TcpTrace(Trace):
    packets: Sequence[TcpPacket]
    max_segment_bytes: int

    def round_trips(self, initial_window: int) -> int | None:
        finished, server_bytes = self.milestones.client_finished, self.end_of(False, "Finished")
        if finished is None or server_bytes is None:
            return None
        packets = self.packets[: finished + 1]
        return count_round_trips(packets, server_bytes, self.max_segment_bytes, initial_window)


def tcp_traces(
    file: Capture,
    connections: Sequence[Connection],
    tshark: Tshark,
    keylog: Path | None,
    no_delay: bool,
) -> list[TcpTrace]:
    for tcp in connections:
        advance_echoes(tcp)
        if not no_delay:
            mark_held(tcp.packets, tcp.max_segment_bytes)
    dissections = dissect(file.path, connections, b"\n".join(file.secrets), tshark, keylog)
    return [trace_of(tcp, tls) for tcp, tls in zip(connections, dissections, strict=True)]


def trace_of(tcp: Connection, tls: Dissection) -> TcpTrace:
    for packet in hidden_repeats(tcp) if tcp.missing else ():
        packet.retransmission = True
    response_start, response_end, application_bytes = tls.response()
    return TcpTrace(
        client_port=port_of(tcp.client),
        server_port=port_of(tcp.server),
        max_segment_bytes=tcp.max_segment_bytes,
        packets=tcp.packets,
        messages=tls.messages(),
        response_start=response_start,
        response_end=response_end,
        application_bytes=application_bytes,
        **vars(tls.contents),
    )
