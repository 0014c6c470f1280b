"""PEM, the text form of certificates and keys (RFC 7468)."""

import base64
import re

_BLOCK = re.compile(rb"-----BEGIN ([A-Z0-9 _]{1,60})-----([^-]*(?:-[^-]+)*)-----END \1-----")
CERTIFICATE = "CERTIFICATE"


def blocks(pem: bytes) -> list[tuple[str, bytes]]:
    """Each block's label, and its text. What stands between blocks is left out."""
    return [(label.decode(), text) for label, text in _BLOCK.findall(pem)]


def certificates(pem: bytes) -> list[bytes]:
    """In DER. Raises ValueError if one is not base64."""
    return [base64.b64decode(text) for label, text in blocks(pem) if label == CERTIFICATE]


def encode(label: str, der: bytes) -> bytes:
    text = base64.b64encode(der)
    lines = b"".join([text[at : at + 64] + b"\n" for at in range(0, len(text), 64)])
    return b"-----BEGIN %b-----\n%b-----END %b-----\n" % (label.encode(), lines, label.encode())
