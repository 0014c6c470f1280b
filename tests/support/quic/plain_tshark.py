"""What plain tshark finds in a capture of QUIC, with none of the product's decoder."""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field

from pqtls.testbed.engine.toolbox import pack


@dataclass
class Sent:
    """By one end of one connection."""

    datagrams: list = field(default_factory=list)  # The UDP payload of each.
    crypto: dict = field(default_factory=dict)  # How far each kind of long packet has come.
    messages: list = field(default_factory=list)
    groups: list = field(default_factory=list)  # Of its key shares.
    retries: int = 0

    @property
    def crypto_bytes(self):
        return sum(self.crypto.values())


def _found(tree, name):
    """Every value of that field, at any depth."""
    if isinstance(tree, list):
        return [value for each in tree for value in _found(each, name)]
    if not isinstance(tree, dict):
        return []
    own = tree.get(name, [])
    return (own if isinstance(own, list) else [own]) + _found(list(tree.values()), name)


def sent_in(image, capture, keylog=None):
    """By the ports from which and to which it was sent."""
    files = {"capture": capture.read_bytes(), "keys": keylog.read_bytes() if keylog else b""}
    script = "cd /tmp; tar -x --no-overwrite-dir; tshark -r capture -o tls.keylog_file:keys "
    script += "-d udp.port==4100-4700,quic -Y quic -J 'udp quic' -T json --no-duplicate-keys"
    command = ("docker", "run", "--rm", "-i", "--network=none", image, "sh", "-ec", script)
    done = subprocess.run(command, input=pack(files), capture_output=True, check=True)
    found = defaultdict(Sent)
    for frame in json.loads(done.stdout):
        udp, packets = (frame["_source"]["layers"][name] for name in ("udp", "quic"))
        sent = found[udp["udp.srcport"], udp["udp.dstport"]]
        sent.datagrams.append(int(udp["udp.length"]) - 8)
        sent.messages += map(int, _found(packets, "tls.handshake.type"))
        sent.groups += map(int, _found(packets, "tls.handshake.extensions_key_share_group"))
        sent.retries += len(_found(packets, "quic.retry_token"))
        for packet in packets if isinstance(packets, list) else [packets]:
            kind = packet.get("quic.long.packet_type", packet.get("quic.long.packet_type_v2"))
            pieces = (_found(packet, f"quic.crypto.{name}") for name in ("offset", "length"))
            for start, size in zip(*pieces, strict=True) if kind else ():
                sent.crypto[kind] = max(sent.crypto.get(kind, 0), int(start) + int(size))
    return found


def ends_of(found, row):
    ports = row["client_port"], row["server_port"]
    return found[ports], found[ports[::-1]]
