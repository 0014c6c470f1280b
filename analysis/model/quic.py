"""The numbers of QUIC, and of the lab's two QUIC stacks, that decide a handshake's round trips."""

from math import inf

from pqtls.analysis.model.link import Link

# Until it has validated a client's address, a server may send this many times the UDP payload that
# it has received: RFC 9000, section 8.1.
AMPLIFICATION = 3
DATAGRAM_BYTES = 1200  # The UDP payload that every path must carry: RFC 9000, section 14.
UDP_IP_HEADER_BYTES = 28
LEAST_MTU_BYTES = DATAGRAM_BYTES + UDP_IP_HEADER_BYTES
# The initial congestion window that RFC 9002, section 7.2, gives for such datagrams.
USUAL_WINDOW_BYTES = 10 * DATAGRAM_BYTES
CLIENT_WINDOW_BYTES = USUAL_WINDOW_BYTES  # As in images/quic/quic.h.
# Before 1.27.5, nginx puts UDP's largest payload into that formula, in place of its own size.
OLD_NGINX_WINDOW_BYTES = 2 * 65_527
NGINX_WITH_USUAL_WINDOW = (1, 27, 5)
STREAM_BUFFER_BYTES = 1 << 16  # nginx's http3_stream_buffer_size: all that may be unacknowledged.
# The datagram in which nginx acknowledges a part of the hello. It counts against the limit too.
ACK_BYTES = 51


def mtu_obstacle(link: Link) -> str:
    """Why QUIC cannot cross this link, or nothing."""
    if (mtu_bytes := min(way.mtu_bytes for way in link.ways.values())) < LEAST_MTU_BYTES:
        return (
            f"QUIC needs an MTU of {LEAST_MTU_BYTES:,} bytes (RFC 9000, section 14), and this "
            f"link has {mtu_bytes:,}."
        )
    return ""


def padding_to_save(
    first_flight_bytes: int, received_bytes: int, answer_bytes: int, window_bytes: int | None
) -> int | None:
    """The first flight with which the server's answer keeps within the amplification limit.

    `received_bytes` is the UDP payload of the client's hellos, and `answer_bytes` that of the
    server's messages. None if they do so already, or if either end's window would be in the way.
    """
    first = count = -(-first_flight_bytes // DATAGRAM_BYTES)
    room_bytes = AMPLIFICATION * received_bytes - answer_bytes - ACK_BYTES * (count - 1)
    while room_bytes < 0:
        count, room_bytes = count + 1, room_bytes + AMPLIFICATION * DATAGRAM_BYTES - ACK_BYTES
    padded_bytes = count * DATAGRAM_BYTES
    fits = answer_bytes <= (window_bytes or USUAL_WINDOW_BYTES)
    return padded_bytes if count > first and fits and padded_bytes <= CLIENT_WINDOW_BYTES else None


def flights_for(
    size_bytes: float, window_bytes: int, limit_bytes: float = inf, most_bytes: float = inf
) -> tuple[int, int]:
    """How many flights a sender in slow start needs for this UDP payload, and its window after.

    `limit_bytes` is the amplification limit, which holds for the first flight alone. No flight
    exceeds `most_bytes`.
    """
    flights = 0
    while size_bytes > 0:
        sent_bytes = min(size_bytes, window_bytes, most_bytes, inf if flights else limit_bytes)
        flights, size_bytes = flights + 1, size_bytes - sent_bytes
        window_bytes += round(sent_bytes)
    return flights, window_bytes
