"""What a packet of the client's waited for. The capture is the client's, so these are measured."""

from pqtls.analysis.capture.tcp import SYN
from pqtls.analysis.why.ladder import Cause
from pqtls.analysis.why.walk import BURST_NS, Walk

# Linux delays an acknowledgement by 40 ms or more, and other systems by longer.
DELAYED_ACK_NS = 30_000_000


def client_step(walk: Walk, index: int, turns: dict[int, int]) -> int:
    """`turns` gives, for each packet that opens a turn of the client's, the one that it answers."""
    packet = walk.packets[index]
    if packet.flags & SYN:
        walk.begin(0, index)
        walk.spend(Cause.LOST_SYN)
        return 0
    if index in turns:
        answered = walk.begin(turns[index], index)
        walk.spend(_work(index, turns))
        return answered
    previous = walk.data_before(index, True)
    if packet.end == packet.start or previous is None:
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
    return _later_segment(walk, previous, index, turns)


def _later_segment(walk: Walk, previous: int, index: int, turns: dict[int, int]) -> int:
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
        walk.spend(_work(index, turns))
    walk.spend(Cause.TIMER if walk.is_timer(gap_ns) and ack > previous else Cause.TRANSMISSION)
    return previous


def _work(index: int, turns: dict[int, int]) -> Cause:
    return Cause.CLIENT_FINISH if index >= max(turns) else Cause.CLIENT_HELLO
