"""Where each engine puts the client of a run against the user's server."""

from dataclasses import replace

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.docker import Engine
from pqtls.testbed.topology.own_server.placement import place_client

DOCKER = Engine("28.5.1", (), "", 2, 2**32, "6.12", "x86_64", "Ubuntu 24.04")
DESKTOP = replace(DOCKER, os="Docker Desktop")
ROOTLESS = replace(DOCKER, rootless=True)
NEWEST = replace(ROOTLESS, version="29.5.0")
PODMAN = replace(ROOTLESS, version="5.4.2", product="Podman")


@pytest.mark.parametrize(
    ("engine", "host", "interface", "network", "proxy"),
    [
        (DOCKER, "192.0.2.7", "eth0", "host", ""),
        (replace(PODMAN, rootless=False), "localhost", "lo", "host", ""),
        (DESKTOP, "192.0.2.7", "eth0", "host", "Docker Desktop"),
        (DESKTOP, "localhost", "lo", "host", "Docker Desktop"),
        (ROOTLESS, "192.0.2.7", "tap0", "host", "rootless Docker"),
        (ROOTLESS, "localhost", "lo", "host", ""),
        (NEWEST, "192.0.2.7", "eth0", None, "rootless Docker"),
        (PODMAN, "shop.test", "eth0", None, "rootless Podman"),
        (PODMAN, "::1", "lo", "pasta:-T,443,-U,443", "rootless Podman"),
    ],
)
def test_the_client_can_capture_and_a_proxy_is_known(
    engine, host, interface, network, proxy, monkeypatch
):
    monkeypatch.setattr("sys.platform", "linux")
    placement = place_client(engine, host, 443)
    options = dict(option.partition("=")[::2] for option in placement.options)
    assert (options.get("--network"), placement.proxy_on(interface)) == (network, proxy)


def test_a_loopback_that_is_out_of_reach_is_refused_with_a_remedy():
    with pytest.raises(PqtlsError, match="Give --server another address"):
        place_client(NEWEST, "127.0.0.1", 443)


def test_any_engine_on_a_mac_is_in_a_virtual_machine(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    assert place_client(DOCKER, "192.0.2.7", 443).proxy_on("eth0") == "Docker's virtual machine"
