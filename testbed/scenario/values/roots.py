"""The roots that the client trusts when it meets a server of the user's own."""

import ssl
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.user_files import read_at_most
from pqtls.certs import pem

MAX_CA_BYTES = 32 << 20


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
    content = read_at_most(path, MAX_CA_BYTES, "a CA file", remedy)
    try:
        ders = pem.certificates(content) or [content]
        for der in ders:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
    except (ValueError, ssl.SSLError) as error:
        fault = "a damaged certificate" if b"BEGIN CERTIFICATE" in content else "no certificate"
        raise PqtlsError(f"The CA file {path} holds {fault}. {remedy}") from error
    return b"".join(pem.encode(pem.CERTIFICATE, der) for der in ders)
