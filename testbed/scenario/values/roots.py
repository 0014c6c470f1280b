"""The roots that the client trusts when it meets a server of the user's own."""

import ssl
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.certs import pem

MAX_CA_BYTES = 32 << 20
_BEGIN = b"-----BEGIN CERTIFICATE-----"


def read_roots(path: Path | None) -> bytes:
    """The file's certificates and nothing else: it may hold a key, and a run keeps a copy."""
    if path is None:
        system = ssl.get_default_verify_paths().cafile
        if not system:
            raise PqtlsError(
                "This machine has no bundle of trusted roots that Python can find. "
                "Name the server's root certificate with --ca."
            )
        path = Path(system)
    remedy = "Name a PEM or DER file with the root certificate of the server's chain."
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CA_BYTES + 1)
    except (OSError, ValueError) as error:
        said = getattr(error, "strerror", error)
        raise PqtlsError(f"Cannot read the CA file {path}: {said}. {remedy}") from error
    if len(content) > MAX_CA_BYTES:
        raise PqtlsError(f"The CA file {path} has over {MAX_CA_BYTES >> 20} MB. {remedy}")
    try:
        ders = pem.certificates(content)
        if len(ders) != content.count(_BEGIN):
            raise ValueError("one has no end")
        for der in ders or [content]:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
    except (ValueError, ssl.SSLError) as error:
        fault = "a damaged certificate" if _BEGIN in content else "no certificate"
        raise PqtlsError(f"The CA file {path} holds {fault}. {remedy}") from error
    return b"".join(pem.encode(pem.CERTIFICATE, der) for der in ders or [content])
