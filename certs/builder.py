"""Builds a chain with the `openssl` command that the caller hands over."""

import hashlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pqtls.certs import pem
from pqtls.certs.profiles import HOST_NAME, Position, Profile

# Runs `openssl ARGUMENTS` in a folder that holds these files, and returns the files there after.
Openssl = Callable[[Sequence[str], Mapping[str, bytes]], Mapping[str, bytes]]

EXTENSIONS = Path(__file__).with_name("profiles.cnf")

# Backdated, because a Raspberry Pi has no clock battery. Both dates are within UTCTime, whose
# encoding is two bytes shorter than that of later years.
VALIDITY = ("-not_before", "20000101000000Z", "-not_after", "20491231235959Z")

# Under the enterprise number that RFC 5612 keeps for examples, and as long as the real list's OID.
PADDING_OID = "1.3.6.1.4.1.32473.1.1"
PADDING_LABEL = b"pqtls padding"
# All of a list's entry but its signature: RFC 6962, sections 3.2 and 3.3.
TIMESTAMP_BYTES = 2 + 1 + 32 + 8 + 2 + 2 + 2
# What `openssl x509 -addtrust clientAuth` appends to a certificate.
TRUSTED_FOR_CLIENTS = bytes.fromhex("300c300a06082b06010505070302")


@dataclass(frozen=True)
class KeyType:
    """What `openssl req -newkey NAME -pkeyopt OPTION` needs."""

    name: str
    option: str = ""


@dataclass(frozen=True)
class Chain:
    """PEM. The issuers' keys are dropped once the leaf is signed: nothing needs them again."""

    root: bytes = field(repr=False)
    leaf: bytes = field(repr=False)
    key: bytes = field(repr=False)
    intermediates: bytes = field(default=b"", repr=False)  # From the leaf's issuer up.
    host_name: str = HOST_NAME

    @property
    def sent(self) -> bytes:
        return self.leaf + self.intermediates

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.root + self.sent).hexdigest()[:12]

    @cached_property
    def certificates(self) -> int:
        """How many are sent."""
        return len(pem.certificates(self.sent))

    @cached_property
    def client_trust(self) -> bytes:
        """The root, as a server loads it to verify this chain as a client's.

        OpenSSL ends a path at a certificate that is not self-signed only if that is marked as
        trusted, and nginx has no setting to change that. The plain copy follows, for the
        CertificateRequest's list of names and for other libraries, which skip the marked one.
        """
        roots = pem.certificates(self.root)
        marked = (pem.encode("TRUSTED CERTIFICATE", der + TRUSTED_FOR_CLIENTS) for der in roots)
        return b"".join(marked) + self.root

    @cached_property
    def message_bytes(self) -> int:
        """The size of its Certificate message: RFC 8446, section 4.4.2."""
        return 4 + 1 + 3 + sum(3 + len(der) + 2 for der in pem.certificates(self.sent))


@dataclass(frozen=True)
class Wish:
    """What a chain must be like, besides its profile."""

    padding: bytes | None  # The value of that extension, in DER.
    # Asked of each certificate below the root, which is issued again until it says yes. The chain
    # has no leaf while the intermediate is judged.
    is_met: Callable[[Chain], bool]


def _new_key(key_type: KeyType, position: Position) -> list[str]:
    option = ("-pkeyopt", key_type.option) if key_type.option else ()
    return ["-newkey", key_type.name, *option, "-keyout", f"{position.name}.key"]


def _request(position: Position, out: str) -> list[str]:
    # Top byte fixed: a serial number of random length would move the size by a byte.
    serial = f"0x40{secrets.token_hex(19)}"
    return [
        *("req", "-x509", "-quiet", "-noenc", "-config", EXTENSIONS.name, "-out", out),
        *("-extensions", position.section, "-subj", position.subject),
        *("-set_serial", serial, *VALIDITY),
    ]


def _padding(signer: Position, files: Mapping[str, bytes], openssl: Openssl) -> bytes:
    """A line of configuration: an extension of the size of a list of two signed timestamps.

    Its signatures are real ones, of throwaway certificates, so that they compress as real ones do.
    """
    from pqtls.certs.x509 import parse  # Slow to load, and most commands need none of it.

    entries = bytes(2)
    for _ in range(2):
        made = openssl([*_request(signer, "spare.crt"), "-key", f"{signer.name}.key"], files)
        entries += PADDING_LABEL + secrets.token_bytes(TIMESTAMP_BYTES - len(PADDING_LABEL))
        entries += parse(pem.certificates(made["spare.crt"])[0]).signature
    return f"{PADDING_OID} = ASN1:FORMAT:HEX,OCTETSTRING:{entries.hex()}\n".encode()


def _chain_in(files: Mapping[str, bytes]) -> Chain:
    names = ("root.crt", "leaf.crt", "leaf.key", "intermediate.crt")
    root, leaf, key, between = (files.get(name, b"") for name in names)
    return Chain(root, leaf, key, between)


def build_chain(
    profile: Profile, key_types: Sequence[KeyType], openssl: Openssl, wish: Wish | None = None
) -> Chain:
    """`key_types` has one for each of the profile's positions."""
    files = {EXTENSIONS.name: EXTENSIONS.read_bytes()}
    issuer = None
    for position, key_type in zip(profile.positions, key_types, strict=True):
        arguments = _new_key(key_type, position)
        if issuer:
            arguments += ["-CA", f"{issuer.name}.crt", "-CAkey", f"{issuer.name}.key"]
            if position.logged and wish and wish.padding:
                files[EXTENSIONS.name] += f"{PADDING_OID} = DER:{wish.padding.hex()}\n".encode()
            elif position.logged:
                files[EXTENSIONS.name] += _padding(issuer, files, openssl)
        while True:
            made = openssl([*_request(position, f"{position.name}.crt"), *arguments], files)
            if not (issuer and wish) or wish.is_met(_chain_in(made)):
                break
        files, issuer = dict(made), position
    return _chain_in(files)
