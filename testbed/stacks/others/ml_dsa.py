"""Where Go and OpenSSL disagree about ML-DSA: its keys, and the certificates that it signs."""

from functools import cache

from asn1crypto import core, parser  # type: ignore[import-untyped]

from pqtls.certs import pem

LABEL = "PRIVATE KEY"
UNIVERSAL, CONTEXT, OCTET_STRING, SEQUENCE = 0, 2, 4, 16  # ASN.1's classes and tags.
# The encoded OIDs of ML-DSA-44, 65 and 87, which are 2.16.840.1.101.3.4.3.17 to 19.
ML_DSA = [bytes.fromhex("06096086480165030403") + bytes([last]) for last in (17, 18, 19)]


@cache
def portable_key(key: bytes) -> bytes:
    """OpenSSL writes an ML-DSA key's seed with its expansion, and Go takes the seed alone."""
    for block in (block for block in pem.blocks(key) if block.label == LABEL):
        version, algorithm, secret = (core.Sequence.load(block.der)[at] for at in range(3))
        if algorithm.contents in ML_DSA and parser.parse(secret.contents)[2] == SEQUENCE:
            seed = parser.emit(CONTEXT, 0, 0, core.Sequence.load(secret.contents)[0].contents)
            fields = version.dump(), algorithm.dump(), parser.emit(UNIVERSAL, 0, OCTET_STRING, seed)
            return pem.encode(LABEL, parser.emit(UNIVERSAL, 1, SEQUENCE, b"".join(fields)))
    return key


def signed_with_ml_dsa(certificate: bytes) -> bool:
    return core.Sequence.load(pem.certificates(certificate)[0])[1].contents in ML_DSA
