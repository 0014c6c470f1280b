"""The cause of each extra round trip, in words."""

from collections.abc import Collection, Iterator, Sequence

from pqtls.analysis.capture.tcp.decoder import TcpTrace
from pqtls.analysis.capture.tcp.rtt import all_answered
from pqtls.analysis.capture.tcp.slow_start import DEFAULT_INITIAL_WINDOW, window_trips, with_windows
from pqtls.analysis.capture.trace import EARLY_DATA, Trace
from pqtls.analysis.model.plural import counted
from pqtls.analysis.why.ladder import Cause
from pqtls.analysis.why.tcp.walk import Walk
from pqtls.analysis.why.wording import HIDDEN, plus, response_words, retry_words

_LOSSES = {
    Cause.LOST_SYN: "a SYN or SYN-ACK was lost",
    Cause.LOST_BY_CLIENT: "a lost segment of the client's was sent again",
    Cause.LOST_BY_SERVER: "a lost segment of the server's was sent again",
    Cause.SHRUNK_WINDOW: "a loss shrank the window",
    Cause.TIMER: "a timer ran out, so a packet was probably lost",
}
# Sending a client's certificate is worth a mention from this share of a round trip.
NOTABLE_SHARE = 0.1


def words(
    trace: TcpTrace,
    client: Sequence[int],
    server: Sequence[int],
    seen_window: int | None,
    round_trips: int | None,
    causes: Collection[Cause],
    walk: Walk,
) -> str:
    """`client` and `server` are their `flights`, and `causes` those on the critical path."""
    found = []
    window = seen_window or DEFAULT_INITIAL_WINDOW
    limit = f"{'the' if seen_window else 'an assumed'} initial window of {window}"
    # Where the capture cannot count round trips, only what was seen to cost time is named.
    waited = Cause.SERVER_WINDOW in causes or Cause.CLIENT_WINDOW in causes
    left = round_trips - 1 if round_trips else 99 * waited
    if fast_open := _fast_open(walk):
        found.append(f"{fast_open} (+1 round trip)")
        left -= 1
    if retried := retry_words(trace):
        found.append(retried)
        left -= 1
    for text, trips in _held(walk, causes):
        found.append(text)
        left -= trips
    for subject, segments, met, wait in _large_flights(trace, client, server, window):
        if (trips := min(window_trips(segments, met), left)) > 0:
            hidden = "" if wait in causes else HIDDEN
            passed = limit if met == window else f"a window that has grown to about {met}"
            found.append(f"{subject} {passed} {plus(trips, hidden)}")
            left -= trips
    left = left if round_trips else 0
    rest = " and ".join([text for cause, text in _LOSSES.items() if cause in causes])
    if left > 0 and not rest:
        rest = "a segment was lost" if walk.resent else "a sender waited for an acknowledgement"
    if rest:
        found.append(f"{rest} {plus(left)}" if left > 0 else rest)
    return "; ".join([*found, *_without_loss(walk, causes)])


def _fast_open(walk: Walk) -> str:
    """Why a hello that began in the SYN had to wait for the SYN-ACK all the same."""
    if walk.syn_data_refused:
        return "the ClientHello in the Fast Open SYN was not taken, and followed the SYN-ACK"
    if 0 < (in_syn := walk.packets[0].end) < walk.hello_bytes:
        rest = counted(walk.hello_bytes - in_syn, "byte")
        return f"the ClientHello outgrew the Fast Open SYN, so its last {rest} had to wait"
    return ""


def _held(walk: Walk, causes: Collection[Cause]) -> Iterator[tuple[str, int]]:
    """For each end that Nagle's algorithm held up, the words and their round trips."""
    ends = ((False, "server", walk.server_bytes), (True, "client", walk.client_bytes))
    for from_client, who, end in ends:
        own = [walk.packets[index] for index in walk.sent[from_client]]
        holds = [(p, p.held) for p in own if p.held and p.start < end]
        if not holds:
            continue
        size = counted(sum([packet.end - packet.start for packet, _ in holds]), "byte")
        last = len(holds) == 1 and holds[0][0].end >= end
        held = f"the {who}'s last {size}" if last else f"{size} of the {who}'s"
        ack = "a delayed" if Cause.DELAYED_ACK in causes else "an"
        hidden = "" if Cause.NAGLE in causes else HIDDEN
        text = f"Nagle's algorithm held {held} until {ack} acknowledgement came"
        if all(hold.window for _, hold in holds):
            text += f", unless its initial window is only {holds[0][1].window}"
        yield f"{text} {plus(len(holds), hidden)}, so set TCP_NODELAY on the {who}", len(holds)


def _without_loss(walk: Walk, causes: Collection[Cause]) -> Iterator[str]:
    """What `retransmissions` counts, though the link delivered every packet."""
    if Cause.LOST_SYN not in causes and all_answered(walk.packets):
        yield "the SYN's timer fired before the answer could come, and every SYN was answered"
    if walk.overtaken:
        late = counted(len(walk.overtaken), "segment")
        once = "" if walk.resent else ", and no data was sent twice"
        yield f"the link reordered {late} of the server's{once}"


def later_words(trace: Trace, walk: Walk, causes: Sequence[Cause]) -> Iterator[str]:
    """Of the time after the handshake, whose round trips are no part of `round_trips`."""
    if trace.end_of(True, EARLY_DATA) and not trace.end_of(True, "EndOfEarlyData"):
        yield "the server refused the early data, so the request had to follow the handshake"
    if trace.client_signature_scheme is not None and walk.wire.up_ns_per_byte:
        proof = [m for m in trace.messages if m.from_client and "Certificate" in m.name]
        size_bytes = sum([message.size_bytes for message in proof])
        if size_bytes * walk.wire.up_ns_per_byte > NOTABLE_SHARE * walk.wire.rtt_ns:
            yield (
                f"the response waits while the client's certificate and signature, "
                f"{size_bytes:,} bytes, cross the link"
            )
    yield from response_words(causes, "segment")


def _large_flights(
    trace: Trace, client: Sequence[int], server: Sequence[int], window: int
) -> Iterator[tuple[str, int, int, Cause]]:
    """In the order in which they were sent, each with the window that it met."""
    hellos = sum([message.name == "ClientHello" for message in trace.messages])
    last = []
    for turn, (segments, met) in enumerate(with_windows(client, window)):
        if segments > met:
            what = "key share makes" if turn < hellos else "certificate makes"
            if turn == 0 and trace.end_of(True, EARLY_DATA):
                what = "key share and early data make"
            subject = f"the client's {what} {segments} segments, which exceed"
            if turn < hellos:
                yield subject, segments, met, Cause.CLIENT_WINDOW
            else:
                last.append((subject, segments, met, Cause.CLIENT_WINDOW))
    for segments, met in with_windows(server, window):
        if segments > met:
            yield f"the server's {segments} segments exceed", segments, met, Cause.SERVER_WINDOW
    yield from last
