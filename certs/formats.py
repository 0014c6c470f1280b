"""The forms in which people keep certificates and keys: PEM, DER and PKCS#7 bundles."""

import re

from asn1crypto import cms, parser  # type: ignore[import-untyped]

from pqtls.certs import pem

PKCS7, PKCS12 = "PKCS7", "PKCS12"
# A SEQUENCE that is long, or starts with a version or an OID as short ones do. No text starts so.
_DER = re.compile(rb"\x30(?:[\x80-\x84]|.\x02\x01|.\x06\x09)", re.DOTALL)
_DER_AFTER_PEM = re.compile(rb"(?<=-----)\s{0,9}(?=" + _DER.pattern + rb")", re.DOTALL)
_MOST_JOINED = 500
# DER has no label, so the tags of its outermost fields tell what it is: 02 is an INTEGER, 03 a
# BIT STRING, 04 an OCTET STRING, 06 an OID and 30 a SEQUENCE.
_LABELS = {
    "303003": pem.CERTIFICATE,  # RFC 5280
    "06a0": PKCS7,  # RFC 2315
    "023004.*": "PRIVATE KEY",  # RFC 5958
    "3004": "ENCRYPTED PRIVATE KEY",
    "0204.*": "EC PRIVATE KEY",  # RFC 5915
    "(02){9}.*": "RSA PRIVATE KEY",  # RFC 8017
    "0230(30)?": PKCS12,  # RFC 7292
}
_MOST_FIELDS = 10
# RFC 7468, sections 5.1, 8 and 9. `openssl x509 -trustout` writes the third.
_WITH_CERTIFICATES = {pem.CERTIFICATE, "X509 CERTIFICATE", "TRUSTED CERTIFICATE", PKCS7, "CMS"}


def _first(der: bytes) -> bytes:
    return der[: parser.peek(der)]


def _label(der: bytes) -> str:
    """Empty for anything else, such as a public key."""
    rest, tags = parser.parse(der)[4], b""
    while rest and len(tags) < _MOST_FIELDS:
        rest, tags = rest[parser.peek(rest) :], tags + rest[:1]
    return next((label for shape, label in _LABELS.items() if re.fullmatch(shape, tags.hex())), "")


def _der_then_pem(content: bytes) -> list[pem.Block]:
    found: list[pem.Block] = []
    while _DER.match(content):
        if len(found) == _MOST_JOINED:
            raise ValueError("it has too many parts")
        der = _first(content)
        found.append(pem.Block(_label(der), {}, der))
        content = content[len(der) :].lstrip(b"\0\r\n")
    if content == b"0":
        raise ValueError("it ends after the first byte of a part")
    return found + pem.blocks(content)


def blocks(content: bytes) -> list[pem.Block]:
    """DER gets the label that it would have in PEM. Raises ValueError if the file is cut off.

    `cat` joins the two forms as readily as two PEM files, and no certificate may then go missing.
    """
    return [block for part in _DER_AFTER_PEM.split(content) for block in _der_then_pem(part)]


def certificates(block: pem.Block) -> list[bytes]:
    """In DER: none, one, or all of a bundle. Raises ValueError if it is damaged."""
    if block.label not in _WITH_CERTIFICATES:
        return []
    # By its content, because Windows labels a bundle CERTIFICATE too.
    if _label(block.der) != PKCS7:
        return [_first(block.der)]  # OpenSSL's trust settings may follow.
    try:
        found = cms.ContentInfo.load(block.der)["content"]["certificates"]
        # Not `dump`, which encodes a value anew, or fails to, if its length ends in the byte 0x80.
        contents = (each.chosen.contents for each in found if each.name == "certificate")
        return [parser.emit(class_=0, method=1, tag=16, contents=each) for each in contents]
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError("it is no bundle of certificates") from error
