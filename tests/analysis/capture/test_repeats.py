"""Repeats of a lost segment that left no hole, in made-up captures whose losses are known."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.capture import pcap
from pqtls.analysis.capture.tcp.connections import read_connections
from pqtls.analysis.capture.tcp.decoder import trace_of
from pqtls.analysis.capture.tcp.tls import Dissection
from tests.support.decoding.captures import ACK, ETHERNET, PSH, SYN, Segment

RTT_MS, HELLO, MSS = 20, 300, 1448


def repeats(folder, answer, hello_parts=1, first_id=0):
    """`answer` has the server's packets that came: time, IP id, start, size, and when it left."""
    mss = struct.pack("!BBH", 2, 4, 1460)
    sent = [(0, 0, Segment(0, True, SYN, 0, options=mss))]
    sent.append((RTT_MS, first_id, Segment(0, False, SYN | ACK, 0, 1, options=mss)))
    size = HELLO // hello_parts
    for start in range(0, HELLO, size):
        sent.append((RTT_MS + 1, 0, Segment(0, True, ACK | PSH, 1 + start, 1, bytes(size))))
    for time_ms, ip_id, start, size, *left_ms in answer:
        stamps = struct.pack("!III", 0x0101080A, int(*left_ms or [time_ms]), 1)
        acked = HELLO if size or hello_parts == 1 else HELLO // hello_parts
        segment = Segment(0, False, ACK, 1 + start, 1 + acked, bytes(size), stamps)
        sent.append((time_ms, ip_id, segment))
    blocks = []
    for time_ms, ip_id, segment in sent:
        frame = segment.frame(10_000)
        frame = frame[:18] + (ip_id % 2**16).to_bytes(2) + frame[20:]
        blocks.append(pcap.packet_block(frame, round(time_ms * 1e6)))
    (path := folder / "made-up.pcapng").write_bytes(
        pcap.file_header(ETHERNET, b"") + b"".join(blocks)
    )
    (connection,) = read_connections(pcap.Capture(path))
    return [p.start for p in trace_of(connection, Dissection()).packets if p.retransmission]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        pytest.param([(41, 7, 0, 0), (290, 9, 0, 900)], [0], id="the only segment"),
        pytest.param([(41, 65535, 0, 0), (290, 1, 0, 900)], [0], id="the ids wrap"),
        pytest.param(
            [(41, 7, 0, 0), (42, 8, 0, MSS), (300, 10, MSS, 400)], [MSS], id="the last segment"
        ),
        pytest.param(
            [(41, 7, 0, 0), (90, 10, MSS, MSS), (110, 11, 0, MSS)], [MSS, 0], id="a whole flight"
        ),
        pytest.param([(260, 0, 900, 0), (290, 0, 0, 900)], [0], id="an empty segment tells"),
        pytest.param([(41, 7, 0, 0), (290, 8, 0, 900)], [], id="a slow server"),
        pytest.param([(41, 0, 0, 0), (290, 0, 0, 900)], [], id="no ids"),
        pytest.param([(41, 7, 0, 0), (290, 40_000, 0, 900)], [], id="random ids"),
        pytest.param([(42, 0, 900, 0), (43, 0, 0, 900, 42)], [], id="overtaken"),
        pytest.param(
            [(41, 7, 0, 0), (290, 9, MSS, MSS), (310, 10, 0, MSS)], [0], id="a slow server's hole"
        ),
        pytest.param(
            [(41, 7, 0, 0), (42, 8, 0, 3 * MSS), (290, 11, 3 * MSS, 9)], [], id="an offload"
        ),
    ],
)
def test_a_repeat_counts_only_where_the_capture_proves_the_loss(tmp_path, answer, expected):
    assert repeats(tmp_path, answer) == expected


def test_ids_that_other_connections_share_prove_nothing(tmp_path):
    assert repeats(tmp_path, [(41, 5001, 0, 0), (290, 5004, 0, 900)], first_id=5000) == []


def test_a_lost_acknowledgement_before_a_slow_signature_is_no_repeat(tmp_path):
    assert repeats(tmp_path, [(41, 7, 0, 0), (290, 9, 0, 900)], hello_parts=2) == []


@given(st.integers(0, 65535), st.lists(st.tuples(st.floats(0, 500), st.booleans()), max_size=8))
def test_the_writes_that_were_lost_are_the_ones_counted(tmp_path_factory, ip_id, writes):
    """Each write is one segment, after some computing. A lost one comes again after a time-out."""
    now_ms, answer, lost_starts = 41, [(41, ip_id, 0, 0)], []
    for number, (computing_ms, lost) in enumerate(writes):
        now_ms, ip_id = now_ms + computing_ms + 240 * lost, ip_id + 1 + lost
        answer.append((now_ms, ip_id, 500 * number, 500))
        lost_starts += [500 * number] * lost
    assert repeats(tmp_path_factory.mktemp("capture"), answer) == lost_starts
