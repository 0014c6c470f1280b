"""The split of a handshake's time, on made-up handshakes whose true parts are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from why.synthetic import connect_ms, simulate

from pqtls.analysis.why import Known, KnownLink, ladder_of
from pqtls.analysis.why.block import Case, explain_cell
from pqtls.analysis.why.middle import parts_at_median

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
    ladder = ladder_of(handshake, Known(KnownLink(rtt_ms) if known else None))
    put_in = parts(link=(2 + extra_trips) * rtt_ms, client=keygen_ms + verify_ms, server=server_ms)
    assert ladder.parts_ms() == pytest.approx(put_in, abs=0.01)
    assert (f"{segments} segments exceed the initial window of 10" in ladder.why) == bool(
        extra_trips
    )


@pytest.mark.parametrize("known", [Known(), Known(KnownLink(20, 0, 1000, 1000))])
def test_a_slow_link_is_transmission_and_hides_the_windows_round_trip(known):
    ladder = ladder_of(simulate(20, 1, 20, 3, 20 * 1448, kbit=1000), known)
    # The SYN and its answer, the ClientHello and 20 segments, at 125 bytes a millisecond.
    sending_ms = (52 + 52 + 352 + 20 * 1500) / 125
    put_in = parts(link=40, transmission=sending_ms, client=4, server=20)
    assert ladder.parts_ms() == pytest.approx(put_in, abs=0.01)
    assert "hidden behind other waits" in ladder.why


@pytest.mark.parametrize("segments", [3, 25])
def test_jitter_stays_with_the_link(segments):
    known = Known(KnownLink(50, jitter_ms=20))
    for seed in range(50):
        handshake = simulate(server_ms=7, server_bytes=segments * 1448, jitter_ms=10, seed=seed)
        put_in = parts(link=connect_ms(handshake) - 11, client=4, server=7)
        assert ladder_of(handshake, known).parts_ms() == pytest.approx(put_in, abs=1.01)


def test_time_beyond_the_clients_cpu_time_is_unexplained():
    ladder = ladder_of(simulate(keygen_ms=4, verify_ms=6), Known(client_cpu_ms=3))
    assert ladder.parts_ms() == pytest.approx(parts(link=100, client=3, server=2, unexplained=7))


def test_a_link_that_is_slower_than_asked_for_is_not_believed():
    found = ladder_of(simulate(rtt_ms=60), Known(KnownLink(50))).parts_ms()
    assert found == pytest.approx(parts(link=103, client=4, server=2, unexplained=17))


@pytest.mark.parametrize(("lossy", "blamed"), [(True, "loss"), (False, "server")])
def test_a_lost_only_segment_is_told_from_a_slow_server_by_the_other_attempts(lossy, blamed):
    known = Known(KnownLink(50, lossy=lossy))
    cases = [Case(simulate(server_ms=ms, server_bytes=900), 1, known) for ms in (2, 2, 302)]
    found = dict(zip(parts(), explain_cell(cases)[2].parts_ms(), strict=True))
    put_in = parts(link=100, client=4, server=2, cpu_wait=None)
    assert found == pytest.approx(put_in | {blamed: put_in[blamed] + 300})


@given(
    st.randoms(use_true_random=False),
    st.sampled_from([Known(), Known(KnownLink(50, 4, 900, 900, True), 2, 1)]),
)
def test_the_parts_add_up_whatever_the_packets_are(draw, known):
    handshake = simulate(server_bytes=draw.randrange(500, 40_000))
    first, *middle, last = handshake.packets
    changes = [
        {"retransmission": True},
        {"timestamp": None, "echo": None},
        {"acked": 0},
        {"sacked": 9000},
        {"flags": 2},
        {"new_bytes": False},
        {"echo": 7},
    ]
    middle = [p._replace(**draw.choice(changes)) if draw.random() < 0.2 else p for p in middle]
    ending = next(p for p in middle if p.end == handshake.end_of(False, "Finished"))
    middle = [p for p in middle for _ in range(draw.choice([0, 1, 1, 1, 1, 1, 2]) or p is ending)]
    times_ns = sorted(draw.randrange(last.time_ns) for _ in middle)
    middle = [p._replace(time_ns=time_ns) for p, time_ns in zip(middle, times_ns, strict=True)]
    ladder = ladder_of(replace(handshake, packets=(first, *middle, last)), known)
    assert all(wait.end_ms > wait.start_ms for wait in ladder.waits)
    assert sum(ladder.parts_ms().values()) == pytest.approx(connect_ms(handshake), abs=0.001)


@given(
    st.lists(st.tuples(*[st.floats(0.001, 2000)] * 6), min_size=1, max_size=40), st.integers(0, 20)
)
def test_a_cells_parts_add_up_to_its_median(rows, timeouts):
    parts_ms = np.array(rows)
    median_ms = np.median([*parts_ms.sum(axis=1), *[np.inf] * timeouts])
    found = parts_at_median(parts_ms.sum(axis=1), parts_ms, timeouts)
    if np.isinf(median_ms):
        assert found is None
    else:
        assert sum(found[1]) == pytest.approx(median_ms, abs=1e-4)
        assert min(found[1]) >= 0


def test_slow_attempts_next_to_the_median_do_not_leak_into_its_parts():
    parts_ms = np.array([[100.0, 0, 1, 1, 0, 0]] * 11 + [[100.0, 0, 1, 1, 1000, 0]] * 10)
    assert parts_at_median(parts_ms.sum(axis=1), parts_ms, 0)[1] == [100, 0, 1, 1, 0, 0]
