"""The sizes of the public key and the signature in a certificate that a run has kept."""

import ssl
from functools import cache
from pathlib import Path

from pyasn1.codec.der.decoder import decode  # type: ignore[import-untyped]
from pyasn1.error import PyAsn1Error  # type: ignore[import-untyped]
from pyasn1.type import univ  # type: ignore[import-untyped]

COLUMNS = ("certificate_key_bytes", "certificate_signature_bytes")
# Among the fields of a version 3 TBSCertificate (RFC 5280, 4.1).
PUBLIC_KEY_INFO = 6


@cache
def certificate_sizes(path: Path) -> dict[str, int]:
    """The two bit strings, whatever their algorithm. Nothing, if the file is gone or damaged.

    A kept certificate has its fingerprint in its name, so a path's answer does not change.
    """
    try:
        signed, _, signature = _fields(ssl.PEM_cert_to_DER_cert(path.read_text(encoding="ascii")))
        _, key = _fields(_fields(signed)[PUBLIC_KEY_INFO])
        sizes = [len(decode(bits, asn1Spec=univ.BitString())[0]) // 8 for bits in (key, signature)]
    except (OSError, ValueError, IndexError, PyAsn1Error):
        return {}
    return dict(zip(COLUMNS, sizes, strict=True))


def _fields(sequence: bytes) -> list[bytes]:
    """Each still encoded."""
    fields, _ = decode(sequence, asn1Spec=univ.SequenceOf(componentType=univ.Any()))
    return [bytes(field) for field in fields]
