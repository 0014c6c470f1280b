"""Builds a chain with the `openssl` command that the caller hands over."""

import hashlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

# Runs `openssl ARGUMENTS` in a folder that holds these files, and returns the files there after.
Openssl = Callable[[Sequence[str], Mapping[str, bytes]], Mapping[str, bytes]]

PROFILES = Path(__file__).with_name("profiles.cnf")
HOST_NAME = "server"

# Backdated, because a Raspberry Pi has no clock battery. Both dates are within UTCTime, whose
# encoding is two bytes shorter than that of later years.
VALIDITY = ("-not_before", "20000101000000Z", "-not_after", "20491231235959Z")


@dataclass(frozen=True)
class KeyType:
    """What `openssl req -newkey NAME -pkeyopt OPTION` needs."""

    name: str
    option: str = ""


@dataclass(frozen=True)
class Chain:
    """PEM. The root's key is dropped once the leaf is signed: nothing needs it again."""

    root: bytes = field(repr=False)
    leaf: bytes = field(repr=False)
    key: bytes = field(repr=False)

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.root + self.leaf).hexdigest()[:12]


def _request(key_type: KeyType, position: str, subject: str) -> list[str]:
    # Top byte fixed: a serial number of random length would move the size by a byte.
    serial = f"0x40{secrets.token_hex(19)}"
    return [
        *("req", "-x509", "-quiet", "-noenc", "-config", PROFILES.name, "-extensions", position),
        *("-newkey", key_type.name, *(("-pkeyopt", key_type.option) if key_type.option else ())),
        *("-subj", f"/CN={subject}", "-set_serial", serial, *VALIDITY),
        *("-keyout", f"{position}.key", "-out", f"{position}.crt"),
    ]


def build_chain(key_type: KeyType, openssl: Openssl) -> Chain:
    """A root, and a leaf for `HOST_NAME` that it has signed, both of one algorithm."""
    files = openssl(_request(key_type, "root", "root"), {PROFILES.name: PROFILES.read_bytes()})
    issuer = ["-CA", "root.crt", "-CAkey", "root.key"]
    files = openssl([*_request(key_type, "leaf", HOST_NAME), *issuer], files)
    return Chain(root=files["root.crt"], leaf=files["leaf.crt"], key=files["leaf.key"])
