"""A host's network and containers, without the counters and timers that change by themselves."""

import json
import re

LINK_FIELDS = ("mtu", "qdisc", "txqlen", "master", "promiscuity", "gso_max_size", "gso_max_segs")
SYSCTL_FOLDERS = ("/proc/sys/net/core", "/proc/sys/net/ipv4", "/proc/sys/net/ipv6")
# The kernel draws this key when the first socket listens.
NOT_SETTINGS = ("tcp_fastopen_key",)


def snapshot(run):
    def lines(*argv):
        return sorted(" ".join(line.split()) for line in run(*argv).splitlines())

    links = {link["ifname"]: link for link in json.loads(run("ip", "-details", "-json", "link"))}
    wired = links.keys() - {"lo", "docker0"}
    hooks = ((), ("ingress",), ("egress",))
    return {
        "links": {
            name: {"up": "UP" in link["flags"], **{key: link.get(key) for key in LINK_FIELDS}}
            for name, link in links.items()
        },
        "addresses": lines("ip", "-oneline", "address"),
        "routes": lines("ip", "route", "show", "table", "all"),
        "rules": lines("sh", "-c", "ip -4 rule; ip -6 rule; :"),
        "qdiscs": [re.sub(r" refcnt \d+", "", line) for line in lines("tc", "qdisc")],
        "filters": {
            name: [lines("tc", "filter", "show", "dev", name, *hook) for hook in hooks]
            for name in wired
        },
        "offloads": {name: lines("ethtool", "--show-features", name) for name in wired},
        "sysctls": [
            line
            for line in lines("sh", "-c", 'grep -rs "" "$@"; :', "-", *SYSCTL_FOLDERS)
            if not any(name in line for name in NOT_SETTINGS)
        ],
        "firewall": [line for line in lines("iptables-save") if line.startswith("-")],
        "listeners": lines("ss", "--no-header", "--listening", "--numeric", "--tcp", "--udp"),
        "containers": lines("docker", "ps", "--all", "--format={{.Names}}"),
        "networks": lines("docker", "network", "ls", "--format={{.Name}}"),
        "volumes": lines("docker", "volume", "ls", "--quiet"),
    }
