"""PEM, the text form of certificates and keys (RFC 7468)."""

import re
from typing import NamedTuple

from asn1crypto.pem import armor, unarmor  # type: ignore[import-untyped]

CERTIFICATE = "CERTIFICATE"
_BOUNDARY = re.compile(rb"-----(BEGIN|END) [A-Z0-9 ]{1,60}-----")


class Block(NamedTuple):
    label: str
    headers: dict[str, str]  # An older key's passphrase shows here, as Proc-Type (RFC 1421).
    der: bytes


def blocks(pem: bytes) -> list[Block]:
    """What stands between blocks is left out. Raises ValueError if one is cut off or damaged.

    So is every byte that PEM cannot hold. It is ASCII, and needs no decoding however it was saved.
    """
    # asn1crypto wants each BEGIN and END on a line of its own, which `cat` and pasting do not keep.
    printable = re.sub(rb"[^ -~]+", b"", pem)
    printable = printable.replace(b"PKCS #7 SIGNED DATA-", b"PKCS7-")  # It takes no # in a label.
    lines = _BOUNDARY.sub(rb"\n\g<0>\n", printable)
    begun = printable.count(b"-----BEGIN ")  # A file may also end within that line.
    found = [Block(*block) for block in unarmor(lines, multiple=True)] if begun else []
    if len(found) < begun:
        raise ValueError("a BEGIN line has no END")
    return found


def certificates(pem: bytes) -> list[bytes]:
    """In DER."""
    return [block.der for block in blocks(pem) if block.label == CERTIFICATE]


def encode(label: str, der: bytes) -> bytes:
    return bytes(armor(label, der))
