"""Calibration's plans, estimates and verdicts, on recordings from a simulated link."""

import random
from collections import defaultdict
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import Direction, Link, TcpSettings
from pqtls.testbed.link import probe
from pqtls.testbed.link.calibration import (
    blur_faults,
    calibrate,
    direction_faults,
    rate_notes,
    round_trip_ms,
    rtt_faults,
    rtt_notes,
    surprising,
    tcp_faults,
)
from pqtls.testbed.link.loss import loss_chain
from pqtls.testbed.link.measurement import linger_ms, measure, plan
from pqtls.testbed.link.probe import Packet, Recording

ASKED = Direction(delay_ms=40, jitter_ms=10, loss_percent=5, burst_packets=4, rate_kbit=2000)


def simulate(asked, real, seed=0, offset_ms=0, busy_share=0):
    """The plan for `asked`, sent over `real`. A busy host holds a share of the packets back."""
    stream = random.Random(seed)
    share = real.loss_percent / 100
    recovery = 1 / real.burst_packets if real.burst_packets else 1 - share
    bad = defaultdict(lambda: stream.random() < share)
    delayed_ms, ends_ms, flown = defaultdict(float), defaultdict(list), []
    for packet in sorted(plan(asked), key=lambda packet: packet.at_ms):
        state, received_ns = packet.state, None
        if not bad[state]:
            delay_ms = real.delay_ms + stream.uniform(-real.jitter_ms, real.jitter_ms)
            delayed_ms[state] = max(delayed_ms[state], packet.at_ms + delay_ms)
            held_ms = [end for end in ends_ms[state] if end > delayed_ms[state]]
            assert len(held_ms) <= real.queue_packets, "the plan overflows the queue"
            end_ms = max([delayed_ms[state], *held_ms])
            end_ms += packet.size_bytes * 8 / real.rate_kbit if real.rate_kbit else 0
            ends_ms[state] = [*held_ms, end_ms]
            stall_ms = stream.uniform(0, 8) if stream.random() < busy_share else 0
            received_ns = round((end_ms + stall_ms + offset_ms) * 1e6)
        flown.append(Packet(packet, round(packet.at_ms * 1e6), received_ns))
        if stream.random() < (recovery if bad[state] else recovery * share / (1 - share)):
            bad[state] = not bad[state]
    return Recording(real.mtu_bytes, tuple(flown))


def faults(asked, real, seed=0, **conditions):
    """The two ends' clocks are an hour apart."""
    up = simulate(asked, real, seed, 3.6e6, **conditions)
    down = simulate(asked, real, seed + 1, -3.6e6, **conditions)
    found = rtt_faults(Link("x", asked, asked), up, down, 0)
    return [*found, *direction_faults(asked, up, measure(asked, up))]


@st.composite
def directions(draw):
    delay_ms = draw(st.floats(1, 1000))
    return Direction(
        delay_ms=delay_ms,
        jitter_ms=delay_ms * draw(st.sampled_from([0, 0.01, 0.2, 1])),
        loss_percent=draw(st.sampled_from([0, 0.01, 1, 10, 40])),
        burst_packets=draw(st.sampled_from([None, 1, 3, 50])),
        rate_kbit=draw(st.sampled_from([None, 1, 20, 300, 10_000, 100_000])),
        queue_packets=draw(st.sampled_from([1, 2, 10, 1000])),
        mtu_bytes=draw(st.sampled_from([576, 1500, 9000])),
    )


@settings(max_examples=150)
@given(directions(), st.integers(0, 10**6))
def test_a_true_link_passes_by_its_second_try(way, seed):
    assert not faults(way, way, seed) or not faults(way, way, seed + 2)


@settings(max_examples=50)
@given(directions())
def test_the_recording_outlasts_every_packet(way):
    packets = simulate(way, way).packets
    end_ms = packets[-1].planned.at_ms + linger_ms(way, plan(way))
    assert max(packet.received_ns or 0 for packet in packets) <= end_ms * 1e6 + 1


@pytest.mark.parametrize("rate_kbit", [1000, 100_000])
@pytest.mark.parametrize("jitter_ms", [0, 2])
def test_a_busy_host_is_no_fault(rate_kbit, jitter_ms):
    way = Direction(delay_ms=3, jitter_ms=jitter_ms, rate_kbit=rate_kbit)
    assert not faults(way, way, busy_share=0.7)


@pytest.mark.parametrize(("busy_share", "notes"), [(0, 0), (0.7, 1)])
def test_a_round_trip_that_the_host_lengthens_gets_a_note(busy_share, notes):
    way = Direction(delay_ms=3)
    link, recording = Link("x", way, way), simulate(way, way, busy_share=busy_share)
    assert (
        len(list(rtt_notes(link, recording, recording, round_trip_ms(link, recording, recording))))
        == notes
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"delay_ms": 44}, "round trip: asked 80 ms, measured 8"),
        ({"delay_ms": 36}, "round trip: asked 80 ms, measured 7"),
        ({"jitter_ms": 0}, "jitter: asked 10 ms, measured 0.00"),
        ({"jitter_ms": 20}, "jitter: asked 20 ms for both ways together"),
        ({"loss_percent": 0}, "loss: asked 5 %, measured 0.00"),
        ({"loss_percent": 12}, "loss: asked 5 %"),
        ({"burst_packets": None}, "bursts: asked 4 packets, measured 1."),
        ({"rate_kbit": 1800}, "rate: asked 2000 kbit/s, measured 1800"),
        ({"rate_kbit": 2200}, "rate: asked 2000 kbit/s, measured 2200"),
        ({"mtu_bytes": 1400}, "MTU: asked 1500 bytes, measured 1400"),
    ],
)
def test_each_wrong_parameter_is_named(change, words):
    (fault,) = faults(ASKED, replace(ASKED, **change))
    assert fault.startswith(words)


