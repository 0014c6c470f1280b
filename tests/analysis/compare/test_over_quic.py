"""`compare` and `check` on cells that lack a figure because of their transport."""

import pytest

from tests.support.command import pqtls
from tests.support.dashboard.runs import around, cell, quic_cell, write_run

TCP = cell("x25519", "ed25519", around(100), tcp_ms=50)
QUIC = quic_cell("x25519", "ed25519", 50, 5000)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("quic") / "run", [TCP, QUIC])


def test_quic_has_no_time_of_tcps_however_many_attempts_it_gets(both):
    done = pqtls("compare", both, both, "--metric", "tcp_ms")
    assert "1 unchanged, 1 no such time" in done.stderr and "-n" not in done.stderr


def test_runs_over_different_transports_are_told_how_to_meet(tmp_path):
    runs = write_run(tmp_path / "tcp", [TCP]), write_run(tmp_path / "quic", [QUIC])
    assert "--transport tcp,quic" in pqtls("compare", *runs, status=2).stderr


@pytest.mark.parametrize(("rule", "over"), [("tcp_ms_p50<99", "QUIC"), ("retry_bytes<9", "TCP")])
def test_a_rule_says_that_the_transport_left_its_figure_empty(both, rule, over):
    done = pqtls("check", both, "--expect", rule, status=1)
    assert f"the cell is over {over}" in done.stdout + done.stderr
