"""What the link's parameters mean. Each backend's test module runs these on its `network`.

They count packets where they can, and leave wide margins where they must look at times.
"""

import json
from dataclasses import asdict
from statistics import median

import pytest
from scipy.stats import binom

from pqtls.analysis.model.link import LINK_STATES, Direction, Link
from pqtls.testbed.link.probe import Planned

STATES = range(128)


def both_ways(**parameters):
    return Link("test", Direction(**parameters), Direction(**parameters))


def send(network, link, packets, linger_s, seed=1):
    """The packets that flew up, and those that flew down."""
    network.apply(link, seed)
    up, down = network.play(packets, packets, linger_s)
    network.check()
    return up.packets, down.packets


def arrived(packets, state=None):
    return [p for p in packets if p.received_ns and state in (None, p.planned.state)]


def delay_ms(packet):
    """The nodes of a test share one clock."""
    return (packet.received_ns - packet.sent_ns) / 1e6


class LinkBehaviour:
    def test_calibration_finds_each_direction_as_asked(self, network):
        up = Direction(delay_ms=20, rate_kbit=20, mtu_bytes=576, loss_percent=10, burst_packets=3)
        down = Direction(delay_ms=180, jitter_ms=60, rate_kbit=100, mtu_bytes=2000, queue_packets=9)
        link = Link("lopsided", up, down, initcwnd=16, congestion="reno")
        network.apply(link, 1)
        got = json.loads(json.dumps(asdict(network.calibrate(link)), allow_nan=False))
        assert got["backend"] == network.backend
        assert 170 < got["rtt_ms"] < 240
        assert 18 < got["up"]["rate_kbit"] < 22 and 90 < got["down"]["rate_kbit"] < 110
        assert 5 < got["up"]["loss_percent"] < 15 and got["down"]["lost"] == 0
        assert (got["up"]["mtu_bytes"], got["down"]["mtu_bytes"]) == (576, 2000)
        # Less the IP and TCP headers, with timestamps.
        assert (got["client_tcp"]["mss_bytes"], got["server_tcp"]["mss_bytes"]) == (524, 1948)
        assert (got["server_tcp"]["congestion"], got["server_tcp"]["initcwnd"]) == ("reno", 16)

    def test_each_direction_has_its_own_delay(self, network):
        link = Link("test", Direction(delay_ms=30), Direction(delay_ms=200))
        up, down = send(network, link, [Planned(10 * i, i) for i in range(20)], 1)
        assert 30 <= min(map(delay_ms, up)) < 35
        assert 200 <= min(map(delay_ms, down)) < 205

    def test_no_two_states_share_a_queue(self, network):
        # Each state has room for one packet being sent and one waiting, and is offered three.
        packets = [Planned(s / 2, s, 1000) for s in range(LINK_STATES) for _ in range(3)]
        for way in send(network, both_ways(rate_kbit=8, queue_packets=1), packets, 3.5):
            assert [len(arrived(way, s)) for s in range(LINK_STATES)] == [2] * LINK_STATES

    def test_the_rate_counts_ip_bytes(self, network):
        # 40 bytes take 100 ms. With an Ethernet header they would take 135.
        for way in send(network, both_ways(rate_kbit=3.2), [Planned(0, 7, 40)] * 12, 2):
            times_ns = [packet.received_ns for packet in way]
            spans_ms = [(b - a) / 1e6 for a, b in zip(times_ns, times_ns[6:], strict=False)]
            assert 570 < median(spans_ms) < 630

    def test_packets_in_flight_take_no_room_in_the_queue(self, network):
        link = both_ways(delay_ms=1500, rate_kbit=1000, queue_packets=5)
        for way in send(network, link, [Planned(100 * i, 3) for i in range(12)], 2.2):
            assert len(arrived(way)) == 12

    def test_a_flight_may_exceed_netems_default_limit_of_1000(self, network):
        network.apply(both_ways(delay_ms=1000), 1)
        _, down = network.play([], [Planned(i / 2, 9) for i in range(1100)], 2)
        assert len(arrived(down.packets)) == 1100

    def test_jitter_spreads_packets_and_never_reorders_them(self, network):
        packets = [Planned(4 * turn, state) for turn in range(5) for state in range(40)]
        for way in send(network, both_ways(delay_ms=200, jitter_ms=150), packets, 1):
            for state in range(40):
                times_ns = [packet.received_ns for packet in arrived(way, state)]
                assert len(times_ns) == 5 and times_ns == sorted(times_ns)
            firsts_ms = sorted(delay_ms(packet) for packet in way[:40])
            assert 50 <= firsts_ms[0] < 150 and firsts_ms[-1] > 250

    def test_burst_loss_holds_from_a_states_first_packet_and_comes_in_bursts(self, network):
        packets = [Planned(len(STATES) * turn + s, s) for turn in range(2) for s in STATES]
        link = both_ways(loss_percent=40, burst_packets=20)
        pairs = [
            (first.received_ns is None, second.received_ns is None)
            for way in send(network, link, packets, 0.7)
            for first, second in zip(way[: len(STATES)], way[len(STATES) :], strict=True)
        ]
        again = [second for first, second in pairs if first]
        low, high = binom.interval(1 - 1e-6, len(pairs), 0.4)
        assert low <= len(again) <= high
        assert sum(again) >= binom.ppf(1e-6, len(again), 1 - 1 / 20)

    def test_a_seed_fixes_the_losses(self, network):
        if network.seeded is False:
            pytest.skip("this kernel's netem takes no seed")
        packets = [Planned(state, state) for state in STATES]

        def losses(seed):
            ways = send(network, both_ways(loss_percent=30), packets, 0.7, seed)
            return [[packet.received_ns is None for packet in way] for way in ways]

        up, down = losses(5)
        low, high = binom.interval(1 - 1e-6, 2 * len(STATES), 0.3)
        assert low <= sum(up + down) <= high and up != down
        assert losses(5) == [up, down] != losses(6)

    def test_a_new_block_does_not_wait_behind_the_last_ones_backlog(self, network):
        link = both_ways(rate_kbit=8)
        send(network, link, [Planned(0, 1, 1000)] * 100, 0)  # 100 s of it.
        for way in send(network, link, [Planned(0, 1)], 1):
            assert arrived(way)

    def test_a_kept_state_stays_on_its_old_link_with_its_backlog(self, network):
        states = (0, 37, 38, LINK_STATES - 1)
        packets = [Planned(0, state) for state in states]
        network.apply(both_ways(rate_kbit=8), 1)
        network.play(*[[Planned(0, 37, 1000)] * 100] * 2, 0)  # 100 s of it.
        network.apply(both_ways(loss_percent=100), 2, keep=(37, LINK_STATES - 1))
        for way in network.play(packets, packets, 0.4):
            assert [p.planned.state for p in arrived(way.packets)] == [LINK_STATES - 1]
        network.apply(both_ways(delay_ms=1), 3, keep=(38,))
        for way in network.play(packets, packets, 0.4):
            assert [p.planned.state for p in arrived(way.packets)] == [0, 37, LINK_STATES - 1]
        network.check()  # The kept state's losses were asked for.


def assert_one_queue_when_shared(network):
    """The link stays shared."""
    network.share([0])
    packets = [Planned(state / 40, state, 1000) for state in range(0, LINK_STATES, 3)]
    for way in send(network, both_ways(rate_kbit=8, queue_packets=2), packets, 3.6):
        assert len(arrived(way)) == 3  # One being sent, and two waiting.
