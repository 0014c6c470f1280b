"""Who issued whom among some certificates, by their names. OpenSSL checks the signatures.

A server may send its issuers in any order, and more than a client needs (RFC 8446, section 4.4.2).
A cross-signed certificate gives a leaf several paths, and one that reaches a root is enough.
"""

from collections.abc import Sequence
from datetime import datetime

from pqtls.certs.x509 import Certificate


def leaves(certificates: Sequence[Certificate]) -> list[Certificate]:
    """Those that issued no other, each once. An authority counts only if nothing else does."""
    distinct = list(dict.fromkeys(certificates))
    found = [
        each
        for each in distinct
        if not any(other.issued_by(each) and not other.issued_by(other) for other in distinct)
    ]
    return (
        [each for each in found if not each.is_authority]
        or [each for each in found if not each.issued_by(each)]
        or found
    )


def above(leaf: Certificate, certificates: Sequence[Certificate]) -> list[Certificate]:
    """The leaf, its issuers, their issuers and so on, each once."""
    found, rest = [leaf], [each for each in dict.fromkeys(certificates) if each != leaf]
    for lower in found:
        found += filter(lower.issued_by, rest)
        rest = [each for each in rest if not lower.issued_by(each)]
    return found


def line(
    leaf: Certificate, certificates: Sequence[Certificate], now: datetime
) -> list[Certificate]:
    """One path, from the leaf up as far as it goes. As OpenSSL does, it prefers a valid issuer."""
    found = [leaf]
    while not found[-1].issued_by(found[-1]):
        issuers = [each for each in certificates if found[-1].issued_by(each) and each not in found]
        if not issuers:
            break
        found.append(max(issuers, key=lambda each: each.valid_at(now)))
    return found


def anchors(certificates: Sequence[Certificate], roots: Sequence[Certificate]) -> list[Certificate]:
    """The roots that issued one of the certificates, or that are among them."""
    return [
        root
        for root in dict.fromkeys(roots)
        if any(each == root or each.issued_by(root) for each in certificates)
    ]
