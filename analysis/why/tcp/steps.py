"""What each packet waited for: one step back along the critical path.

The capture is the client's, so the client's steps are measured. Of the server's packets only the
arrival is seen, so its steps are inferred.
"""

from pqtls.analysis.capture.packets import SEQUENCE_MASK
from pqtls.analysis.capture.tcp.connections import TcpPacket
from pqtls.analysis.capture.tcp.rtt import OPENING_TIMER_NS, TIMESTAMP_TICK_NS
from pqtls.analysis.capture.trace import BURST_NS, CHANGE_CIPHER_SPEC, OVERHEAD_NS
from pqtls.analysis.model.link import Link
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import Cause
from pqtls.analysis.why.tcp.walk import Walk, Wire

# Linux delays an acknowledgement by 40 ms or more, and other systems by longer.
DELAYED_ACK_NS = 30_000_000
# A server writes this much without blocking, so it computes on while its window is full.
SEND_BUFFER_BYTES = 65_536


def client_step(walk: Walk, index: int, turns: dict[int, int]) -> int:
    """`turns` gives, for each packet that opens a turn of the client's, the one that it answers."""
    packet = walk.packets[index]
    if packet.opening:
        walk.begin(0, index)
        walk.spend(Cause.LOST_SYN)
        return 0
    if packet.held:
        return _held_by_client(walk, packet.held.ack, index)
    if index in turns:
        answered = walk.begin(turns[index], index)
        # What a SYN had no room for was written together with the rest of the hello.
        written = 0 < walk.packets[0].end <= packet.start < walk.hello_bytes
        walk.spend(Cause.TRANSMISSION if written else _client_work(index, turns))
        return answered
    previous = walk.data_before(index, True) if packet.end > packet.start else None
    if previous is None:
        walk.acks.add(index)
        acknowledged = walk.begin(walk.latest(index, False), index)
        if walk.left_ns > DELAYED_ACK_NS:
            walk.spend(Cause.DELAYED_ACK)
        walk.spend(Cause.CLIENT_CPU_WAIT, walk.left_ns - BURST_NS)
        walk.spend(Cause.LINK_DELAY)
        return acknowledged
    if packet.retransmission:
        walk.begin(previous, index)
        walk.spend(Cause.LOST_BY_CLIENT)
        return previous
    lone = packet.end - packet.start == len(CHANGE_CIPHER_SPEC)
    if lone and previous < walk.server_hello < index:
        walk.begin(walk.server_hello, index)
        walk.spend(Cause.CLIENT_FINISH)
        return walk.server_hello
    return _later_client_segment(walk, previous, index, turns)


def _held_by_client(walk: Walk, ack: int, index: int) -> int:
    """Two steps in one: the acknowledgement that it waited for, and what that acknowledged."""
    walk.acks.add(ack)
    walk.begin(ack, index)
    walk.spend(Cause.TRANSMISSION)
    sent = walk.begin(_acknowledged(walk, ack), ack)
    if (late_ns := walk.left_ns - walk.wire.rtt_ns) > DELAYED_ACK_NS:
        walk.spend(Cause.DELAYED_ACK, late_ns)
    walk.spend(Cause.NAGLE)
    return sent


