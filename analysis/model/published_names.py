"""The names that standards and submissions give the algorithms, for pages and papers.

Ids, CSV files and the terminal keep the names that users type.
"""

import re
from functools import cache

from pqtls.analysis.model.algorithms import shipped_catalogue

# The first pattern that matches a whole name rewrites it.
_SPELLINGS = (
    (r"x(25519|448)", r"X\1"),
    (r"ed(25519|448)", r"Ed\1"),
    (r"secp(\d+)r1", r"ECDH P-\1"),
    (r"ecdsap(\d+)", r"ECDSA P-\1"),
    (r"p(256|384|521)", r"P-\1"),  # The classical half of a hybrid.
    (r"rsa(\d+)", r"RSA-\1"),
    (r"slhdsasha2(\d+[fs])", r"SLH-DSA-SHA2-\1"),
    (r"slhdsashake(\d+[fs])", r"SLH-DSA-SHAKE-\1"),
    (r"mceliece(\d+f?)", r"Classic McEliece \1"),
    (r"CROSSrsdp(\d+)(\w+)", r"CROSS-R-SDP-\1-\2"),
    (r"CROSSrsdpg(\d+)(\w+)", r"CROSS-R-SDP(G)-\1-\2"),
    (r"efrodo(\d+)aes", r"eFrodoKEM-\1-AES"),
    (r"efrodo(\d+)shake", r"eFrodoKEM-\1-SHAKE"),
    (r"hqc([135])", r"HQC-\1"),
    (r"aes(128|256)gcm", r"AES-\1-GCM"),
    (r"chacha20(?:poly1305)?", "ChaCha20-Poly1305"),
    (r"asconaead128", "Ascon-AEAD128"),
)
_FAMILIES = {
    name.lower().replace("-", "").replace(" ", ""): name
    for name in (
        *("BIKE", "ECDH", "FFDHE", "HQC", "Kyber", "ML-KEM", "NTRU Prime", "RSA", "CROSS"),
        *("Dilithium", "ECDSA", "EdDSA", "Falcon", "MAYO", "ML-DSA", "SLH-DSA", "UOV"),
    )
} | {"frodo": "FrodoKEM", "mceliece": "Classic McEliece", "sphincs": "SPHINCS+"}


@cache
def published(name: str) -> str:
    """`ML-KEM-768` for `mlkem768`. A name that has no other, as a user's own, stays as it is."""
    for pattern, spelling in _SPELLINGS:
        if found := re.fullmatch(pattern, name):
            return found.expand(spelling)
    catalogue = shipped_catalogue()
    row = catalogue["kem"].get(name) or catalogue["sig"].get(name)
    if row is None:
        return name
    if row.classical and row.plain_name != name:
        return f"{published(row.classical)} + {published(row.plain_name)}"
    if row.status == "hybrid":  # The IETF's drafts write these as one word.
        return name
    # UOV's submission is named so, though liboqs leaves out the U.
    return re.sub("^OV-", "UOV-", row.liboqs_name) or name


def published_family(family: str) -> str:
    """`ML-KEM` for `mlkem`. A user's own family stays as it is."""
    return _FAMILIES.get(family, family)


def published_pair(kem: str, sig: str) -> str:
    return f"{published(kem)} × {published(sig)}"
