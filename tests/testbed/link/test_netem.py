"""Real netem: in containers where the host's kernel has it, and else in a virtual machine."""

import contextlib
from dataclasses import replace

import pytest
from scipy.stats import kstest, uniform

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.cell import Cell
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.link import Network
from pqtls.testbed.link.network import backend_for
from pqtls.testbed.link.probe import Planned
from tests.conftest import cannot_run
from tests.support.link.behaviour import (
    STATES,
    LinkBehaviour,
    assert_one_queue_when_shared,
    both_ways,
    delay_ms,
    send,
)
from tests.support.link.containers import containers
from tests.support.link.handshakes import handshaker
from tests.support.vm.machine import machine

pytestmark = pytest.mark.slow

# The first three counts are those of captures made with upstream oqs-provider. The others follow
# from the server's flight: under 1,000 bytes, and over 16,000 against a window of 14,480.
# All sign quickly: after a pause longer than its retransmission timer, TCP starts slowly again.
ROUND_TRIPS = {
    ("mlkem768", "falcon1024"): 1,
    ("mlkem768", "mldsa87"): 2,
    ("frodo640aes", "p256_falcon512"): 1,
    ("x25519", "ecdsap256"): 1,
    ("frodo640aes", "mldsa44"): 2,
}
SLOW = both_ways(delay_ms=50, rate_kbit=250)
CELLS = [
    Cell(shipped_catalogue()["kem"][kem], shipped_catalogue()["sig"][sig], both_ways(delay_ms=50))
    for kem, sig in ROUND_TRIPS
]


def network_of(nodes, backend=None):
    return Network(nodes.client, nodes.server, nodes.link, backend)


@pytest.fixture(scope="module")
def nodes(image):
    with contextlib.ExitStack() as stack:
        nodes = stack.enter_context(containers(image))
        with network_of(nodes) as network:
            has_netem = network.backend == "netem"
        if not has_netem:
            stack.close()
            if ensure_engine().architecture != "x86_64":
                cannot_run("the host has no netem, and the virtual machine needs an x86-64 host")
            nodes = stack.enter_context(machine(image))
        yield nodes


@pytest.fixture(scope="class")
def network(nodes):
    with network_of(nodes) as network:
        assert network.backend == "netem"
        yield network


@pytest.fixture(scope="module")
def results(image, nodes):
    results = {}
    with handshaker(image, nodes, CELLS) as measure:
        for backend in ("netem", "emulator"):
            with network_of(nodes, backend) as network:
                results[backend] = {
                    "cells": [measure(network, cell, 1) for cell in CELLS],
                    "slow": measure(network, replace(CELLS[1], link=SLOW), 3),
                }
    return results


class TestNetem(LinkBehaviour):
    def test_the_loss_of_a_qdisc_is_reported(self, nodes, network):
        network.apply(both_ways(delay_ms=5), 1)
        nodes.link.node.run("tc", "qdisc", "del", "dev", "eth0", "parent", "10:1")
        with pytest.raises(PqtlsError, match="qdiscs are gone"):
            network.check()

    # netem's own draw is at its most lopsided at the first, and is capped below the second.
    @pytest.mark.parametrize("jitter_ms", [1430, 4000])
    def test_jitter_is_uniform_however_large(self, network, jitter_ms):
        link, packets = (
            both_ways(delay_ms=jitter_ms, jitter_ms=jitter_ms),
            [Planned(s, s) for s in STATES],
        )
        ways = (
            way for seed in (1, 2) for way in send(network, link, packets, jitter_ms / 450, seed)
        )
        delays_ms = [delay_ms(packet) for way in ways for packet in way]
        print(f"mean delay {sum(delays_ms) / len(delays_ms):.0f} ms, asked {jitter_ms}")
        assert kstest(delays_ms, uniform(0, 2 * jitter_ms).cdf).pvalue > 1e-6

    def test_a_run_with_more_jitter_than_netem_can_give_takes_the_emulator(self, network):
        most, beyond = (both_ways(delay_ms=9000, jitter_ms=ms) for ms in (8589, 8591))
        assert (backend_for([most]), backend_for([most, beyond])) == (None, "emulator")
        with pytest.raises(PqtlsError, match="Use the emulator"):
            network.apply(beyond, 1)

    def test_a_run_with_outages_in_time_takes_the_emulator(self, network):
        packets = both_ways(loss_percent=5, burst_packets=3)
        timed = replace(packets, down=both_ways(loss_percent=5, burst_ms=3).down)
        assert (backend_for([packets]), backend_for([packets, timed])) == (None, "emulator")
        with pytest.raises(PqtlsError, match="outages in time"):
            network.apply(timed, 1)


def test_under_load_all_connections_share_one_queue(nodes):
    with network_of(nodes, "netem") as network:
        assert_one_queue_when_shared(network)


def test_both_backends_give_the_known_round_trips(results):
    for result in results.values():
        counts = [rows["round_trips"].item() for rows in result["cells"]]
        assert counts == list(ROUND_TRIPS.values())


def test_both_backends_take_the_same_time_on_a_slow_link(results):
    # A busy host only adds time, so the quickest handshake is the link's own.
    netem_ms, emulator_ms = (result["slow"]["connect_ms"].min() for result in results.values())
    print(f"netem {netem_ms:.1f} ms, emulator {emulator_ms:.1f} ms")
    assert netem_ms == pytest.approx(emulator_ms, rel=0.05)
    # Two round trips, and the handshake's 15,103 bytes of TLS records at 250 kbit/s.
    assert netem_ms > 200 + 15103 * 8 / 250
