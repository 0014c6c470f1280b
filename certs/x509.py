"""What pqtls reads from a certificate (RFC 5280), whatever its algorithms."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from asn1crypto import keys, x509  # type: ignore[import-untyped]

RSA, EC = "1.2.840.113549.1.1.1", "1.2.840.10045.2.1"


@dataclass(frozen=True)
class Certificate:
    der: bytes
    subject: bytes
    issuer: bytes
    common_name: str
    host_names: tuple[str, ...]
    not_before: datetime
    not_after: datetime
    key_kind: str  # The algorithm's OID; for RSA and EC, a colon and the bits or the curve's OID.
    key: bytes
    signature: bytes


class _AnyKeyInfo(keys.PublicKeyInfo):  # type: ignore[misc]
    """Leaves the key as bytes. The library's own class refuses an algorithm that it lacks."""

    _spec_callbacks = None


def _key_kind(info: Any) -> str:
    oid, parameters = info["algorithm"]["algorithm"].dotted, info["algorithm"]["parameters"]
    if oid == RSA:
        return f"{oid}:{info['public_key'].parse(keys.RSAPublicKey)['modulus'].native.bit_length()}"
    return f"{oid}:{parameters.chosen.dotted}" if oid == EC and parameters.name == "named" else oid


def _host_names(extensions: Any) -> tuple[str, ...]:
    return tuple(
        # The library would turn xn-- names into Unicode, which is not what a client sends.
        name.chosen.contents.decode(errors="replace") if name.name == "dns_name" else name.native
        for extension in extensions
        if extension["extn_id"].native == "subject_alt_name"
        for name in extension["extn_value"].parsed
        if name.name in ("dns_name", "ip_address")
    )


def parse(der: bytes) -> Certificate:
    """Raises ValueError if it is no certificate."""
    try:
        certificate = x509.Certificate.load(der)
        signed = certificate["tbs_certificate"]
        subject, validity = signed["subject"].chosen, signed["validity"]
        names = (p["value"] for part in subject for p in part if p["type"].native == "common_name")
        key_info = _AnyKeyInfo(contents=signed["subject_public_key_info"].contents)
        return Certificate(
            der=der,
            subject=subject.contents,
            issuer=signed["issuer"].chosen.contents,
            common_name=next((name.native for name in names), ""),
            host_names=_host_names(signed["extensions"]),
            not_before=datetime.fromtimestamp(validity["not_before"].native.timestamp(), UTC),
            not_after=datetime.fromtimestamp(validity["not_after"].native.timestamp(), UTC),
            key=bytes(key_info["public_key"]),
            key_kind=_key_kind(key_info),
            signature=certificate.signature,
        )
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        raise ValueError("its encoding is damaged") from error
