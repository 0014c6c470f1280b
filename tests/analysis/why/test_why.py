"""The split of a handshake's time, on made-up handshakes whose true parts are known."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.capture.trace import Message
from pqtls.analysis.why.explain import Case, explain_cell, ladder_of
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.tcp.critical_path import critical_path
from tests.support.why.links import link_of
from tests.support.why.synthetic import connect_ms, simulate, with_exchange

works_ms = st.floats(0.1, 300)


def parts(**values):
    names = ("link", "transmission", "client", "server", "cpu_wait", "loss", "unexplained")
    return dict.fromkeys(names, 0) | values


@given(
    st.floats(5, 600),
    works_ms,
    works_ms,
    works_ms,
    st.booleans(),
    st.sampled_from([(1, 0), (10, 0), (11, 1), (30, 1), (31, 2), (71, 3)]),
)
def test_each_part_is_what_was_put_in(rtt_ms, keygen_ms, server_ms, verify_ms, known, flight):
    segments, extra_trips = flight
    handshake = simulate(rtt_ms, keygen_ms, server_ms, verify_ms, segments * 1448 - 100)
    ladder = ladder_of(handshake, Known(link_of(rtt_ms) if known else None))
    put_in = parts(link=(2 + extra_trips) * rtt_ms, client=keygen_ms + verify_ms, server=server_ms)
    assert ladder.parts_ms() == pytest.approx(put_in, abs=0.01)
    assert (f"{segments} segments exceed the initial window of 10" in ladder.why) == bool(
        extra_trips
    )


@pytest.mark.parametrize("known", [Known(), Known(link_of(20, 0, 1000, 1000))])
def test_a_slow_link_is_transmission_and_hides_the_windows_round_trip(known):
    ladder = ladder_of(simulate(20, 1, 20, 3, 20 * 1448, kbit=1000), known)
    # The SYN and its answer, the ClientHello and 20 segments, at 125 bytes a millisecond.
    sending_ms = (52 + 52 + 352 + 20 * 1500) / 125
    put_in = parts(link=40, transmission=sending_ms, client=4, server=20)
    assert ladder.parts_ms() == pytest.approx(put_in, abs=0.01)
    assert "hidden behind other waits" in ladder.why


@pytest.mark.parametrize("segments", [3, 25])
def test_jitter_stays_with_the_link(segments):
    known = Known(link_of(50, jitter_ms=20))
    for seed in range(50):
        handshake = simulate(server_ms=7, server_bytes=segments * 1448, jitter_ms=10, seed=seed)
        put_in = parts(link=connect_ms(handshake) - 11, client=4, server=7)
        assert ladder_of(handshake, known).parts_ms() == pytest.approx(put_in, abs=1.01)


def test_time_beyond_the_clients_cpu_time_is_unexplained():
    ladder = ladder_of(simulate(keygen_ms=4, verify_ms=6), Known(client_cpu_ms=3))
    assert ladder.parts_ms() == pytest.approx(parts(link=100, client=3, server=2, unexplained=7))


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ({"client_wait_ms": 7}, {"cpu_wait": 7}),
        ({"client_wait_ms": 5}, {"cpu_wait": 5, "unexplained": 2}),
        ({"client_wait_ms": 40}, {"cpu_wait": 7}),  # The rest lay beside the critical path.
        ({"server_wait_ms": 40, "server_cpu_ms": 12}, {"unexplained": 7}),  # All of it did.
        (
            {"client_wait_ms": 7, "server_wait_ms": 8, "server_cpu_ms": 2},
            {"server": 2, "cpu_wait": 15, "unexplained": 2},
        ),
    ],
)
def test_a_wait_for_a_cpu_counts_as_far_as_it_was_measured_and_on_the_path(records, expected):
    handshake = simulate(keygen_ms=4, server_ms=12, verify_ms=6)
    found = ladder_of(handshake, Known(link_of(50), 3, **records)).parts_ms()
    assert found == pytest.approx(parts(link=100, client=3, server=12) | expected, abs=0.002)


def test_an_ends_wait_does_not_excuse_a_slow_link():
    known = Known(link_of(50), 4, client_wait_ms=30, server_wait_ms=30, server_cpu_ms=2)
    found = ladder_of(simulate(rtt_ms=60), known).parts_ms()
    assert found == pytest.approx(parts(link=103, client=4, server=2, unexplained=17))


@given(works_ms, works_ms, works_ms, works_ms, works_ms, works_ms)
def test_no_end_is_given_more_than_it_recorded(
    client_ms, server_ms, client_cpu_ms, server_cpu_ms, client_wait_ms, server_wait_ms
):
    records = {"client_wait_ms": client_wait_ms, "server_wait_ms": server_wait_ms}
    known = Known(link_of(50), client_cpu_ms, server_cpu_ms=server_cpu_ms, **records)
    found = ladder_of(simulate(50, client_ms / 2, server_ms, client_ms / 2), known).parts_ms()
    assert found["client"] == pytest.approx(min(client_ms, client_cpu_ms), abs=0.01)
    assert found["server"] == pytest.approx(min(server_ms, server_cpu_ms), abs=0.01)
    assert found["cpu_wait"] <= client_wait_ms + server_wait_ms + 0.01
    assert sum(found.values()) == pytest.approx(100 + client_ms + server_ms, abs=0.01)


@given(
    st.floats(5, 600),
    works_ms,
    st.sampled_from([(1, 0), (10, 0), (11, 1), (31, 2), (140, 3)]),
    st.sampled_from(["first_byte_ms", "last_byte_ms"]),
    st.booleans(),
)
def test_the_parts_run_on_to_the_time_that_is_asked_for(rtt_ms, respond_ms, body, until, known):
    segments, trips = body[0], body[1] * (until == "last_byte_ms")
    handshake = with_exchange(simulate(rtt_ms), rtt_ms, respond_ms, segments)
    ladder = ladder_of(handshake, Known(link_of(rtt_ms) if known else None, until=until))
    put_in = parts(link=(3 + trips) * rtt_ms, client=4.05, server=2 + respond_ms)
    assert ladder.parts_ms() == pytest.approx(put_in, abs=0.01)
    assert ladder.connect_ms == pytest.approx(2 * rtt_ms + 6, abs=0.001)
    assert (f"exceeds the server's window ({trips} more round" in ladder.why) == bool(trips)


def test_a_request_that_waited_for_a_shared_core_is_not_the_clients_computing():
    handshake = with_exchange(simulate(), request_ms=3.2)
    found = ladder_of(handshake, Known(until="first_byte_ms", client_wait_ms=9)).parts_ms()
    assert found == pytest.approx(parts(link=150, client=4.2, server=7, cpu_wait=3), abs=0.002)


def test_an_attempt_that_never_got_its_response_has_no_parts_but_its_connect_time():
    ladder = ladder_of(simulate(), Known(until="first_byte_ms"))
    assert (ladder.waits, ladder.total_ms, ladder.connect_ms) == ((), None, 106)


def test_refused_early_data_is_named():
    handshake = with_exchange(simulate())
    early = replace(handshake, messages=(Message(True, "EarlyData", 90, 300), *handshake.messages))
    assert "refused the early data" in ladder_of(early, Known(until="first_byte_ms")).why


def test_a_probe_beyond_a_full_window_is_not_a_computing_server():
    # The acknowledgements are stuck on a slow way up, so a timer sends the eleventh segment.
    handshake = simulate(server_bytes=10 * 1448 + 700)
    *packets, last, ack, finished = handshake.packets
    tenth = max(i for i, p in enumerate(packets) if not p.from_client)
    packets[tenth] = replace(packets[tenth], push=True, start=packets[tenth].start + 1)
    late = [replace(p, time_ns=p.time_ns + 60_000_000) for p in (last, ack, finished)]
    late[0] = replace(late[0], echo=packets[tenth].echo)
    ladder = ladder_of(replace(handshake, packets=(*packets, *late)), Known(link_of(50)))
    assert ladder.parts_ms() == pytest.approx(parts(link=210, client=4, server=2), abs=0.01)


@pytest.mark.parametrize(("repeat", "said"), [(True, "was sent again"), (False, "probably lost")])
def test_the_servers_cpu_time_parts_its_computing_from_a_lost_answer(repeat, said):
    handshake = simulate(server_ms=302, server_bytes=900)
    packets = [replace(p, retransmission=repeat and p.end == 900) for p in handshake.packets]
    packets = [replace(p, retransmission=False) if p.from_client else p for p in packets]
    known = Known(link_of(50, lossy=True), server_cpu_ms=2, server_wait_ms=0)
    ladder = ladder_of(replace(handshake, packets=tuple(packets)), known)
    assert ladder.parts_ms() == pytest.approx(parts(link=100, client=4, server=2, loss=300))
    assert ladder.why.endswith(said)


def test_a_link_that_is_slower_than_asked_for_is_not_believed():
    found = ladder_of(simulate(rtt_ms=60), Known(link_of(50))).parts_ms()
    assert found == pytest.approx(parts(link=103, client=4, server=2, unexplained=17))


@pytest.mark.parametrize(("lossy", "blamed"), [(True, "loss"), (False, "server")])
def test_a_lost_only_segment_is_told_from_a_slow_server_by_the_other_attempts(lossy, blamed):
    known = Known(link_of(50, lossy=lossy))
    cases = [Case(simulate(server_ms=ms, server_bytes=900), 1, known) for ms in (2, 2, 302)]
    found = dict(zip(parts(), explain_cell(cases)[2].parts_ms(), strict=True))
    put_in = parts(link=100, client=4, server=2, cpu_wait=None)
    assert found == pytest.approx(put_in | {blamed: put_in[blamed] + 300})


@given(
    st.randoms(use_true_random=False),
    st.sampled_from([None, link_of(50, 4, 900, 900, True), link_of(50, lossy=True)]),
    st.sampled_from([{}, {"usual_server_ms": 1}, {"server_cpu_ms": 3, "server_wait_ms": 1}]),
    st.sampled_from(["connect_ms", "last_byte_ms"]),
)
def test_the_parts_add_up_whatever_the_packets_are(draw, link, records, until):
    known = Known(link, 2, until=until, **records)
    handshake = simulate(server_bytes=draw.randrange(500, 40_000))
    if until == "last_byte_ms":
        handshake = with_exchange(handshake, segments=draw.randrange(1, 30))
    first, *middle, last = handshake.packets[: -1 if handshake.response_end else None]
    changes = [
        {"retransmission": True},
        {"timestamp": None, "echo": None},
        {"acked": 0},
        {"sacked": 9000},
        {"opening": True, "push": False},
        {"new_bytes": False},
        {"echo": 7},
    ]
    middle = [replace(p, **draw.choice(changes)) if draw.random() < 0.2 else p for p in middle]
    ends = handshake.end_of(False, "Finished"), handshake.end_of(True, "Finished")
    middle = [p for p in middle for _ in range(draw.choice([0, 1, 1, 1, 1, 1, 2]) or p.end in ends)]
    times_ns = sorted(draw.randrange(last.time_ns) for _ in middle)
    middle = [replace(p, time_ns=time_ns) for p, time_ns in zip(middle, times_ns, strict=True)]
    handshake = replace(handshake, packets=(first, *middle, last))
    # A ladder's waits are cut off at its time, which would hide any time that is counted twice.
    spans = critical_path(handshake, handshake.packets, None, known).spans
    assert sum(span_ns for _, span_ns in spans) == last.time_ns
    ladder = ladder_of(handshake, known)
    assert all(wait.end_ms > wait.start_ms for wait in ladder.waits)
    assert sum(ladder.parts_ms().values()) == pytest.approx(last.time_ns / 1e6, abs=0.001)
