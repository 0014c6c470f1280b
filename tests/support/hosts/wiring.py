"""Other measured networks than a plain Ethernet cable. Each is undone at the end of its block."""

import contextlib


@contextlib.contextmanager
def changed(machine, script, undo):
    machine.run("sh", "-ec", script)
    try:
        yield
    finally:
        machine.run("sh", "-ec", undo)


def _stacked(host, script, top, undo):
    """Moves the host's measured address from eth1 to `top`, which the script makes."""
    address = f"{host.measured_address}/24"
    return changed(
        host,
        f"ip address del {address} dev eth1; {script}; ip address add {address} dev {top}",
        f"{undo}; ip link set eth1 up; ip address add {address} dev eth1",
    )


def on_a_bridge(host):
    script = "ip link add br0 up type bridge; ip link set eth1 master br0"
    return _stacked(host, script, "br0", "ip link del br0")


def on_a_vlan_of_a_bond(host):
    script = """ip link add team up type bond mode active-backup
        ip link set eth1 down; ip link set eth1 master team
        ip link add team.7 up link team type vlan id 7"""
    return _stacked(host, script, "team.7", "ip link del team")


@contextlib.contextmanager
def merging(host):
    """eth1 merges the segments that arrive within a millisecond, as a real card's GRO does."""
    # A veth leaves merging to its peer, if that could have sent one large packet.
    peer = f"ethtool -K {host.name}-eth1 tso"
    own = "ethtool -K eth1 gro {}; echo {} >/sys/class/net/eth1/gro_flush_timeout"
    with (
        changed(host.controller, f"{peer} off", f"{peer} on"),
        changed(host, own.format("on", 1_000_000), own.format("off", 0)),
    ):
        yield


@contextlib.contextmanager
def narrow_interfaces(rig, mtu_bytes):
    """As over a VPN."""
    script = "ip link set eth1 mtu"
    with (
        changed(rig.client, f"{script} {mtu_bytes}", f"{script} 1500"),
        changed(rig.server, f"{script} {mtu_bytes}", f"{script} 1500"),
    ):
        yield


def narrow_hop(rig, mtu_bytes):
    """Both hosts believe in 1,500 bytes, and larger packets than these vanish on their way down."""
    rule = f"INPUT -i eth1 -m length ! --length 0:{mtu_bytes} -j DROP"
    return changed(rig.client, f"iptables -I {rule}", f"iptables -D {rule}")
