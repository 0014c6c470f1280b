"""The emulator, the ends and calibration, in containers that are confined as the lab's are."""

from dataclasses import replace

import pytest
import yaml
from scipy.stats import binom

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import LINK_STATES, UNSHAPED, Direction, Link
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.link import END_SYSCTLS, LINK_SYSCTLS, Network
from pqtls.testbed.link.probe import Planned
from tests.conftest import ROOT
from tests.support.link.behaviour import (
    LinkBehaviour,
    arrived,
    assert_one_queue_when_shared,
    both_ways,
    send,
)
from tests.support.link.containers import containers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nodes(image):
    with containers(image) as nodes:
        yield nodes


@pytest.fixture
def network(nodes):
    with Network(nodes.client, nodes.server, nodes.link, "emulator") as network:
        yield network


def emulators(nodes):
    """The process ids of the emulator in this test's own link container."""
    listing = nodes.link.node.run("sh", "-c", "grep -s '' /proc/[0-9]*/comm || true").decode()
    return [line.split("/")[2] for line in listing.splitlines() if line.endswith(":pqtls-link")]


def signal_emulator(nodes, name):
    (process_id,) = emulators(nodes)
    nodes.link.node.run("sh", "-c", 'kill -s "$0" "$1"', name, process_id)


class TestEmulator(LinkBehaviour):
    pass


def test_an_outage_takes_close_packets_together_and_is_over_by_the_time_of_a_retry(network):
    link = both_ways(loss_percent=30, burst_ms=50)
    times_ms = {"first": 0, "soon": 1, "retry": 1000}
    packets = [
        Planned(at_ms + state / 5, state, purpose=name)
        for name, at_ms in times_ms.items()
        for state in range(LINK_STATES)
    ]
    for way in send(network, link, packets, 0.5):
        lost = [packet.planned for packet in way if not packet.received_ns]
        first, soon, retry = ({p.state for p in lost if p.purpose == name} for name in times_ms)
        for count, trials in ((len(first), LINK_STATES), (len(first & retry), len(first))):
            low, high = binom.interval(1 - 1e-6, trials, 0.3)
            assert low <= count <= high
        assert len(first & soon) > 0.8 * len(first)


def test_calibration_measures_outages_and_the_rate_despite_them(network):
    link = both_ways(delay_ms=20, jitter_ms=5, loss_percent=10, burst_ms=50, rate_kbit=500)
    network.apply(link, 1)
    got = network.calibrate(link)
    for way in (got.up, got.down):
        assert 7 < way.loss_percent < 13 and 35 < way.burst_ms < 70 and way.burst_packets is None
        assert 450 < way.rate_kbit < 550


def test_the_compose_file_sets_the_sysctls_that_shaping_needs():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    for name, needed in (("client", END_SYSCTLS), ("server", END_SYSCTLS), ("link", LINK_SYSCTLS)):
        assert needed.items() <= {(k, str(v)) for k, v in services[name]["sysctls"].items()}


def test_offloads_are_off_on_every_node(nodes, network):
    for each in (nodes.client, nodes.server, nodes.link):
        features = each.node.run("ethtool", "-k", "eth0").decode()
        for name in ("tcp-segmentation", "generic-segmentation", "generic-receive"):
            assert f"{name}-offload: off" in features


def test_an_unshaped_link_leaves_the_link_container_out(nodes, network):
    network.apply(both_ways(delay_ms=500), 1)
    network.apply(UNSHAPED, 1)
    assert b"via" not in nodes.client.node.run("ip", "route", "get", nodes.server.address)
    got = network.calibrate(UNSHAPED)
    assert got.backend is None and got.rtt_ms < 100
    assert (got.server_tcp.congestion, got.server_tcp.initcwnd) == ("cubic", 10)


def test_a_shaped_link_is_refused_without_a_link_node(nodes):
    with Network(nodes.client, nodes.server, None) as network:
        assert network.backend is None
        with pytest.raises(PqtlsError, match="link container"):
            network.apply(both_ways(delay_ms=5), 1)


@pytest.mark.parametrize(
    ("link", "words"),
    [
        (Link("x", congestion="nosuch"), "no congestion control 'nosuch'. Choose from .*reno"),
        (Link("x", congestion="cubic mtu 600"), "no congestion control 'cubic mtu 600'"),
        (Link("x", Direction(mtu_bytes=9001)), "9001 bytes, but .* only 9000"),
    ],
)
def test_a_link_that_the_lab_cannot_make_is_refused(network, link, words):
    with pytest.raises(PqtlsError, match=words):
        network.apply(link, 1)


@pytest.mark.parametrize(
    ("applied", "words"),
    [
        (both_ways(delay_ms=60, rate_kbit=500), r"round trip: asked 40 ms, measured 1\d\d"),
        (both_ways(delay_ms=20), "down rate: asked 500 kbit/s, measured"),
        (replace(both_ways(delay_ms=20), initcwnd=4), "initial window: asked 10, got 4"),
    ],
)
def test_calibration_stops_at_another_link(network, applied, words):
    network.apply(applied, 1)
    with pytest.raises(PqtlsError, match=words):
        network.calibrate(both_ways(delay_ms=20, rate_kbit=500))


def test_a_dead_emulator_is_reported_and_lets_nothing_through(nodes, network):
    link = both_ways(delay_ms=5)
    network.apply(link, 1)
    signal_emulator(nodes, "KILL")
    assert not arrived(network.play([Planned(100, 0)], [], 0.3)[0].packets)
    for step in (network.check, lambda: network.apply(link, 2)):
        with pytest.raises(PqtlsError, match="emulator has stopped"):
            step()


def test_an_overflow_of_the_emulators_device_is_reported(nodes, network):
    network.apply(both_ways(delay_ms=5), 1)
    nodes.link.node.run("ip", "link", "set", "pqtls0", "txqueuelen", "10")
    signal_emulator(nodes, "STOP")
    network.play([Planned(i, 0) for i in range(50)], [], 0)
    signal_emulator(nodes, "CONT")
    with pytest.raises(PqtlsError, match=r"dropped 4\d packets"):
        network.check()


def test_under_load_all_connections_share_one_queue(network):
    assert_one_queue_when_shared(network)


def test_closing_the_network_ends_the_emulator(nodes, network):
    assert emulators(nodes)
    network.close()
    assert not emulators(nodes)


@pytest.mark.parametrize("line", ["1 2 3", "nan" + " 0" * 35, "1 -1" + " 0" * 34, "0 " * 37])
def test_the_emulator_refuses_a_malformed_link(nodes, line):
    with pytest.raises(CommandError, match="expected"):
        nodes.link.node.run("pqtls-link", "trial0", "192.0.2.1", stdin=f"{line}\n".encode())
