"""What a packet of the server's waited for. Only its arrival is seen, so these are inferred."""

from pqtls.analysis.capture import Packet
from pqtls.analysis.capture.round_trips import TIMESTAMP_TICK_NS
from pqtls.analysis.capture.tcp import SYN
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import Cause
from pqtls.analysis.why.walk import BURST_NS, Walk
from pqtls.analysis.why.wire import OVERHEAD_NS, Wire, stamped_ns

# A server writes this much without blocking, so it computes on while its window is full.
SEND_BUFFER_BYTES = 65_536


def server_step(walk: Walk, index: int, known: Known) -> int:
    packets = walk.packets
    packet = packets[index]
    if packet.flags & SYN:
        syn = walk.syn_before(index)
        wait_ns = packet.time_ns - packets[syn].time_ns - walk.wire.rtt_ns
        repeated = any(p.flags & SYN for p in packets[1:index])
        lost = repeated and wait_ns > 2 * walk.wire.jitter_ns + OVERHEAD_NS
        return walk.round_trip(
            syn, index, Cause.CONNECT, Cause.LOST_SYN if lost else Cause.UNEXPLAINED
        )
    if packet.end == packet.start:
        walk.acks.append(index)
        sent = _acknowledged(walk, index)
        return walk.round_trip(sent, index, Cause.CLIENT_WINDOW, Cause.UNEXPLAINED)
    previous = walk.data_before(index, False)
    if previous is None or packets[previous].acked != packet.acked:
        return _computed(walk, index, known)
    if packet.retransmission:
        walk.begin(previous, index)
        walk.spend(Cause.LOST_BY_SERVER)
        return previous
    return _later_segment(walk, previous, index, known)


def _later_segment(walk: Walk, previous: int, index: int, known: Known) -> int:
    wire, packet, before = walk.wire, walk.packets[index], walk.packets[previous]
    sending_ns = packet.ip_bytes * wire.down_ns_per_byte + walk.owed_ns
    idle_ns = packet.time_ns - before.time_ns - sending_ns
    excess = Cause.TRANSMISSION
    # On a slow link, a queue that never empties hides all else.
    if idle_ns > (BURST_NS if sending_ns > BURST_NS else 0):
        ready = before.retransmission or walk.was_ready(before, packet)
        if idle_ns > BURST_NS and (ack := _releasing_ack(walk, previous, index, ready)):
            late = Cause.TRANSMISSION if known.link and known.link.paced else Cause.UNEXPLAINED
            return walk.round_trip(ack, index, Cause.SERVER_WINDOW, late)
        if not ready and not (known.link and _left_together(wire, before, packet, idle_ns)):
            if packet.start < SEND_BUFFER_BYTES and _outweighs(walk, before, idle_ns):
                return _computed(walk, index, known)
            excess = Cause.SERVER
        elif walk.is_timer(idle_ns) and (known.link is None or known.link.lossy):
            excess = Cause.LOST_BY_SERVER
        elif known.link and not known.link.paced and idle_ns > BURST_NS:
            held = idle_ns <= wire.jitter_ns + BURST_NS
            excess = Cause.LINK_DELAY if held else Cause.UNEXPLAINED
    walk.begin(previous, index)
    walk.spend(Cause.TRANSMISSION, sending_ns)
    walk.spend(excess)
    walk.owed_ns = max(-idle_ns, 0) if known.link else 0
    return previous


def _outweighs(walk: Walk, before: Packet, idle_ns: float) -> bool:
    """Whether a gap is long enough to show that the server was computing all through its flight.

    A short one may be a hiccup, and must not turn the round trips before it into the server's.
    """
    first = next(
        p for p in walk.packets if p.new_bytes and not p.from_client and p.acked == before.acked
    )
    return 8 * idle_ns > before.time_ns - first.time_ns


def _left_together(wire: Wire, before: Packet, packet: Packet, idle_ns: float) -> bool:
    """Whether the server's timestamps show that the link made this gap, and not the server."""
    apart_ns = stamped_ns(before, packet)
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
    oldest_ns = before.time_ns - wire.rtt_ns - 2 * wire.jitter_ns - OVERHEAD_NS
    found = None
    for earlier in range(index - 1, 0, -1):
        ack = packets[earlier]
        if not ack.from_client:
            continue
        if ack.end > ack.start or ack.time_ns < oldest_ns or not (ack.acked or ack.sacked):
            break
        trip_ns = left_ns - ack.time_ns - ack.ip_bytes * wire.up_ns_per_byte
        if trip_ns < walk.shortest_rtt_ns or (ack.timestamp or 0) > (packet.echo or 2**32):
            continue
        found = earlier
        oldest_ns = max(oldest_ns, ack.time_ns - 2 * wire.jitter_ns - OVERHEAD_NS)
        if trip_ns >= wire.rtt_ns:
            break
    if found is None:
        return None
    # After a short segment the server may have been computing, unless the timing fits closely.
    late_ns = left_ns - packets[found].time_ns - wire.rtt_ns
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
    first = next(i for i, p in enumerate(packets) if not p.from_client and p.acked >= packet.acked)
    request, ack = _acknowledged(walk, first), packets[first]
    walk.begin(request, index)
    down_ns = packet.ip_bytes * wire.down_ns_per_byte + walk.owed_ns
    walk.spend_on_sending(request, index)

    server_ns: float = walk.left_ns - wire.rtt_ns
    if ack.end == ack.start and first != index:
        # The kernel acknowledged the request at once, which times this very round trip.
        between_ns = packet.time_ns - ack.time_ns - down_ns + ack.ip_bytes * wire.down_ns_per_byte
        # On a link of unknown delay, a late acknowledgement may be a delayed one.
        if known.link or server_ns - between_ns < wire.rtt_ns / 4 + OVERHEAD_NS:
            server_ns = between_ns
        # Jitter and a busy host spoil the arrivals, but not the server's own timestamps.
        if known.link and (by_stamps_ns := stamped_ns(ack, packet)) is not None:
            error_ns = max(2 * wire.jitter_ns, abs(server_ns - by_stamps_ns))
            server_ns = by_stamps_ns if error_ns > TIMESTAMP_TICK_NS else server_ns
    # A lost segment with nothing behind it leaves no hole, only a server that seems slow.
    if known.usual_server_ms is not None:
        usual_ns = known.usual_server_ms * 1e6
        if server_ns > 2 * usual_ns and walk.is_timer(server_ns - usual_ns):
            walk.spend(Cause.LOST_BY_SERVER, server_ns - usual_ns)
            server_ns = usual_ns
    walk.spend(Cause.SERVER, server_ns)
    walk.spend(Cause.UNEXPLAINED, walk.left_ns - wire.longest_rtt_ns)
    walk.spend(Cause.ROUND_TRIP)
    return request
