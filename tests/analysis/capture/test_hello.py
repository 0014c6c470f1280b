"""TLS is found behind any preamble, however the segments cut it."""

from hypothesis import example, given
from hypothesis import strategies as st

from pqtls.analysis.capture.packets import ACK, PSH, SYN, Segment
from pqtls.analysis.capture.tcp.hello import client_random
from pqtls.analysis.capture.tcp.normalize import normalize
from tests.support.decoding.captures import load

SEGMENTS, SECRETS = load("plain")
UP, DOWN = (b"".join(s.data for s in SEGMENTS if s.from_client == own) for own in (True, False))
HELLO = UP[: 5 + int.from_bytes(UP[3:5])]
RANDOM = SECRETS.split()[1].decode()
ENDS = bytes([192, 0, 2, 2, 1, 187]), bytes([192, 0, 2, 1, 200, 0])


def exchange(turns, sizes, first=0, in_syn=b""):
    """The turns alternate, from the client's on. Their first segments have these sizes."""
    sent, segments = [first, first], []

    def send(own, flags, data=b""):
        numbers = sent[own] % 2**32, sent[not own] % 2**32
        ends, time_ns = (ENDS[own], ENDS[not own]), len(segments) * 1000
        rest = flags, b"", len(data), memoryview(data)
        segments.append(Segment(time_ns, *ends, 40 + len(data), 0, *numbers, *rest))
        sent[own] += len(data) + bool(flags & SYN)

    send(True, SYN, in_syn)
    send(False, SYN | ACK)
    for number, turn in enumerate(turns):
        at = 0
        for size in (*sizes, len(turn)):
            if data := turn[at : (at := at + size)]:
                send(number % 2 == 0, ACK | PSH, data)
                send(number % 2 == 1, ACK)
    return segments


def streams(segments):
    (found,), _ = normalize(segments)
    assert client_random(found.connection) == RANDOM
    assert not any(packet.retransmission for packet in found.connection.packets)
    return found, tuple(found.connection.first_bytes(own, 1 << 20) for own in (True, False))


@given(
    preamble=st.binary(max_size=300).filter(lambda data: not data.startswith(b"\x16")),
    answer=st.binary(max_size=50),
    sizes=st.lists(st.integers(1, 20) | st.integers(1, 1500), max_size=6),
    first=st.sampled_from([0, 2**31 - 20, 2**32 - 20]),
    with_syn=st.booleans(),
)
@example(b"CONNECT a:443 HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n", [], 0, True)
@example(b"\r\n\r\n\0\r\nQUIT\n\x21\x11\xff\xff" + bytes(65535), b"", [1448] * 50, 0, True)
@example(b"", b"", [1] * 12, 0, False)
def test_the_streams_are_those_of_tls_alone(preamble, answer, sizes, first, with_syn):
    answer = answer if preamble else b""
    segments = exchange([preamble + HELLO, answer + DOWN, UP[len(HELLO) :]], sizes, first)
    found, both = streams(segments if with_syn else segments[2:])
    assert both == (UP, DOWN)
    assert found.has_syn == (with_syn and not preamble)


def test_the_hello_behind_a_preamble_is_taken_and_not_a_second_one():
    _, (up, _) = streams(exchange([b"PROXY UNKNOWN\r\n" + HELLO, DOWN[:100], HELLO], []))
    assert up == HELLO * 2


def test_a_preamble_may_lie_in_the_syn():
    segments = exchange([HELLO[100:], DOWN], [], in_syn=b"PROXY UNKNOWN\r\n" + HELLO[:100])
    assert streams(segments)[1] == (HELLO, DOWN)


def test_a_hello_in_records_of_one_byte_has_its_random():
    records = b"".join(b"\x16\x03\x01\0\1" + bytes([byte]) for byte in HELLO[5:])
    assert streams(exchange([records], []))[1][0] == records


def test_other_data_has_no_hello():
    found, others = normalize(exchange([b"GET / HTTP/1.0\r\n\r\n", b"\x16\x03 and more"], [3]))
    assert (len(found), len(others)) == (0, 1)
