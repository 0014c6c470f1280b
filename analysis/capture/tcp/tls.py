"""What tshark says of a connection's TLS, and where in the two streams each message ends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pqtls.analysis.capture import trace
from pqtls.analysis.capture.messages import MESSAGE_FIELDS, Reader, listed_in
from pqtls.analysis.capture.trace import RECORD_HEADER_BYTES, Message

FIELDS = ("tls.record.length", "tls.record.content_type", "tls.alert_message.desc", *MESSAGE_FIELDS)

# The numbers are those of RFC 8446.
HANDSHAKE_RECORD, APPLICATION_RECORD = 22, 23
FULL_RECORD_BYTES = 1 << 14
AES_128_CCM_8 = 0x1305  # The one suite whose tag has 8 bytes, not 16.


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
class Dissection(Reader):
    """tshark's findings about one connection, gathered frame by frame."""

    client: _Side = field(default_factory=_Side)
    server: _Side = field(default_factory=_Side)
    by_record: bool = False  # No frame has more than one handshake record.

    def add(self, from_client: bool, fields: Sequence[str]) -> None:
        lengths, contents, alerts, *of_messages = fields
        side = self.side(from_client)
        # A record that tshark cannot decrypt has a length and no content type.
        kinds = map(int, listed_in(contents))
        for length in map(int, listed_in(lengths)):
            kind, start = next(kinds, None), side.position
            side.position += RECORD_HEADER_BYTES + length
            if kind == HANDSHAKE_RECORD or start in side.hidden:
                side.records.append((length, side.position))
            # Before its Finished, whatever else a client encrypts is early data.
            elif kind == APPLICATION_RECORD or (kind is None and from_client):
                side.data.append((length, side.position))
                if kind is None and self.by_record and self.server.has("Finished"):
                    side.in_doubt = side.in_doubt or not side.has("Finished")
        for name, size in self.read(from_client, of_messages):
            if name == "CertificateVerify" and side.hidden:
                hidden = [length for length, end in side.records if end - 1 in side.hidden]
                size_bytes = sum(hidden) - len(hidden) * self.sealing_bytes
                side.messages.append(("Certificate", size_bytes))
            side.messages.append((name, size))
            if self.by_record:
                side.ends.append(
                    side.records[-1][1] if side.records and not side.in_doubt else None
                )
        self.read_alerts(from_client, alerts)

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
