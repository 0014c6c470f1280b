"""Calibration of outages in time, on recordings from a simulated link."""

import random
from dataclasses import replace
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.model.link import Direction
from pqtls.testbed.link.calibration import direction_faults
from pqtls.testbed.link.measurement import linger_ms, measure, plan
from pqtls.testbed.link.probe import Packet, Recording

ASKED = Direction(delay_ms=40, jitter_ms=5, loss_percent=5, burst_ms=50, rate_kbit=2000)


class State:
    """Up and out by turns, which is another construction than the emulator's."""

    def __init__(self, way, stream):
        share = way.loss_percent / 100
        self.stream, self.out = stream, stream.random() < share
        self.mean_ms = {True: way.burst_ms, False: way.burst_ms * (1 - share) / share}
        self.until_ms = stream.expovariate(1 / self.mean_ms[self.out])
        self.delayed_ms = self.idle_ms = 0.0

    def is_out(self, at_ms):
        if at_ms - self.until_ms > 50 * self.mean_ms[True] + self.mean_ms[False]:
            self.until_ms = at_ms - 50 * self.mean_ms[True] - self.mean_ms[False]
        while self.until_ms < at_ms:
            self.out = not self.out
            self.until_ms += self.stream.expovariate(1 / self.mean_ms[self.out])
        return self.out


def simulate(asked, real, seed=0):
    stream, states, flown = random.Random(seed), {}, []
    for packet in sorted(plan(asked), key=lambda packet: packet.at_ms):
        state = states[packet.state] = states.get(packet.state) or State(real, stream)
        delay_ms = real.delay_ms + stream.uniform(-real.jitter_ms, real.jitter_ms)
        state.delayed_ms = max(state.delayed_ms, packet.at_ms + delay_ms)
        sending_ms = packet.size_bytes * 8 / real.rate_kbit if real.rate_kbit else 0
        state.idle_ms = max(state.idle_ms, state.delayed_ms) + sending_ms
        received_ns = None if state.is_out(state.idle_ms) else round(state.idle_ms * 1e6)
        flown.append(Packet(packet, round(packet.at_ms * 1e6), received_ns))
    return Recording(real.mtu_bytes, tuple(flown))


def faults(asked, real, seed=0):
    recording = simulate(asked, real, seed)
    return list(direction_faults(asked, recording, measure(asked, recording)))


DIRECTIONS = st.builds(
    Direction,
    delay_ms=st.just(200),
    jitter_ms=st.sampled_from([0, 2, 20, 200]),
    loss_percent=st.sampled_from([0.01, 0.5, 5, 40, 90]),
    burst_ms=st.sampled_from([1, 10, 50, 1000, 60_000]),
    rate_kbit=st.sampled_from([None, 20, 300, 10_000]),
)


@settings(max_examples=30)
@given(DIRECTIONS, st.integers(0, 10**6))
def test_true_outages_pass_by_the_second_try_and_take_under_two_seconds_to_probe(way, seed):
    assert not faults(way, way, seed) or not faults(way, way, seed + 1)
    packets = plan(way)
    assert max(p.at_ms for p in packets) + linger_ms(way, packets) - way.delay_ms < 2000


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"loss_percent": 2}, "loss: asked 5 %"),
        ({"loss_percent": 10}, "loss: asked 5 %"),
        ({"burst_ms": 1}, "outages: asked 50 ms, measured "),
        ({"burst_ms": 20}, "outages: asked 50 ms, measured "),
        ({"burst_ms": 150}, "outages: asked 50 ms, measured 1"),
        ({"rate_kbit": 1800}, "rate: asked 2000 kbit/s, measured 1800"),
    ],
)
def test_each_wrong_parameter_is_named(change, words):
    (fault,) = faults(ASKED, replace(ASKED, **change))
    assert fault.startswith(words)


@pytest.mark.parametrize("jitter_ms", [0, 30])
def test_the_estimates_centre_on_the_truth_whatever_the_jitter(jitter_ms):
    way = replace(ASKED, jitter_ms=jitter_ms, loss_percent=20)
    got = [measure(way, simulate(way, way, seed)) for seed in range(6)]
    assert fmean(each.burst_ms for each in got) == pytest.approx(50, rel=0.06)
    assert fmean(each.loss_percent for each in got) == pytest.approx(20, rel=0.04)


@pytest.mark.parametrize("burst_ms", [1, 60_000])
def test_a_length_that_the_probe_cannot_resolve_is_unknown(burst_ms):
    way = replace(ASKED, burst_ms=burst_ms)
    assert [measure(way, simulate(way, way, seed)).burst_ms for seed in range(4)] == [None] * 4
