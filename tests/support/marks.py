"""What plain tshark finds in a run's captures, with none of the product's decoder."""

import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

# RFC 8446, section 4, and RFC 8879.
END_OF_EARLY_DATA, CERTIFICATE, CERTIFICATE_REQUEST = 5, 11, 13
CERTIFICATE_VERIFY, COMPRESSED_CERTIFICATE = 15, 25
PRE_SHARED_KEY_EXTENSION, EARLY_DATA_EXTENSION = 41, 42
RETRY_RANDOM = "cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c"

FIELDS = ("type", "extension.type", "ciphersuite", "certificate_length", "random")
FIELDS += ("session_ticket", "extensions.psk.identity.identity")


@dataclass
class Sent:
    """By one end of one connection."""

    messages: list = field(default_factory=list)
    extensions: list = field(default_factory=list)
    suites: list = field(default_factory=list)
    certificate_sizes: list = field(default_factory=list)
    randoms: list = field(default_factory=list)
    tickets: list = field(default_factory=list)
    offered_tickets: list = field(default_factory=list)


@cache
def _block(image, folder, number):
    command = ["docker", "run", "--rm", "-i", "--network=none", image, "tshark", "-r", "-"]
    command += ["-d", "tcp.port==4433-4700,tls", "-o", "tcp.reassemble_out_of_order:TRUE"]
    command += ["-Y", "tls.handshake", "-T", "fields", "-e", "tcp.srcport", "-e", "tcp.dstport"]
    command += [word for name in FIELDS for word in ("-e", f"tls.handshake.{name}")]
    with (folder / f"evidence/{number:06d}/capture.pcapng").open("rb") as capture:
        lines = subprocess.run(command, stdin=capture, capture_output=True, check=True).stdout
    found = defaultdict(Sent)
    for line in lines.decode().splitlines():
        source, target, *numbers, randoms, tickets, offered = line.split("\t")
        sent = found[source, target]
        lists = sent.messages, sent.extensions, sent.suites, sent.certificate_sizes
        for values, text in zip(lists, numbers, strict=True):
            values.extend(int(value, 0) for value in text.split(",") if value)
        texts = (sent.randoms, randoms), (sent.tickets, tickets), (sent.offered_tickets, offered)
        for values, text in texts:
            values += filter(None, text.replace(":", "").split(","))
    return found


def connections_of(image, folder, block):
    """What the client and the server sent, for every connection of a block."""
    found = dict(_block(image, folder, int(block)))
    return [(sent, found[ports[::-1]]) for ports, sent in found.items() if 1 in sent.messages]


def wire_of(image, folder):
    """A function from a row of handshakes.csv to what its client and its server sent."""

    def wire(row):
        found, ports = (
            _block(image, folder, int(row["block"])),
            (row["client_port"], row["server_port"]),
        )
        return found[ports], found[ports[::-1]]

    return wire
