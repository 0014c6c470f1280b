"""How links are fitted to a path with a small MTU."""

import contextlib
import itertools
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.links import parse_link
from pqtls.testbed.topology.two_hosts.checks.port_check import path_mtu
from pqtls.testbed.topology.two_hosts.mtu import fit_cells, fit_link, judge_mtu


@pytest.mark.parametrize(
    ("asked", "as_if"),
    [
        ("none", "mtu=1280"),
        ("4g", "4g,mtu=1280"),
        ("rtt=50ms,initcwnd=20", "rtt=50ms,mtu=1280,initcwnd=20"),
        ("mtu_up=1000", "mtu_up=1000,mtu_down=1280"),
        ("slow-radio", "slow-radio"),
    ],
)
def test_a_fitted_link_is_the_one_that_the_user_could_have_asked_for(asked, as_if):
    assert fit_link(parse_link(asked), 1280) == parse_link(as_if)


def test_a_link_of_the_users_naming_keeps_that_name_and_shows_the_change():
    fitted = fit_link(parse_link("rtt=50ms,name=rural"), 1420)
    assert (fitted.name, fitted.rtt_ms, fitted.down.mtu_bytes) == ("rural,mtu=1420", 50, 1420)


def test_cells_that_become_alike_are_measured_once():
    cells = resolve(kem="x25519", sig="ed25519", link=["none", "mtu=1280"]).cells
    assert [cell.id for cell in fit_cells(cells, 1280)] == ["x25519-ed25519@mtu=1280"]
    assert fit_cells(cells, 9000) == cells


def test_a_path_below_ipv4s_576_bytes_is_a_problem():
    assert [judge_mtu(size).level for size in (575, 576, 1500)] == ["problem", "ok", "ok"]


@contextlib.contextmanager
def echo_server(passes):
    """On loopback. `passes` gets each IP packet's size, and says whether it is answered."""

    def serve():
        while (said := sock.recvfrom(1 << 16))[0]:
            if passes(len(said[0]) + 28):
                sock.sendto(*said)

    with socket.socket(type=socket.SOCK_DGRAM) as sock, ThreadPoolExecutor(1) as pool:
        sock.bind(("127.0.0.1", 0))
        pool.submit(serve)
        try:
            yield sock.getsockname()
        finally:
            sock.sendto(b"", sock.getsockname())


@pytest.mark.parametrize(
    ("mtu", "most"),
    [(69, 1500), (576, 1500), (1280, 1500), (1499, 1500), (1500, 1500), (1500, 9001)],
)
def test_the_probe_finds_the_size_above_which_packets_vanish(mtu, most):
    with echo_server(lambda size: size <= mtu) as listener:
        assert path_mtu(listener, 68, most) == mtu


def test_an_outage_is_not_taken_for_a_small_mtu():
    count = itertools.count()
    with echo_server(lambda _: not 3 <= next(count) < 25) as listener:
        assert path_mtu(listener, 68, 1500) == 1500