def _later_client_segment(walk: Walk, previous: int, index: int, turns: dict[int, int]) -> int:
    packets = walk.packets
    ready = walk.was_ready(packets[previous], packets[index])
    ack = walk.latest(index, False)
    gap_ns = packets[index].time_ns - packets[previous].time_ns
    since_ack_ns = packets[index].time_ns - packets[ack].time_ns
    prompt = since_ack_ns < (walk.wire.rtt_ns // 4 if ready else BURST_NS)
    if ack > previous and prompt and gap_ns > BURST_NS:
        walk.begin(ack, index)
        walk.spend(Cause.TRANSMISSION)
        return ack
    walk.begin(previous, index)
    if not ready and packets[index].start >= walk.client_bytes:
        walk.spend(Cause.CLIENT_REQUEST, BURST_NS)  # It follows the Finished with no computing.
        walk.spend(Cause.CLIENT_CPU_WAIT)
    elif not ready:
        walk.spend(_client_work(index, turns))
    walk.spend(Cause.TIMER if walk.is_timer(gap_ns) and ack > previous else Cause.TRANSMISSION)
    return previous


def _client_work(index: int, turns: dict[int, int]) -> Cause:
    return Cause.CLIENT_FINISH if index >= max(turns) else Cause.CLIENT_HELLO


def server_step(walk: Walk, index: int, known: Known) -> int:
    packets = walk.packets
    packet = packets[index]
    if packet.opening:
        syn = walk.syn_before(index)
        return walk.round_trip(syn, index, Cause.CONNECT, _late_syn_ack(walk, syn, index, known))
    if packet.end == packet.start:
        walk.acks.add(index)
        sent = _acknowledged(walk, index)
        if walk.wire.local_acks:
            return walk.round_trip(sent, index, Cause.LINK_DELAY, Cause.UNEXPLAINED)
        return walk.round_trip(sent, index, Cause.CLIENT_WINDOW, Cause.UNEXPLAINED)
    previous = walk.data_before(index, False)
    if previous is not None and index in walk.overtaken:
        walk.begin(previous, index)
        walk.spend(Cause.TRANSMISSION, _sending_ns(walk, previous, index))
        walk.spend(Cause.REORDERED)
        return previous
    if previous is None or _opens_turn(walk, previous, index):
        return _computed(walk, index, known)
    if packet.retransmission:
        walk.begin(previous, index)
        walk.spend(Cause.LOST_BY_SERVER)
        return previous
    if packet.held:
        return walk.round_trip(packet.held.ack, index, Cause.NAGLE, Cause.UNEXPLAINED)
    return _later_server_segment(walk, previous, index, known)


def _late_syn_ack(walk: Walk, syn: int, index: int, known: Known) -> Cause:
    """The cause of what the answer to this SYN took beyond a round trip."""
    packets = walk.packets
    wait_ns = packets[index].time_ns - packets[syn].time_ns - walk.wire.rtt_ns
    # Where the round trip is about a second, the client's timer fires though nothing is lost.
    if wait_ns <= (2 * walk.wire.jitter_ns + OVERHEAD_NS if syn else OPENING_TIMER_NS / 2):
        return Cause.UNEXPLAINED
    if any(packet.opening for packet in packets[1:index]):
        return Cause.LOST_SYN
    return Cause.UNEXPLAINED if known.link or wait_ns < OPENING_TIMER_NS else Cause.TIMER


def _opens_turn(walk: Walk, previous: int, index: int) -> bool:
    """Whether a segment answers data of the client's that the one before it knew nothing of."""
    before, packet = walk.packets[previous], walk.packets[index]
    if before.acked == packet.acked or packet.start < before.end:
        return False
    if walk.response_start < before.end and packet.start < walk.response_end:
        return False  # The answer to early data was under way when the client's Finished came.
    # Whatever it answers, a segment that queued behind the others waited for the link.
    sending_ns = packet.ip_bytes * walk.wire.down_ns_per_byte
    idle_ns = packet.time_ns - before.time_ns - _sending_ns(walk, previous, index)
    return sending_ns <= BURST_NS or idle_ns > walk.wire.jitter_ns + BURST_NS


def _sending_ns(walk: Walk, previous: int, index: int) -> float:
    """The link's time for a segment, and for all that came since the one before it."""
    if not walk.wire.down_ns_per_byte:
        return 0
    since = walk.packets[previous + 1 : index + 1]
    return sum([p.ip_bytes for p in since if not p.from_client]) * walk.wire.down_ns_per_byte


def _server_work(walk: Walk, packet: TcpPacket) -> Cause:
    return Cause.SERVER if packet.start < walk.server_bytes else Cause.SERVER_RESPONSE


def _window(walk: Walk, packet: TcpPacket) -> Cause:
    return Cause.SERVER_WINDOW if packet.start < walk.server_bytes else Cause.RESPONSE_WINDOW


def _is_probe(walk: Walk, index: int, link: Link) -> bool:
    """Whether a timer sent it beyond a full window, as no acknowledgement had got through."""
    # Within one tick, an acknowledgement has the hello's own timestamp, and its echo tells nothing.
    if walk.wire.rtt_ns <= TIMESTAMP_TICK_NS:
        return False
    packet = walk.packets[index]
    turn = [
        p
        for p in walk.packets[:index]
        if p.new_bytes and not p.from_client and p.acked == packet.acked
    ]
    unheard = packet.echo is not None and all(p.echo == packet.echo for p in turn)
    return unheard and len(turn) >= link.initcwnd


def _later_server_segment(walk: Walk, previous: int, index: int, known: Known) -> int:
    wire, packet, before = walk.wire, walk.packets[index], walk.packets[previous]
    sending_ns = _sending_ns(walk, previous, index) + walk.owed_ns
    idle_ns = packet.time_ns - before.time_ns - sending_ns
    excess = Cause.TRANSMISSION
    # On a slow link, a queue that never empties hides all else.
    if idle_ns > (BURST_NS if sending_ns > BURST_NS else 0):
        ready = before.retransmission or walk.was_ready(before, packet)
        # The rest of a response needs so little computing that it is all but written.
        written = ready or (packet.start > walk.response_start and packet.echo != before.echo)
        if idle_ns > BURST_NS and (ack := _releasing_ack(walk, previous, index, written)):
            late = Cause.TRANSMISSION if known.link and known.link.paced else Cause.SERVER_CPU_WAIT
            return walk.round_trip(ack, index, _window(walk, packet), late)
        if known.link and walk.is_timer(idle_ns) and _is_probe(walk, index, known.link):
            excess = Cause.TIMER if known.link.lossy else _window(walk, packet)
        elif not ready and not (known.link and _left_together(wire, before, packet, idle_ns)):
            same_turn = before.acked == packet.acked and packet.start < SEND_BUFFER_BYTES
            if same_turn and _outweighs(walk, before, idle_ns):
                return _computed(walk, index, known)
            excess = _server_work(walk, packet)
        elif walk.is_timer(idle_ns) and (known.link is None or known.link.lossy):
            excess = Cause.TIMER
        elif known.link and not known.link.paced and idle_ns > BURST_NS:
            held = idle_ns <= wire.jitter_ns + BURST_NS
            excess = Cause.LINK_DELAY if held else Cause.SERVER_CPU_WAIT
    walk.begin(previous, index)
    walk.spend(Cause.TRANSMISSION, sending_ns)
    walk.spend(excess)
    walk.owed_ns = max(-idle_ns, 0) if known.link else 0
    return previous


def _outweighs(walk: Walk, before: TcpPacket, idle_ns: float) -> bool:
    """Whether a gap is long enough to show that the server was computing all through its flight.

    A short one may be a hiccup, and must not turn the round trips before it into the server's.
    """
    return 8 * idle_ns > before.time_ns - walk.turn_starts[before.acked].time_ns


def _left_together(wire: Wire, before: TcpPacket, packet: TcpPacket, idle_ns: float) -> bool:
    """Whether the server's timestamps show that the link made this gap, and not the server."""
    apart_ns = _stamped_ns(before, packet)
    if apart_ns is None:
        return False
    needed_ns = idle_ns + before.ip_bytes * wire.down_ns_per_byte - wire.jitter_ns
    return apart_ns + TIMESTAMP_TICK_NS < needed_ns or (wire.jitter_ns > 0 and apart_ns == 0)


def _releasing_ack(walk: Walk, previous: int, index: int, ready: bool) -> int | None:
    """The client's acknowledgement that made room for this segment, if it waited for one."""
    packets, wire = walk.packets, walk.wire
    packet, before = packets[index], packets[previous]
    if wire.rtt_ns < BURST_NS or (
        packet.echo is not None and packet.echo == before.echo and not ready
    ):
        return None
    left_ns = packet.time_ns - packet.ip_bytes * wire.down_ns_per_byte
    oldest_ns: float = before.time_ns - wire.rtt_ns - 2 * wire.jitter_ns - OVERHEAD_NS
    found, late_ns = None, 0.0
    for earlier in walk.client_packets_before(index, left_ns - walk.shortest_rtt_ns):
        ack = packets[earlier]
        if ack.end > max(ack.start, packet.acked):
            continue
        # On a slow way up, an acknowledgement queues behind the others, and behind data.
        sent_ns = ack.time_ns + walk.sending_up_ns(earlier)
        answered = ack.start < ack.end <= before.acked
        if answered or sent_ns < oldest_ns or not (ack.acked or ack.sacked):
            break
        trip_ns = left_ns - sent_ns
        if trip_ns < walk.shortest_rtt_ns or (ack.timestamp or 0) > (packet.echo or 2**32):
            continue
        found, late_ns = earlier, trip_ns - wire.rtt_ns
        oldest_ns = max(oldest_ns, sent_ns - 2 * wire.jitter_ns - OVERHEAD_NS)
        if trip_ns >= wire.rtt_ns:
            break
    if found is None:
        return None
    # After a short segment the server may have been computing, unless the timing fits closely.
    prompt = not walk.is_timer(late_ns) if ready else late_ns < 2 * wire.jitter_ns + OVERHEAD_NS
    return found if prompt else None


def _acknowledged(walk: Walk, index: int) -> int:
    """The client's segment, or the copy of it, whose arrival this packet is the first to show."""
    packets = walk.packets
    packet = packets[index]
    reach = max(packet.acked, packet.sacked)
    latest_ns = packet.time_ns - walk.shortest_rtt_ns
    found = 0
    for earlier in range(index - 1, 0, -1):
        sent = packets[earlier]
        if sent.from_client and sent.start < sent.end and sent.start < reach:
            found = earlier
            # A copy that is newer than the echo was not needed: its acknowledgement was lost.
            needless = sent.retransmission and (sent.timestamp or 0) > (packet.echo or 2**32)
            if sent.time_ns <= latest_ns and not needless:
                break
    return found


def _computed(walk: Walk, index: int, known: Known) -> int:
    """A segment that left as soon as it was written: the server has computed since the request."""
    packets, wire = walk.packets, walk.wire
    packet = packets[index]
    first = walk.first_to_acknowledge(packet.acked)
    request, ack = _acknowledged(walk, first), packets[first]
    walk.begin(request, index)
    down_ns = packet.ip_bytes * wire.down_ns_per_byte + walk.owed_ns
    walk.spend_on_sending(request, index)

    server_ns: float = walk.left_ns - wire.rtt_ns
    if ack.end == ack.start and first != index and not wire.local_acks:
        # The kernel acknowledged the request at once, which times this very round trip.
        between_ns = packet.time_ns - ack.time_ns - down_ns + ack.ip_bytes * wire.down_ns_per_byte
        # On a link of unknown delay, a late acknowledgement may be a delayed one.
        if known.link or server_ns - between_ns < wire.rtt_ns / 4 + OVERHEAD_NS:
            server_ns = between_ns
        # Jitter and a busy host spoil the arrivals, but not the server's own timestamps.
        if known.link and (by_stamps_ns := _stamped_ns(ack, packet)) is not None:
            error_ns = max(2 * wire.jitter_ns, abs(server_ns - by_stamps_ns))
            server_ns = by_stamps_ns if error_ns > TIMESTAMP_TICK_NS else server_ns
    if not packet.retransmission:
        walk.spend(Cause.SERVER if packet.acked < walk.client_bytes else walk.answering, server_ns)
    elif min(server_ns, walk.left_ns) >= 1:  # When its first copy left cannot be seen.
        walk.hiding.append((len(walk.spans), _server_work(walk, packet)))
        walk.spend(Cause.LOST_BY_SERVER, server_ns)
    walk.spend(Cause.UNEXPLAINED, walk.left_ns - wire.longest_rtt_ns)
    walk.spend(Cause.ROUND_TRIP)
    return request


def _stamped_ns(earlier: TcpPacket, later: TcpPacket) -> int | None:
    """The time between two of the server's packets by its own clock, to within a tick."""
    if earlier.timestamp is None or later.timestamp is None:
        return None
    return (later.timestamp - earlier.timestamp & SEQUENCE_MASK) * TIMESTAMP_TICK_NS
