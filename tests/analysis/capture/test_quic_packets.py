"""QUIC's headers and streams, built here from RFC 9000, and the arithmetic of its limits."""

from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.capture.packets import RawDatagram
from pqtls.analysis.capture.quic.connections import Level, split
from pqtls.analysis.capture.quic.diagnosis import connections_in
from pqtls.analysis.capture.quic.flight import Flight
from pqtls.analysis.model.quic import flights_for, padding_to_save

TYPES = {Level.INITIAL: 0, Level.EARLY: 1, Level.HANDSHAKE: 2}  # Section 17.2.
ids = st.binary(max_size=20)


def number(value, size):
    """Section 16."""
    return (value | (size.bit_length() - 1) << (8 * size - 2)).to_bytes(size)


@st.composite
def long_packets(draw):
    level, target, source = draw(st.sampled_from(list(TYPES))), draw(ids), draw(ids)
    data = bytes([0xC0 | TYPES[level] << 4, 0, 0, 0, 1, len(target), *target, len(source), *source])
    for _ in range(1 + (level is Level.INITIAL)):  # The token, and the payload.
        part = draw(st.binary(max_size=63))
        data += number(len(part), draw(st.sampled_from((1, 2, 4, 8)))) + part
    return level, data, target, source


@given(st.lists(long_packets(), min_size=1, max_size=4), st.integers(0, 50))
def test_coalesced_packets_come_apart_with_the_zeros_behind_them(packets, zeros):
    assert split(b"".join(data for _, data, _, _ in packets) + bytes(zeros)) == (packets, zeros)


@given(long_packets(), st.binary(max_size=40))
def test_a_short_header_takes_the_rest_of_its_datagram(first, rest):
    packets, _ = split(first[1] + b"\x40" + rest)
    assert packets == [first, (Level.APPLICATION, b"\x40" + rest, b"", b"")]


@given(long_packets(), st.data())
def test_a_packet_that_is_cut_short_is_left_out(packet, data):
    assert split(packet[1][: data.draw(st.integers(1, len(packet[1]) - 1))]) == ([], 0)


@given(st.binary(max_size=80))
def test_any_bytes_give_packets_that_lie_end_to_end(data):
    assert data.startswith(b"".join(packet.data for packet in split(data)[0]))


@given(st.lists(st.integers(2, 300), min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_a_flight_is_the_same_in_any_order_and_with_repeats(sizes, random):
    stream = b"".join(b"\x0b" + size.to_bytes(3) + b"\x01" * size for size in sizes)
    pieces = [(at, stream[at : at + random.randint(40, 90)]) for at in range(0, len(stream), 40)]
    random.shuffle(pieces)
    flight = Flight()
    for at, piece in pieces:
        flight.add(str(at), piece.hex())
    assert flight.messages() == [("Certificate", 4 + size, 0x0101) for size in sizes]


@given(st.integers(1, 4), st.integers(500, 50_000))
def test_the_padding_is_the_least_that_makes_room_for_the_answer(datagrams, answer_bytes):
    def fits(count):
        """Section 8.1. nginx answers each datagram but the last with 51 bytes."""
        return answer_bytes + 51 * (count - 1) <= 3 * 1200 * count

    enough = [1200 * count for count in range(datagrams, 11) if fits(count)]
    wanted = None if fits(datagrams) or not enough else enough[0]
    assert padding_to_save(1200 * datagrams, 1200 * datagrams, answer_bytes, 131_054) == wanted


def test_no_padding_helps_an_answer_that_outgrows_the_servers_window():
    assert padding_to_save(1200, 1200, 12_000, 12_000) == 4800
    assert padding_to_save(1200, 1200, 12_001, 12_000) is None


def test_slow_start_doubles_each_flight_and_only_the_first_meets_the_limit():
    assert [flights_for(size, 12_000)[0] for size in (12_000, 12_001, 36_000, 36_001)] == [
        1,
        2,
        2,
        3,
    ]
    assert flights_for(3_600 + 15_600, 12_000, 3_600)[0] == 2


def test_a_buffer_of_64_kib_costs_a_flight_for_each():
    assert flights_for(1 << 20, 131_054, most_bytes=1 << 16)[0] == 16


def test_a_connection_on_both_sides_of_a_nat_is_the_clients():
    initial = bytes([0xC0, 0, 0, 0, 1, 1, 7, 0, 0, 2, 9, 9])
    inner, outer, server = (bytes([10, 0, 0, host, 1, 187]) for host in (1, 2, 3))
    seen = [
        RawDatagram(n, source, server, 40, 12, initial) for n, source in enumerate((inner, outer))
    ]
    assert [connection.client for connection in connections_in(seen)] == [inner]
