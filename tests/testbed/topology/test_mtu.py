"""How links are fitted to a path with a small MTU."""

import pytest

from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.links import parse_link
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
