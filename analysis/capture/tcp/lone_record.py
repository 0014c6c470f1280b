"""A ChangeCipherSpec that a client sends alone, in the middle of the server's flight.

The server delays its acknowledgement, and until then its echo stands still (RFC 7323, 4.3). That
hides which of the client's acknowledgements released its next segments.
"""

from pqtls.analysis.capture.tcp.connections import Connection
from pqtls.analysis.capture.tcp.rtt import RTT_SHARE, measure_rtt


def advance_echoes(connection: Connection) -> None:
    """Those segments echo the client's next packet instead, if there was time to hear it."""
    if connection.lone is None:
        return
    lone, *later = connection.packets[connection.lone :]
    least_ns = measure_rtt(connection.packets).time_ns * (1 - RTT_SHARE)
    following = None
    for packet in later:
        if packet.from_client:
            following = following or packet
        elif packet.acked >= lone.end:
            return
        elif following and packet.time_ns - following.time_ns >= least_ns:
            stands = packet.new_bytes and packet.echo == lone.timestamp
            packet.echo = following.timestamp if stands else packet.echo
