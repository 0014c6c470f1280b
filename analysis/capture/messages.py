"""What tshark says of a connection's handshake messages, whatever transport carries them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pqtls.analysis.capture.trace import Contents

MESSAGE_FIELDS = (
    "tls.handshake.type",
    "tls.handshake.length",
    "tls.handshake.random",
    "tls.handshake.ciphersuite",
    "tls.handshake.extensions_key_share_group",
    "tls.handshake.extensions_key_share_selected_group",
    "tls.handshake.extensions_supported_groups_length",
    "tls.handshake.sig_hash_alg",
    "tls.handshake.extensions_key_share_key_exchange_length",
    "tls.handshake.certificate_length",
    "tls.handshake.session_ticket",
    "tls.handshake.extensions.psk.identity.identity",
    "tls.handshake.extensions_supported_group",
)
# What a run knows from its scenario, and has to be asked of any other capture.
DETAIL_FIELDS = (
    "tls.handshake.version",
    "tls.handshake.extensions.supported_version",
    "tls.handshake.extensions.psk.identity.selected",
    "tls.handshake.certificate",
    "tls.quic.parameter.retry_source_connection_id",
    "tls.handshake.extensions_server_name",  # Last, as it may hold anything.
)

TSHARK_LIMIT_BYTES = 1 << 16  # It cannot read a message of this size or more.
# The numbers are those of RFC 8446.
MESSAGE_HEADER_BYTES = 4
CLOSE_NOTIFY = 0
RETRY_RANDOM = "cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c"
NAMES = {
    "1": "ClientHello",
    "2": "ServerHello",
    "4": "NewSessionTicket",
    "5": "EndOfEarlyData",
    "8": "EncryptedExtensions",
    "11": "Certificate",
    "13": "CertificateRequest",
    "15": "CertificateVerify",
    "20": "Finished",
    "24": "KeyUpdate",
    "25": "CompressedCertificate",
}


@dataclass(slots=True)
class Details:
    """The answers to `DETAIL_FIELDS`."""

    server_name: str = ""
    client_random: str = ""
    version: int | None = None  # The server's choice.
    resumed: bool = False
    certificate: bytes = b""  # The server's own, the first of its chain.
    retried: bool = False  # A QUIC server says that it sent a Retry: RFC 9000, section 7.3.

    def add(self, from_client: bool, types: str, randoms: str, fields: Sequence[str]) -> None:
        legacy_versions, versions, identity, chain, retry_id, server_name = fields
        if from_client and "1" in listed_in(types):
            self.server_name = self.server_name or server_name
            self.client_random = self.client_random or randoms.partition(",")[0].replace(":", "")
        elif not from_client:
            self.retried |= bool(retry_id)
            if "2" in listed_in(types):
                self.version = _last((versions or legacy_versions).partition(",")[0])
                self.resumed = bool(identity)
            with suppress(ValueError):  # tshark writes <MISSING> for an empty certificate.
                leaf = chain.partition(",")[0].replace(":", "")
                self.certificate = self.certificate or bytes.fromhex(leaf)


@dataclass(slots=True)
class Reader:
    """Gathers one connection's `Contents`, frame by frame."""

    contents: Contents = field(default_factory=Contents)
    details: Details = field(default_factory=Details)
    has_hello: bool = False

    def read(self, from_client: bool, fields: Sequence[str]) -> list[tuple[str, int]]:
        """The name and size of each message that a frame completes.

        `fields` are `MESSAGE_FIELDS`, and then perhaps `DETAIL_FIELDS`.
        """
        (
            types, sizes, random, suite, group, asked, listed, schemes, keys, certificates, tickets,
            identities, groups, *details,
        ) = fields  # fmt: skip
        if details:
            self.details.add(from_client, types, random, details)
        said, found = self.contents, []
        if keys and from_client:
            said.client_key_share_bytes += sum(map(int, keys.split(",")))
        elif keys:
            said.server_key_share_bytes += sum(map(int, keys.split(",")))
        if certificates and not from_client:
            said.certificates += certificates.count(",") + 1
        elif certificates:
            said.client_certificates += certificates.count(",") + 1
        if tickets:
            said.tickets += tuple(tickets.split(","))
        for number, size in zip(listed_in(types), listed_in(sizes), strict=False):
            name = NAMES.get(number, f"Type{number}")
            if name == "ClientHello":
                said.offered_ticket = identities.partition(",")[0] or None
                if not self.has_hello:
                    said.offered_groups, said.offered_key_shares = _all(groups), _all(group)
                self.has_hello = True
            elif name == "ServerHello" and random.replace(":", "") == RETRY_RANDOM:
                name, said.retry_group = "HelloRetryRequest", _last(asked)
            elif name == "ServerHello":
                said.group, said.cipher_suite = _last(group), _last(suite)
            elif name == "EncryptedExtensions" and not from_client:  # With ALPS, both send one.
                said.listed_groups = (_last(listed) or 0) // 2
            elif name == "CertificateVerify" and from_client:
                said.client_signature_scheme = _last(schemes)
            elif name == "CertificateVerify":
                said.signature_scheme = _last(schemes)  # A CertificateRequest's list comes before.
            found.append((name, MESSAGE_HEADER_BYTES + int(size)))
        return found

    def read_alerts(self, from_client: bool, alerts: str) -> None:
        for alert in map(int, listed_in(alerts)):
            if self.contents.alert is None and alert != CLOSE_NOTIFY:
                self.contents.alert, self.contents.alert_from_client = alert, from_client


def listed_in(values: str) -> list[str]:
    """The occurrences of a field in a frame."""
    return values.split(",") if values else []


def _all(values: str) -> tuple[int, ...]:
    return tuple([int(value, 0) for value in listed_in(values)])


def _last(values: str) -> int | None:
    return int(values.rpartition(",")[2], 0) if values else None
