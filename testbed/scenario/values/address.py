"""The address and the name of a server, as users write them."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.scenario.values.text import shown

HTTPS_PORT = 443
EXAMPLES = "Write it as staging.example.org, 192.0.2.7:8443 or [2001:db8::7]:8443."
_LABEL = re.compile(r"(?!-)[a-z0-9_-]{1,63}")
# The resolver reads 10.1, 010.0.0.1 and 0x7f000001 as addresses that nobody meant.
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")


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
