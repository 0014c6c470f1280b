"""The sum of `ip.len` of each connection, by plain tshark and none of the product's reader."""

import subprocess
from collections import Counter

from pqtls.testbed.engine.toolbox import pack

BYTES = ("connection_bytes", "connection_bytes_up", "connection_bytes_down")
_FIELDS = "ip.len ipv6.plen tcp.srcport tcp.dstport udp.srcport udp.dstport"


def ip_bytes_in(image, captures):
    """`captures` are by name. The sums are by that name, the source port and the target port."""
    fields = " ".join(f"-e {name}" for name in _FIELDS.split())
    script = (
        f'cd /tmp; tar -x --no-overwrite-dir; for each; do tshark -r "$each" -T fields {fields}'
    )
    script += ' | sed "s/^/$each\t/"; done'
    command = ("docker", "run", "--rm", "-i", "--network=none", image, "sh", "-ec", script, "sh")
    files = pack({name: path.read_bytes() for name, path in captures.items()})
    done = subprocess.run((*command, *captures), input=files, capture_output=True, check=True)
    sums = Counter()
    for line in done.stdout.decode().splitlines():
        name, ipv4_bytes, ipv6_payload_bytes, *ports = line.split("\t")
        sums[name, *filter(None, ports)] += int(ipv4_bytes or 40 + int(ipv6_payload_bytes))
    return sums


def of_run(image, folder):
    """By the block's number, as `handshakes.csv` writes it."""
    captures = folder.glob("evidence/0*/capture.pcapng")
    return ip_bytes_in(image, {str(int(path.parent.name)): path for path in captures})


def expected(sums, name, row):
    """The three columns of a row that has the connection's ports."""
    ports = str(row["client_port"]), str(row["server_port"])
    up, down = sums[name, *ports], sums[name, *ports[::-1]]
    return [up + down, up, down]


def given(row):
    return [int(row[name]) for name in BYTES]
