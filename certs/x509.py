"""What is read from a certificate here, whatever its algorithm. The structure is RFC 5280's."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from ipaddress import ip_address

from pyasn1.codec.der.decoder import decode  # type: ignore[import-untyped]
from pyasn1.error import PyAsn1Error  # type: ignore[import-untyped]
from pyasn1.type import univ  # type: ignore[import-untyped]

RSA, EC = "1.2.840.113549.1.1.1", "1.2.840.10045.2.1"
COMMON_NAME, ALTERNATIVE_NAMES = "2.5.4.3", "2.5.29.17"
# The first bytes of some fields.
VERSION, EXTENSIONS, DNS_NAME, IP_ADDRESS, UTC_TIME = 0xA0, 0xA3, 0x82, 0x87, 0x17


@dataclass(frozen=True)
class Certificate:
    subject: bytes
    issuer: bytes
    common_name: str
    host_names: tuple[str, ...]
    not_before: datetime
    not_after: datetime
    key_kind: str  # The algorithm's OID; for RSA and EC, a colon and the bits or the curve's OID.
    signature: bytes


def _content(field: bytes) -> bytes:
    """Without the tag and the length."""
    return field[2 + (field[1] & 0x7F if field[1] & 0x80 else 0) :]


def _fields(field: bytes) -> Iterator[bytes]:
    rest = _content(field)
    while rest:
        inner, rest = decode(rest, asn1Spec=univ.Any())
        yield bytes(inner)


def _oid(field: bytes) -> str:
    return str(decode(field, asn1Spec=univ.ObjectIdentifier())[0])


def _time(field: bytes) -> datetime:
    text = _content(field).decode("ascii")
    century = ("19" if text >= "50" else "20") if field[0] == UTC_TIME else ""
    return datetime.strptime(century + text, "%Y%m%d%H%M%SZ").replace(tzinfo=UTC)


def _key_kind(key_info: bytes) -> str:
    algorithm, key = _fields(key_info)
    name, *parameters = _fields(algorithm)
    if (oid := _oid(name)) == RSA:
        modulus, _ = _fields(_content(key)[1:])
        return f"{oid}:{int.from_bytes(_content(modulus)).bit_length()}"
    return f"{oid}:{_oid(parameters[0])}" if oid == EC else oid


def _common_name(name: bytes) -> str:
    for part in _fields(name):
        for kind, value in map(_fields, _fields(part)):
            if _oid(kind) == COMMON_NAME:
                return _content(value).decode(errors="replace")
    return ""


def _host_names(extensions: bytes) -> Iterator[str]:
    for kind, *_, value in map(_fields, _fields(_content(extensions))):
        if _oid(kind) == ALTERNATIVE_NAMES:
            for name in _fields(_content(value)):
                if name[0] == DNS_NAME:
                    yield _content(name).decode(errors="replace")
                elif name[0] == IP_ADDRESS:
                    yield str(ip_address(_content(name)))


def parse(der: bytes) -> Certificate:
    """Raises ValueError if it is no certificate."""
    try:
        signed, _, signature = _fields(der)
        fields = [field for field in _fields(signed) if field[0] != VERSION]
        _, _, issuer, validity, subject, key_info, *more = fields
        not_before, not_after = map(_time, _fields(validity))
        return Certificate(
            subject=subject,
            issuer=issuer,
            common_name=_common_name(subject),
            host_names=tuple(n for f in more if f[0] == EXTENSIONS for n in _host_names(f)),
            not_before=not_before,
            not_after=not_after,
            key_kind=_key_kind(key_info),
            signature=_content(signature)[1:],
        )
    except (PyAsn1Error, IndexError, OverflowError, TypeError) as error:
        raise ValueError("its encoding is damaged") from error
