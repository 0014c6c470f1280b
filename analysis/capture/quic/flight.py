"""One end's Handshake stream, put together from its CRYPTO frames, and cut into its messages."""

from dataclasses import dataclass, field

from pqtls.analysis.capture.messages import MESSAGE_HEADER_BYTES, NAMES, listed_in

CRYPTO_DATA = "@quic.crypto.crypto_data"  # With `@`, tshark 4.4 and later give a field's bytes.


@dataclass(slots=True)
class Flight:
    _pieces: list[tuple[int, bytes]] = field(default_factory=list)

    def add(self, offsets: str, data: str) -> None:
        """A packet's fields, in tshark's words. It writes <MISSING> for no bytes."""
        for offset, digits in zip(listed_in(offsets), listed_in(data), strict=False):
            if not digits.startswith("<"):
                self._pieces.append((int(offset), bytes.fromhex(digits.replace(":", ""))))

    def messages(self) -> list[tuple[str, int, int]]:
        """Those that are whole, each with its size and the number in its first two bytes."""
        stream = bytearray()
        for offset, data in sorted(self._pieces):
            if offset <= len(stream):
                stream += data[len(stream) - offset :]
        found, at = [], 0
        while (body := at + MESSAGE_HEADER_BYTES) <= len(stream):
            if (end := body + int.from_bytes(stream[at + 1 : body])) > len(stream):
                break
            name = NAMES.get(str(stream[at]), f"Type{stream[at]}")
            found.append((name, end - at, int.from_bytes(stream[body : body + 2])))
            at = end
        return found
