"""The user's own server as they name it: its address, its name, and the roots to trust."""

import hashlib
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.outside.facts import endpoint
from pqtls.testbed.loading.text import shown

HTTPS_PORT = 443
MAX_CA_BYTES = 32 << 20
EXAMPLES = "Write it as staging.example.org, 192.0.2.7:8443 or [2001:db8::7]:8443."
_LABEL = re.compile(r"(?!-)[a-z0-9_-]{1,63}")
# The resolver reads 10.1, 010.0.0.1 and 0x7f000001 as addresses that nobody meant.
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.DOTALL)


@dataclass(frozen=True)
class OwnServer:
    host: str  # A name or an IP address.
    port: int
    name: str  # What the client asks for, and what the certificate must be for.
    roots: bytes = field(repr=False)  # PEM.

    @property
    def address(self) -> str:
        return endpoint(self.host, self.port)

    def describe(self) -> dict[str, str]:
        """For `run.json`. A run that differs in any of these is another run."""
        digest = hashlib.sha256(self.roots).hexdigest()
        return {"address": self.address, "name": self.name, "ca_sha256": digest}


def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        address = ip_address(host)
        return (address.ipv4_mapped or address) if address.version == 6 else address
    return None


def read_name(text: str) -> str:
    """A host name or an IP address, in its one spelling."""
    name = text.strip().lower().removesuffix(".")
    if (address := as_ip(name)) and "%" not in name:
        return str(address)
    if not text.strip().isascii():
        raise PqtlsError(f"{shown(text)} is not ASCII. Write the name in its xn-- form.")
    labels = name.split(".")
    if len(name) > 253 or not all(map(_LABEL.fullmatch, labels)) or _NUMBER.fullmatch(labels[-1]):
        raise PqtlsError(
            f"{shown(text)} is neither a host name nor an IP address. "
            "Write one such as staging.example.org or 192.0.2.7."
        )
    return name


def read_address(text: str) -> tuple[str, int]:
    """HOST, HOST:PORT, [IPV6]:PORT, or an https:// URL of no more than that."""
    rest = re.sub(r"(?i)^https://", "", text.strip()).removesuffix("/")
    if as_ip(rest):
        host, port = rest, None
    elif found := re.fullmatch(r"(?:\[([^\]]*:[^\]]*)\]|([^\[\]:/@]+))(?::([^:/@]*))?", rest):
        host, port = found[1] or found[2], found[3]
    else:
        raise PqtlsError(f"{shown(text)} is not a host with an optional port. {EXAMPLES}")
    if port is not None and not (re.fullmatch(r"[0-9]{1,5}", port) and 1 <= int(port) <= 65535):
        raise PqtlsError(f"The port {shown(port)} is not a number from 1 to 65535.")
    if address := as_ip(host):
        if address.is_unspecified or address.is_multicast:
            raise PqtlsError(
                f"{address} is not the address of one server. For this machine, write localhost."
            )
        if address.version == 6 and (address.is_link_local or address.scope_id):
            raise PqtlsError(f"{shown(host)} is link-local. Give another address of the server.")
    return read_name(host), int(port or HTTPS_PORT)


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
    text = content.decode("latin-1")
    bodies = _CERTIFICATE.findall(text)
    try:
        if len(bodies) != text.count("-----BEGIN CERTIFICATE-----"):
            raise ValueError("one has no end")
        ders = [ssl.PEM_cert_to_DER_cert(ssl.PEM_HEADER + body + ssl.PEM_FOOTER) for body in bodies]
        for der in ders or [content]:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
    except (ValueError, ssl.SSLError) as error:
        fault = "a damaged certificate" if "-----BEGIN CERTIFICATE" in text else "no certificate"
        raise PqtlsError(f"The CA file {path} holds {fault}. {remedy}") from error
    return "".join(map(ssl.DER_cert_to_PEM_cert, ders or [content])).encode()
