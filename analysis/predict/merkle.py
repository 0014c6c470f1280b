"""The size that a leaf would have as a Merkle Tree Certificate. See docs/method/prediction.md.

The figures and the format are those of sections 5.1, 6.2 and 6.5 of `DRAFT`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from asn1crypto import parser, x509  # type: ignore[import-untyped]

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, shipped_catalogue
from pqtls.analysis.model.plural import counted
from pqtls.certs.builder import PADDING_OID

DRAFT = "draft-ietf-plants-merkle-tree-certs-05"
LANDMARK_PROOF_BYTES, STANDALONE_PROOF_BYTES = 736, 384  # 23 and 12 hashes of SHA-256.
# The draft sets no number. These are the CA and two others, as a leaf has two timestamps today.
USUAL_COSIGNERS, USUAL_COSIGNATURE = 3, "mldsa44"

PROOF_FRAMING_BYTES = 2 + 6 + 6 + 2 + 2  # No extensions, the subtree's ends, and two lengths.
COSIGNER_FRAMING_BYTES = 1 + 4 + 2  # An id like the draft's 32473.1, and two lengths.
MAX_COSIGNATURES_BYTES = 2**16 - 1
# In DER, with the identifiers that the draft gives for experiments.
VERSION_BYTES, SERIAL_BYTES, ALGORITHM_BYTES, ISSUER_BYTES = 5, 9, 14, 27
TIMESTAMP_OIDS = ("1.3.6.1.4.1.11129.2.4.2", PADDING_OID)  # RFC 6962's, and the lab's stand-in.
# The table of algorithms has no sizes for these. ECDSA's are the longest in DER.
_CLASSICAL_BYTES = {
    **{"rsa2048": 256, "rsa3072": 384, "rsa4096": 512, "ed25519": 64, "ed448": 114},
    **{"ecdsap256": 72, "ecdsap384": 104, "ecdsap521": 139},
}


@dataclass(frozen=True)
class SizeProfile:
    name: str
    proof_bytes: int  # The whole MTCProof, which stands where a certificate has its signature.
    about: str


def _signature_bytes(sig: Algorithm) -> int:
    if size_bytes := sig.output_bytes or _CLASSICAL_BYTES.get(sig.name):
        return size_bytes
    raise PqtlsError(f"The size of {sig.name}'s signature is not known. Choose another cosigner.")


def size_profiles(cosigners: Sequence[Algorithm] = ()) -> tuple[SizeProfile, SizeProfile]:
    """The landmark-relative one, and the standalone one."""
    cosigners = cosigners or [shipped_catalogue()["sig"][USUAL_COSIGNATURE]] * USUAL_COSIGNERS
    signed_bytes = sum(COSIGNER_FRAMING_BYTES + _signature_bytes(sig) for sig in cosigners)
    if signed_bytes > MAX_COSIGNATURES_BYTES:
        raise PqtlsError(
            f"These cosignatures take {signed_bytes:,} bytes, and a certificate holds "
            f"{MAX_COSIGNATURES_BYTES:,}. Name fewer, or a smaller signature."
        )
    signatures = ", plus ".join(
        f"{counted(count, f'{sig.name} cosignature')} of {_signature_bytes(sig):,} bytes"
        for sig, count in Counter(cosigners).items()
    )
    return (
        SizeProfile(
            "mtc-landmark",
            PROOF_FRAMING_BYTES + LANDMARK_PROOF_BYTES,
            f"a proof of {LANDMARK_PROOF_BYTES} bytes and no signature",
        ),
        SizeProfile(
            "mtc-standalone",
            PROOF_FRAMING_BYTES + STANDALONE_PROOF_BYTES + signed_bytes,
            f"a proof of {STANDALONE_PROOF_BYTES} bytes and {signatures}",
        ),
    )


def _wrapped(content_bytes: int) -> int:
    """With DER's tag and length."""
    return len(parser.emit(0, 0, 0, bytes(content_bytes)))


def _whole(values: Iterable[Any]) -> int:
    """Not by `dump`, which fails on an unknown algorithm if a length ends in the byte 0x80."""
    return sum(_wrapped(len(value.contents)) for value in values)


def message_bytes(leaf: bytes, profile: SizeProfile) -> int:
    """Of a Certificate message with this leaf alone, given in DER, as that profile has it."""
    signed = x509.Certificate.load(leaf)["tbs_certificate"]
    kept = signed["validity"], signed["subject"].chosen, signed["subject_public_key_info"]
    signed_bytes = VERSION_BYTES + SERIAL_BYTES + ALGORITHM_BYTES + ISSUER_BYTES + _whole(kept)
    extensions = [e for e in signed["extensions"] if e["extn_id"].dotted not in TIMESTAMP_OIDS]
    if extensions:
        signed_bytes += _wrapped(_wrapped(_whole(extensions)))
    # A BIT STRING begins with the count of its unused bits.
    whole = _wrapped(_wrapped(signed_bytes) + ALGORITHM_BYTES + _wrapped(1 + profile.proof_bytes))
    return 4 + 1 + 3 + 3 + whole + 2  # RFC 8446, section 4.4.2.