@pytest.mark.parametrize("jitter_ms", [0, 10])
def test_a_missing_rate_limit_is_a_fault(jitter_ms):
    way = Direction(delay_ms=20, jitter_ms=jitter_ms, rate_kbit=2000)
    (fault,) = faults(way, replace(way, rate_kbit=None))
    assert fault.startswith("rate: asked 2000")


def test_one_lost_packet_is_a_fault_on_a_loss_free_link():
    assert surprising(1 / 5000, 0, 5000)


def test_a_receive_window_below_the_initial_window_is_a_fault():
    end = TcpSettings("cubic", 100, 1448, 65535)
    (fault,) = tcp_faults(Link("x", initcwnd=100), end, end)
    assert "144800 bytes" in fault and "only 65535" in fault


@given(st.integers(1, 2000), st.floats(0.0001, 0.9))
def test_chance_is_rarely_surprising(trials, chance):
    counts = [count for count in range(trials + 1) if surprising(count / trials, chance, trials)]
    assert binom.pmf(counts, trials, chance).sum() < 1e-4


@given(st.floats(0.01, 50), st.floats(1, 1000))
def test_the_chain_keeps_the_long_run_share_and_the_burst_length(percent, burst_packets):
    chain = loss_chain(Direction(loss_percent=percent, burst_packets=burst_packets))
    second = chain.first * chain.after_lost + (1 - chain.first) * chain.after_kept
    assert second == pytest.approx(percent / 100) == chain.first
    assert 1 / (1 - chain.after_lost) == pytest.approx(burst_packets)


def test_bursts_too_short_for_the_loss_are_refused():
    with pytest.raises(PqtlsError, match="at least 4"):
        loss_chain(Direction(loss_percent=80, burst_packets=2))


@pytest.mark.parametrize(("busy_share", "count"), [(0, 0), (0.3, 0), (0.9, 1)])
def test_a_host_that_holds_most_packets_up_makes_another_link(busy_share, count):
    way = Direction(delay_ms=5)
    recording = simulate(way, way, busy_share=busy_share)
    assert len(list(blur_faults(Link("x", way, way), recording, recording, 0.05))) == count


@pytest.mark.parametrize("added_ms", [0, 10, 25])
def test_a_link_is_judged_by_what_it_adds_to_a_long_real_path(monkeypatch, added_ms):
    """The path takes 30 ms, the link is to add 10, and the clocks are a day apart."""
    shaping = []

    def play(_client, _server, up, down, _linger_s):
        way_ns = (30 + (added_ms if shaping[-1] else 0)) * 10**6 // 2
        return [
            Recording(1500, tuple(Packet(p, 10**18, 10**18 + way_ns + skew) for p in plan))
            for plan, skew in ((up, 86400 * 10**9), (down, -86400 * 10**9))
        ]

    tcp = TcpSettings("cubic", 10, 1448, 65535)
    monkeypatch.setattr(probe, "play", play)
    monkeypatch.setattr(probe, "read_tcp_settings", lambda *_: (tcp, tcp))
    link = Link("ten", Direction(delay_ms=5), Direction(delay_ms=5))
    if added_ms == 10:
        got = calibrate(None, None, link, shaping.append, real=True)
        assert (got.asked_rtt_ms, got.bare_rtt_ms, got.rtt_ms, got.notes) == (10, 30, 40, ())
    else:
        with pytest.raises(PqtlsError, match=f"asked 10 ms, measured {added_ms}.00 ms"):
            calibrate(None, None, link, shaping.append, real=True)


@pytest.mark.parametrize(
    ("real_kbit", "notes", "blurs"), [(2000, 0, 0), (1800, 1, 0), (1000, 1, 2)]
)
def test_a_rate_a_little_off_gets_a_note_and_far_off_is_another_link(real_kbit, notes, blurs):
    way = Direction(delay_ms=20, rate_kbit=2000)
    recording = simulate(way, replace(way, rate_kbit=real_kbit))
    assert len(list(rate_notes("up", way, measure(way, recording)))) == notes
    assert len(list(blur_faults(Link("x", way, way), recording, recording, 0))) == blurs


@pytest.mark.parametrize(
    ("server", "words"),
    [
        (TcpSettings("reno", 10, 1448, None), "congestion control: asked cubic, got reno"),
        (TcpSettings("cubic", 4, 1460, None), "initial window: asked 10, got 4"),
        (TcpSettings("cubic", 10, 1348, None), "segments: asked an MTU of 1500, got 1348 bytes"),
    ],
)
def test_each_wrong_tcp_setting_is_named(server, words):
    client = TcpSettings("cubic", 10, 1448, 65535)
    assert list(tcp_faults(Link("x"), client, server)) == [f"server's {words}"]
