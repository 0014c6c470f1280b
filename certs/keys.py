"""Private keys that lack their public part.

liboqs cannot derive a public key from a secret one, so its providers keep both in a private key's
file. Other programs write the secret key alone. The leaf has the rest.
"""

from collections.abc import Iterator

from asn1crypto import core  # type: ignore[import-untyped]

from pqtls.certs import pem, x509

_PREFIX_BYTES = 4  # The length of a hybrid's classical part: docs/guides/providers.md.


class _PrivateKeyInfo(core.Sequence):  # type: ignore[misc]
    """RFC 5958, with the key left as bytes. The library's own class refuses unknown algorithms."""

    _fields = [("version", core.Integer), ("algorithm", core.Any), ("key", core.OctetString)]  # noqa: RUF012


def _unwrapped(key: bytes) -> bytes:
    """The providers put a second OCTET STRING inside the first, and some programs do not."""
    try:
        return bytes(core.OctetString.load(key, strict=True))
    except ValueError:
        return key


def forms_of(key: bytes, leaf: bytes) -> Iterator[bytes]:
    """The key as it is, and then as a provider might want it. All of them are PEM.

    Only the provider knows the size of a secret key, and it reads only the form that fits.
    """
    yield key
    public = x509.parse(pem.certificates(leaf)[0]).key
    try:
        info = _PrivateKeyInfo.load(pem.blocks(key)[0].der)
        algorithm, secret = info["algorithm"], _unwrapped(info["key"].native)
    except (TypeError, ValueError):
        return
    # Of a hybrid, only the post-quantum half is needed. Nothing is, if only the wrapping differs.
    of_hybrid = public[_PREFIX_BYTES + int.from_bytes(public[:_PREFIX_BYTES]) :]
    for ending in dict.fromkeys((public, of_hybrid, b"")):
        whole = core.OctetString(secret + ending).dump()
        fields = {"version": 0, "algorithm": algorithm, "key": whole}
        yield pem.encode("PRIVATE KEY", _PrivateKeyInfo(fields).dump())
