"""Keys of the type RSA-PSS (RFC 4055), which sign in TLS with schemes of their own."""

from asn1crypto import x509 as asn1  # type: ignore[import-untyped]

from pqtls.certs.x509 import Certificate

RSA_PSS = "1.2.840.113549.1.1.10"
# RFC 8446, section 4.2.3.
PSS_SCHEMES = {
    "rsa_pss_pss_sha256": 0x0809,
    "rsa_pss_pss_sha384": 0x080A,
    "rsa_pss_pss_sha512": 0x080B,
}


def pss_key(certificate: Certificate) -> tuple[int, str] | None:
    """Its bits and its scheme. None for any other key, and for one that TLS cannot use.

    A key may be bound to one hash. If it is not, the scheme is the one with SHA-256.
    """
    if certificate.key_kind != RSA_PSS:
        return None
    try:
        key = asn1.Certificate.load(certificate.der).public_key.native
    except (TypeError, ValueError):
        return None
    bound = key["algorithm"]["parameters"]
    scheme = f"rsa_pss_pss_{bound['hash_algorithm']['algorithm'] if bound else 'sha256'}"
    return (key["public_key"]["modulus"].bit_length(), scheme) if scheme in PSS_SCHEMES else None
