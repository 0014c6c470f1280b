"""What tshark says of a connection's TLS, and where in the two streams each message ends."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pqtls.analysis.capture import trace
from pqtls.analysis.capture.trace import RECORD_HEADER_BYTES, Contents, Message

FIELDS = (
    "tls.record.length",
    "tls.record.content_type",
    "tls.handshake.type",
    "tls.handshake.length",
    "tls.handshake.random",
    "tls.handshake.ciphersuite",
    "tls.handshake.extensions_key_share_group",
    "tls.handshake.extensions_key_share_selected_group",
    "tls.handshake.extensions_supported_groups_length",
    "tls.handshake.sig_hash_alg",
    "tls.alert_message.desc",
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
    "tls.handshake.extensions_server_name",  # Last, as it may hold anything.
)

# The numbers are those of RFC 8446.
HANDSHAKE_RECORD, APPLICATION_RECORD = 22, 23
MESSAGE_HEADER_BYTES = 4
FULL_RECORD_BYTES = 1 << 14
CLOSE_NOTIFY = 0
AES_128_CCM_8 = 0x1305  # The one suite whose tag has 8 bytes, not 16.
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

    def add(self, from_client: bool, types: str, randoms: str, fields: Sequence[str]) -> None:
        legacy_versions, versions, identity, chain, server_name = fields
        if from_client and "1" in _split(types):
            self.server_name = self.server_name or server_name
            self.client_random = self.client_random or randoms.partition(",")[0].replace(":", "")
        elif not from_client:
            if "2" in _split(types):
                self.version = _last((versions or legacy_versions).partition(",")[0])
                self.resumed = bool(identity)
            with suppress(ValueError):  # tshark writes <MISSING> for an empty certificate.
                leaf = chain.partition(",")[0].replace(":", "")
                self.certificate = self.certificate or bytes.fromhex(leaf)


@dataclass(slots=True)
class _Side:
    position: int = 0
    hidden: range = range(0)  # The records of an oversize Certificate, which pass as other data.
    records: list[tuple[int, int]] = field(default_factory=list)  # Handshake records: length, end.
    messages: list[tuple[str, int]] = field(default_factory=list)
    data: list[tuple[int, int]] = field(default_factory=list)  # Application records, likewise.
    ends: list[int | None] = field(default_factory=list)  # Each message's, if read by record.
    in_doubt: bool = False  # What could not be decrypted may be early data, or EndOfEarlyData.

    def has(self, name: str) -> bool:
        return any(own == name for own, _ in self.messages)


@dataclass(slots=True)
class Dissection:
    """tshark's findings about one connection, gathered frame by frame."""

    contents: Contents = field(default_factory=Contents)
    details: Details = field(default_factory=Details)
    client: _Side = field(default_factory=_Side)
    server: _Side = field(default_factory=_Side)
    retry_group: int | None = None
    alert_from_client: bool = False
    by_record: bool = False  # No frame has more than one handshake record.

    def add(self, from_client: bool, fields: Sequence[str]) -> None:
        (
            lengths, contents, types, sizes, random, suite, group, asked, listed, schemes, alerts,
            keys, certificates, tickets, identities, groups, *details,
        ) = fields  # fmt: skip
        if details:
            self.details.add(from_client, types, random, details)
        side, said = self.side(from_client), self.contents
        if keys and from_client:
            said.client_key_share_bytes += sum(map(int, keys.split(",")))
        elif keys:
            said.server_key_share_bytes += sum(map(int, keys.split(",")))
        if certificates and not from_client:
            said.certificates += certificates.count(",") + 1
        if tickets:
            said.tickets += tuple(tickets.split(","))
        # A record that tshark cannot decrypt has a length and no content type.
        kinds = map(int, _split(contents))
        for length in map(int, _split(lengths)):
            kind, start = next(kinds, None), side.position
            side.position += RECORD_HEADER_BYTES + length
            if kind == HANDSHAKE_RECORD or start in side.hidden:
                side.records.append((length, side.position))
            # Before its Finished, whatever else a client encrypts is early data.
            elif kind == APPLICATION_RECORD or (kind is None and from_client):
                side.data.append((length, side.position))
                if kind is None and self.by_record and self.server.has("Finished"):
                    side.in_doubt = side.in_doubt or not side.has("Finished")
        for number, size in zip(_split(types), _split(sizes), strict=False):
            name = NAMES.get(number, f"Type{number}")
            if name == "ClientHello":
                said.offered_ticket = identities.partition(",")[0] or None
                if not side.messages:
                    said.offered_groups, said.offered_key_shares = _all(groups), _all(group)
            elif name == "ServerHello" and random.replace(":", "") == RETRY_RANDOM:
                name, self.retry_group = "HelloRetryRequest", _last(asked)
            elif name == "ServerHello":
                said.group, said.cipher_suite = _last(group), _last(suite)
            elif name == "EncryptedExtensions" and not from_client:  # With ALPS, both send one.
                said.listed_groups = (_last(listed) or 0) // 2
            elif name == "CertificateVerify" and from_client:
                said.client_signature_scheme = _last(schemes)
            elif name == "CertificateVerify":
                said.signature_scheme = _last(schemes)  # A CertificateRequest's list comes before.
            if name == "CertificateVerify" and side.hidden:
                hidden = [length for length, end in side.records if end - 1 in side.hidden]
                size_bytes = sum(hidden) - len(hidden) * self.sealing_bytes
                side.messages.append(("Certificate", size_bytes))
            side.messages.append((name, MESSAGE_HEADER_BYTES + int(size)))
            if self.by_record:
                side.ends.append(
                    side.records[-1][1] if side.records and not side.in_doubt else None
                )
        for alert in map(int, _split(alerts)):
            if said.alert is None and alert != CLOSE_NOTIFY:
                said.alert, self.alert_from_client = alert, from_client

    def side(self, from_client: bool) -> _Side:
        return self.client if from_client else self.server

    @property
    def sealing_bytes(self) -> int:
        """What encryption adds to a record: the content type and the tag."""
        return 1 + (8 if self.contents.cipher_suite == AES_128_CCM_8 else 16)

    def messages(self) -> tuple[Message, ...]:
        """The client's messages, then the server's."""
        client, data = list(self._placed(True)), self.client.data
        if data and client and data[0][1] < (client[-1].end or 0):
            finished = next((m.end or 0 for m in client if m.name == "Finished"), 0)
            if early := [(length, end) for length, end in data if end < finished]:
                size_bytes = sum([RECORD_HEADER_BYTES + length for length, _ in early])
                client.insert(1, Message(True, trace.EARLY_DATA, size_bytes, early[-1][1]))
        return (*client, *self._placed(False))

    def response(self) -> tuple[int | None, int | None, int | None]:
        """Where the server's application data starts and ends, and its size unencrypted."""
        if not (data := self.server.data):
            return None, None, None
        size_bytes = sum([length for length, _ in data]) - len(data) * self.sealing_bytes
        # By how much it is padded is not known.
        padded = (self.by_record or self.server.hidden) and not self._adds_up(self.server)
        start = data[0][1] - data[0][0] - RECORD_HEADER_BYTES
        return start, data[-1][1], None if padded else size_bytes

    def may_be_padded(self) -> bool:
        """Whether sizes fail to tell which record ends a message. See RFC 8446, 5.4."""
        if self._adds_up(self.client) and self._adds_up(self.server):
            return False
        return self.server.has("EncryptedExtensions")

    def _adds_up(self, side: _Side) -> bool:
        """Whether the handshake records hold the messages, and not a byte more."""
        clear_bytes = sum([size for name, size in side.messages if name in trace.UNENCRYPTED])
        room, sealing_bytes = 0, self.sealing_bytes
        for length, _ in side.records:
            room += length if room < clear_bytes else length - sealing_bytes
        return room == sum([size for _, size in side.messages])

    def oversize_start(self, from_client: bool) -> int | None:
        """Where the first full record starts, if the messages do not account for the records."""
        full = FULL_RECORD_BYTES + self.sealing_bytes
        for length, end in self.side(from_client).records:
            if length == full:
                if any(m.name == "Finished" and m.end for m in self._placed(from_client)):
                    return None
                return end - length - RECORD_HEADER_BYTES
        return None

    def _placed(self, from_client: bool) -> Iterator[Message]:
        side = self.side(from_client)
        if self.by_record:
            for (name, size), known in zip(side.messages, side.ends, strict=True):
                yield Message(from_client, name, size, known)
        elif side.hidden and not self._adds_up(side):
            # The Certificate's size would count the padding, and no encrypted message has a place.
            for message in self._laid_out(from_client):
                if message.name != "Certificate":
                    clear = message.name in trace.UNENCRYPTED
                    yield message if clear else message._replace(end=None)
        else:
            yield from self._laid_out(from_client)

    def _laid_out(self, from_client: bool) -> Iterator[Message]:
        side, sealing_bytes = self.side(from_client), self.sealing_bytes
        # tshark lists a frame's records and messages apart, so lay the messages into the records.
        records = iter(side.records)
        room = 0
        end: int | None = None
        for name, size in side.messages:
            room -= size
            while room < 0 and (record := next(records, None)):
                length, end = record
                room += length - (0 if name in trace.UNENCRYPTED else sealing_bytes)
            # Keys change after Finished, so it ends its record. Room left over is padding.
            fits = room == 0 if name == "Finished" else room >= 0
            yield Message(from_client, name, size, end if fits else None)


def _split(values: str) -> list[str]:
    return values.split(",") if values else []


def _all(values: str) -> tuple[int, ...]:
    return tuple([int(value, 0) for value in _split(values)])


def _last(values: str) -> int | None:
    return int(values.rpartition(",")[2], 0) if values else None
