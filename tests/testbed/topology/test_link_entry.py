"""Where a link can stand in front of the user's server. Nothing here opens a connection."""

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.docker import Engine
from pqtls.testbed.topology.own_server.link_entry import (
    Bridge,
    bridges_of,
    check_listeners,
    published_at,
    refuse_proxy,
)


def test_an_engine_behind_a_proxy_is_refused():
    with pytest.raises(PqtlsError, match="Docker Desktop ends each TCP connection"):
        refuse_proxy(Engine("28.5.1", (), "", 2, 2**32, "6.12", "x86_64", "Docker Desktop"))


def test_only_the_ipv4_subnets_of_bridges_are_joined():
    both = [{"Subnet": "172.17.0.0/16"}, {"Subnet": "fd00::/64"}]
    podman = [{"subnet": "10.88.0.0/16", "gateway": "10.88.0.9"}]
    narrow = {"com.docker.network.driver.mtu": "1400"}
    networks = [
        {"Name": "bridge", "Driver": "bridge", "IPAM": {"Config": both}, "Options": narrow},
        {"Name": "host", "Driver": "host", "IPAM": {"Config": None}},
        {"Name": "lan", "Driver": "macvlan", "IPAM": {"Config": [{"Subnet": "192.0.2.0/24"}]}},
        {"name": "podman", "driver": "bridge", "subnets": podman},
    ]
    assert bridges_of(networks) == [
        Bridge("bridge", "172.17.0.0/16", "172.17.0.1", 1400),
        Bridge("podman", "10.88.0.0/16", "10.88.0.9", 1500),
    ]


@pytest.mark.parametrize("listeners", [["0.0.0.0:443", "[::]:443"], ["*:443"]])
def test_a_socket_for_any_address_is_reached_through_the_gateway(listeners):
    check_listeners(listeners, "127.0.0.1", 443, "172.17.0.1")


@pytest.mark.parametrize(
    ("listeners", "words"),
    [
        ([], "Nothing listens on port 443"),
        (["127.0.0.1:443"], "listen on 0.0.0.0"),
        (["[::ffff:127.0.0.1]:443"], "listen on 0.0.0.0"),
        (["0.0.0.0%lo:443"], "listen on 0.0.0.0"),
        (["[::]:443"], "listen on 0.0.0.0"),
        # The two addresses would lead to different servers.
        (["0.0.0.0:443", "127.0.0.1:443"], "listen on 0.0.0.0 alone"),
        (["0.0.0.0:443", "172.17.0.1:443"], "listen on 0.0.0.0 alone"),
    ],
)
def test_a_socket_that_the_gateway_does_not_lead_to_is_refused(listeners, words):
    with pytest.raises(PqtlsError, match=words):
        check_listeners(listeners, "127.0.0.1", 443, "172.17.0.1")


@pytest.mark.parametrize(
    ("inner", "bound", "port", "expected"),
    [
        ("443/tcp", "0.0.0.0", 8443, "172.18.0.2:443"),
        ("443/tcp", "127.0.0.1", 8443, "172.18.0.2:443"),
        ("443/tcp", "192.0.2.7", 8443, ""),
        ("443/tcp", "0.0.0.0", 443, ""),
        ("443/udp", "0.0.0.0", 8443, ""),
    ],
)
def test_a_published_port_is_traced_to_its_container(inner, bound, port, expected):
    ports = {"80/tcp": None, inner: [{"HostIp": bound, "HostPort": "8443"}]}
    settings = {"Ports": ports, "Networks": {"shop": {"IPAddress": "172.18.0.2"}}}
    assert published_at(settings, "127.0.0.1", port) == expected
