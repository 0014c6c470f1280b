"""How a container reaches the user's server, or why no link can stand in front of that server."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from ipaddress import ip_address, ip_network
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import UNSHAPED
from pqtls.testbed.console import say
from pqtls.testbed.engine.docker import Engine, ensure_engine
from pqtls.testbed.engine.node import HOST, CommandError, Node
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.values.address import as_ip
from pqtls.testbed.topology.two_hosts.mtu import DEFAULT_BYTES, fit_cells

DEFAULT_NETWORKS = ("bridge", "podman")
DOCKERS_MTU = "com.docker.network.driver.mtu"
# How `ss` names a socket that takes IPv4 connections to any address.
ANY_ADDRESS = ("0.0.0.0", "*", "[::ffff:0.0.0.0]")


@dataclass(frozen=True)
class Bridge:
    """One IPv4 subnet of one of the engine's networks."""

    name: str
    subnet: str
    gateway: str  # This machine's address on it.
    mtu_bytes: int = DEFAULT_BYTES


@dataclass(frozen=True)
class Entry:
    network: str  # The engine's, which the link's container joins.
    ip: str  # The server's address as seen from there.


def refuse_proxy(engine: Engine) -> None:
    if engine.proxy:
        raise PqtlsError(
            f"No link can stand in front of your server here: {engine.proxy} ends each TCP "
            "connection in a proxy, so the link would carry the proxy's segments and window. Use "
            "Docker Engine as root on Linux, or leave the link out."
        )


def bridges_of(networks: Iterable[Mapping[str, Any]]) -> list[Bridge]:
    """From what `network inspect` prints. Podman has other keys than Docker, in lower case."""
    found = []
    for network in map(_lowered, networks):
        ranges = network.get("subnets") or network.get("ipam", {}).get("Config") or ()
        options = network.get("options") or {}
        mtu_bytes = int(options.get(DOCKERS_MTU) or options.get("mtu") or 0) or DEFAULT_BYTES
        for each in map(_lowered, ranges if network["driver"] == "bridge" else ()):
            if (subnet := ip_network(each["subnet"], strict=False)).version == 4:
                gateway = each.get("gateway") or str(subnet[1])
                found.append(Bridge(network["name"], str(subnet), gateway, mtu_bytes))
    return found


def _lowered(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in keys.items()}


def _inspect_all(kind: str) -> Iterator[dict[str, Any]]:
    for name in HOST.run("docker", kind, "ls", "--quiet").decode().split():
        with suppress(CommandError):  # It may have been removed since.
            yield from json.loads(HOST.run("docker", kind, "inspect", name))


def _bridge_to(host: str) -> Bridge:
    """The engine keeps its networks apart, so a server in a container is reached from its own."""
    bridges, address = bridges_of(_inspect_all("network")), as_ip(host)
    own = [each for each in bridges if address and address in ip_network(each.subnet)]
    if found := own or [each for each in bridges if each.name in DEFAULT_NETWORKS]:
        return found[0]
    raise PqtlsError(
        "A link in front of your server needs the engine's default bridge network, which is "
        "switched off here. Switch it on, or leave the link out."
    )


def fit_to_bridge(scenario: Scenario) -> Scenario:
    """With links whose packets the engine's network can carry, if the server is the user's own."""
    if not scenario.server or all(cell.link == UNSHAPED for cell in scenario.cells):
        return scenario
    refuse_proxy(ensure_engine())
    mtu_bytes = _bridge_to(scenario.server.host).mtu_bytes
    if (cells := fit_cells(scenario.cells, mtu_bytes)) != scenario.cells:
        say(f"The engine's network has an MTU of {mtu_bytes} bytes, so links get mtu={mtu_bytes}.")
    return replace(scenario, cells=cells)


def find_entry(host: Node, ip: str, port: int, protocols: Collection[str] = ("tcp",)) -> Entry:
    """`host` is on this machine's own network. `protocols` has `tcp`, `udp` or both."""
    bridge = _bridge_to(ip)
    if json.loads(host.run("ip", "-j", "route", "get", ip))[0].get("type") == "local":
        _refuse_published_port(ip, port, protocols)
    if not ip_address(ip).is_loopback:
        return Entry(bridge.name, ip)
    listings = [host.run("ss", f"--{each}", "-Hln", f"sport = :{port}") for each in protocols]
    # If only one of the two is served, the survey says so.
    for listing in list(filter(None, listings)) or [b""]:
        listeners = [line.split()[3] for line in listing.decode().splitlines()]
        check_listeners(listeners, ip, port, bridge.gateway)
    return Entry(bridge.name, bridge.gateway)


def check_listeners(listeners: Iterable[str], ip: str, port: int, gateway: str) -> None:
    """Raises unless the gateway's address leads to the same socket as the loopback address does."""
    bound = {each.rpartition(":")[0] for each in listeners}
    if not bound:
        raise PqtlsError(
            f"Nothing listens on port {port} of this machine. Check the port, and that the server "
            "is running."
        )
    own = {form for each in (ip, gateway) for form in (each, f"[::ffff:{each}]")}
    if bound & own or bound.isdisjoint(ANY_ADDRESS):
        raise PqtlsError(
            f"Port {port} listens on {' and '.join(sorted(bound))}. Behind a link, the client is "
            "in a container's network, which does not reach this machine's loopback. Have the "
            f"server listen on 0.0.0.0 alone; or have it listen on {gateway}, and give --server "
            "that address."
        )


def _refuse_published_port(ip: str, port: int, protocols: Collection[str]) -> None:
    """The engine passes a container's connection to such a port through a proxy."""
    for state in _inspect_all("container"):
        if address := published_at(state["NetworkSettings"], ip, port, protocols):
            raise PqtlsError(
                f"Port {port} is published by the container {state['Name'].lstrip('/')}, through "
                "a proxy that stands in for each client. For a link, name the container itself: "
                f"--server {address}, with --server-name for the name in its certificate."
            )


def published_at(
    settings: Mapping[str, Any], ip: str, port: int, protocols: Collection[str] = ("tcp",)
) -> str:
    """The container's own address and port, if this machine's lead there."""
    for inner, bindings in (settings.get("Ports") or {}).items():
        number, _, protocol = inner.partition("/")
        outer = {(each["HostIp"] or "0.0.0.0", each["HostPort"]) for each in bindings or ()}
        if protocol in protocols and outer & {(ip, str(port)), ("0.0.0.0", str(port))}:
            addresses = (each["IPAddress"] for each in (settings.get("Networks") or {}).values())
            return f"{next(addresses, 'ADDRESS')}:{number}"
    return ""
