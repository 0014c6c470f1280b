"""An MTU black hole is named only where large segments vanish and small ones do not."""

from dataclasses import replace

import pytest

from pqtls.analysis.capture.tcp.connections import TcpPacket
from pqtls.analysis.capture.tcp.stalls import stall_of


def data(own, start, end, in_order, push=False):
    return TcpPacket(0, own, 0, False, start, end, False, True, in_order, push, 0, 0, 0, 0)


def ack(own, acked, sacked=0, at_s=0):
    return replace(data(own, 0, 0, 0), time_ns=at_s * 10**9, acked=acked, sacked=sacked)


@pytest.mark.parametrize("own", [True, False])
def test_at_the_sender_a_short_segment_must_get_through_and_no_full_one(own):
    full, short = data(own, 0, 1448, 1448), data(own, 1448, 1548, 1548, push=True)
    sent = [full, short, ack(not own, 0, 1548), full]
    assert stall_of(sent) is None
    stall = stall_of([*sent, full])
    assert stall.lasting
    assert stall.words.startswith(f"The {'client' if own else 'server'} sent")
    assert "100 bytes was: an MTU black hole" in stall.words
    assert stall_of([*sent, full, ack(not own, 1548)]) is None
    assert "or something on the way" in stall_of([full, short, full, full]).words

    second = data(own, 1448, 2896, 2896)
    assert "MTU" not in stall_of([full, second, ack(not own, 0, 2896), full, full]).words
    assert "MTU" not in stall_of([full, ack(not own, 1448), second, second, second]).words
    assert "MTU" not in stall_of([data(own, 0, 300, 300)] * 5).words


def test_at_the_receiver_a_large_hole_must_last():
    tail = data(False, 2896, 3000, 0, push=True)
    assert not stall_of([tail, ack(True, 0, 3000)]).lasting
    stall = stall_of([tail, ack(True, 0, 3000, at_s=5)])
    assert stall.lasting
    assert "2,896 bytes of the server's never arrive" in stall.words
    assert "an MTU black hole" in stall.words
    assert "MTU" not in stall_of([data(False, 0, 1448, 1448), tail, ack(True, 0, at_s=5)]).words
    assert stall_of([tail, data(False, 0, 2896, 3000)]) is None
