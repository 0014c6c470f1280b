"""The model behind `pqtls predict`, against sums that can be done by hand."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.capture.packets import port_of
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.tcp.connections import read_connections
from pqtls.analysis.predict import measured
from pqtls.analysis.predict.replay import replay, response_times, smallest_window
from pqtls.analysis.predict.script import Exchange, Script, Work, Write, flights_of, with_early_work
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.testbed.scenario.values.links import parse_link
from tests.conftest import ROOT
from tests.support.why import synthetic
from tests.support.why.synthetic import ACK, PSH, SYN

SEGMENT = 1448


def connections_in(path):
    return read_connections(Capture(path))


def link(text):
    return parse_link(text)


def script(*flights, early_work=()):
    """A flight is a size, or a list of sizes with the computing before each."""
    writes = ([(flight, 0)] if isinstance(flight, int) else flight for flight in flights)
    return Script(tuple(tuple(Write(*write) for write in each) for each in writes), early_work)


def play(played, text):
    return replay(played, link(text), link(text).initcwnd)


flights = st.lists(st.tuples(st.integers(1, 30_000), st.floats(0, 20)), min_size=1, max_size=4)
scripts = st.one_of(*(st.builds(script, *[flights] * count) for count in (3, 5)))
links = st.builds(
    "rtt={}ms,rate={}kbit,mtu={},initcwnd={}".format,
    st.integers(20, 600),
    st.integers(1000, 100_000),
    st.sampled_from([576, 1280, 1500, 9000]),
    st.integers(2, 30),
)


@given(st.integers(1, 300), st.integers(2, 40))
def test_the_window_doubles_with_each_round_trip(segments, window):
    found = play(script(300, segments * SEGMENT, 80), f"rtt=100ms,initcwnd={window}")
    trips = math.ceil(math.log2(segments / window + 1))
    assert found.server_segments == segments
    assert found.round_trips >= trips
    if window % 2 == 0:  # Else a lone segment's acknowledgement is delayed.
        assert (found.round_trips, found.handshake_ms) == (trips, pytest.approx(100 * trips))


def test_writes_decide_the_segments_and_the_mtu_cuts_them_anew():
    # mlkem768 × mldsa87 as nginx writes it: under ten full segments, yet eleven.
    mldsa87 = script(1334, [(4096, 0), (4633, 0), (4731, 1)], 80)
    assert play(mldsa87, "rtt=50ms")[::3] == (2, 11)
    assert play(mldsa87, "rtt=50ms,initcwnd=20")[::3] == (1, 11)
    assert play(mldsa87, "rtt=50ms,mtu=9000")[::3] == (1, 3)


def test_a_rate_counts_every_ip_byte():
    found = play(script([(1000, 3)], [(2000, 5)], [(80, 2)]), "rtt=200ms,rate=80kbit")
    syns, hello, answer = 60 + 60, 52 + 1000, 52 + 1500 + 552 + 52
    # A byte takes 0.1 ms. The hello waits behind an ACK, and so does the answer.
    assert found.connect_ms == pytest.approx(400 + (syns + 52 + hello + answer) / 10 + 2)
    assert found.connect_ms - found.handshake_ms == pytest.approx(200 + syns / 10 + 3)


@pytest.mark.parametrize(
    ("played", "trips"),
    [
        (script(15 * SEGMENT, 2000, 80), 2),  # A large key share.
        (script(300, 2000, 15 * SEGMENT), 2),  # A large client certificate.
        (script(15 * SEGMENT, 2000, 15 * SEGMENT), 2),  # The first has widened the window.
        (script(300, 100, 1300, 2000, 80), 2),  # A retry.
        (script(300, 100, 15 * SEGMENT, 15 * SEGMENT, 80), 4),
    ],
)
def test_the_clients_flights_and_a_retry_cost_round_trips_too(played, trips):
    found = play(played, "rtt=100ms")
    assert (found.round_trips, found.handshake_ms) == (trips, pytest.approx(100 * trips))


def test_computing_during_a_wait_costs_nothing():
    decapsulation = (Work(1000, 30),)
    small = script(300, 5000, [(80, 1)], early_work=decapsulation)
    large = script(300, [(20_000, 0), (3000, 40)], [(80, 1)], early_work=decapsulation)
    assert play(small, "rtt=100ms").handshake_ms == pytest.approx(131)
    assert play(large, "rtt=100ms").handshake_ms == pytest.approx(201)


def test_a_slow_decapsulation_is_done_while_the_rest_of_the_flight_comes():
    # Like HQC: 8 ms for the key, 15 to encapsulate and 23 to decapsulate. Two checks take 1 each.
    attempt = {"cpu_after_hello_ms": 25, "until_server_hello_ms": 23, "server_hello_bytes": 995}
    attempt |= {"certificates": 1, "certificate_bytes": 14_000, "certificate_verify_bytes": 4900}
    attempt |= {"server_finished_bytes": 56, "client_certificate_bytes": 0}
    played = with_early_work(script(300, 20_000, [(80, 24)]), attempt)
    assert play(played, "rtt=100ms").handshake_ms == pytest.approx(200 + 2)
    # Chromium's CPU time is empty. Its work must not vanish for that.
    played = with_early_work(script(300, 20_000, [(80, 24)]), attempt | {"cpu_after_hello_ms": 0})
    assert play(played, "rtt=100ms").handshake_ms == pytest.approx(200 + 24)


@pytest.mark.parametrize(("request_bytes", "trips"), [(0, 2), (70, 3)], ids=["early", "after"])
@given(st.floats(0, 20), st.sampled_from([(1, 0), (8, 0), (20, 1), (50, 2)]))
def test_the_response_follows_the_request(request_bytes, trips, respond_ms, body):
    exchange = Exchange(request_bytes, (Write(body[0] * SEGMENT, respond_ms),), 1)
    played = replace(script(300, 2 * SEGMENT, 80), exchange=exchange)
    first_ms, last_ms = response_times(played, link("rtt=100ms"), 10)
    assert first_ms == pytest.approx(100 * trips + respond_ms)
    assert last_ms == pytest.approx(100 * (trips + body[1]) + respond_ms, abs=respond_ms + 1e-6)


def test_early_data_that_the_server_may_find_too_old_is_not_predicted():
    played = replace(script(22_000, 1000, 80), exchange=Exchange(0, (Write(200, 0),), 1))
    assert response_times(played, link("rtt=600ms,rate=100kbit"), 10)[0] < 4000
    with pytest.raises(CannotPredict, match="refuse its early data"):
        response_times(played, link("rtt=600ms,rate=20kbit"), 10)


def test_a_server_that_signs_for_long_loses_its_widened_window():
    def after(signing_ms):
        played = script(300, [(10 * SEGMENT, 0), (15 * SEGMENT, signing_ms)], 80)
        return play(played, "rtt=50ms").handshake_ms - signing_ms

    assert (after(100), after(1000)) == (pytest.approx(50), pytest.approx(100))


@given(scripts, links)
def test_no_handshake_beats_its_round_trips_its_bytes_or_its_computing(played, text):
    found, asked = play(played, text), link(text)
    rtt_ms, rate_kbit = 2 * asked.up.delay_ms, asked.up.rate_kbit
    sending_ms = 8 * sum(w.size_bytes for each in played.flights[:-1] for w in each) / rate_kbit
    computing_ms = sum(write.after_ms for each in played.flights for write in each)
    least_ms = max(sending_ms, computing_ms) + rtt_ms * (played.least_round_trips + 1)
    assert found.connect_ms >= least_ms - 1e-6
    assert found.handshake_ms >= found.round_trips * rtt_ms - 1e-6


@given(scripts, st.sampled_from(["rtt=80ms", "rtt=200ms,rate=5mbit,mtu=1280"]))
def test_the_window_that_is_named_saves_the_round_trips_and_no_smaller_one_does(played, text):
    for trips in range(played.least_round_trips, play(played, text).round_trips):
        window, found = smallest_window(played, link(text), trips)
        assert found.round_trips <= trips < replay(played, link(text), window - 1).round_trips


def test_a_queue_that_overflows_is_refused():
    burst = script(300, 10 * SEGMENT, 80)
    assert play(burst, "rtt=50ms,rate=2mbit,queue=10").round_trips == 1
    with pytest.raises(CannotPredict, match="queue of 5 packets"):
        play(burst, "rtt=50ms,rate=2mbit,queue=5")


def test_needless_copies_on_a_slow_way_up_hold_the_acknowledgements_back():
    # The writes of frodo640aes x mldsa87, against that handshake as the lab captured it.
    played = script([(9766, 1)], [(9815, 1), (4096, 0), (4096, 1), (4085, 0)], [(80, 1)])
    (real,) = connections_in(ROOT / "tests/fixtures/captures/slow-way-up.pcapng")
    finished = next(p for p in real.packets if p.from_client and p.end == 9766 + 80)
    real_ms = (finished.time_ns - real.packets[0].time_ns) / 1e6
    assert play(played, "rtt=50ms,rate_up=50kbit").connect_ms == pytest.approx(real_ms, rel=0.01)


def test_a_link_so_slow_that_tcp_times_out_again_is_refused():
    with pytest.raises(CannotPredict, match="time out"):
        play(script(300, 10 * SEGMENT, 80), "rtt=10ms,rate_down=10kbit")


@given(scripts)
def test_a_capture_gives_back_the_writes_that_made_it(played):
    def packet(from_client, flags, size=0):
        start, sent[from_client] = sent[from_client], sent[from_client] + size
        acked = sent[not from_client]
        return synthetic.packet(now_ns / 1e6, from_client, flags, start, size, acked)

    sent, now_ns, expected = [0, 0], 0, []
    packets = [packet(True, SYN), packet(False, SYN | ACK)]
    for turn, flight in enumerate(played.flights):
        expected.append([])
        finished = len(packets) - 1
        for size, after_ms in flight:
            size += size % SEGMENT == 0  # Such a write's end shows only by a pause.
            now_ns += round(after_ms * 1e6)
            packets += [packet(turn % 2 == 0, ACK, SEGMENT) for _ in range(size // SEGMENT)]
            packets.append(packet(turn % 2 == 0, ACK | PSH, size % SEGMENT))
            expected[-1].append((size, pytest.approx(after_ms, abs=1e-5)))
    found = flights_of(packets, finished, retry=len(played.flights) == 5)
    assert [list(map(tuple, flight)) for flight in found] == expected


@given(st.sets(st.integers(0, 13), min_size=1))
def test_a_search_by_time_finds_what_the_whole_capture_does(chosen):
    path = ROOT / "tests/fixtures/runs/format-1/evidence/000001/capture.pcapng"
    connections, wanted, expected = connections_in(path), [], []
    for each in (connections[number] for number in chosen):
        last = max(i for i, p in enumerate(each.packets) if p.from_client and p.new_bytes)
        start_ns, end_ns = each.packets[0].time_ns, each.packets[last].time_ns
        row = {"client_port": port_of(each.client), "server_port": port_of(each.server)}
        row |= {"start_s": round(start_ns / 1e9, 5), "first_byte_ms": 0, "last_byte_ms": 0}
        wanted.append(row | {"connect_ms": round((end_ns - start_ns) / 1e6, 3)})
        expected.append(each.packets)
    with pytest.MonkeyPatch.context() as patch:
        opened = []
        patch.setattr(measured, "Capture", lambda path: opened.append(path) or Capture(path))
        found = measured.read_attempts(path, wanted)
    for own, whole in zip(found, expected, strict=True):  # Only empty segments may come too late.
        assert own == whole[: len(own)]
        assert not any(packet.new_bytes for packet in whole[len(own) :])
    assert len(opened) == 1  # It did not fall back on reading everything.
