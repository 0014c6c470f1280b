"""The sizes of the public key and the signature in a certificate that a run has kept."""

from functools import cache
from pathlib import Path

from pqtls.certs import pem, x509

COLUMNS = ("certificate_key_bytes", "certificate_signature_bytes")


@cache
def certificate_sizes(path: Path) -> dict[str, int]:
    """Nothing, if the file is gone or damaged.

    A kept certificate has its fingerprint in its name, so a path's answer does not change.
    """
    try:
        leaf = x509.parse(pem.certificates(path.read_bytes())[0])
    except (OSError, ValueError, IndexError):
        return {}
    return dict(zip(COLUMNS, (len(leaf.key), len(leaf.signature)), strict=True))
