"""What pqtls reads from a certificate (RFC 5280), whatever its algorithms."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from asn1crypto import core, keys, x509  # type: ignore[import-untyped]

RSA, EC = "1.2.840.113549.1.1.1", "1.2.840.10045.2.1"
_COMMON_NAME = "2.5.4.3"
# By ASN.1 tag. OpenSSL reads every other kind of string as Latin-1.
_STRING_ENCODINGS = {12: "utf-8", 28: "utf-32-be", 30: "utf-16-be"}

# Each part of a name has one or more attributes, each an OID and its text.
Name = tuple[frozenset[tuple[str, str]], ...]


@dataclass(frozen=True)
class Certificate:
    der: bytes
    # These two are for comparing, which ignores case, spacing and the kind of string (section 7.1).
    subject: Name
    issuer: Name
    key_id: bytes  # Empty where its extension is missing, as is the next.
    issuer_key_id: bytes
    is_authority: bool
    common_name: str
    host_names: tuple[str, ...]  # Its alternative names: DNS names and IP addresses.
    addresses: frozenset[str]  # Those of them that it gives as addresses.
    not_before: datetime
    not_after: datetime
    key_kind: str  # The algorithm's OID; for RSA and EC, a colon and the bits or the curve's OID.
    key: bytes
    signature: bytes

    def issued_by(self, other: "Certificate") -> bool:
        """As far as their names and key identifiers tell. No signature is checked."""
        both = self.issuer_key_id and other.key_id
        return self.issuer == other.subject and not (both and self.issuer_key_id != other.key_id)

    def valid_at(self, moment: datetime) -> bool:
        return self.not_before <= moment <= self.not_after


class _AnyKeyInfo(keys.PublicKeyInfo):  # type: ignore[misc]
    """Leaves the key as bytes. The library's own class refuses an algorithm that it lacks."""

    _spec_callbacks = None


def _attributes(part: Any) -> list[tuple[str, str]]:
    found = []
    for attribute in part:
        # Untyped, because the library refuses kinds of string that OpenSSL takes.
        untyped = core.Sequence(contents=attribute.contents)
        oid, value = untyped[0], untyped[1]
        encoding = _STRING_ENCODINGS.get(value.tag, "latin-1")
        found.append((oid.dotted, value.contents.decode(encoding, errors="replace")))
    return found


def _name(name: Any) -> Name:
    return tuple(
        frozenset((oid, " ".join(text.lower().split())) for oid, text in _attributes(part))
        for part in name.chosen
    )


def _extension(signed: Any, name: str) -> Any:
    found = (each for each in signed["extensions"] if each["extn_id"].native == name)
    return next((each["extn_value"].parsed for each in found), None)


def _key_kind(info: Any) -> str:
    oid, parameters = info["algorithm"]["algorithm"].dotted, info["algorithm"]["parameters"]
    if oid == RSA:
        return f"{oid}:{info['public_key'].parse(keys.RSAPublicKey)['modulus'].native.bit_length()}"
    return f"{oid}:{parameters.chosen.dotted}" if oid == EC and parameters.name == "named" else oid


def _host_names(names: Any) -> tuple[str, ...]:
    return tuple(
        # The library would turn xn-- names into Unicode, which is not what a client sends.
        name.chosen.contents.decode(errors="replace") if name.name == "dns_name" else name.native
        for name in names
        if name.name in ("dns_name", "ip_address")
    )


def extension_value(der: bytes, oid: str) -> bytes | None:
    """Of a certificate that `parse` takes."""
    extensions = x509.Certificate.load(der)["tbs_certificate"]["extensions"]
    found = (each["extn_value"] for each in extensions if each["extn_id"].dotted == oid)
    return next((bytes(value.contents) for value in found), None)


def parse(der: bytes) -> Certificate:
    """Raises ValueError if it is no certificate."""
    try:
        certificate = x509.Certificate.load(der)
        signed = certificate["tbs_certificate"]
        subject, validity = signed["subject"].chosen, signed["validity"]
        names = (text for part in subject for oid, text in _attributes(part) if oid == _COMMON_NAME)
        others = _extension(signed, "subject_alt_name") or ()
        key_id = _extension(signed, "key_identifier")
        authority = _extension(signed, "authority_key_identifier")
        constraints = _extension(signed, "basic_constraints")
        key_info = _AnyKeyInfo(contents=signed["subject_public_key_info"].contents)
        return Certificate(
            der=der,
            subject=_name(signed["subject"]),
            issuer=_name(signed["issuer"]),
            key_id=b"" if key_id is None else key_id.native,
            issuer_key_id=(authority and authority["key_identifier"].native) or b"",
            is_authority=bool(constraints and constraints["ca"].native),
            common_name=next(names, ""),
            host_names=_host_names(others),
            addresses=frozenset(name.native for name in others if name.name == "ip_address"),
            not_before=datetime.fromtimestamp(validity["not_before"].native.timestamp(), UTC),
            not_after=datetime.fromtimestamp(validity["not_after"].native.timestamp(), UTC),
            key=bytes(key_info["public_key"]),
            key_kind=_key_kind(key_info),
            signature=certificate.signature,
        )
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        raise ValueError("its encoding is damaged") from error
