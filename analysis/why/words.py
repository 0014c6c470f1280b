"""The cause of each extra round trip, in words."""

from collections.abc import Collection, Iterator, Sequence

from pqtls.analysis.capture import Handshake, Packet
from pqtls.analysis.why.ladder import Cause

_LOSSES = {
    Cause.LOST_SYN: "a SYN or SYN-ACK was lost",
    Cause.LOST_BY_CLIENT: "a lost segment of the client's was sent again",
    Cause.LOST_BY_SERVER: "a lost segment of the server's was sent again",
    Cause.SHRUNK_WINDOW: "a loss shrank the window",
}


def window_trips(segments: int, window: int) -> int:
    """The waits for acknowledgements that a flight needs when the window doubles each time."""
    return max((segments - 1) // window + 1, 1).bit_length() - 1


def flights(packets: Sequence[Packet], from_client: bool, end: int) -> list[int]:
    """The segments in each of one end's turns, as far as `end` in its stream."""
    turns: dict[int, int] = {}
    turn = 0
    for packet in packets:
        if packet.new_bytes and packet.start < end and packet.from_client == from_client:
            if not packet.retransmission:
                turn = packet.acked
            turns[turn] = turns.get(turn, 0) + 1
    return list(turns.values())


def words(
    handshake: Handshake,
    client: Sequence[int],
    server: Sequence[int],
    window: int,
    round_trips: int | None,
    causes: Collection[Cause],
) -> str:
    """`client` and `server` are their `flights`, and `causes` those on the critical path."""
    found = []
    # Where the capture cannot count round trips, only what was seen to cost time is named.
    waited = Cause.SERVER_WINDOW in causes or Cause.CLIENT_WINDOW in causes
    left = round_trips - 1 if round_trips else 99 * waited
    if handshake.end_of(False, "HelloRetryRequest") is not None:
        found.append("a HelloRetryRequest asks for another key share (+1 round trip)")
        left -= 1
    for subject, segments in _large_flights(handshake, client, server, window):
        if (trips := min(window_trips(segments, window), left)) > 0:
            found.append(f"{subject} the initial window of {window} {_plus(trips)}")
            left -= trips
    left = left if round_trips else 0
    rest = " and ".join([text for cause, text in _LOSSES.items() if cause in causes])
    if left > 0 and not rest:
        lost = any(packet.retransmission for packet in handshake.packets)
        rest = "a segment was lost" if lost else "a sender waited for an acknowledgement"
    if rest:
        found.append(f"{rest} {_plus(left)}" if left > 0 else rest)
    return "; ".join(found)


def _large_flights(
    handshake: Handshake, client: Sequence[int], server: Sequence[int], window: int
) -> Iterator[tuple[str, int]]:
    hellos = sum([message.name == "ClientHello" for message in handshake.messages])
    for turn, segments in enumerate(client):
        if segments > window:
            what = "key share" if turn < hellos else "certificate"
            yield f"the client's {what} makes {segments} segments, which exceed", segments
    for segments in server:
        if segments > window:
            yield f"the server's {segments} segments exceed", segments


def _plus(trips: int) -> str:
    return f"(+{trips} round trip{'s' * (trips > 1)})"
