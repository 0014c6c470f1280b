"""Podman's lab is docker-compose.yml. test_other_engines.py runs it with a real Podman."""

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.compose import read_lab
from pqtls.testbed.engine.podman import lab_commands

VARIABLES = {"PQTLS_RUN": "ab", "PQTLS_COMMAND": "sleep infinity"}


def commands(lab=None, cpu_shares=True):
    lab = lab or read_lab("image:1", ("client", "link", "server"))
    return lab_commands(lab, VARIABLES, "wire", cpu_shares=cpu_shares)


def test_the_lab_is_as_closed_as_compose_makes_it():
    network, *services = commands()
    assert {"--internal=true", "--label=pqtls.run=ab"} <= set(network)
    confined = {"--cap-drop=ALL", "--read-only=true", "--security-opt=no-new-privileges:true"}
    for role, argv in zip(("client", "link", "server"), services, strict=True):
        assert {*confined, f"--name=pqtls-ab-{role}", "--network=wire"} <= set(argv)
        assert ("--cap-add=NET_RAW" in argv) == (role == "client")
        assert argv[-3:] == ("image:1", "sleep", "infinity")


def test_a_value_stays_one_argument_and_an_unset_variable_takes_its_default():
    client = commands()[1]
    assert "--sysctl=net.ipv4.tcp_rmem=4096 8388608 33554432" in client
    assert "--user=nobody" in client


def test_a_cpu_share_is_asked_for_only_where_it_can_be_given():
    assert set(commands()[2]) - set(commands(cpu_shares=False)[2]) == {"--cpu-shares=16384"}


def test_a_key_without_an_option_is_refused_and_not_dropped():
    lab = read_lab("image:1", ("client",))
    lab["services"]["client"]["mem_limit"] = "1g"
    with pytest.raises(PqtlsError, match="cannot give Podman the key `mem_limit`"):
        commands(lab)
